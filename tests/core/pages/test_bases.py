"""What the base of a response is behind an API or a proxy service, and whether it is known."""

import json
from urllib.parse import quote

import pytest
from scrapy import Request
from scrapy.http import HtmlResponse, Response, TextResponse

from scrapy_linknorm import AssetExtractor, LinkExtractor, callback_output, canonical_key

from ...support.changing import refresh
from ...support.crawling import EX, Start, flags, once
from ...support.server import Reply, links
from ...support.settings import IN_ORDER

API, SHOP = "https://api.example.com/v1/products", "https://shop.example.com"
PROXY = "https://proxy.example.com/v1/"
WRAPPED = f"{PROXY}?key=k&url={quote(f'{SHOP}/shop/hats', safe='')}"
ROW = {"url": "/p/1", "seo_url": "blue-hat", "next_url": ""}
DATA = json.dumps(ROW)


def output(response, settings=None, item=ROW):
    item, request = callback_output(lambda r: [dict(item), r.follow("2")], response, settings)
    return item, request.url


@pytest.mark.parametrize(
    ("cls", "content_type", "body"),
    [
        (TextResponse, "application/json", DATA),
        (TextResponse, "application/hal+json", '"text"'),
        (TextResponse, "text/plain", f"{DATA}\n{DATA}\n"),
        (HtmlResponse, "text/html", f"\ufeff\n [\n {DATA}]"),
        (HtmlResponse, "text/html", f")]}}',\n{DATA}"),
        (HtmlResponse, "text/html", f"/**/ callback({DATA});"),
        (HtmlResponse, "text/html", json.dumps({"html": links("/p/1")})),
        (HtmlResponse, "text/html", f"<html><head></head><body><pre>{DATA}</pre></body></html>"),
        (Response, "application/octet-stream", DATA),
    ],
)
def test_item_from_json_stays_as_it_came(cls, content_type, body):
    response = cls(API, headers={"Content-Type": content_type}, body=body.encode())
    assert output(response) == (ROW, "https://api.example.com/v1/2")


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/json", "<p>A part of a page"),
        ("text/html", f"[an error occurred]<script>{DATA}</script>"),
        ("text/css", 'a[href="x"] { content: "" }'),
    ],
)
def test_other_documents_have_their_url_as_base(content_type, body):
    response = TextResponse(f"{EX}/", headers={"Content-Type": content_type}, body=body.encode())
    assert output(response)[0]["url"] == f"{EX}/p/1"


@pytest.mark.parametrize(
    ("given", "folder"),
    [(f"{SHOP}/", f"{SHOP}/"), ("", "https://api.example.com/v1/"), ("../", API[:-11])],
)
def test_json_base_url_is_the_base_of_items_and_requests(given, folder):
    response = TextResponse(API, body=DATA.encode())
    item, url = output(response, flags("api.example.com", json_base_url=given))
    assert (item["seo_url"], item["next_url"], url) == (f"{folder}blue-hat", None, f"{folder}2")


@pytest.mark.parametrize(
    "flag", [{"json_base_url": "shop.example.com"}, {"json_base_url": 1}, {"page_url_param": "u="}]
)
def test_bad_flag_is_refused(flag):
    with pytest.raises(ValueError, match="must be"):
        canonical_key(EX, flag)


@pytest.mark.parametrize(
    ("url", "body"),
    [
        (WRAPPED, ""),
        (f"{PROXY}?url={quote(quote(f'{SHOP}/shop/hats', safe=''))}", ""),
        (PROXY, json.dumps({"url": f"{SHOP}/shop/hats"})),
        (PROXY, f"url={quote(SHOP)}/shop/hats"),
    ],
)
def test_page_from_a_service(url, body):
    def page(html=""):
        return HtmlResponse(url, body=html.encode(), request=Request(url, body=body))

    assert output(page()) == output(page('<base href="/v1/">')) == (ROW, f"{PROXY}2")
    assert output(page(f'<base href="{SHOP}/">'))[0]["url"] == f"{SHOP}/p/1"
    assert output(page(), flags(page_url_param=""))[0]["seo_url"] == f"{PROXY}blue-hat"
    stated = flags("proxy.example.com", page_url_param="url")
    item, followed = output(page(), stated)
    assert (item["seo_url"], followed) == (f"{SHOP}/shop/blue-hat", f"{SHOP}/shop/2")
    assert output(page('<base href="/b/">'), stated)[1] == f"{SHOP}/b/2"


def test_json_from_a_service_needs_both_flags_or_an_absolute_base():
    def url_under(**given):
        return output(TextResponse(WRAPPED, body=DATA.encode()), flags(**given))[0]["url"]

    assert url_under(json_base_url="") == url_under(page_url_param="url") == "/p/1"
    assert url_under(json_base_url="", page_url_param="url") == f"{SHOP}/p/1"
    assert url_under(json_base_url=EX) == f"{EX}/p/1"


def test_refresh_within_a_service_leads_to_the_site(crawl):
    site = {WRAPPED: refresh("0;url=caps")}
    result = crawl(Start, site, flags(page_url_param="url"), start_urls=[WRAPPED])
    assert result.asked == [WRAPPED, f"{SHOP}/shop/caps"]


@pytest.mark.parametrize(
    ("start", "reply", "flag"),
    [
        (API, Reply(DATA, content_type="application/json"), "json_base_url"),
        (WRAPPED, links("/p/1"), "page_url_param"),
    ],
)
def test_link_without_a_base_stays_when_it_is_carried_on(crawl, start, reply, flag):
    class Spider(Start):
        def parse(self, response):
            yield dict(ROW)
            carried = {"cb_kwargs": {"item": dict(ROW)}, "meta": {"raw": dict(ROW)}}
            yield Request(f"{EX}/a/", self.second, **carried)

        def second(self, response, item):
            yield response.follow("b/", self.third, cb_kwargs={"item": item}, meta=response.meta)

        def third(self, response, item):
            yield {"item": item, "raw": response.meta["raw"], "own_url": "c"}

    result = crawl(Spider, {start: reply}, {"ROBOTSTXT_OBEY": True}, start_urls=[start])
    assert result.items == [ROW, {"item": ROW, "raw": ROW, "own_url": f"{EX}/a/b/c"}]
    (warning,) = result.logged("WARNING")
    assert f'{{{start.split("/")[2]!r}: {{"{flag}"' in warning


class Shop(Start):
    def parse(self, response):
        yield from response.follow_all(css="a")
        if image := response.css("img::attr(src)").get():
            yield {"image_url": image}


@pytest.mark.parametrize("is_paused", [False, True])
def test_page_of_a_shop_may_have_another_sites_url(crawl, tmp_path, is_paused):
    hrefs = [f"/p/{number}?ref=https://news.example.org/" for number in range(5)]
    site = {f"{EX}/": links(*hrefs)} | {EX + href: '<img src="/1.jpg">' for href in hrefs}
    settings = IN_ORDER | {"JOBDIR": str(tmp_path), "CONCURRENT_REQUESTS": 1}
    items = crawl(Shop, site, settings | {"CLOSESPIDER_PAGECOUNT": 1}).items if is_paused else []
    assert len(items) < 5
    assert items + crawl(Shop, site, settings).items == [{"image_url": f"{EX}/1.jpg"}] * 5


class Rendered(Response):
    """As Splash's JSON responses are."""

    text = '<base href="/b/"><a href="c"></a><img src="i.png">'


def test_response_that_only_has_text(crawl):
    class Renderer:
        def process_response(self, request, response, spider=None):
            return Rendered(response.url, headers={"Content-Type": "application/json"})

    def parse(response):
        found = LinkExtractor().extract_links(response) + AssetExtractor().extract_links(response)
        yield {"url": "a", "found": [link.url for link in found]}

    result = crawl(once(parse), {}, {"DOWNLOADER_MIDDLEWARES": {Renderer: 500}})
    assert result.items == [{"url": f"{EX}/b/a", "found": [f"{EX}/b/c", f"{EX}/b/i.png"]}]


def test_dropped_link_is_not_sent_to_a_service():
    def parse(response):
        dropped = response.follow("tel:1").url
        yield Request(f"{PROXY}?url={quote(dropped)}")
        for urls in (dropped, [dropped, SHOP]):
            yield Request(PROXY, method="POST", body=json.dumps({"url": urls}))

    (batch,) = callback_output(parse, HtmlResponse(SHOP))
    assert SHOP.encode() in batch.body


def test_home_page_of_a_service_does_not_make_it_an_ordinary_site(crawl):
    second = f"{PROXY}?url={SHOP}/2"
    site = {WRAPPED: links("/"), "https://proxy.example.com/": links(second)}
    result = crawl(Shop, site | {second: '<img src="/2.jpg">'}, start_urls=[WRAPPED])
    assert result.items == [{"image_url": "/2.jpg"}]
