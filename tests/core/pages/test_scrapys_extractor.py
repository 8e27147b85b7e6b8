"""Scrapy's own LinkExtractor within a crawl, hosts, and the option for related pages."""

import json
import re

import pytest
from scrapy import linkextractors
from scrapy.linkextractors.lxmlhtml import LxmlParserLinkExtractor
from scrapy.spiders import CrawlSpider, Rule

from scrapy_linknorm import LinkExtractor, callback_output

from ...support.crawling import EX, PLAIN, Follower, Start, once
from ...support.extracting import ARGUMENTS, ORDINARY, html
from ...support.server import Reply, links

Scrapys = linkextractors.LinkExtractor
UNPATCHED = Scrapys.extract_links
LATE_BASE = f"<!--{'x' * 5000}--><base href='/t/'>" + links("a//b", "tel:1", "no")
BOTH = pytest.mark.parametrize("cls", [Scrapys, LinkExtractor], ids=["Scrapy's", "ours"])


def extracted(crawl, extractor, page, settings=None):
    spider = once(lambda response: {"found": extractor.extract_links(response)})
    result = crawl(spider, {f"{EX}/dir/page": page}, settings, start_urls=[f"{EX}/dir/page"])
    return result.items[0]["found"]


def urls(*arguments):
    return [link.url.removeprefix(EX) for link in extracted(*arguments)]


class Rules(CrawlSpider):
    name = "rules"
    start_urls = [f"{EX}/"]
    rules = [Rule(Scrapys(deny="no"))]


def test_rule_resolves_as_a_browser_does_and_is_logged(crawl, tmp_path):
    result = crawl(Rules, {f"{EX}/": LATE_BASE}, {"LINKNORM_LINK_LOG": tmp_path / "log"})
    assert result.paths == ["/", "/t/a//b"] and Scrapys.extract_links is UNPATCHED
    lines = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert {(line["href"], line["reason"]) for line in lines} == {
        ("a//b", None),
        ("tel:1", "tel"),
        ("no", "not_followed"),
    }


def test_other_crawls_and_responses_are_left_alone(crawl):
    class Spider(Start):
        def parse(self, response):
            yield {"own": Scrapys().extract_links(response)[0].url}
            yield {"other": Scrapys().extract_links(html(links("a//b")))[0].url}

    ways = ({}, {"LINKNORM_WRAP_EXTRACTOR": False}, PLAIN)
    results = crawl.together({f"{EX}/": links("a//b")}, *((Spider, way, {}) for way in ways))
    assert [result.items[0]["own"] for result in results] == [f"{EX}/a//b", *[f"{EX}/a/b"] * 2]
    assert results[0].items[1] == {"other": f"{EX}/dir/a/b"}


def test_callback_output():
    def parse(response):
        yield from response.follow_all(Scrapys().extract_links(response))

    assert callback_output(parse, html(links("a//b")))[0].url == f"{EX}/dir/a//b"
    assert Scrapys.extract_links is UNPATCHED


@pytest.mark.parametrize(
    "arguments",
    [
        *ARGUMENTS,
        {"process_value": lambda url: url if "é" in url else None},
        {"deny_extensions": ["PDF", "gz"], "tags": "a"},
        {"tags": ("", "a")},
        {"tags": "*", "attrs": "*"},
        {"tags": (), "attrs": ()},
    ],
)
def test_every_argument_works_as_before(crawl, arguments):
    expected = Scrapys(**arguments).extract_links(html(ORDINARY))
    assert extracted(crawl, Scrapys(**arguments), ORDINARY) == expected


class Counting(Scrapys):
    calls = 0

    def extract_links(self, response):
        return super().extract_links(response)[1:]

    def _extract_links(self, *args):
        return super()._extract_links(*args)[1:]

    def _process_links(self, links):
        return super()._process_links(links[1:])

    def _link_allowed(self, link):
        self.calls += 1
        return "4" not in link.url and super()._link_allowed(link)


class OwnParser(LxmlParserLinkExtractor):
    def _iter_links(self, document):
        return ((element, "id", element.get("id")) for element in document.iter("p"))


def test_overrides_stay_in_force(crawl):
    extractor = Counting(deny="5")
    assert urls(crawl, extractor, links("/1", "/2", "/3", "/4", "/5", "a//b")) == ["/dir/a//b"]
    assert extractor.calls == 4
    extractor = Scrapys()
    extractor.link_extractor = OwnParser()
    assert urls(crawl, extractor, links("/1") + "<p id='a//b'>") == ["/dir/a//b"]


def test_filter_that_scrapy_adds_is_not_missed(monkeypatch):
    monkeypatch.setattr(Scrapys, "_link_allowed", lambda self, link: "new" not in link.url)
    assert [link.url for link in LinkExtractor().extract_links(html(links("/new", "/a")))] == [
        f"{EX}/a"
    ]


HOSTS = ["example.com", "example.com:8443", "Shop.Example.com", "bücher.example", "myexample.com"]


@BOTH
@pytest.mark.parametrize(
    ("entry", "matching"),
    [
        ("example.com", [0, 1, 2]),
        ("EXAMPLE.com", [0, 1, 2]),
        ("example.com:8443", [1]),
        ("Bücher.example", [3]),
        ("xn--bcher-kva.example", [3]),
        ("not a host", []),
    ],
)
def test_domains_go_by_the_host(crawl, cls, entry, matching):
    page = links(*(f"https://ann@{host}/{number}" for number, host in enumerate(HOSTS)))

    def found(**arguments):
        return [int(url[-1]) for url in urls(crawl, cls(**arguments), page)]

    assert found(allow_domains=entry) == matching
    assert found(deny_domains=[entry]) == [n for n in range(5) if n not in matching]


def test_entry_with_a_default_port_or_a_path_denies_no_more_than_before():
    url = f"{EX}:443/a"
    assert LinkExtractor(allow_domains="example.com:443").matches(url)
    assert LinkExtractor(deny_domains=["example.com:443", "example.com/b"]).matches(f"{EX}/a")


@pytest.mark.parametrize(
    "entries",
    [
        ["BÜCHER.example"],
        ["https://bücher.example/shop/"],
        ["xn--bcher-kva.example:443", None],
        ("*.bücher.example", "example.org"),
        {" .bücher.example "},
        "xn--bcher-kva.example",
    ],
)
def test_allowed_domains_work_as_they_were_meant(crawl, entries):
    start = "https://xn--bcher-kva.example/"
    site = {start: links("/a", "https://other.example/")}
    result = crawl(Follower, site, start_urls=[start], allowed_domains=entries)
    assert result.asked == [start, f"{start}a"] and result.crawler.spider.allowed_domains is entries
    assert len(result.logged("WARNING")) == (not isinstance(entries, str))


RELATED = Reply(
    """<base href="/b/"><link rel="preconnect" href="//cdn.example/"><link rel="NEXT" href="2">
    <link rel="alternate stylesheet" href="s"><link rel="alternate" hreflang="de" href="de">
    <link rel="preload" href="p"><a href="a">a</a><iframe src="frame"></iframe><frame src="old">
    <iframe srcdoc="<a href=inner>i</a><iframe srcdoc='<base href=/c/><a href=deep>'>"></iframe>""",
    headers={
        "Link": '<//cdn.example/>; rel=preconnect, <?p=1,2>; title="a, <b>"; rel="prev first", '
        "</font>; rel=preload; as=font, <denied>; rel=next"
    },
)


def test_related_pages(crawl):
    assert urls(crawl, LinkExtractor(), RELATED) == ["/b/a"]
    assert urls(crawl, LinkExtractor(related_pages=True, deny="denied"), RELATED) == [
        *("/b/a", "/b/2", "/b/de", "/b/frame", "/b/old"),
        *("/b/inner", "/c/deep", "/dir/page?p=1,2"),
    ]


@pytest.mark.parametrize("reply", [("[]", 200, "application/json"), (b"\0", 200, "image/png")])
def test_link_header_of_any_response(crawl, reply):
    page = Reply(*reply, headers={"Link": '</2>; rel="next"'})
    assert urls(crawl, LinkExtractor(related_pages=True), page) == ["/2"]


@BOTH
@pytest.mark.parametrize("arguments", [{}, {"restrict_xpaths": "//item"}])
def test_bad_entity_in_a_feed_changes_no_other_link(crawl, cls, arguments):
    items = ("/q?id=7&lang=en", "/caf&eacute;", "<![CDATA[/c?a&amp;b]]>", "/p?a=1&amp;b=2")
    feed = f"<rss>{''.join(f'<item><link>{link}</link></item>' for link in items)}</rss>"
    found = urls(crawl, cls(**arguments), Reply(feed, content_type="application/rss+xml"))
    assert found == ["/q?id=7&lang=en", "/caf%C3%A9", "/c?a&amp;b", "/p?a=1&b=2"]


def test_subclass_keeps_its_own_names_properties_and_class(crawl):
    class Registered(Scrapys):
        def __init_subclass__(cls, name):
            cls.name = name

    class Own(Registered, name="own"):
        _links = _parts = None
        allow_res = property(lambda self: [re.compile("a")], lambda self, value: None)

        def _link_allowed(self, link):
            return type(self) is Own and super()._link_allowed(link)

    assert urls(crawl, Own(), links("/a//b")) == ["/a//b"]


def test_changes_to_the_selector_count(crawl):
    def parse(response):
        response.css("nav").drop()
        yield {"found": [link.url for link in Scrapys().extract_links(response)]}

    page = f"<html><nav>{links('/a')}</nav>{links('/b')}</html><script></script>"
    assert crawl(once(parse), {f"{EX}/": page}).items == [{"found": [f"{EX}/b"]}]
