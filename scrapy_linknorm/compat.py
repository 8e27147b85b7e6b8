"""Everything that differs between Scrapy versions, or that Scrapy keeps private.

Each helper falls back to a slower way if a release no longer has what it looks for.
"""

from collections.abc import Callable
from typing import Any

from pydispatch import dispatcher
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.http import Response
from scrapy.utils.defer import maybe_deferred_to_future


def listeners(crawler: Crawler, signal: object) -> list[Callable[..., Any]]:
    return list(dispatcher.liveReceivers(dispatcher.getAllReceivers(crawler, signal)))


def fingerprint_lookup(dupefilter: RFPDupeFilter) -> Callable[[bytes], bool]:
    """Return a test for fingerprints that *dupefilter* holds, which adds none."""
    if isinstance(as_bytes := vars(dupefilter).get("_fingerprints"), set):  # since 2.19
        return as_bytes.__contains__
    as_hex = vars(dupefilter).get("fingerprints", ())
    return lambda fingerprint: fingerprint.hex() in as_hex


def spider_middlewares(crawler: Crawler) -> list[object]:
    assert crawler.engine
    return list(crawler.engine.scraper.spidermw.middlewares)


def downloader_middlewares(crawler: Crawler) -> list[object]:
    assert crawler.engine
    manager = getattr(crawler.engine.downloader, "middleware", None)
    return list(getattr(manager, "middlewares", ()))


def scheduler(crawler: Crawler) -> object:
    return getattr(getattr(crawler.engine, "_slot", None), "scheduler", None)


def is_closing(crawler: Crawler) -> bool:
    engine = crawler.engine
    if engine is None or engine.spider is None:
        return True
    return getattr(getattr(engine, "_slot", None), "closing", None) is not None


def wake_engine(crawler: Crawler) -> None:
    """Have the engine look for work now instead of at its next heartbeat."""
    nextcall = getattr(getattr(crawler.engine, "_slot", None), "nextcall", None)
    if nextcall and not is_closing(crawler):
        nextcall.schedule()


async def download(crawler: Crawler, request: Request) -> Response:
    assert crawler.engine
    if hasattr(crawler.engine, "download_async"):  # since 2.14
        return await crawler.engine.download_async(request)
    return await maybe_deferred_to_future(crawler.engine.download(request))
