"""Crawling the real applications in apps/.

Each is started from its script, which needs Debian 12 and root. Give NAME=URL on the command line
for one that is running already.
"""

import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse, Response

from .apps.truth import APPS, identity, is_detail


class Page(NamedTuple):
    url: str
    #: Equal for responses that are one page.
    identity: str
    is_detail: bool
    #: The URLs that redirected here.
    earlier_urls: list[str]
    links: list[str]


class Crawl(NamedTuple):
    #: With probes and spot checks.
    fetches: int
    pages: list[Page]

    @property
    def identities(self) -> set[str]:
        return {page.identity for page in self.pages}

    @property
    def items(self) -> set[str]:
        return {page.identity for page in self.pages if page.is_detail}


class EveryLink(Spider):
    """Follows every link, and takes an item from each detail page."""

    name = "live"
    app: str
    origin: str

    async def start(self) -> AsyncIterator[Request]:
        self.pages: list[Page] = []
        yield Request(self.origin + APPS[self.app]["start"])

    def parse(self, response: Response) -> Iterator[Any]:
        url, earlier = response.url, response.meta.get("redirect_urls", [])
        page = Page(
            url, identity(self.app, url, response.body), is_detail(self.app, url), earlier, []
        )
        self.pages.append(page)
        if page.is_detail:
            yield {"url": url, "content": page.identity}
        if isinstance(response, HtmlResponse):
            for link in map(response.urljoin, response.css("a::attr(href)").getall()):
                is_denied = any(re.search(pattern, link) for pattern in APPS[self.app]["deny"])
                if link.startswith(f"{self.origin}/") and not is_denied:
                    page.links.append(link)
                    yield Request(link)

    def closed(self, reason: str) -> None:
        assert self.crawler.stats
        print(json.dumps([self.crawler.stats.get_value("downloader/request_count"), self.pages]))


def crawl_here(app: str, origin: str, settings: str) -> None:
    defaults = {
        "ADDONS": {"scrapy_linknorm.Addon": 600},
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }
    process = CrawlerProcess(defaults | json.loads(settings))
    process.crawl(EveryLink, app=app, origin=origin)
    process.start()


def crawl(app: str, origin: str, **settings: Any) -> Crawl:
    program = "import sys, benchmarks.live as live; live.crawl_here(*sys.argv[1:])"
    command = [sys.executable, "-c", program, app, origin, json.dumps(settings)]
    fetches, pages = json.loads(subprocess.check_output(command))
    return Crawl(fetches, [Page(*page) for page in pages])


def applications(names: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and the origin of each, while it is running."""
    for given in names or APPS:
        app, _, origin = given.partition("=")
        if origin:
            yield app, origin
        else:
            with _serving(app) as origin:
                yield app, origin


def print_row(title: str, cells: Any) -> None:
    print(f"{title:<10}", *(f"{cell:>13}" for cell in cells), flush=True)


@contextmanager
def _serving(app: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    script = Path(__file__).with_name("apps") / f"{app}.sh"
    server = subprocess.Popen(["bash", script, str(address[1])], stdout=subprocess.DEVNULL)
    try:
        while server.poll() is None:
            with socket.socket() as client:
                if client.connect_ex(address) == 0:
                    break
            time.sleep(1)
        else:
            raise SystemExit(f"{script} failed")
        yield f"http://127.0.0.1:{address[1]}"
    finally:
        server.terminate()
        server.wait()
