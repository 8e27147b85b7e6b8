"""A shop that is crawled every day: a start page, three lists in a row and 30 products."""

from contextlib import closing
from zlib import crc32

from scrapy_linknorm.history.changes import changes_in
from scrapy_linknorm.history.runs import last_delivered, runs_of
from scrapy_linknorm.history.stores import open_store

from .crawling import EX, Start
from .server import NOT_FOUND, Reply, links

WALL = "<title>One moment</title><p>Checking your browser"
LISTS = ["/", "/list/0", "/list/1", "/list/2"]
PRODUCTS = [f"/p/{number}" for number in range(30)]


class Shop:
    def __init__(self):
        self.prices = dict.fromkeys(PRODUCTS, 10)
        self.unlisted = set()
        #: These take the place of the shop's own pages.
        self.answers = {}

    def __call__(self, url):
        path = url.removeprefix(EX)
        if path in self.answers:
            return self.answers[path]
        if path == "/":
            return links("/list/0")
        if path in LISTS:
            number = int(path[-1])
            own = [p for p in self.prices if int(p[3:]) // 10 % 3 == number]
            return links(*(p for p in own if p not in self.unlisted), *LISTS[number + 2 :][:1])
        if path not in self.prices:
            return NOT_FOUND
        return confirmable(f"<h1>Product {path[3:]}</h1><b>{self.prices[path]}</b>")


def confirmable(body, **headers):
    """A page with an ETag, which answers 304 to whoever has it."""
    headers["ETag"] = f'"{crc32(body.encode())}"'
    return lambda asked: (
        Reply(status=304, headers=headers)
        if asked["If-None-Match"] == headers["ETag"]
        else Reply(body, headers=headers)
    )


class Buyer(Start):
    """Like most spiders, it yields its item whatever the page is."""

    def parse(self, response):
        for href in response.css("a::attr(href)").getall():
            yield self.request(response, href) if "/p/" in href else response.follow(href)

    def request(self, response, href):
        return response.follow(href, self.product)

    def product(self, response):
        name, price = response.css("h1::text").get(), response.css("b::text").get()
        yield {"page": response.url, "name": name, "price": price} | self.more(response)

    def more(self, response):
        return {}


def report_of(history):
    """Return the rows of the last run's report, by their kind and path."""
    rows = {}
    with closing(open_store(str(history), "test", create=False)) as store:
        runs = runs_of(store)
        before = last_delivered(runs, runs[-1].number)
        for row in changes_in(store, runs[-1].number, before.number if before else 0):
            rows.setdefault(row.change, {})[row.url.removeprefix(EX)] = row.details
    return rows


def news_of(history):
    return {kind: sorted(rows) for kind, rows in report_of(history).items()}


def prices(result):
    return {item["page"].removeprefix(EX): int(item["price"] or 0) for item in result.items}
