"""The cost of one link, step by step."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import courlan
from scrapy import Request, Spider, linkextractors
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse
from scrapy.utils.misc import build_from_crawler, load_object
from scrapy.utils.test import get_crawler
from url_normalize import url_normalize
from w3lib.url import canonicalize_url

import scrapy_linknorm as linknorm

from .setups import QUIET, SETUPS
from .sites import Site, response_for, sample
from .timing import compare, cpu_seconds


def crawler_for(setup: str) -> Crawler:
    return get_crawler(Spider, QUIET | SETUPS[setup])


def dupefilter_of(crawler: Crawler) -> Any:
    return build_from_crawler(load_object(crawler.settings["DUPEFILTER_CLASS"]), crawler)


def parsed_pages(site: Site) -> list[tuple[HtmlResponse, list[str]]]:
    """Return new responses each time, so that no run profits from an earlier one."""
    pages = [(response_for(url, body), hrefs) for url, body, hrefs in sample(site)]
    for response, _ in pages:
        response.request = Request(response.url)
        response.selector  # noqa: B018
    return pages


def link_count(site: Site) -> int:
    return sum(len(hrefs) for _, _, hrefs in sample(site))


def followed(response: Any, hrefs: list[str]) -> Iterator[Request]:
    for href in hrefs:
        try:
            request = response.follow(href)
        except ValueError:  # Plain Scrapy would lose the rest of the page.
            continue
        yield request


def time_to_verdict(site: Site, setup: str) -> float:
    crawler, pages = crawler_for(setup), parsed_pages(site)
    dupefilter = dupefilter_of(crawler)
    middleware = linknorm.LinkNormSpiderMiddleware(crawler) if "plugin" in setup else None

    def work() -> None:
        for response, hrefs in pages:
            requests: Any = followed(response, hrefs)
            if middleware:
                middleware.process_spider_input(response)
                requests = middleware.process_spider_output(response, requests)
            for request in requests:
                dupefilter.request_seen(request)

    return cpu_seconds(work)


def verdict(site: Site, rounds: int) -> None:
    for title, setups in {
        "href to verdict": ("plugin", "plain Scrapy"),
        "href to verdict, flags": ("plugin with flags", "plain Scrapy", "duplicate-url-discarder"),
    }.items():
        contenders = {setup: partial(time_to_verdict, site, setup) for setup in setups}
        compare(f"{site.name}: {title}", contenders, rounds, link_count(site))


def extractor(site: Site, rounds: int) -> None:
    def run(cls: Any) -> float:
        pages, extract = parsed_pages(site), cls().extract_links
        return cpu_seconds(lambda: [len(extract(response)) for response, _ in pages])

    classes = {"plugin": linknorm.LinkExtractor, "plain Scrapy": linkextractors.LinkExtractor}
    contenders = {name: partial(run, cls) for name, cls in classes.items()}
    compare(f"{site.name}: extract_links", contenders, rounds, link_count(site))


def request_urls(site: Site) -> dict[str, list[str]]:
    """The second list shows what is left when no cache can help."""
    resolved = (linknorm.resolve_link(h, url) for url, _, hrefs in sample(site) for h in hrefs)
    urls = [Request(url).url for url in resolved if url]
    distinct = list(dict.fromkeys(url.partition("#")[0] for url in urls))
    return {"": urls, ", no repeats": distinct}


def fingerprint(site: Site, rounds: int) -> None:
    def run(setup: str, urls: list[str]) -> float:
        fingerprinter, requests = crawler_for(setup).request_fingerprinter, [*map(Request, urls)]
        assert fingerprinter
        return cpu_seconds(lambda: [*map(fingerprinter.fingerprint, requests)])

    for note, urls in request_urls(site).items():
        contenders = {setup: partial(run, setup, urls) for setup in ("plugin", "plain Scrapy")}
        compare(f"{site.name}: fingerprint{note}", contenders, rounds, len(urls))


def key(site: Site, rounds: int) -> None:
    urls = request_urls(site)[""]

    def work(function: Callable[[str], object]) -> None:
        for url in urls:
            with suppress(ValueError):
                function(url)

    functions = {
        "plugin": linknorm.canonical_key,
        "w3lib": canonicalize_url,
        "courlan": courlan.normalize_url,
        "url-normalize": url_normalize,
    }
    contenders = {name: partial(cpu_seconds, partial(work, f)) for name, f in functions.items()}
    compare(f"{site.name}: canonical_key", contenders, rounds, len(urls))
