"""Memory at a million requests, cost at ten times the size, and the worst inputs."""

import resource
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from scrapy import Request, Spider
from scrapy.utils.test import get_crawler

from scrapy_linknorm.core.urls.base import find_base
from scrapy_linknorm.core.urls.domains import Domains
from scrapy_linknorm.extractors.css import css_urls

from .links import crawler_for, dupefilter_of, link_count, time_to_verdict
from .setups import QUIET, SETUPS
from .sites import Shop
from .timing import compare, cpu_seconds, in_turns

_REQUESTS = 1_000_000


def memory(rounds: int) -> None:
    def bytes_per_request(setup: str) -> float:
        dupefilter = dupefilter_of(crawler_for(setup))
        tracemalloc.start()
        for number in range(_REQUESTS):
            dupefilter.request_seen(Request(f"https://shop.example/p/{number}/"))
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return held / _REQUESTS

    plain = bytes_per_request("plain Scrapy")
    for setup in ("plugin", "plugin with flags"):
        ours = bytes_per_request(setup)
        print(
            f"memory per request, {setup}: {ours:.0f} B, {ours / plain:.2f}x Scrapy's {plain:.0f} B"
        )


def disk(rounds: int) -> None:
    """Ten million URLs in a job directory. A verdict includes the fingerprint."""

    def resident() -> int:
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    def verdicts(dupefilter: Any, numbers: range) -> float:
        seconds = 0.0
        for start in numbers[::1000]:
            batch = [Request(f"https://shop.example/p/{n}/") for n in range(start, start + 1000)]
            began = time.process_time()
            assert not any(map(dupefilter.request_seen, batch))
            seconds += time.process_time() - began
        return seconds / len(numbers) * 1e6

    with TemporaryDirectory() as folder:
        settings = QUIET | SETUPS["plugin on disk"] | {"JOBDIR": folder}
        dupefilter, before = dupefilter_of(get_crawler(Spider, settings)), resident()
        verdicts(dupefilter, range(9 * _REQUESTS))
        last = verdicts(dupefilter, range(9 * _REQUESTS, 10 * _REQUESTS))
        grown = resident() - before
        dupefilter.close("shutdown")
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        crawler, began = get_crawler(Spider, settings), time.monotonic()
        dupefilter = dupefilter_of(crawler)
        resume = time.monotonic() - began
        assert dupefilter.request_seen(Request("https://shop.example/p/7/"))
        dupefilter.close("shutdown")
    plain = verdicts(dupefilter_of(crawler_for("plain Scrapy")), range(_REQUESTS // 5))
    print(
        f"on disk: memory grew by {grown / 1e6:.0f} MB, the file has {size / 1e6:.0f} MB, a resume "
        f"takes {resume:.2f} s, and a verdict {last:.1f} µs against Scrapy's {plain:.1f} µs"
    )


def flatness(rounds: int) -> None:
    shops = {
        "as above": Shop(),
        "10x the links per page": Shop(pages=10, links_per_page=1000),
        "10x the pages": Shop(pages=1000),
    }
    runs = {name: partial(time_to_verdict, shop, "plugin") for name, shop in shops.items()}
    for name, times in in_turns(runs, rounds).items():
        print(
            f"shop, href to verdict, {name}: {median(times) / link_count(shops[name]) * 1e6:.1f} µs"
        )

    def look_ups(size: int) -> Callable[[], float]:
        table = Domains({"": {f"d{n}.example": {"ignore_www": True} for n in range(size)}})
        urls = [f"https://h{n}.d{n % size}.example/" for n in range(20_000)]
        return partial(cpu_seconds, lambda: [*map(table.for_url, urls)])

    tables = {"": look_ups(100_000), "among 10": look_ups(10)}
    compare("flags of a new host, 100,000 domains", tables, rounds, 20_000)


def worst_cases(rounds: int) -> None:
    def slowest(title: str, work: Callable[[str], object], inputs: dict[str, str]) -> None:
        runs = {name: partial(cpu_seconds, partial(work, text)) for name, text in inputs.items()}
        times = {name: median(seconds) for name, seconds in in_turns(runs, rounds).items()}
        worst = max(times, key=times.__getitem__)
        print(f"{title}, slowest of {len(inputs)} inputs: {times[worst]:.2f} s ({worst!r})")

    def filled(size: int, *units: str) -> dict[str, str]:
        return {unit: unit * (size // len(unit)) for unit in units}

    units = (
        "<p>text</p>",
        "<",
        "<a ",
        "<!--",
        "<base ",
        "<base>",
        "<svg>",
        "<a b=c",
        "<title></title>",
    )
    pages = filled(5_000_000, *units) | {"sloppy": "<svg>" + "<g>" * 714_000 + "</x>" * 714_000}
    pages = {name: f"{page}<base href=/a/>" for name, page in pages.items()}
    slowest("base of a 5 MB page", lambda html: find_base(html, "https://shop.example/"), pages)
    rule = '.a-b > .c:hover{color:#fff;margin:0 auto;content:"x";background:url(../i/a.png)}\n'
    sheets = filled(2_000_000, rule, "url(", "url(a)", '"', "/*", "\\", "a ", "@import ", "@a")
    slowest("URLs of a 2 MB stylesheet", lambda css: list(css_urls(css)), sheets)
