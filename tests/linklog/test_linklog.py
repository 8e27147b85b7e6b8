import json

import pytest
from scrapy import Request
from scrapy.dupefilters import RFPDupeFilter
from scrapy.spiders import CrawlSpider, Rule

from scrapy_linknorm import LinkExtractor

from ..support.crawling import EX, Follower, RequestMiddleware, flags, once
from ..support.server import links

FORMAT_1 = (
    '{"source": "https://example.com/", "href": "a?y=1&x=2", '
    '"url": "https://example.com/a?y=1&x=2", "key": "https://example.com/a?x=2&y=1", '
    '"outcome": "kept", "reason": null, "field": null}\n'
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "links.jsonl"


@pytest.fixture
def logged(crawl, path):
    def run(spider, site, settings=None, **arguments):
        crawl(spider, site, {"LINKNORM_LINK_LOG": str(path)} | (settings or {}), **arguments)
        return [json.loads(line) for line in path.read_text().splitlines()]

    return run


def fates(lines):
    return sorted((line["href"], line["outcome"], line["reason"]) for line in lines)


def test_every_fate(logged):
    long = "/" + "x" * 100
    site = {
        f"{EX}/": links("a", "a/", "/a#x", "#top", "mailto:a", "//other.example/", long),
        f"{EX}/a": links("deep"),
    }
    settings = flags(strip_trailing_slash=True) | {"DEPTH_LIMIT": 1, "URLLENGTH_LIMIT": 100}
    assert fates(logged(Follower, site, settings, allowed_domains=["example.com"])) == [
        ("#top", "dropped", "anchor_only"),
        ("//other.example/", "dropped", "offsite"),
        ("/a#x", "duplicate", "same_key"),
        (long, "dropped", "urllength_limit"),
        ("a", "kept", None),
        ("a/", "duplicate", "strip_trailing_slash"),
        ("deep", "dropped", "depth_limit"),
        ("mailto:a", "dropped", "mailto"),
    ]


def test_script_that_holds_a_url_has_no_key(logged):
    (line,) = logged(Follower, {f"{EX}/": links(f"javascript:go('{EX}/a')")})
    assert (line["reason"], line["key"]) == ("javascript", None)


def test_items_and_requests_built_from_urljoin(logged):
    lines = logged(once(lambda r: [Request(r.urljoin("a")), {"urls": ["b", "tel:1"]}]), {})
    assert {(line["href"], line["outcome"], line["field"]) for line in lines} == {
        ("a", "kept", None),
        ("b", "kept", "urls"),
        ("tel:1", "dropped", "urls"),
    }


def test_links_that_no_rule_follows(logged):
    class Spider(CrawlSpider):
        name = "rules"
        start_urls = [f"{EX}/"]
        rules = [Rule(LinkExtractor(allow="/a")), Rule(LinkExtractor(allow="/b"))]

    assert fates(logged(Spider, {f"{EX}/": links("a", "b", "c", "tel:1")})) == [
        ("a", "kept", None),
        ("b", "kept", None),
        ("c", "dropped", "not_followed"),
        ("tel:1", "dropped", "tel"),
    ]


def test_passwords_are_masked_and_text_stays_text(logged, path):
    hrefs = ["http://ann:secret@example.com/a", "http://ann:secret@[x", "tel:\n\u2028\ud800\x1b"]
    lines = logged(once(lambda response: response.follow_all(hrefs)), {})
    assert "secret" not in path.read_text() and path.read_text().isascii()
    assert hrefs[2] in [line["href"] for line in lines]


@pytest.mark.parametrize("earlier", ["", FORMAT_1, FORMAT_1[:-1], FORMAT_1 + FORMAT_1[:30]])
def test_format_1_is_appended_to_whole_lines(logged, path, earlier):
    path.write_text(earlier)
    logged(Follower, {f"{EX}/": links("a?y=1&x=2")})
    assert path.read_text() == FORMAT_1 * (2 if earlier else 1)


def test_log_leaves_nothing_in_the_meta(logged, tmp_path):
    names = []

    class Spider(Follower):
        def parse(self, response):
            names.extend(response.meta)
            yield from super().parse(response)

    logged(Spider, {f"{EX}/": links("a")}, {"JOBDIR": str(tmp_path / "job")})
    assert "depth" in names and not any("linknorm" in name for name in names)


def test_fates_that_other_components_decide(logged):
    class Censor(RequestMiddleware):
        def get_processed_request(self, request, response):
            return None if request.url.endswith("secret") else request

    settings = {
        "SPIDER_MIDDLEWARES": {Censor: 500},
        "DUPEFILTER_CLASS": type("Own", (RFPDupeFilter,), {}),
    }
    assert fates(logged(Follower, {f"{EX}/": links("secret", "/", "data:,")}, settings)) == [
        ("/", "duplicate", "scheduler"),
        ("data:,", "dropped", "data"),
        ("secret", "dropped", "spider_middleware"),
    ]
