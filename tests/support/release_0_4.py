"""The crawls by which release 0.4 wrote its samples, with the clock in November 2023."""

import tomllib
from pathlib import Path
from zlib import crc32

from scrapy import Request

from scrapy_linknorm import LinkRequest

from . import release_0_3
from .crawling import EX, Start
from .server import NOT_FOUND, Reply, links

SAMPLES = Path(__file__).parents[1] / "releases/samples_0_4"
NAMES = tomllib.loads(SAMPLES.with_name("names_0_4.toml").read_text("utf-8"))
DAY = 24 * 60 * 60
#: When the shop had its first day.
DAY_1 = 1_700_000_000


def shop(day):
    """The shop of release 0.3, whose pages now answer 304 to whoever has their ETag."""
    pages = release_0_3.shop(day)

    def site(url):
        if not isinstance(page := pages(url), str):
            return page
        tag = f'"{crc32(page.encode())}"'
        return lambda asked: (
            Reply(status=304)
            if asked["If-None-Match"] == tag
            else Reply(page, headers={"ETag": tag})
        )

    return site


#: A job keeps a digest of its flags, so another domain has all but the one that needs a history.
FLAGS = {
    "LINKNORM_DOMAINS": {
        "example.com": {"strip_trailing_slash": True, "strip_tracking_params": True},
        "example.org": {name: on for name, on in NAMES["flags"].items() if name != "recrawl_after"},
    }
}
#: The crawl was paused after "/" and "/list/". It had queued "/a?gclid=1", and held "/a/" for it.
SITE = {
    f"{EX}/": links("/list/"),
    f"{EX}/list/": links("hat.jpg", "hat.pdf"),
    f"{EX}/a?gclid=1": NOT_FOUND,
    f"{EX}/a/": links("/list", "/list/", "/list?utm_source=a", "/new"),
}


class Carrier(Start):
    """Its requests take relative links from "/list/" to pages in other folders."""

    def parse(self, response):
        if response.url == f"{EX}/list/":
            yield from self.carry(response)
        else:
            yield from response.follow_all(css="a")

    def carry(self, response):
        image, manual = response.css("a::attr(href)").getall()
        for href in ("/a?gclid=1", "/a/"):
            yield response.follow(href, self.product, cb_kwargs={"item": {"image_url": image}})
        yield response.follow("/b/", self.product, meta={"item": {"image_url": image}})
        # A bare link stays relative until it is put into an item.
        yield response.follow("/c/", self.product, meta={"manual": manual})

    def product(self, response, item=None):
        item = item or response.meta.get("item", {})
        if "manual" in response.meta:
            item["manual_url"] = response.meta["manual"]
        yield {"page": response.url} | item
        yield from response.follow_all(css="a")


class Nester(Carrier):
    """A LinkRequest gets into a queue only within another request."""

    def carry(self, response):
        yield LinkRequest("/d/", self.product, meta={"then": [Request("maker"), LinkRequest("/e")]})

    def product(self, response):
        yield from response.meta["then"]


#: Only the products give items, so the views are of no use.
VIEWS = [
    f"/list?sort={sort}&colour={colour}"
    for sort in ("age", "name", "price", "rank", "size")
    for colour in "amber black blue brown green grey pink red white".split()
]
VIEW_SITE = {f"{EX}/": links("/list"), f"{EX}/list": links("/p/1", "/p/2", *VIEWS)}
LOGINS = [f"/login?next=to{number}" for number in range(30)]
LOGIN_SITE = {f"{EX}/": links(*LOGINS)}


class Browser(Start):
    def parse(self, response):
        if "/p/" in response.url:
            yield {"name": response.url[-1]}
        yield from response.follow_all(css="a")


#: Its links are kept, merged and dropped.
LOGGED_SITE = {f"{EX}/": links("a/", "/a", "/a/", "mailto:a@example.com", "https://example.net/")}


class Logged(Start):
    allowed_domains = ["example.com"]

    def parse(self, response):
        if response.url == f"{EX}/":
            yield {"image_url": "hat.jpg", "link": "#"}
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href)
