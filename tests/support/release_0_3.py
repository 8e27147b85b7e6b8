"""The crawls by which release 0.3 wrote its samples, with the clock in November 2023."""

from pathlib import Path

from .crawling import EX, Start
from .server import NOT_FOUND, Reply, links, redirect

SAMPLES = Path(__file__).parents[1] / "releases/samples_0_3"
#: One request at a time and in order, so that a pause comes where it is told to.
STEP_BY_STEP = {
    "CONCURRENT_REQUESTS": 1,
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 1,
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
    "SCHEDULER_DISK_QUEUE": "scrapy.squeues.PickleFifoDiskQueue",
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
}
FOR_EVER = {"LINKNORM_RECRAWL_AFTER": 10**10}
PRODUCTS = [f"/p/{number}" for number in range(12)]
LISTS = ["/", "/list", "/more", "/rows/1", "/rows/2"]
VIEWS = [f"/list?sort={number}&way={number % 2}" for number in range(100)]
LOGINS = [f"/login?next=to{number}" for number in range(60)]


class Shopper(Start):
    def parse(self, response):
        for href in response.css("a::attr(href)").getall():
            if href.startswith(("/p/", "/old")):
                carried = {"cb_kwargs": {"shelf": {"name": "all"}}, "meta": {"currency": "EUR"}}
                yield response.follow(href, self.product, **carried)
            else:
                yield response.follow(href, self.rows if href.startswith("/rows/") else None)

    def product(self, response, shelf):
        name, price = response.css("h1::text, b::text").getall()
        tags = ["a", 1.5, None, "long " * 100]
        yield {"url": response.url, "name": name, "price": price, "shelf": shelf, "tags": tags}

    def rows(self, response):
        yield from ({"row": row} for row in response.css("li::text").getall())


def shop(day, *, has_views=False):
    """On day 2 a price has changed, a product is new, one is deleted and one is unlinked."""
    extra = ["/p/deleted", "/p/unlinked" if day == 1 else "/p/new"]
    pages = {
        "/": links(*LISTS[1:], "/old", "/down"),
        "/list": links(*PRODUCTS[:6], *VIEWS * has_views),
        "/more": links(*PRODUCTS[6:], *extra),
        "/rows/1": "<li>one<li>two",
        "/rows/2": "<li>three",
        "/old": redirect("/p/moved"),
        "/down": Reply("Down", 500),
    }
    if day > 1:
        pages |= {"/p/deleted": NOT_FOUND, "/p/1": "<h1>/p/1</h1><b>9</b>"}

    def site(url):
        path = url.removeprefix(EX)
        return pages.get(path, f"<h1>{path}</h1><b>10</b>" if "/p/" in path else "<p>A page")

    return site


LOGIN_SITE = {f"{EX}/": links(*LOGINS)}
