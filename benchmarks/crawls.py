"""Whole crawls, each in a process of its own, with downloads served from memory."""

import json
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

from scrapy import Request, Spider, linkextractors
from scrapy.crawler import CrawlerProcess
from scrapy.http import Response

import scrapy_linknorm

from .links import followed
from .setups import QUIET, SETUPS
from .sites import SITES, Site, response_for
from .timing import compare


class FromMemory:
    """A download handler, so that requests still pass every part of Scrapy."""

    lazy = False

    async def download_request(self, request: Request) -> Response:
        body = self.site.body(request.url)
        return Response(request.url, 404) if body is None else response_for(request.url, body)

    async def close(self) -> None:
        pass

    site: Site


class Crawl(Spider):
    name = "benchmark"
    site: Site
    extractor: Any = None

    async def start(self) -> AsyncIterator[Request]:
        self.started = time.process_time()
        yield Request(self.site.start_url)

    def parse(self, response: Any) -> Iterator[Request]:
        if self.extractor:
            return (Request(link.url) for link in self.extractor.extract_links(response))
        return followed(response, response.xpath("//a/@href").getall())

    def closed(self, reason: str) -> None:
        assert self.crawler.stats
        stats = self.crawler.stats.get_stats()
        assert reason == "finished" and "log_count/ERROR" not in stats
        pages = stats["downloader/response_status_count/200"]
        print(json.dumps([time.process_time() - self.started, pages]))


def crawl(site: Site, rounds: int) -> None:
    pages: dict[str, int] = {}

    def run(way: str, setup: str) -> float:
        command = [sys.executable, "-m", __name__, site.name, way, setup]
        seconds, pages[setup] = json.loads(subprocess.check_output(command))
        return float(seconds)

    for way in ("follow", "extractor"):
        contenders = {setup: partial(run, way, setup) for setup in ("plugin", "plain Scrapy")}
        compare(f"{site.name}: crawl by {way}", contenders, rounds)
        print(f"    pages: {pages}")


def main(site_name: str, way: str, setup: str) -> None:
    site = FromMemory.site = SITES[site_name]
    module = scrapy_linknorm if "plugin" in setup else linkextractors
    handlers = {"DOWNLOAD_HANDLERS": {"http": FromMemory, "https": FromMemory}}
    process = CrawlerProcess(QUIET | SETUPS[setup] | handlers)
    extractor = module.LinkExtractor() if way == "extractor" else None
    process.crawl(Crawl, site=site, extractor=extractor, allowed_domains=[site.host])
    process.start()


if __name__ == "__main__":
    main(*sys.argv[1:])
