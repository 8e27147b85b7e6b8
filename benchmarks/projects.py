"""Whole crawls in the set-ups that real projects have."""

import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .crawls import Run, run, side_by_side
from .sites import SITES
from .timing import in_turns

_LATENCY = 0.001


def projects(rounds: int) -> None:
    site = SITES["sqlite"]
    ours, plain = (partial(run, site, "follow", setup) for setup in ("plugin", "plain Scrapy"))
    floor = partial(run, site, "floor", "plain Scrapy", ours().asked)
    side_by_side("default, over the floor", {"floor": floor, "plugin": ours}, rounds)
    both = {"plugin": ours, "plain Scrapy": plain}
    side_by_side("default", both, rounds)
    rules = {setup: partial(run, site, "rules", setup) for setup in both}
    side_by_side("a CrawlSpider with Scrapy's extractor", rules, rounds)
    joined = {setup: partial(run, site, "urljoin", setup) for setup in both}
    side_by_side("Request(response.urljoin(href))", joined, rounds)
    middleware = {"benchmarks.crawls.PassThrough": 543}
    runs = {name: partial(crawl, SPIDER_MIDDLEWARES=middleware) for name, crawl in both.items()}
    side_by_side("a spider middleware at 543", runs, rounds)
    with TemporaryDirectory() as folder:
        for setting, value in {
            "LINKNORM_LINK_LOG": str(Path(folder, "links.jsonl")),
            "LINKNORM_SEEN_STORE": "disk",
            "LINKNORM_ADVICE": str(Path(folder, "advice.json")),
            "LINKNORM_LEARN": True,
            "LINKNORM_PRUNE": True,
        }.items():
            side_by_side(setting, both | {"plugin": partial(ours, **{setting: value})}, rounds)


def redis(rounds: int) -> None:
    def shared(setup: str, dupefilter: str, port: int) -> Run:
        settings: dict[str, Any] = {
            "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
            "DUPEFILTER_CLASS": dupefilter,
            "REDIS_URL": f"redis://127.0.0.1:{port}",
        }
        return run(SITES["sqlite"], "follow", setup, **settings)

    with _redis_server() as near, _delayed(near) as far:
        for title, port, clock in (("Redis", near, "cpu"), ("Redis 1 ms away, wall", far, "wall")):
            runs = {
                "plugin": partial(shared, "plugin", "scrapy_linknorm.redis.RedisDupeFilter", port),
                "scrapy-redis": partial(
                    shared, "plain Scrapy", "scrapy_redis.dupefilter.RFPDupeFilter", port
                ),
            }
            side_by_side(title, runs, rounds, clock, in_turns)


@contextmanager
def _redis_server() -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            yield port
        finally:
            server.terminate()


@contextmanager
def _delayed(port: int) -> Iterator[int]:
    def relay(source: socket.socket, target: socket.socket, delay: float) -> None:
        with suppress(OSError), target:
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                time.sleep(delay)
                target.sendall(data)

    def serve() -> None:
        with suppress(OSError):
            while client := listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", port))
                for way in ((client, server, _LATENCY), (server, client, 0)):
                    threading.Thread(target=relay, args=way, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]
