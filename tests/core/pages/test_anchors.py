"""An empty or anchor-only link is dropped only where it can bring nothing new."""

import pytest
from scrapy import Request, Spider
from scrapy.dupefilters import BaseDupeFilter
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule
from scrapy.utils.request import fingerprint

from scrapy_linknorm import callback_output

from ...support.crawling import EX, PLAIN
from ...support.server import links


class Pager(Spider):
    name = "pager"
    start_urls = [f"{EX}/"]

    def parse(self, response):
        return self.requests(response, self.rows)

    def rows(self, response):
        yield {"page": response.url}

    def requests(self, response, callback):
        return response.follow_all(css="a", callback=callback)


def changed_afterwards(self, response, callback):
    for href in response.css("a::attr(href)").getall():
        yield response.follow(href).replace(callback=callback)


def extracted(self, response, callback):
    return [Request(link.url, callback) for link in LinkExtractor().extract_links(response)]


@pytest.mark.parametrize("href", ["#", "", "#page-1"])
@pytest.mark.parametrize("requests", [Pager.requests, changed_afterwards, extracted])
@pytest.mark.parametrize("base", ["/", "/list/"])
def test_first_page_of_a_pager_goes_to_another_callback(crawl, href, requests, base):
    site = {f"{EX}/": f'<base href="{base}">' + links(href, "?p=2")}
    result = crawl(type("Own", (Pager,), {"requests": requests}), site)
    assert result.paths == ["/", base, f"{base}?p=2"] and len(result.items) == 2
    assert not result.group("dropped")


@pytest.mark.parametrize(("callback", "fetches"), [("take", 2), (None, 1)])
def test_rule_gets_the_start_page_unless_it_only_follows(crawl, callback, fetches):
    class Rules(CrawlSpider):
        name = "rules"
        start_urls = [f"{EX}/"]
        rules = [Rule(callback=callback, follow=True)]

        def take(self, response):
            yield {"page": response.url.partition("#")[0]}

    site = {f"{EX}/": links("#top", "/a"), f"{EX}/a": links("#top")}
    result = crawl(Rules, site)
    assert result.paths == ["/"] * fetches + ["/a"] and result.group("dropped")["anchor_only"] == 2
    assert result.pages == crawl(Rules, site, PLAIN).pages


@pytest.mark.parametrize(
    ("earlier", "arguments", "is_dropped"),
    [
        ({}, {}, True),
        ({}, {"callback": "parse"}, True),
        ({}, {"callback": "rows"}, False),
        ({}, {"cb_kwargs": {"number": 1}}, False),
        ({}, {"meta": {"playwright": True}}, False),
        ({}, {"headers": {"Accept-Language": "de"}}, False),
        ({}, {"dont_filter": True}, False),
        ({"method": "POST"}, {}, False),
        ({"meta": {"is_first": True}}, {}, False),
    ],
)
def test_only_a_plain_request_to_the_same_callback_is_dropped(earlier, arguments, is_dropped):
    class Own(Pager):
        def parse(self, response):
            own = {"callback": getattr(self, arguments.get("callback", ""), None)}
            return [response.follow("#top", **arguments | own), Request("#", **arguments | own)]

    response = HtmlResponse(f"{EX}/", request=Request(f"{EX}/", **earlier))
    urls = [request.url for request in callback_output(Own().parse, response)]
    assert urls == [] if is_dropped else urls[0] == f"{EX}/#top" and len(urls) == 2


class KeepsFragments:
    def fingerprint(self, request):
        return fingerprint(request, keep_fragments=True)


class ByUrl(BaseDupeFilter):
    def open(self):
        self.seen = set()

    def request_seen(self, request):
        is_seen = request.url in self.seen
        self.seen.add(request.url)
        return is_seen


@pytest.mark.parametrize(
    "settings", [{"REQUEST_FINGERPRINTER_CLASS": KeepsFragments}, {"DUPEFILTER_CLASS": ByUrl}]
)
def test_routes_are_pages_where_the_project_tells_them_apart(crawl, settings):
    class Routes(Pager):
        def parse(self, response):
            yield {"page": response.url}
            yield from response.follow_all(css="a")

    result = crawl(Routes, {f"{EX}/": links("#/a", "#/b")}, settings)
    assert (result.paths, result.logged("WARNING")) == (["/"] * 3, [])


def test_ordinary_link_to_the_base_is_not_taken_for_the_empty_one(crawl):
    class Own(Pager):
        def parse(self, response):
            return extracted(self, response, None)

    assert crawl(Own, {f"{EX}/": '<base href="/b/">' + links("", "./")}).paths == ["/", "/b/"]
