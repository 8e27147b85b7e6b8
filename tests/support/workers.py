"""Workers on Redis in processes of their own, and a shop of 60 products for them to crawl.

Run as a module, it is one such worker, whose leases are short.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from scrapy import Request, signals
from scrapy.crawler import CrawlerProcess
from scrapy_redis.queue import FifoQueue
from scrapy_redis.scheduler import Scheduler
from scrapy_redis.spiders import RedisSpider

from scrapy_linknorm.redis import lease, queue

from .cases import ROOT
from .crawling import ADDON, EX, QUIET
from .daily import Buyer
from .redis_server import wait_until
from .server import links
from .warm_python import warm_python

SECONDS_OF_A_LEASE = 2
LISTS = [f"/list/{number}" for number in range(3)]
PRODUCTS = sorted(f"/p/{number}" for number in range(60))


class Shop:
    """Each list leads to 20 products and the next list. A page can be kept from answering."""

    def __init__(self):
        self.delay = 0
        self._gates = {}

    def stall(self, path):
        """Its first request waits until the event that this returns is set."""
        self._gates[path] = threading.Event()
        return self._gates[path]

    def __call__(self, url):
        path = url.removeprefix(EX)
        if gate := self._gates.pop(path, None):
            gate.wait(120)
        time.sleep(self.delay)
        if path == "/":
            return links(LISTS[0])
        if path not in LISTS:
            return f"<h1>Product {path[3:]}</h1><b>10</b>"
        number = LISTS.index(path)
        return links(*PRODUCTS[20 * number :][:20], *LISTS[number + 1 :][:1])


class Worker:
    def __init__(self, folder, settings, spider):
        folder.mkdir()
        self._folder = folder
        (folder / "items").touch()
        settings = settings | {"FOLDER": str(folder), "LOG_FILE": str(folder / "log")}
        command = [warm_python(), "-m", __name__, json.dumps(settings), spider]
        self.process = subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL)

    @property
    def pages(self):
        return sorted((self._folder / "items").read_text().replace(EX, "").split())

    @property
    def log(self):
        return path.read_text() if (path := self._folder / "log").exists() else ""

    @property
    def stats(self):
        return json.loads((self._folder / "stats").read_text())

    def opened(self):
        wait_until(lambda: (self._folder / "opened").exists() or self.process.poll() is not None)
        return self

    def send(self, number):
        wait_until((self._folder / "pid").is_symlink)
        os.kill(int((self._folder / "pid").readlink().name), number)

    def kill(self):
        self.send(signal.SIGKILL)
        self.process.wait(120)

    def finished(self):
        assert self.process.wait(120) == 0, self.log
        assert self.stats["finish_reason"] == "finished" and "Traceback" not in self.log, self.log
        return self


class Crew:
    """Starts workers with the same settings."""

    def __init__(self, server, store, folder):
        self.server, self.shop, self.workers = server, Shop(), []
        self._folder = folder
        self.settings = ADDON | QUIET | store.settings | {"TEST_SERVER": server.url}
        self.settings |= {"LOG_LEVEL": "INFO", "CONCURRENT_REQUESTS": 4}
        server.serve(self.shop)

    def start(self, spider="Mortal", **more):
        folder = self._folder / f"worker {len(self.workers)}"
        self.workers.append(Worker(folder, self.settings | more, spider))
        return self.workers[-1]

    def wait_for(self, path):
        wait_until(lambda: EX + path in self.server.asked)

    @property
    def pages(self):
        return sorted(page for worker in self.workers for page in worker.pages)

    @property
    def fetched_again(self):
        return sorted(
            url.removeprefix(EX) for url, n in Counter(self.server.asked).items() if n > 1
        )

    def close(self):
        for worker in self.workers:
            worker.process.kill()
            worker.process.wait()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


class Mortal(Buyer):
    def product(self, response):
        if response.url.removeprefix(EX) == self.settings["DIES_AT"]:
            die()
        return super().product(response)


class Waiting(RedisSpider):
    name, max_idle_time, spider_idle_start_time = "test", 1, 0
    parse, request, product, more = Buyer.parse, Buyer.request, Buyer.product, Buyer.more

    def make_request_from_data(self, data):
        if self.settings["DIES_AT"] == "its start":
            die()
        return Request(data.decode(), dont_filter=True)


class OwnQueue(FifoQueue):
    def pop(self, timeout=0):
        return super().pop(timeout)


class Copying(Scheduler):
    def next_request(self):
        request = super().next_request()
        return request and request.replace()


class Prefetching(Scheduler):
    ahead = []

    def next_request(self):
        if not self.ahead:
            self.ahead += filter(None, [super(Prefetching, self).next_request() for _ in range(30)])
        return self.ahead.pop() if self.ahead else None


class Store:
    @classmethod
    def from_crawler(cls, crawler):
        store = cls()
        store.settings = crawler.settings
        return store

    def process_item(self, item, spider=None):
        if item["page"].removeprefix(EX) == self.settings["BLOCKS_AT"]:
            time.sleep(2 * SECONDS_OF_A_LEASE)
        with Path(self.settings["FOLDER"], "items").open("a") as file:
            file.write(item["page"] + "\n")
        return item


def _dying_before(path, push):
    return lambda self, request: die() if request.url == EX + path else push(self, request)


def _work(settings, spider):
    lease.SECONDS_OF_A_LEASE, lease.SECONDS_OF_GRACE = SECONDS_OF_A_LEASE, 0.3
    lease.SECONDS_BETWEEN_RENEWALS = 0.1
    if path := settings.get("DIES_BEFORE_QUEUEING"):
        queue.LeasedQueue.push = _dying_before(path, queue.LeasedQueue.push)
    settings["ITEM_PIPELINES"] = {Store: 1}
    settings["DOWNLOADER_MIDDLEWARES"] = {"tests.support.crawling.ToTestServer": 999}
    Path(settings["FOLDER"], "pid").symlink_to(str(os.getpid()))
    process = CrawlerProcess(settings)
    crawler = process.create_crawler(globals()[spider])
    opened = Path(settings["FOLDER"], "opened")
    crawler.signals.connect(lambda: opened.touch(), signals.engine_started, weak=False)
    process.crawl(crawler)
    process.start()
    Path(settings["FOLDER"], "stats").write_text(json.dumps(crawler.stats.get_stats(), default=str))


if __name__ == "__main__":
    _work(json.loads(sys.argv[1]), sys.argv[2])
