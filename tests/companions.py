"""The plugin beside other people's packages. Run by ``tox -e companions``."""

import json
import shutil
import subprocess
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection

import attrs
import pytest
from scrapy import Request, Selector
from scrapy.utils.request import fingerprint
from web_poet import ApplyRule, HttpClient, Returns, WebPage, field
from zyte_common_items import Image, Product

from .support import cases
from .support.crawling import ADDON, EX, IDIOMS, PLAIN, Start, flags, once
from .support.daily import confirmable
from .support.manual import blocks_of
from .support.ports import free_port, is_listening
from .support.redis_server import wait_until
from .support.server import Reply, links
from .support.services import json_service

SLASH = flags(strip_trailing_slash=True)
PAGE = links("mailto:a@example.com", "a", "a/", "b")
ROW = {"url": "/p/1", "seo_url": "blue-hat", "next_url": ""}
ROUTES = links("#/a", "#/b")


def addons(**others):
    return {"ADDONS": ADDON["ADDONS"] | {f"{name}.Addon": n for name, n in others.items()}}


@pytest.fixture
def browser():
    """The settings for scrapy-playwright."""
    cases.require(shutil.which("chromium"), "chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    return {
        "DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"},
        "PLAYWRIGHT_LAUNCH_OPTIONS": {"executable_path": shutil.which("chromium"), "args": quiet},
    }


def starting_at(url, meta, spider=Start):
    class Spider(spider):
        async def start(self):
            yield Request(url, meta=meta)

    return Spider


@pytest.mark.parametrize("idiom", IDIOMS)
def test_playwright(crawl, browser, idiom):
    app = f"{crawl.server.url}/app/"
    script = f"<body><script>document.body.innerHTML = {json.dumps(PAGE)}</script>"
    spider = starting_at(app, {"playwright": True}, IDIOMS[idiom])
    result = crawl(spider, {app: script}, SLASH | browser)
    assert result.pages == [app + name for name in ("", "a", "b")]
    assert result.group("dropped") == {"mailto": 1}


class RenderedJson(Start):
    def parse(self, response):
        # A browser shows JSON as the text of a page.
        yield json.loads(Selector(text=response.text).xpath("string(//body)").get())


@pytest.mark.parametrize("content_type", ["application/json", "text/plain", "text/html"])
def test_playwright_json_stays_as_it_came(crawl, browser, content_type):
    url = f"{crawl.server.url}/v1/products"
    site = {url: Reply(json.dumps(ROW), content_type=content_type)}
    result = crawl(starting_at(url, {"playwright": True}, RenderedJson), site, browser)
    assert result.items == [ROW]


def test_playwright_page_that_goes_elsewhere(crawl, browser):
    hat, gallery = f"{crawl.server.url}/shop/hats/1", f"{crawl.server.url}/media/gallery/1"

    class Spider(Start):
        async def parse(self, response):
            page = response.meta["playwright_page"]
            await page.goto(gallery)
            big = await page.get_attribute("img", "src")
            await page.close()
            yield {"thumb_url": response.css("img::attr(src)").get(), "big_url": big}

    spider = starting_at(hat, {"playwright": True, "playwright_include_page": True}, Spider)
    site = {hat: '<img src="small.png">', gallery: '<img src="big.png">'}
    (item,) = crawl(spider, site, browser).items
    # Either link may stand in the page that only the browser has seen, so no base is known.
    assert item == {"thumb_url": "small.png", "big_url": "big.png"}


class KeepsFragments:
    def fingerprint(self, request):
        return fingerprint(request, keep_fragments=True)


@pytest.mark.parametrize("way", ["fingerprinter", "dont_filter", "dont_filter, other callback"])
def test_playwright_hash_routes(crawl, browser, way):
    class Spider(Start):
        def parse(self, response):
            yield from self.view(response)
            if "#" not in response.url:
                yield from response.follow_all(
                    css="a",
                    callback=self.view if "other callback" in way else self.parse,
                    dont_filter="dont_filter" in way,
                    meta={"playwright": True},
                )

        def view(self, response):
            yield {"page": response.css("h1::text").get()}

    app = f"{crawl.server.url}/app/"
    script = "<script>document.querySelector('h1').append(location.hash || 'home')</script>"
    site = {app: f"<h1></h1>{ROUTES}{script}"}
    if way == "fingerprinter":
        browser["REQUEST_FINGERPRINTER_CLASS"] = KeepsFragments
    for settings in (PLAIN, {}):
        result = crawl(starting_at(app, {"playwright": True}, Spider), site, browser | settings)
        assert result.pages == ["#/a", "#/b", "home"]


def through_zyte_api(crawl, spider, site, settings=None):
    """Crawl *site*, which maps URLs to Replies, and return the result and the API's queries."""

    def answer(path, query):
        reply = site.get(query["url"], Reply("<p>page"))
        common = {"url": query["url"], "statusCode": 200}
        if "browserHtml" in query:
            return common | {"browserHtml": reply.body}
        return common | {
            "httpResponseBody": b64encode(reply.body.encode()).decode(),
            "httpResponseHeaders": [{"name": "Content-Type", "value": reply.content_type}],
        }

    with json_service(answer) as api:
        account = {"ZYTE_API_KEY": "a", "ZYTE_API_URL": api.url}
        result = crawl(spider, {}, account | addons(scrapy_zyte_api=500) | (settings or {}))
    return result, api.queries


BROWSER_HTML = {"zyte_api_automap": {"browserHtml": True}}


@pytest.mark.parametrize("idiom", IDIOMS)
def test_zyte_api(crawl, idiom):
    class Spider(IDIOMS[idiom]):
        def parse(self, response):
            assert response.raw_api_response
            yield from super().parse(response)
            if response.url == f"{EX}/":
                yield response.follow("a/", meta=BROWSER_HTML)

    _, queries = through_zyte_api(crawl, Spider, {f"{EX}/": Reply(PAGE)}, SLASH)
    asked = [(query["url"].removeprefix(EX), "browserHtml" in query) for query in queries]
    assert sorted(asked) == [("/", False), ("/a", False), ("/a/", True), ("/b", False)]


@pytest.mark.parametrize("idiom", ["follow", "urljoin", "replace"])
def test_zyte_api_hash_routes(crawl, idiom):
    class Spider(IDIOMS["follow"]):
        def request(self, response, href):
            if idiom == "follow":
                return response.follow(href, meta=BROWSER_HTML)
            if idiom == "urljoin":
                return Request(response.urljoin(href), meta=BROWSER_HTML)
            # Only the finished request shows that its fragment counts.
            return response.follow(href).replace(meta=BROWSER_HTML)

    spider = starting_at(f"{EX}/", BROWSER_HTML, Spider)
    site = {f"{EX}/{route}": Reply(ROUTES) for route in ("", "#/a", "#/b")}
    for settings in ({"ADDONS": {"scrapy_zyte_api.Addon": 500}}, {}):
        result, _ = through_zyte_api(crawl, spider, site, settings)
        assert result.pages == ["/", "/#/a", "/#/b"]


@pytest.mark.parametrize("content_type", ["application/json", "text/html"])
def test_zyte_api_json(crawl, content_type):
    url = "https://api.example.com/v1/products"
    spider = once(lambda response: [json.loads(response.text)], start_urls=[url])
    site = {url: Reply(json.dumps(ROW), content_type=content_type)}
    result, _ = through_zyte_api(crawl, spider, site)
    assert result.items == [ROW]
    assert sum("json_base_url" in warning for warning in result.logged("WARNING")) == 1

    result, _ = through_zyte_api(crawl, spider, site, flags("api.example.com", json_base_url=EX))
    assert result.items == [{"url": f"{EX}/p/1", "seo_url": f"{EX}/blue-hat", "next_url": None}]


def test_zyte_api_json_in_a_browser(crawl):
    shown = (
        '<html><head><meta name="color-scheme" content="light dark"><meta charset="utf-8"></head>'
        f'<body><pre>{json.dumps(ROW)}</pre><div class="json-formatter-container"></div>'
        "</body></html>"
    )
    url = "https://api.example.com/v1/products"
    spider = starting_at(url, BROWSER_HTML, RenderedJson)
    result, _ = through_zyte_api(crawl, spider, {url: Reply(shown)})
    assert result.items == [ROW]


@attrs.define
class ProductPage(WebPage):
    http: HttpClient

    @field
    async def image_url(self):
        return (await self.http.get(f"{EX}/stock")).css("img::attr(src)").get()


def test_poet(crawl):
    class Spider(Start):
        def parse(self, response):
            for href in response.css("a::attr(href)").getall():
                yield Request(href, self.product)

        async def product(self, response, page: ProductPage):
            yield await page.to_item()

    site = {f"{EX}/": PAGE, f"{EX}/stock": '<img src="/a.png">'}
    result = crawl(Spider, site, SLASH | addons(scrapy_poet=300))
    assert result.paths == ["/", "/a", "/b", "/stock", "/stock"]
    # The link is from a page that the callback fetched by itself, so it may stay as written.
    assert result.items in ([{"image_url": f"{EX}/a.png"}] * 2, [{"image_url": "/a.png"}] * 2)


@attrs.define
class Hat:
    thumb_url: str
    big_url: str


@attrs.define
class HatPage(WebPage, Returns[Hat]):
    http: HttpClient

    @field
    def thumb_url(self):
        return self.css("img::attr(src)").get()

    @field
    async def big_url(self):
        return (await self.http.get(f"{EX}/media/gallery/1")).css("img::attr(src)").get()


class CallsToItem(Start):
    async def parse(self, response, page: HatPage):
        yield await page.to_item()


class GetsItem(Start):
    def parse(self, response, hat: Hat):
        yield hat


@pytest.mark.parametrize("spider", [CallsToItem, GetsItem])
def test_poet_gallery_in_another_folder(crawl, spider):
    class Spider(spider):
        async def start(self):
            yield Request(f"{EX}/shop/hats/1", self.parse)

    site = {
        f"{EX}/shop/hats/1": '<img src="small.png">',
        f"{EX}/media/gallery/1": '<img src="big.png">',
    }
    rules = {"SCRAPY_POET_RULES": [ApplyRule("example.com", use=HatPage, to_return=Hat)]}
    (hat,) = crawl(Spider, site, rules | addons(scrapy_poet=300)).items
    assert hat.thumb_url == f"{EX}/shop/hats/small.png"
    assert hat.big_url in ("big.png", f"{EX}/media/gallery/big.png")


def test_zyte_common_items(crawl, tmp_path):
    product = Product.from_dict({"url": "/p/1", "name": "A", "canonicalUrl": "c", "own_url": "o"})
    product.mainImage = Image(url="a.png")
    feed = {"FEEDS": {str(tmp_path / "feed.json"): {"format": "json"}}}
    crawl(once(lambda response: [product]), {}, feed | addons(zyte_common_items=400))
    (row,) = json.loads((tmp_path / "feed.json").read_text())
    assert row == {
        "url": f"{EX}/p/1",
        "name": "A",
        "canonicalUrl": f"{EX}/c",
        "own_url": f"{EX}/o",
        "mainImage": {"url": f"{EX}/a.png"},
    }
    assert (product.url, product._unknown_fields_dict) == ("/p/1", {"own_url": "o"})


def test_daily_crawl_from_scrapyd(reader):
    port, folder = free_port(), reader.home / "scrapyd"
    folder.mkdir()
    options = f"bind_address = 127.0.0.1\nhttp_port = {port}\npoll_interval = 0.2\n"
    (folder / "scrapyd.conf").write_text(f"[scrapyd]\n{options}")
    reader.stand_ins[":6800"] = f":{port}"
    settings = [block for block in blocks_of("daily-crawl.md", "") if block[0] == "python"]
    *by_hand, from_cron = blocks_of("daily-crawl.md", "From Scrapyd")

    def logs():
        texts = (path.read_text() for path in folder.glob("logs/shopbot/products/*.log"))
        return "".join(text for text in texts if "Spider closed" in text)

    with subprocess.Popen(["scrapyd"], cwd=folder, env=reader.variables) as scrapyd:
        try:
            wait_until(lambda: is_listening(port))
            reader.follow(settings + by_hand)
            wait_until(lambda: "113 new" in logs() and is_idle(port))
            reader.follow([from_cron])
            wait_until(lambda: "91 replayed" in logs() and is_idle(port))
        finally:
            scrapyd.terminate()
    feeds = (reader.home / "crawls").glob("*.jsonl")
    assert [len(feed.read_text().splitlines()) for feed in feeds] == [96, 96]


def is_idle(port):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/daemonstatus.json")
        return json.load(connection.getresponse())["running"] == 0


@pytest.mark.parametrize("period", [1000, 0.001], ids=["not due", "due"])
def test_playwright_gives_every_item_each_day(crawl, browser, tmp_path, period):
    class Spider(Start):
        start_urls = [f"{crawl.server.url}/"]

        def parse(self, response):
            meta = {"playwright": True, "playwright_include_page": True}
            return response.follow_all(css="a", callback=self.product, meta=meta)

        async def product(self, response):
            page = response.meta["playwright_page"]
            yield {"page": await page.inner_text("h1")}
            await page.close()

    names = [f"hat-{letter}" for letter in "abcdefghijk"]
    site = {f"{crawl.server.url}/{name}": confirmable(f"<h1>{name[::-1]}</h1>") for name in names}
    site[f"{crawl.server.url}/"] = links(*names)
    daily = {
        "LINKNORM_HISTORY": tmp_path / "history.db",
        "LINKNORM_RECRAWL_AFTER": period,
        "HTTPCACHE_ENABLED": True,
        "HTTPCACHE_POLICY": "scrapy_linknorm.HistoryPolicy",
        "HTTPCACHE_DIR": str(tmp_path / "cache"),
    }
    for _ in range(2):
        result = crawl(Spider, site, browser | daily, errors=True)
        assert result.pages == sorted(name[::-1] for name in names)
