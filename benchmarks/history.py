"""What a history saves on a second crawl of real applications, and what it costs for each page."""

import argparse
import json
import logging
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import Response
from scrapy.utils.request import fingerprint

from scrapy_linknorm.history.stores import open_store

from .live import applications, crawl, print_row
from .setups import QUIET, SETUPS

_ITEMS_IN_A_LIST = 100
_HOLD = {"LINKNORM_RECRAWL_AFTER": 10**6}


def second_crawls(names: list[str]) -> None:
    print_row("", ("items", "fetched again", "first crawl", "second crawl"))
    for app, origin in applications(names):
        with TemporaryDirectory() as folder:
            history = str(Path(folder, "history.db"))
            first, second = (crawl(app, origin, LINKNORM_HISTORY=history, **_HOLD) for _ in "12")
        print_row(app, (len(first.items), len(second.items), first.fetches, second.fetches))


class Catalogue(Spider):
    """Its lists are read one after another, so that the queue stays short."""

    name = "catalogue"
    start_urls = ["http://shop.example/list/0"]

    def parse(self, response: Response) -> Iterator[Request]:
        first = int(response.url.rpartition("/")[2])
        for number in range(first, first + _ITEMS_IN_A_LIST):
            yield Request(f"http://shop.example/p/{number}", self.product)
        if (after := first + _ITEMS_IN_A_LIST) < self.settings.getint("PAGES"):
            yield Request(f"http://shop.example/list/{after}", priority=-1)

    def product(self, response: Response) -> Iterator[Any]:
        yield {"url": response.url, "name": response.url[::-1]}


class FromMemory:
    def process_request(self, request: Request) -> Response:
        return Response(request.url)


def crawl_here(pages: str, settings: str) -> None:
    own = {"DOWNLOADER_MIDDLEWARES": {FromMemory: 900}, "PAGES": pages} | json.loads(settings)
    process = CrawlerProcess(QUIET | SETUPS["plugin on disk"] | own)
    logging.disable(logging.WARNING)
    # The size is no argument of the spider, since pages are held only under equal arguments.
    process.crawl(Catalogue)
    began = time.process_time()
    process.start()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"{(time.process_time() - began) / int(pages) * 1e6:.0f} {megabytes:.0f}")


def _print_crawl(title: str, pages: int, history: Path | None) -> None:
    program = "import sys, benchmarks.history as history; history.crawl_here(*sys.argv[1:])"
    settings = {"LINKNORM_HISTORY": str(history)} | _HOLD if history else {}
    command = [sys.executable, "-c", program, str(pages), json.dumps(settings)]
    figures = subprocess.check_output(command, text=True).split()
    print_row(title, (f"{pages:,}", *figures, history.stat().st_size // 10**6 if history else 0))


def _fill(history: Path, pages: int) -> None:
    """Copy one product's record for many, since recording them takes long."""
    with closing(open_store(str(history), Catalogue.name, create=True)) as store:
        store.lock()
        record = next(record for _, record in store.pages() if record.result.items)
        for number in range(pages):
            record.url = f"http://shop.example/p/{number}"
            store.put(fingerprint(Request(record.url)).hex(), record)
        store.commit()


def cost(pages: int = 20_000, many_pages: int = 250_000) -> None:
    print_row("", ("pages", "µs a page", "peak MB", "file MB"))
    with TemporaryDirectory() as folder:
        history = Path(folder, "history.db")
        _print_crawl("without", pages, None)
        _print_crawl("recording", pages, history)
        _print_crawl("holding", pages, history)
        _fill(history, many_pages)
        _print_crawl("holding", many_pages, history)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.history")
    parser.add_argument("apps", nargs="*", metavar="NAME[=URL]")
    parser.add_argument("--cost", action="store_true", help="measure that, on a generated site")
    options = parser.parse_args()
    if options.cost:
        cost()
    else:
        second_crawls(options.apps)


if __name__ == "__main__":
    main()
