import pickle

import pytest
import scrapy
from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import JsonRequest
from scrapy.utils.request import request_from_dict

from scrapy_linknorm import LinkRequest, signals
from scrapy_linknorm.core.compat.steering import download

from ..support.crawling import EX, Follower, Start, flags, once
from ..support.server import HANG_UP, NOT_FOUND, links


def test_link_request_becomes_a_plain_request_with_its_attributes(crawl):
    class Spider(Start):
        def parse(self, response):
            yield from map(LinkRequest, ["tel:1", None, 5, "x" * 70_000])
            yield LinkRequest("../b", self.second, method="POST", meta={"m": 1}, cb_kwargs={"k": 2})

        def second(self, response, k):
            request = response.request
            yield {"got": (type(request), request.method, request.meta["m"], k)}

    result = crawl(Spider, {}, start_urls=[f"{EX}/x/y/"])
    assert result.paths == ["/x/b", "/x/y/"]
    assert result.items == [{"got": (Request, "POST", 1, 2)}]
    assert result.group("dropped") == {"tel": 1, "not_a_string": 2, "too_long": 1}


def test_link_request_survives_copies():
    request = LinkRequest("../a b", priority=2)
    for clone in (request.copy(), request_from_dict(pickle.loads(pickle.dumps(request.to_dict())))):
        assert (type(clone), clone.href, clone.priority) == (LinkRequest, "../a b", 2)


def test_start_async_callbacks_and_errbacks_are_covered(crawl):
    # Scrapy 2.11 takes only requests from there.
    items = [{"url": "/start"}] * (scrapy.version_info >= (2, 12))

    class Spider(Start):
        async def start(self):
            for href in ("/relative", "mailto:a@example.com", f" {EX}/x/../ "):
                yield LinkRequest(href)
            for item in items:
                yield item

        async def parse(self, response):
            yield None
            yield LinkRequest("tel:1")
            yield LinkRequest("gone/", errback=self.failed)

        def failed(self, failure):
            yield LinkRequest("next", lambda response: None)

    result = crawl(Spider, {f"{EX}/gone/": NOT_FOUND})
    assert result.paths == ["/", "/gone/", "/gone/next"]
    assert result.group("dropped") == {"no_base": 1, "mailto": 1, "tel": 1}
    assert result.items == items


@pytest.mark.skipif(scrapy.version_info < (2, 13, 1), reason="it discards the output of errbacks")
def test_nothing_unresolved_is_downloaded_past_the_spider_middleware(crawl):
    class Spider(Start):
        async def parse(self, response):
            if response.url != f"{EX}/":
                return
            self.junk = response.follow("tel:1")
            self.crawler.engine.crawl(response.follow("tel:2"))
            await download(self.crawler, LinkRequest(f"{EX}/a/../inline"))
            with pytest.raises(IgnoreRequest):
                await download(self.crawler, self.junk)
            yield response.follow("/broken", errback=self.failed)

        def failed(self, failure):
            return [self.junk, LinkRequest("/relative"), LinkRequest(f"{EX}/a/../absolute")]

    result = crawl(Spider, {f"{EX}/broken": HANG_UP})
    assert set(result.paths) == {"/", "/absolute", "/broken", "/inline"}
    assert result.group("dropped") == {"tel": 2, "no_base": 1}


def test_requests_that_the_spider_builds(crawl, tmp_path):
    (tmp_path / "a.txt").write_text("a")
    own = [(tmp_path / "a.txt").as_uri(), "data:,a"]

    class Spider(Start):
        def parse(self, response):
            for url in (*own, "/r?u=http://x", "javascript:go('http://x')", "app://open"):
                yield Request(url, self.second)
            yield JsonRequest("http://example.com/api", self.second, data={"a": 1})

        def second(self, response):
            yield {"page": response.url, "class": type(response.request)}

    result = crawl(Spider, {}, flags(force_https=True))
    assert result.pages == sorted(["/api", "/r?u=http://x", *own])
    assert {"page": f"{EX}/api", "class": JsonRequest} in result.items
    assert result.group("dropped") == {"javascript": 1, "other_scheme": 1}


def test_error_in_request_goes_through_with_a_hint(crawl):
    strict = {"LINKNORM_LENIENT_REQUESTS": False}
    result = crawl(once(lambda response: [Request("/x")]), {}, strict, errors=True)
    assert result.stats["spider_exceptions/ValueError"] == 1
    assert result.stats["linknorm/aborted_callbacks"] == 1
    (hint,) = result.logged("ERROR")
    assert f"'{EX}/'" in hint and "were lost" in hint and "response.follow(href)" in hint


def test_other_errors_get_no_hint(crawl):
    result = crawl(once(lambda response: int("x")), {}, errors=True)
    assert (result.stats["spider_exceptions/ValueError"], result.logged("ERROR")) == (1, [])


def test_opted_out_request_is_left_alone(crawl):
    def parse(response):
        for href in ("http://example.com/a/", "http://example.com/a"):
            yield response.follow(href, meta={"linknorm": False})

    result = crawl(once(parse), {}, flags(force_https=True, strip_trailing_slash=True))
    assert sorted(result.asked[1:]) == ["http://example.com/a", "http://example.com/a/"]


@pytest.mark.skipif(scrapy.version_info < (2, 17), reason="verbatim_url came with Scrapy 2.17")
def test_verbatim_url_is_not_rewritten(crawl):
    def parse(response):
        yield response.follow("/a?b={1}&a=1", meta={"verbatim_url": True})
        yield LinkRequest("/a?a=1&b={1}", meta={"verbatim_url": True})

    result = crawl(once(parse), {}, flags(strip_params=["b"]))
    assert result.paths == ["/", "/a?a=1&b={1}", "/a?b={1}&a=1"]


def test_unresolvable_links_are_logged_as_text_without_a_flood(crawl):
    hrefs = [f"https://ann:secret@[{number}\n\x1b[2J" for number in range(50)]
    result = crawl(once(lambda response: response.follow_all(hrefs)), {})
    warnings = result.logged("WARNING")
    assert (len(warnings), result.group("dropped")) == (10, {"malformed": 50})
    assert "'https://ann:***@[0\\n\\x1b[2J'" in warnings[0] and f"'{EX}/'" in warnings[0]


def test_summary_and_signals(crawl):
    heard = []

    class Spider(Follower):
        async def start(self):
            self.crawler.signals.connect(self.dropped, signals.link_dropped)
            self.crawler.signals.connect(self.merged, signals.link_merged)
            yield Request(f"{EX}/")

        def dropped(self, href, url, reason, source, spider):
            heard.append((href, url, reason, source))

        def merged(self, request, reason, spider):
            heard.append((request.url, reason))

    site = {f"{EX}/": links("TEL:1", "/a", "/a/", "/a#x")}
    result = crawl(Spider, site, flags(strip_trailing_slash=True))
    assert set(heard) == {
        ("TEL:1", "tel:1", "tel", f"{EX}/"),
        (f"{EX}/a/", "strip_trailing_slash"),
        (f"{EX}/a#x", "same_key"),
    }
    assert result.logged("INFO") == [
        "Links: 3 resolved (requests: 3), 1 dropped (tel: 1), "
        "2 merged as duplicates (strip_trailing_slash: 1)"
    ]


def test_link_request_takes_its_own_encoding(crawl):
    spider = once(lambda response: [LinkRequest("/s?q=é", encoding="latin-1")])
    assert crawl(spider, {}).paths == ["/", "/s?q=%E9"]


def test_listener_that_comes_late_hears_of_later_pages(crawl):
    heard = []

    class Spider(Follower):
        def parse(self, response):
            if response.url.endswith("/a"):
                self.crawler.signals.connect(self.dropped, signals.link_dropped)
            yield from super().parse(response)

        def dropped(self, href):
            heard.append(href)

    crawl(Spider, {f"{EX}/": links("tel:1", "/a"), f"{EX}/a": links("tel:2")})
    assert heard == ["tel:2"]
