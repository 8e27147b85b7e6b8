"""What advice and learning save on real applications, crawled live.

    python -m benchmarks.waste [NAME ...]

Each application is started from its script in apps/, which needs Debian 12 and root. Give
NAME=URL for one that is running already.
"""

import argparse
import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse, Response

from .apps.truth import APPS, identity


class EveryLink(Spider):
    name = "waste"
    app: str
    origin: str

    async def start(self) -> AsyncIterator[Request]:
        self.pages: dict[str, str] = {}
        yield Request(self.origin + APPS[self.app]["start"])

    def parse(self, response: Response) -> Iterator[Request]:
        self.pages[identity(self.app, response.url, response.body)] = response.url
        if isinstance(response, HtmlResponse):
            for href in response.css("a::attr(href)").getall():
                url = response.urljoin(href)
                is_denied = any(re.search(pattern, url) for pattern in APPS[self.app]["deny"])
                if url.startswith(f"{self.origin}/") and not is_denied:
                    yield Request(url)

    def closed(self, reason: str) -> None:
        assert self.crawler.stats
        # The downloader counts probes and spot checks too.
        fetches = self.crawler.stats.get_value("downloader/request_count")
        print(json.dumps([fetches, self.pages]))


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


def crawl(app: str, origin: str, **settings: Any) -> tuple[int, dict[str, str]]:
    program = "import sys, benchmarks.waste as waste; waste.crawl_here(*sys.argv[1:])"
    command = [sys.executable, "-c", program, app, origin, json.dumps(settings)]
    fetches, pages = json.loads(subprocess.check_output(command))
    return fetches, pages


@contextmanager
def serving(app: str) -> Iterator[str]:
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


def measure(app: str, origin: str, probes: int) -> None:
    plain, pages = crawl(app, origin)
    with TemporaryDirectory() as folder:
        path = Path(folder, "advice.json")
        probed, _ = crawl(app, origin, LINKNORM_ADVICE=str(path), LINKNORM_ADVICE_PROBES=probes)
        domains = json.loads(path.read_text())["domains"]
    advised, advised_pages = crawl(app, origin, LINKNORM_DOMAINS=domains)
    learning, learning_pages = crawl(app, origin, LINKNORM_LEARN=True)
    lost = [
        [url for page, url in pages.items() if page not in found]
        for found in (advised_pages, learning_pages)
    ]
    saved_by_advice = plain - advised - (probed - plain)
    row = (len(pages), plain - len(pages), saved_by_advice, len(lost[0]), plain - learning)
    print(f"{app:<10}", *(f"{figure:>9}" for figure in (*row, len(lost[1]))), flush=True)
    print(f"    {json.dumps(domains)}", *(f"    lost: {u}" for u in lost[0] + lost[1]), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.waste")
    parser.add_argument("apps", nargs="*", default=list(APPS), metavar="NAME[=URL]")
    parser.add_argument("--probes", type=int, default=0, help="counted against the advice")
    options = parser.parse_args()
    columns = ("pages", "avoidable", "advice", "lost", "learning", "lost")
    print(" " * 10, *(f"{column:>9}" for column in columns))
    for given in options.apps:
        app, _, origin = given.partition("=")
        if origin:
            measure(app, origin, options.probes)
        else:
            with serving(app) as origin:
                measure(app, origin, options.probes)


if __name__ == "__main__":
    main()
