"""A site that changes from day to day, its spider, and a way to let days pass.

Run as a module, it crawls in a process of its own, which dies at a given page.
"""

import json
import os
import random
import subprocess
import sys
from contextlib import closing

from scrapy import signals
from scrapy.crawler import CrawlerProcess
from scrapy.spiders import SitemapSpider

from scrapy_linknorm.history import stores

from .cases import ROOT
from .crawling import EX, Start
from .daily import Buyer
from .server import NOT_FOUND, Reply, links, redirect
from .settings import IN_STEP
from .warm_python import warm_python

DAY = 24 * 60 * 60


class Reader(Start):
    def parse(self, response):
        if text := response.css("h1::text").get():
            yield {"page": response.url, "text": text}
        yield from response.follow_all(css="a")


class SitemapReader(SitemapSpider):
    name = "test"
    sitemap_urls = [f"{EX}/sitemap.xml"]
    parse = Reader.parse


def let_pass(days, history, spider="test"):
    """Move all that a history has had into the past."""
    with closing(stores.open_store(str(history), spider, create=True)) as store:
        store.lock()
        for key, record in store.pages():
            if record.stored_at:
                record.stored_at -= days * DAY
                store.put(key, record)
        store.commit()


class News:
    """Each article is linked from one place: a list, or another article."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.texts, self.parents, self.paths, self.moved, self.down = {}, {}, {}, {}, set()
        self.count = 0
        for _ in range(20):
            self.add()

    def add(self):
        number = self.count = self.count + 1
        behind = self.rng.choice([*self.texts, None]) if self.rng.random() < 0.3 else None
        self.parents[number] = behind or f"/list/{number % 3}"
        self.texts[number], self.paths[number] = f"{number}.0", f"/a/{number}"

    def next_day(self, day):
        rng = self.rng
        leaves = sorted(self.texts.keys() - self.parents.values())
        removed = rng.choice(leaves)
        del self.texts[removed], self.parents[removed]
        for number in rng.sample(sorted(self.texts), 3):
            self.texts[number] = f"{number}.{day}"
        moved = rng.choice(sorted(self.texts))
        self.moved[self.paths[moved]] = self.paths[moved] = f"/moved{day}/{moved}"
        self.add()
        self.add()
        self.down = set(rng.sample(sorted(self.texts), 2)) if day % 2 else set()

    def __call__(self, url):
        path = url.removeprefix(EX).partition("?")[0]
        if path == "/":
            return links(*(f"/list/{n}" for n in range(3)))
        if path.startswith("/list/"):
            return self._links_on(path)
        number = int(path.rpartition("/")[2])
        if number not in self.texts:
            return NOT_FOUND
        if path != self.paths[number]:
            return redirect(self.paths[number])
        if number in self.down:
            return Reply("Down", 500)
        return f"<h1>{self.texts[number]}</h1>" + self._links_on(number)

    def _links_on(self, parent):
        # Half of the links go on naming where the article was.
        children = [number for number, own in self.parents.items() if own == parent]
        return links(*(self.paths[n] if n % 2 else f"/a/{n}" for n in children))


def killed_run(crawl, site, settings, tmp_path, at, spider="Reader"):
    """Return the items that it had stored."""
    items = tmp_path / "items.jsonl"
    items.write_text("")
    crawl.server.serve(site)
    # Downloads wait for the spider, so that the kill comes amid the pages.
    settings = crawl.settings(settings | IN_STEP)
    del settings["DOWNLOADER_MIDDLEWARES"]
    command = [warm_python(), "-m", "tests.support.news", json.dumps(settings), str(at), spider]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"ITEMS": str(items)}, capture_output=True
    )
    assert done.returncode == 9, done.stderr
    return [json.loads(line) for line in items.read_text().splitlines()]


class Store:
    def process_item(self, item, spider=None):
        with open(os.environ["ITEMS"], "a") as file:  # noqa: PTH123
            file.write(json.dumps(item) + "\n")
        return item


if __name__ == "__main__":
    stores._SECONDS_BETWEEN_COMMITS = 0
    settings = json.loads(sys.argv[1]) | {"ITEM_PIPELINES": {Store: 1}}
    settings["DOWNLOADER_MIDDLEWARES"] = {"tests.support.crawling.ToTestServer": 999}
    process = CrawlerProcess(settings)
    crawler = process.create_crawler({"Reader": Reader, "Buyer": Buyer}[sys.argv[3]])

    def die_in_time():
        if crawler.stats.get_value("response_received_count", 0) >= int(sys.argv[2]):
            os._exit(9)

    crawler.signals.connect(die_in_time, signals.response_received)
    process.crawl(crawler)
    process.start()
