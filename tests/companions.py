"""The plugin beside other people's packages. Run by ``tox -e companions``."""

import json
import shutil
import subprocess
import threading
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import attrs
import pytest
from scrapy import Request
from web_poet import HttpClient, WebPage, field
from zyte_common_items import Image, Product

from .support import cases
from .support.crawling import ADDON, EX, IDIOMS, Start, flags, once
from .support.manual import blocks_of
from .support.ports import free_port, is_listening
from .support.redis_server import wait_until
from .support.server import links

SLASH = flags(strip_trailing_slash=True)
PAGE = links("mailto:a@example.com", "a", "a/", "b")


def addons(**others):
    return {"ADDONS": ADDON["ADDONS"] | {f"{name}.Addon": n for name, n in others.items()}}


@pytest.mark.parametrize("idiom", IDIOMS)
def test_playwright(crawl, idiom):
    cases.require(shutil.which("chromium"), "chromium")

    class Rendered(IDIOMS[idiom]):
        async def start(self):
            yield Request(f"{crawl.server.url}/app/", meta={"playwright": True})

    script = f"<body><script>document.body.innerHTML = {json.dumps(PAGE)}</script>"
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    settings = SLASH | {
        "DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"},
        "PLAYWRIGHT_LAUNCH_OPTIONS": {"executable_path": shutil.which("chromium"), "args": quiet},
    }
    result = crawl(Rendered, {f"{crawl.server.url}/app/": script}, settings)
    assert result.pages == [f"{crawl.server.url}/app/{name}" for name in ("", "a", "b")]
    assert result.group("dropped") == {"mailto": 1}


class ZyteApi(BaseHTTPRequestHandler):
    def do_POST(self):
        query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append((query["url"].removeprefix(EX), "browserHtml" in query))
        html = PAGE if query["url"] == f"{EX}/" else "<p>page"
        answer = {"url": query["url"], "statusCode": 200}
        if "browserHtml" in query:
            answer["browserHtml"] = html
        else:
            answer["httpResponseBody"] = b64encode(html.encode()).decode()
            answer["httpResponseHeaders"] = [{"name": "Content-Type", "value": "text/html"}]
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.mark.parametrize("idiom", IDIOMS)
def test_zyte_api(crawl, idiom):
    class Spider(IDIOMS[idiom]):
        def parse(self, response):
            assert response.raw_api_response
            yield from super().parse(response)
            if response.url == f"{EX}/":
                yield response.follow("a/", meta={"zyte_api_automap": {"browserHtml": True}})

    with ThreadingHTTPServer(("127.0.0.1", 0), ZyteApi) as api:
        api.asked = []
        threading.Thread(target=api.serve_forever, daemon=True).start()
        account = {"ZYTE_API_KEY": "a", "ZYTE_API_URL": f"http://127.0.0.1:{api.server_port}/"}
        crawl(Spider, {}, SLASH | account | addons(scrapy_zyte_api=500))
        api.shutdown()
    assert sorted(api.asked) == [("/", False), ("/a", False), ("/a/", True), ("/b", False)]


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
    assert result.items == [{"image_url": f"{EX}/a.png"}] * 2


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
            wait_until(lambda: "96 replayed" in logs() and is_idle(port))
        finally:
            scrapyd.terminate()
    feeds = (reader.home / "crawls").glob("*.jsonl")
    assert [len(feed.read_text().splitlines()) for feed in feeds] == [96, 96]


def is_idle(port):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/daemonstatus.json")
        return json.load(connection.getresponse())["running"] == 0
