"""Every feature on, a secret in each place where one can be, and a search of all that is left."""

import base64
import json
import logging
import pickle
import re
import shutil
import sqlite3
import zlib
from contextlib import closing, suppress
from urllib.parse import quote, urlsplit

import pytest
import redis
from scrapy import Request, signals
from scrapy.exceptions import DropItem

from scrapy_linknorm.signals import page_changed

from .support.commands import scrapy
from .support.crawling import EX, Start
from .support.daily import PRODUCTS, Buyer, Shop, news_of, report_of
from .support.promises import set_clock
from .support.release_0_4 import DAY, DAY_1, SAMPLES
from .support.server import NOT_FOUND, links, redirect
from .support.settings import IN_STEP

MARK = "zqxmark"
NAMES = "api_key token key client_secret signature sessionid X-Amz-Signature auth[jwt]".split()
KEY = f"api_key={MARK}"


def site(price):
    def answer(url):
        path, query = urlsplit(url)[2:4]
        if path == "/":
            hrefs = [f"/p/{n}?{NAMES[n % len(NAMES)]}={MARK}{n}" for n in range(12)]
            hrefs += [
                f"/list?{KEY}&sort={'abc'[n % 3]}&f={'uvwxyz'[n % 18 // 3]}&g={'klmn'[n // 18]}"
                for n in range(72)
            ]
            hrefs += [f"/login?next={n}x&token={MARK}x" for n in range(40)]
            hrefs += [f"/about/{n}{end}" for n in range(9) for end in ("", f"?sid={MARK}")]
            hrefs += [f"/echo?sid={MARK}{n}" for n in range(2)]
            hrefs += [f"/list?{KEY}", f"/old?{KEY}", f"/dead?{KEY}", f"/p/a;jsessionid={MARK}"]
            hrefs += [f"http://ann:{MARK}@example.com/p/b", f"https://ann:{MARK}@[bad/?{KEY}"]
            return links(*hrefs, "/p/c?back=" + quote(f"{EX}/?{KEY}", safe=""))
        if path.startswith("/p/"):
            return f'<h1>{path[:5]}</h1><b>{price}</b><img src="/{price}.jpg?signature={MARK}">'
        pages = {"/old": redirect(f"/p/d?{KEY}"), "/dead": NOT_FOUND}
        return pages.get(path, f"<p>Hello {query[4:]}" if path == "/echo" else f"<p>{path}")

    return answer


class Spider(Start):
    async def start(self):
        yield Request(f"{EX}/?{KEY}", cookies={"remember_me": MARK})

    def parse(self, response):
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, self.product if "/p/" in href or "/old" in href else None)

    def product(self, response):
        price = response.css("b::text").get()
        yield {
            "name": response.css("h1::text").get(),
            "price": price,
            "image_url": response.css("img::attr(src)").get(),
            "email": f"{MARK}{price}@example.com",
            "seller": {"phone": f"{MARK}{price}"},
        }


class Anonymous:
    def process_item(self, item, spider=None):
        del item["email"]
        item["seller"]["phone"] = "hidden"
        return item


def layers(data):
    """Yield *data*, and all that is in it as hex, base64 or zlib."""
    yield data
    with suppress(zlib.error):
        yield from layers(zlib.decompress(data))
    for text in re.findall(rb"[A-Za-z0-9+/]{48,}=*", data):
        for decode in (lambda text: bytes.fromhex(text.decode()), base64.b64decode):
            with suppress(ValueError):
                yield from layers(decode(text))


def has_the_mark(data):
    return any(MARK.encode() in layer for layer in layers(data))


def all_in_redis(store):
    client = redis.Redis("127.0.0.1", store.port)
    readers = {b"hash": "HGETALL", b"list": "LRANGE 0 -1", b"set": "SMEMBERS", b"string": "GET"}
    for key in client.keys():  # noqa: SIM118
        name, *rest = readers[client.type(key)].split()
        yield key, key + repr(client.execute_command(name, key, *rest)).encode()


@pytest.mark.slow
@pytest.mark.parametrize("has_a_history", [True, False])
@pytest.mark.parametrize("place", ["memory", "disk", "redis"])
def test_no_secret_is_left(crawl, request, tmp_path, caplog, place, has_a_history):
    out = tmp_path / "out"
    out.mkdir()
    history = str(out / "history.db")
    settings = IN_STEP | {"ITEM_PIPELINES": {Anonymous: 1}, "CONCURRENT_REQUESTS": 1}
    settings |= {"LINKNORM_LINK_LOG": out / "links.jl", "LINKNORM_ADVICE": out / "advice.json"}
    settings |= {"LINKNORM_LEARN": True, "LINKNORM_PRUNE": True}
    if place == "redis":
        store = request.getfixturevalue("store")
        settings, history = settings | store.settings, store.settings["REDIS_URL"]
    else:
        settings |= {"JOBDIR": str(out / "job"), "LINKNORM_SEEN_STORE": place}
    days = [(10, 0), (9, 0), (9, DAY)] if has_a_history else [(10, 0)]
    left, skipped = {}, set()
    for price, period in days:
        if has_a_history:
            settings |= {"LINKNORM_HISTORY": history, "LINKNORM_RECRAWL_AFTER": period}
        result = crawl(Spider, site(price), settings)
        skipped |= {name for name, n in result.stats.items() if name.endswith("/skipped") and n}
        ours = [r for r in result.records if r.name.startswith("scrapy_linknorm")]
        left[f"log {price} {period}"] = "\n".join(map(logging.LogRecord.getMessage, ours)).encode()
    assert len(skipped) == 2 + has_a_history
    reports = [("advice.json", "-o", "advice.html")]
    for kind in ("html", "csv", "jsonl") * has_a_history:
        reports.append((history, "--since", "2020-01-01", "-o", f"changes.{kind}"))
    for arguments in reports:
        assert scrapy("linknorm", "report", *arguments, cwd=out).returncode == 0
    left |= {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    left |= all_in_redis(store) if place == "redis" else {}
    assert [name for name, data in left.items() if has_the_mark(data)] == []
    assert not has_a_history or "price: 10 -> 9" in (out / "changes.csv").read_text()


def test_compare_shows_no_secret(tmp_path, server):
    (tmp_path / "scrapy.cfg").write_text("[settings]\ndefault = settings\n")
    (tmp_path / "settings.py").write_text(
        'SPIDER_MODULES = ["spider"]\nTELNETCONSOLE_ENABLED = False'
    )
    (tmp_path / "spider.py").write_text(f"""
import scrapy
class Spider(scrapy.Spider):
    name, start_urls = "test", ["{server.url}/?{KEY}"]
    def parse(self, response):
        yield {{"link": "/a?{KEY}"}}
        yield scrapy.Request(response.css("a::attr(href)").get())
""")
    server.serve(lambda url: links(f"/b?token={MARK}") + url[-20:])
    done = scrapy("linknorm", "compare", "test", "-s", "REMOTE_CONTROL_ENABLED=0", cwd=tmp_path)
    assert "/b?token=***" in done.stdout and MARK not in done.stdout + done.stderr


def test_request_has_no_cookie_of_another(crawl, tmp_path):
    notes = []

    class Spider(Buyer):
        async def start(self):
            self.crawler.signals.connect(self.left, signals.request_reached_downloader)
            yield Request(f"{EX}/", cookies={"remember_me": MARK, "language": self.language})

        def left(self, request):
            notes.append(pickle.dumps(request.meta))

    settings = {"LINKNORM_HISTORY": tmp_path / "history.db", "LINKNORM_RECRAWL_AFTER": DAY}
    items = [len(crawl(Spider, Shop(), settings, language=one).items) for one in ("de", "de", "fr")]
    assert items == [30, 0, 30] and not any(map(has_the_mark, notes))


def test_change_is_noticed_as_yielded_and_shown_as_it_left(crawl, tmp_path):
    history, shop, heard = tmp_path / "history.db", Shop(), []

    class Spider(Buyer):
        def more(self, response):
            return {"email": f"{MARK}{response.css('b::text').get()}"}

    class Pipeline:
        @classmethod
        def from_crawler(cls, crawler):
            crawler.signals.connect(cls.changed, page_changed)
            return cls()

        @staticmethod
        def changed(after):
            heard.append(after)

        def process_item(self, item, spider=None):
            if item["name"] == "Product 2":
                raise DropItem("private")
            return {"name": item["name"], "price": f"{item['price']} EUR"}

    settings = {"LINKNORM_HISTORY": history, "ITEM_PIPELINES": {Pipeline: 1}}
    crawl(Spider, shop, settings)
    shop.prices["/p/1"] = 9
    crawl(Spider, shop, settings)
    assert report_of(history)["changed"]["/p/1"]["fields"] == {
        "email": {"before": "(not kept)", "after": "(not kept)"},
        "price": {"before": "10 EUR", "after": "9 EUR"},
    }
    assert heard[-1] == {"name": "Product 1", "price": "9 EUR"}
    assert not has_the_mark(history.read_bytes()) and b'Product 2"' not in history.read_bytes()


@pytest.mark.parametrize("place", ["file", "redis"])
def test_history_of_0_4_is_masked_and_shows_no_false_change(
    crawl, request, tmp_path, monkeypatch, place
):
    set_clock(monkeypatch, DAY_1 + DAY)
    history = str(shutil.copy(SAMPLES / "secrets.db", tmp_path))
    assert has_the_mark((tmp_path / "secrets.db").read_bytes())
    if place == "redis":
        store = request.getfixturevalue("store")
        with closing(sqlite3.connect(history)) as file:
            for table in ("pages", "notes"):
                rows = dict(file.execute(f"SELECT key, value FROM {table}"))
                store.client.hset(f"test:linknorm:history:{table}", mapping=rows)
        history = store.settings["REDIS_URL"]

    def left():
        if place == "redis":
            return b"".join(data for _, data in all_in_redis(store))
        return (tmp_path / "secrets.db").read_bytes()

    settings = {"LINKNORM_HISTORY": history, "ITEM_PIPELINES": {Anonymous: 1}}
    crawl(Start, {}, settings | {"CLOSESPIDER_PAGECOUNT": 1})
    assert not re.search(f"[=:]{MARK}".encode(), left())
    # A page that is gone is never read again.
    crawl(Spider, lambda url: NOT_FOUND if "/p/3?" in url else site(10)(url), settings)
    news = news_of(history)
    # Release 0.4 had skipped some of the lists and logins.
    assert all(path.startswith(("/list", "/login")) for path in news["new"])
    assert "changed" not in news and len(news["gone"]) == 1 and not has_the_mark(left())
    crawl(Spider, site(9), settings)
    changes = list(report_of(history)["changed"].values())
    assert len(changes) == 15 and changes[0]["fields"]["price"] == {"before": "10", "after": "9"}


@pytest.mark.parametrize("meta", [{"http_pass": MARK}, {"zyte_api": {"apiKey": MARK}}])
def test_held_request_leaves_no_secret_of_its_meta(crawl, tmp_path, meta):
    class Spider(Buyer):
        def request(self, response, href):
            return response.follow(href, self.product, meta=meta)

        def more(self, response):
            return {"mirror": f"{'x' * 75} https://ann:{MARK}{'y' * 20}@example.com/{'z' * 99}"}

    settings = {"LINKNORM_HISTORY": tmp_path / "history.db", "LINKNORM_RECRAWL_AFTER": DAY}
    settings["JOBDIR"] = str(tmp_path / "job")
    assert [len(crawl(Spider, Shop(), settings).items) for _ in "12"] == [30, 0]
    assert not any(
        has_the_mark(path.read_bytes()) for path in tmp_path.rglob("*.*") if path.is_file()
    )


def test_pipeline_that_is_added_later_has_earlier_texts_removed(crawl, tmp_path):
    history = tmp_path / "history.db"
    for price, pipelines in ((10, {}), (9, {}), (8, {Anonymous: 1})):
        crawl(Spider, site(price), {"LINKNORM_HISTORY": history, "ITEM_PIPELINES": pipelines})
    assert not re.search(rb"%b\d+@" % MARK.encode(), history.read_bytes())


def test_lone_surrogate_in_a_report(crawl, tmp_path):
    class Spider(Buyer):
        def more(self, response):
            return {"note": json.loads('"\\ud83d"') + f"?key=\ud83d{response.css('b::text').get()}"}

    shop = Shop()
    for shop.prices[PRODUCTS[0]] in (10, 9):
        crawl(Spider, shop, {"LINKNORM_HISTORY": tmp_path / "history.db"})
    for kind in ("csv", "jsonl", "html"):
        assert (
            scrapy("linknorm", "report", "history.db", "-o", f"a.{kind}", cwd=tmp_path).returncode
            == 0
        )
    assert "note: \\ud83d?key=***" in (tmp_path / "a.csv").read_text()
