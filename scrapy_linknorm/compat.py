"""Everything that differs between Scrapy versions, or that Scrapy keeps private.

These privates are used through the functions below:

- ``Request._set_url`` and ``Request._url``
- ``RFPDupeFilter._fingerprints`` and ``RFPDupeFilter._fingerprint``
- ``ExecutionEngine._slot``, with its ``scheduler``, ``closing`` and ``nextcall``
- the ``middlewares`` of the spider middleware manager, and ``Scheduler.df``

Subclasses have to use these directly:

- ``LinkRequest`` overrides ``Request._set_url``.
- ``LinkExtractor`` overrides ``_process_links`` and ``_link_allowed``, and calls ``_iter_links``
  of its ``link_extractor``.
- ``SitemapSpider`` overrides ``_parse_sitemap``, and uses ``_get_sitemap_body``, ``_cbs`` and
  ``_follow``.

tests/test_compat.py fails if a release of Scrapy changes any of them.
"""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from traceback import walk_tb
from typing import Any

from pydispatch import dispatcher
from scrapy import Request, version_info
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.internet.task import deferLater


def set_url(request: Request, url: str) -> None:
    """Give *request* this very URL, which is neither escaped nor checked."""
    request._url = url


class _Unescaping(Request):
    __slots__ = ()

    _set_url = set_url


def request_for_escaped(url: str, *args: Any) -> Request:
    """Return ``Request(url, *args)`` without escaping *url* again, which is most of its cost."""
    request = Request.__new__(Request)
    request.__class__ = _Unescaping
    Request.__init__(request, url, *args)
    request.__class__ = Request
    return request


def on_refused_url(rescue: Callable[[str], str | None]) -> Callable[[], None]:
    """Let *rescue* give a URL wherever ``Request`` refuses one. Return what undoes that."""
    original = Request._set_url

    def _set_url(self: Request, url: str) -> None:
        try:
            original(self, url)
        except ValueError:
            if (rescued := rescue(url)) is None:
                raise
            self._url = rescued

    def undo() -> None:
        # If other code has wrapped it since, this wrapper has to stay, and does nothing.
        if Request._set_url is _set_url:
            Request._set_url = original  # type: ignore[method-assign]

    Request._set_url = _set_url  # type: ignore[method-assign]
    return undo


def is_refused_url(error: Exception) -> bool:
    """Whether *error* comes from a ``Request`` that did not accept its URL."""
    return isinstance(error, ValueError) and any(
        frame.f_code is Request._set_url.__code__ for frame, _ in walk_tb(error.__traceback__)
    )


def call_hook(method: Callable[..., Any], crawler: Crawler, *args: Any) -> Any:
    """Call a hook of one of Scrapy's middlewares, which need the spider before 2.14."""
    return method(*args, crawler.spider) if version_info < (2, 14) else method(*args)


def listeners(crawler: Crawler, signal: object) -> list[Callable[..., Any]]:
    return list(dispatcher.liveReceivers(dispatcher.getAllReceivers(crawler, signal)))


def fingerprint_lookup(dupefilter: RFPDupeFilter) -> Callable[[bytes], bool]:
    """Return a test for fingerprints that *dupefilter* holds, which adds none."""
    if isinstance(as_bytes := vars(dupefilter).get("_fingerprints"), set):  # since 2.19
        return as_bytes.__contains__
    as_hex = vars(dupefilter).get("fingerprints", ())
    return lambda fingerprint: fingerprint.hex() in as_hex


def take_fingerprints(dupefilter: RFPDupeFilter) -> Iterator[bytes]:
    """Yield the fingerprints that *dupefilter* has read from its job, and leave it with none."""
    attributes = vars(dupefilter)
    stored = attributes.get("_fingerprints", attributes.get("fingerprints"))
    while stored:
        entry = stored.pop()
        yield entry if isinstance(entry, bytes) else fingerprint_bytes(entry)


def own_fingerprint(dupefilter: RFPDupeFilter) -> Callable[[Request], bytes] | None:
    """Return the fingerprint of a subclass that computes its own."""
    cls: Any = type(dupefilter)
    if getattr(cls, "_fingerprint", None) is not getattr(RFPDupeFilter, "_fingerprint", None):
        return partial(cls._fingerprint, dupefilter)
    if cls.request_fingerprint is RFPDupeFilter.request_fingerprint:
        return None
    return lambda request: fingerprint_bytes(dupefilter.request_fingerprint(request))


def fingerprint_bytes(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:  # Before 2.19, any text would do.
        return text.encode()


def spider_middlewares(crawler: Crawler) -> list[object]:
    assert crawler.engine
    return list(crawler.engine.scraper.spidermw.middlewares)


def scheduler(crawler: Crawler) -> object:
    if hasattr(crawler.engine, "scheduler"):  # public in newer versions
        return crawler.engine.scheduler
    return getattr(getattr(crawler.engine, "_slot", None), "scheduler", None)


def dupefilter(crawler: Crawler) -> object:
    return getattr(scheduler(crawler), "df", None)


def is_closing(crawler: Crawler) -> bool:
    engine = crawler.engine
    if engine is None or engine.spider is None:
        return True
    return getattr(getattr(engine, "_slot", None), "closing", None) is not None


def close_spider(crawler: Crawler, reason: str) -> None:
    """Close the crawl once the code that is running now has returned."""

    async def close(engine: Any) -> None:
        await let_others_run()
        if not is_closing(crawler):
            if hasattr(engine, "close_spider_async"):  # since 2.14
                await engine.close_spider_async(reason=reason)
            else:
                engine.close_spider(crawler.spider, reason)

    deferred_from_coro(close(crawler.engine))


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


async def let_others_run() -> None:
    try:
        asyncio.current_task()
    except RuntimeError:  # A reactor without asyncio is running.
        from twisted.internet import reactor

        await deferLater(reactor, 0)
    else:
        await asyncio.sleep(0)
