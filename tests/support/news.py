"""Spiders for a site of articles, and ways to let days pass and to kill a run.

Run as a module, it crawls in a process of its own, which dies at a given page.
"""

import json
import os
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
