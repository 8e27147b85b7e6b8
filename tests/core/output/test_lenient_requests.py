"""``Request(href)`` inside callbacks, and nowhere else."""

import asyncio

import pytest
import scrapy
from hypothesis import example, given
from scrapy import FormRequest, Request
from scrapy.http import HtmlResponse, JsonRequest
from scrapy.spiders import CrawlSpider, Rule

from scrapy_linknorm import callback_output
from scrapy_linknorm.core.urls.escaping import is_safe

from ...support import cases
from ...support.crawling import EX, PLAIN, Builder, Follower, Start, once
from ...support.server import HANG_UP, NOT_FOUND, links

UNPATCHED = Request._set_url
HREFS = ("mailto:a@example.com", "https://example.com:port/", "../b")


def requests():
    return (Request(href, lambda response: None) for href in HREFS)


def generator(_):
    yield from requests()


def function(_):
    return list(requests())


async def coroutine(_):
    await asyncio.sleep(0)
    return list(requests())


async def in_subtask(_):
    return (await asyncio.gather(coroutine(_)))[0]


async def async_generator(_):
    for request in requests():
        await asyncio.sleep(0)
        yield request


KINDS = [generator, function, coroutine, in_subtask, async_generator]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("role", ["callback", "errback"])
def test_every_kind_of_callback(crawl, kind, role):
    spider = once(lambda response: [Request(f"{EX}/x/y/a", **{role: kind})])
    result = crawl(spider, {f"{EX}/x/y/a": NOT_FOUND} if role == "errback" else {})
    assert result.paths == ["/", "/x/b", "/x/y/a"]
    assert result.group("dropped") == {"mailto": 1, "malformed": 1}
    assert Request._set_url is UNPATCHED


@pytest.mark.skipif(scrapy.version_info < (2, 13, 1), reason="it discards the output of errbacks")
def test_errback_of_a_failed_download_has_no_page_but_goes_on(crawl):
    def failed(failure):
        assert failure.request.errback is failed
        yield from requests()
        yield Request(f"{EX}/later")

    spider = once(lambda response: [Request(f"{EX}/a", errback=failed)])
    result = crawl(spider, {f"{EX}/a": HANG_UP})
    assert set(result.paths) == {"/", "/a", "/later"}
    assert result.group("dropped") == {"mailto": 1, "malformed": 1, "no_base": 1}


def test_subclasses_keep_their_class_and_data(crawl):
    class Signed(Request):
        def __init__(self, href, key):
            super().__init__(href, seen, headers={"Key": key})

    def seen(response):
        yield {"sent": (type(response.request), response.url, response.request.body)}

    def parse(response):
        yield FormRequest("post", seen, formdata={"a": "1"})
        yield FormRequest("get", seen, method="GET", formdata={"a": "1"})
        yield JsonRequest("json", seen, data=1).replace(priority=1)
        yield Signed("own", "k")

    assert {item["sent"] for item in crawl(once(parse), {}).items} == {
        (FormRequest, f"{EX}/post", b"a=1"),
        (FormRequest, f"{EX}/get?a=1", b""),
        (JsonRequest, f"{EX}/json", b"1"),
        (Signed, f"{EX}/own", b""),
    }


def test_callback_of_a_rule(crawl):
    class Spider(CrawlSpider):
        name = "rules"
        start_urls = [f"{EX}/"]
        rules = [Rule(callback=lambda response: [Request("c")])]

    assert crawl(Spider, {f"{EX}/": links("/a/b")}).paths == ["/", "/a/b", "/a/c"]


@pytest.mark.parametrize("url", ["www.example.com/a", "example.org", "localhost:8000/a"])
def test_missing_scheme_stays_an_error_unless_the_page_has_that_link(crawl, url):
    spider = once(lambda response: [Request(url)])
    result = crawl(spider, {}, errors=True)
    assert (result.paths, result.stats["spider_exceptions/ValueError"]) == (["/"], 1)
    assert "add its scheme" in result.logged("ERROR")[0]
    assert "spider_exceptions/ValueError" not in crawl(spider, {f"{EX}/": links(url)}).stats


def refuses():
    try:
        Request("/x")
    except ValueError:
        return True
    return False


def test_start_pipelines_and_middlewares_are_not_lenient(crawl):
    refused = {}

    class Component:
        def process_item(self, item, spider=None):
            refused.setdefault("pipeline", set()).add(refuses())
            return item

        def process_request(self, request, spider=None):
            refused.setdefault("middleware", set()).add(refuses())

    class Spider(Builder):
        async def start(self):
            yield Request(f"{EX}/")
            await asyncio.sleep(0.1)
            refused["start"] = {refuses()}

        def start_requests(self):
            yield Request(f"{EX}/")
            refused["start"] = {refuses()}

    settings = {"ITEM_PIPELINES": {Component: 1}, "DOWNLOADER_MIDDLEWARES": {Component: 500}}
    assert crawl(Spider, {f"{EX}/": links("a")}, settings).paths == ["/", "/a"]
    assert refused == {"pipeline": {True}, "middleware": {True}, "start": {True}}


def test_crawls_in_one_process_keep_their_own_ways(crawl):
    class Slow(Start):
        async def parse(self, response):
            await asyncio.sleep(0.2)
            yield {"refuses": refuses()}

    strict = {"LINKNORM_LENIENT_REQUESTS": False}
    jobs = [(Follower, {}, {}), (Slow, {}, {}), (Slow, PLAIN, {}), (Slow, strict, {})]
    _, *slow = crawl.together({}, *jobs)
    assert [result.items[0]["refuses"] for result in slow] == [False, True, True]
    assert Request._set_url is UNPATCHED


def test_switched_off_scrapy_is_not_patched(crawl):
    spider = once(lambda response: [{"same": Request._set_url is UNPATCHED}])
    assert crawl(spider, {}, {"LINKNORM_LENIENT_REQUESTS": "False"}).items == [{"same": True}]


@example("a", "b/../c")
@given(
    cases.joined("a", ".", "-", "xn--", "1", "0x", ":", ":0", ":80", "99", max_size=4),
    cases.joined(*"/.%a?#!'&=;:@+~", "%2e", "..", "/", max_size=6),
)
def test_url_that_is_not_escaped_again_is_one_that_scrapy_leaves_alone(host, rest):
    url = f"http://{host}/{rest}"
    assert not is_safe(url) or Request(url).url == url


@pytest.mark.parametrize("spider", [Builder, Follower])
def test_hash_bang_link_is_asked_for_as_the_installed_scrapy_does(crawl, spider):
    asked = crawl(spider, {f"{EX}/": links("/a#!b")}).asked
    assert asked[1] == Request(f"{EX}/a#!b").url.partition("#")[0]


class Rendering(Request):
    def __init__(self, url, *args, script="{}", **kwargs):
        self.original = script.format(url)
        super().__init__(url, *args, meta={"render": {"args": [self.original]}}, **kwargs)


def test_subclass_that_copies_its_url_gets_the_absolute_one_or_raises():
    (request,) = callback_output(lambda _: Rendering("p1"), HtmlResponse(f"{EX}/"))
    assert request.meta["render"]["args"] == [request.original] == [f"{EX}/p1"]
    with pytest.raises(ValueError, match="Missing scheme"):
        callback_output(lambda _: Rendering("p1", script="go('{}')"), HtmlResponse(f"{EX}/"))
