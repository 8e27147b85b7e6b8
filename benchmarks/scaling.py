"""Memory at a million requests, cost at ten times the size, and the worst inputs."""

import tracemalloc
from collections.abc import Callable
from functools import partial
from statistics import median

from scrapy import Request

from scrapy_linknorm.extractors.css import css_urls
from scrapy_linknorm.urls.base import find_base
from scrapy_linknorm.urls.domains import Domains

from .links import crawler_for, dupefilter_of, link_count, time_to_verdict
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
