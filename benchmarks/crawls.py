"""Whole crawls, each in a process of its own, with downloads served from memory."""

import json
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from scrapy import Request, Spider, linkextractors
from scrapy.crawler import CrawlerProcess
from scrapy.http import Response
from scrapy.spiders import CrawlSpider, Rule

import scrapy_linknorm

from .links import followed
from .setups import QUIET, SETUPS
from .sites import SITES, Site, response_for
from .timing import compare, on_one_core


class FromMemory:
    """A download handler, so that requests still pass every part of Scrapy."""

    lazy = False
    asked: list[str] = []

    async def download_request(self, request: Request) -> Response:
        self.asked.append(request.url)
        body = self.site.body(request.url)
        return Response(request.url, 404) if body is None else response_for(request.url, body)

    async def close(self) -> None:
        pass

    site: Site


class PassThrough:
    """A spider middleware of the user's."""

    def process_spider_output(self, response: Response, result: Any) -> Any:
        yield from result

    async def process_spider_output_async(self, response: Response, result: Any) -> Any:
        async for output in result:
            yield output


class Crawl(Spider):
    name = "benchmark"
    site: Site
    way: str
    extractor: Any
    #: For the floor: the downloads of a whole crawl.
    urls: list[str]

    async def start(self) -> AsyncIterator[Request]:
        self.started = time.process_time(), time.monotonic()
        yield Request(self.site.start_url)

    def parse(self, response: Any) -> Iterable[Request]:
        if self.way == "extractor":
            return (Request(link.url) for link in self.extractor.extract_links(response))
        hrefs = response.xpath("//a/@href").getall()
        if self.way == "floor":
            # From a callback, so that the queue and the downloader are as busy as in a crawl.
            urls, self.urls = self.urls[1:], []
            return map(Request, urls)
        return followed(response, hrefs) if self.way == "follow" else _joined(response, hrefs)

    def closed(self, reason: str) -> None:
        assert self.crawler.stats
        stats = self.crawler.stats.get_stats()
        assert reason == "finished" and "log_count/ERROR" not in stats
        times = time.process_time() - self.started[0], time.monotonic() - self.started[1]
        print(json.dumps([*times, stats["downloader/response_status_count/200"], FromMemory.asked]))


class Rules(Crawl, CrawlSpider):
    """A CrawlSpider as people write it, which knows nothing of the plugin."""

    rules = [Rule(linkextractors.LinkExtractor())]


def _joined(response: Any, hrefs: list[str]) -> Iterator[Request]:
    for href in hrefs:
        try:
            request = Request(response.urljoin(href))
        except ValueError:
            continue
        yield request


class Run(NamedTuple):
    cpu: float
    wall: float
    pages: int
    asked: list[str]


def run(site: Site, way: str, setup: str, urls: Iterable[str] = (), **settings: Any) -> Run:
    job = json.dumps([site.name, way, setup, list(urls), settings]).encode()
    return Run(*json.loads(subprocess.check_output([sys.executable, "-m", __name__], input=job)))


def side_by_side(
    title: str,
    runs: dict[str, Callable[[], Run]],
    rounds: int,
    clock: str = "cpu",
    method: Callable[..., Any] = on_one_core,
) -> None:
    pages: dict[str, int] = {}

    def seconds(name: str) -> float:
        done = runs[name]()
        pages[name] = done.pages
        return float(getattr(done, clock))

    compare(title, {name: partial(seconds, name) for name in runs}, rounds, method=method)
    print(f"    pages: {pages}")


def crawl(site: Site, rounds: int) -> None:
    for way in ("follow", "extractor"):
        runs = {setup: partial(run, site, way, setup) for setup in ("plugin", "plain Scrapy")}
        side_by_side(f"{site.name}: crawl by {way}", runs, rounds)


def crawl_here(name: str, way: str, setup: str, urls: list[str], settings: dict[str, Any]) -> None:
    site = FromMemory.site = SITES[name]
    module = scrapy_linknorm if "plugin" in setup else linkextractors
    handlers = {"DOWNLOAD_HANDLERS": {"http": FromMemory, "https": FromMemory}}
    process = CrawlerProcess(QUIET | SETUPS[setup] | handlers | settings)
    arguments = {"site": site, "way": way, "urls": urls, "extractor": module.LinkExtractor()}
    process.crawl(Rules if way == "rules" else Crawl, allowed_domains=[site.host], **arguments)
    process.start()


if __name__ == "__main__":
    crawl_here(*json.load(sys.stdin))
