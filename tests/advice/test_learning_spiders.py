"""Many kinds of spider get the same items with learning as without, and from its advice."""

import json
import random
import re
from urllib.parse import urlsplit

import pytest

from ..support.crawling import EX, Start
from ..support.dust import WORDS
from ..support.server import Reply, links
from ..support.sites import params

SIZE = 40


class Shop:
    """Its pages look alike, and differ only in what one kind of spider takes from them."""

    def __init__(self, seed):
        rng = random.Random(seed)
        words = [f"{rng.choice(WORDS)}-{n}" for n in range(SIZE)]
        self.ids = rng.choice([words, [str(n) for n in range(100, 100 + SIZE)]])
        self.logins = [f"/login?next=to{n}" for n in range(SIZE)]
        self.rng = rng

    def site(self, kind):
        hrefs = [KINDS[kind].format(id=one) for one in self.ids] + self.logins
        self.rng.shuffle(hrefs)
        return lambda url: links(*hrefs) if url == f"{EX}/" else self.page(url)

    def page(self, url):
        path, given = urlsplit(url).path, params(url)
        one = given.get("id") or path.rpartition("/")[2]
        if path == "/api":
            return Reply('{"in_stock": true}', content_type="application/json")
        if path == "/file":
            return Reply(one.encode(), content_type="application/pdf")
        if path == "/archive":
            number = int(given["page"])
            rows = f"<li>{one} {number}" * (number in (1, 6))
            return f"<h1>Archive</h1>{rows}" + links(f"?id={one}&page={number + 1}") * (number < 6)
        return {
            "/shell": f"<p>Loading<script>var data = {json.dumps(one[::-1])}</script>",
            "/view": f"<h1>Photo</h1><img src='/image.php?id={one}'>",
            "/get": f"<h1>Download</h1><a class=file href='/file?id={one}'>Get it</a>",
            "/attribute": f"<h1>Product</h1><p data-price='{one[::-1]}'>Ask us",
            "/login": "<h1>Log in</h1>",
        }.get(path, f"<h1>Product {one}</h1>")


KINDS = {
    "carried item": "/stocked/{id}",
    "other callback": "/reviewed/{id}",
    "data in a script": "/shell?id={id}",
    "image": "/view?id={id}",
    "file": "/get?id={id}",
    "attribute": "/attribute?id={id}",
    "id from the URL": "/bare?id={id}",
    "gathering": "/gathered/{id}",
    "paging": "/archive?id={id}&page=1",
}


class Scraper(Start):
    def parse(self, response):
        kind, name = urlsplit(response.url).path.split("/")[1], response.css("h1::text").get()
        if kind == "stocked":
            yield response.follow(f"/api?sku={name[8:]}", self.stock, cb_kwargs={"name": name})
        elif kind == "gathered":
            yield response.follow(f"/api?sku={name[8:]}", self.gather, meta={"name": name})
        elif kind == "reviewed":
            yield {"name": name}
            yield response.follow("?tab=reviews", self.reviews)
        elif kind == "shell":
            yield {"data": re.search('"(.*)"', response.text)[1]}
        elif kind == "view":
            yield {"image_url": response.css("img::attr(src)").get()}
        elif kind == "file":
            yield {"bytes": response.body.decode()}
            return
        elif kind == "attribute":
            yield {"price": response.css("p::attr(data-price)").get()}
        elif kind == "bare":
            yield {"id": params(response.url)["id"]}
        elif kind == "archive":
            yield from ({"row": row} for row in response.css("li::text").getall())
        yield from response.follow_all(css="a")

    def stock(self, response, name):
        yield {"name": name} | response.json()

    def reviews(self, response):
        yield {"reviews of": response.css("h1::text").get()}

    def gather(self, response):
        self.crawler.stats.inc_value("gathered")


def harvest(result):
    return sorted(map(json.dumps, result.items)), result.stats.get("gathered")


def check(crawl, advise, kind, seed):
    site = Shop(seed).site(kind)
    queue = "scrapy.squeues.FifoMemoryQueue" if seed % 2 else "scrapy.squeues.LifoMemoryQueue"
    order = {"SCHEDULER_MEMORY_QUEUE": queue, "CONCURRENT_REQUESTS": [2, 4, 16][seed % 3]}
    watched = advise(site, order, Scraper)
    assert len(watched.items) + watched.stats.get("gathered", 0) >= SIZE
    assert harvest(crawl(Scraper, site, order | {"LINKNORM_LEARN": True})) == harvest(watched)
    advised = crawl(Scraper, site, order | {"LINKNORM_DOMAINS": watched.domains})
    assert harvest(advised) == harvest(watched)
    assert len(advised.asked) < len(watched.asked)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_no_item_is_lost(crawl, advise, kind):
    check(crawl, advise, kind, seed=list(KINDS).index(kind))


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_no_item_is_lost_on_more_sites(crawl, advise, kind):
    for seed in range(10, 14):
        check(crawl, advise, kind, seed)
