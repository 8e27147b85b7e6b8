"""The plugin beside scrapy-splash, against a mock of Splash. Run by ``tox -e splash``."""

from copy import deepcopy

import pytest
from scrapy import Request, Spider
from scrapy.linkextractors import LinkExtractor
from scrapy_splash import SplashFormRequest, SplashRequest

from .support.crawling import EX, PLAIN, ToTestServer
from .support.server import links
from .support.services import json_service

LIST = f"{EX}/shop/hats/"
CDN = "https://cdn.example.com/v2/"
#: The ways to ask for a page. The last two give responses that are no TextResponse.
ENDPOINTS = {
    "render.html": {"endpoint": "render.html"},
    "render.json": {"endpoint": "render.json", "args": {"html": 1}},
    "execute": {"endpoint": "execute", "args": {"lua_source": "function main() end"}},
}
# As in scrapy-splash's README.
SETTINGS = {
    "DOWNLOADER_MIDDLEWARES": {
        "scrapy_splash.SplashCookiesMiddleware": 723,
        "scrapy_splash.SplashMiddleware": 725,
        "scrapy.downloadermiddlewares.httpcompression.HttpCompressionMiddleware": 810,
    },
    "SPIDER_MIDDLEWARES": {"scrapy_splash.SplashDeduplicateArgsMiddleware": 100},
    "REQUEST_FINGERPRINTER_CLASS": "scrapy_splash.SplashRequestFingerprinter",
}


@pytest.fixture(params=ENDPOINTS)
def options(request):
    return ENDPOINTS[request.param]


@pytest.fixture
def render(crawl, monkeypatch):
    """Crawl from LIST through Splash. The result's ``rendered`` is what Splash was asked for."""
    # Splash is on loopback itself, and needs no stand-in.
    monkeypatch.setattr(ToTestServer, "process_request", lambda *args, **kwargs: None)

    def run(callback, site, options, settings=None):
        def answer(path, query):
            html = site.get(query["url"].partition("#")[0], "<p>page")
            if path == "/render.html":
                return html
            if path == "/execute" or query.get("html"):
                return {"url": query["url"], "html": html}
            # Here the site has the further keys of the answer, and no HTML.
            return {"url": query["url"], "requestedUrl": query["url"], "title": "Hats"} | html

        class Rendering(Spider):
            name = "test"

            # Not start(), which scrapy-splash's spider middleware does not know.
            def start_requests(self):
                yield SplashRequest(LIST, self.parse, dont_filter=True, **options)

            def parse(self, response):
                return callback(response)

        with json_service(answer) as splash:
            settings = SETTINGS | {"SPLASH_URL": splash.url} | (settings or {})
            result = crawl(Rendering, {}, settings)
        result.rendered = sorted(query["url"] for query in splash.queries)
        return result

    return run


def nothing(response):
    pass


@pytest.mark.parametrize(
    "cls, arguments, url",
    [
        (SplashRequest, {}, f"{LIST}p1"),
        (SplashFormRequest, {"formdata": {"q": "hat"}}, f"{LIST}p1"),
        (SplashFormRequest, {"formdata": {"q": "hat"}, "method": "GET"}, f"{LIST}p1?q=hat"),
        (SplashFormRequest, {"method": "POST"}, f"{LIST}p1"),
    ],
    ids=["plain", "form", "form by GET", "empty form"],
)
def test_splash_is_never_sent_a_relative_url(render, options, cls, arguments, url):
    def parse(response):
        try:
            yield cls("p1", nothing, **arguments, **options)
        except ValueError as error:
            yield {"error": str(error)}

    result = render(parse, {LIST: links("p1")}, options)
    if result.items:
        assert "Missing scheme" in result.items[0]["error"] and result.rendered == [LIST]
    else:
        assert result.rendered == [LIST, url]


def test_relative_url_with_splash_in_meta(render):
    def parse(response):
        yield Request("p1", nothing, meta={"splash": {"endpoint": "render.html"}})

    result = render(parse, {LIST: links("p1")}, ENDPOINTS["render.html"])
    assert result.rendered == [LIST, f"{LIST}p1"]


@pytest.mark.parametrize("base", [None, CDN])
def test_base_of_items_and_requests(render, options, base):
    def parse(response):
        yield {"image_url": response.css("img::attr(src)").get()}
        yield SplashRequest(response.urljoin("p1"), nothing, **options)

    page = (f'<base href="{base}">' if base else "") + '<img src="1.jpg">' + links("p1")
    result = render(parse, {LIST: page}, options)
    assert result.items == [{"image_url": f"{base or LIST}1.jpg"}]
    assert result.rendered == sorted([LIST, f"{base or LIST}p1"])


def test_json_without_html_stays_as_it_came(render):
    # Splash does not say what the page's <base> was.
    found = {"image_url": "1.jpg", "next_url": ""}
    result = render(lambda response: [response.data], {LIST: found}, {"endpoint": "render.json"})
    assert result.items == [{"url": LIST, "requestedUrl": LIST, "title": "Hats"} | found]


@pytest.mark.parametrize("base", [None, CDN])
def test_scrapys_link_extractor(render, options, base):
    def parse(response):
        for link in LinkExtractor().extract_links(response):
            yield SplashRequest(link.url, nothing, **options)

    page = (f'<base href="{base}">' if base else "") + links("p1", "mailto:a@example.com", "p2")
    for settings in (PLAIN, {}):
        result = render(parse, {LIST: page}, options, settings)
        assert result.rendered == sorted([LIST, f"{base or LIST}p1", f"{base or LIST}p2"])


@pytest.mark.parametrize("idiom", ["urljoin", "follow", "extractor"])
def test_pager_with_an_anchor_for_page_1(render, options, idiom):
    def rows(response):
        yield {"page": response.css("h1::text").get()}

    def parse(response):
        hrefs = response.css("a::attr(href)").getall()
        if idiom == "follow":
            splash = {"endpoint": options["endpoint"], "args": options.get("args", {})}
            return [
                response.follow(href, rows, meta={"splash": deepcopy(splash)}) for href in hrefs
            ]
        if idiom == "urljoin":
            urls = map(response.urljoin, hrefs)
        else:
            urls = [link.url for link in LinkExtractor().extract_links(response)]
        return [SplashRequest(url, rows, **options) for url in urls]

    site = {LIST: "<h1>1</h1>" + links("#", "2"), f"{LIST}2": "<h1>2</h1>"}
    for settings in (PLAIN, {}):
        assert render(parse, site, options, settings).pages == ["1", "2"]


def test_hash_routes(render, options):
    """Splash's fingerprinter keeps fragments, so each is a page even for the same callback."""

    def parse(response):
        if "#" not in response.url:
            for href in response.css("a::attr(href)").getall():
                yield SplashRequest(response.urljoin(href), **options)

    for settings in (PLAIN, {}):
        result = render(parse, {LIST: links("#/a", "#/b")}, options, settings)
        assert result.rendered == [LIST, f"{LIST}#/a", f"{LIST}#/b"]
