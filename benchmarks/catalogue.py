"""A crawl that goes from lists to products, and so has no duplicates to save."""

import json
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from functools import partial
from pathlib import Path
from shutil import copytree
from tempfile import TemporaryDirectory
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.crawler import CrawlerProcess
from scrapy.http import Response

from .setups import QUIET, SETUPS
from .sites import response_for
from .timing import compare, on_one_core

_LISTS, _PRODUCTS_IN_A_LIST = 20, 50
_PARAGRAPHS = "".join(f"<p>Paragraph {n} says a little more about it.</p>" for n in range(200))
_HISTORY = SETUPS["plugin"] | {"LINKNORM_HISTORY": "history.db"}
_REPLAY = _HISTORY | {
    "LINKNORM_RECRAWL_AFTER": 10**6,
    "HTTPCACHE_ENABLED": True,
    "HTTPCACHE_POLICY": "scrapy_linknorm.HistoryPolicy",
}
CATALOGUES = {
    "plain Scrapy": {},
    # Shows the noise, since its ratio ought to be 1.
    "plain Scrapy again": {},
    "default": SETUPS["plugin"],
    "history": _HISTORY,
    "history and pruning": _HISTORY | {"LINKNORM_PRUNE": True},
    "a day of replays": _REPLAY,
}


class FromMemory:
    lazy = False

    async def download_request(self, request: Request) -> Response:
        kind, number = request.url.split("/")[-2:]
        if kind == "list":
            body = "".join(f'<a href="/p/{number}-{n}">P</a>' for n in range(_PRODUCTS_IN_A_LIST))
            body += f'<link href="/list/{int(number) + 1}">' * (int(number) + 1 < _LISTS)
        else:
            body = f'<h1>Product {number}</h1><b>12.50</b><img src="/{number}.jpg">{_PARAGRAPHS}'
        return response_for(request.url, body.encode())

    async def close(self) -> None:
        pass


class Catalogue(Spider):
    name = "catalogue"

    async def start(self) -> AsyncIterator[Request]:
        yield Request("http://shop.example/list/0")

    def parse(self, response: Any) -> Iterator[Request]:
        yield from response.follow_all(css="a", callback=self.product)
        yield from response.follow_all(css="link")

    def product(self, response: Response) -> Iterator[Any]:
        yield {
            "url": response.url,
            "name": response.css("h1::text").get(),
            "price": response.css("b::text").get(),
            "image": response.css("img::attr(src)").get(),
        }


def _cpu_seconds(settings: dict[str, Any], folder: Path) -> float:
    paths = {"HTTPCACHE_DIR": str(folder / "cache")}
    if "LINKNORM_HISTORY" in settings:
        paths["LINKNORM_HISTORY"] = str(folder / "history.db")
    command = [sys.executable, "-m", __name__, json.dumps(settings | paths)]
    return float(subprocess.check_output(command))


def catalogue(rounds: int) -> None:
    with TemporaryDirectory() as yesterday:
        _cpu_seconds(_REPLAY, Path(yesterday))

        def run(settings: dict[str, Any]) -> float:
            with TemporaryDirectory() as folder:
                if settings is _REPLAY:
                    copytree(yesterday, folder, dirs_exist_ok=True)
                return _cpu_seconds(settings, Path(folder))

        contenders = {name: partial(run, settings) for name, settings in CATALOGUES.items()}
        compare("catalogue, on one core", contenders, 2 * rounds, method=on_one_core)
        compare("catalogue, in turns", contenders, 2 * rounds)


def crawl_here(settings: dict[str, Any]) -> None:
    handlers = {"DOWNLOAD_HANDLERS": {"http": FromMemory}}
    process = CrawlerProcess(QUIET | handlers | settings)
    crawler, began = process.create_crawler(Catalogue), []

    def opened() -> None:
        began.append(time.process_time())

    crawler.signals.connect(opened, signals.spider_opened)
    process.crawl(crawler)
    process.start()
    assert crawler.stats.get_value("item_scraped_count") == _LISTS * _PRODUCTS_IN_A_LIST
    print(time.process_time() - began[0])


if __name__ == "__main__":
    crawl_here(json.loads(sys.argv[1]))
