"""The privates of Scrapy's engine.

A crawl stops at start-up without those that :func:`check_engine` names. Without the slot's
``nextcall``, ``Scheduler.df`` or the ``middlewares`` of their manager, it is only slower.
"""

import asyncio
from collections.abc import Callable, Container
from operator import attrgetter
from typing import Any, TypeVar

from scrapy import Request, version_info
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.task import deferLater

from .versions import require_privates

SLOT = "_slot" if version_info >= (2, 13) else "slot"
_SLOT_PARTS = ("scheduler", "closing", "inprogress")
_Component = TypeVar("_Component")


def check_engine(crawler: Crawler) -> None:
    """The engine has these only once the spider is open."""
    require_privates(crawler.engine, *(f"{SLOT}.{name}" for name in _SLOT_PARTS))


def middleware_of(crawler: Crawler, cls: type[_Component]) -> _Component | None:
    """Return the crawl's downloader or spider middleware of this class."""
    if version_info >= (2, 12):
        return crawler.get_downloader_middleware(cls) or crawler.get_spider_middleware(cls)
    running = [*crawler.engine.downloader.middleware.middlewares, *spider_middlewares(crawler)]
    return next((one for one in running if isinstance(one, cls)), None)


def requests_in_progress(crawler: Crawler) -> Container[Request]:
    """Each is there from its download until its last item has left the pipelines."""
    return getattr(getattr(crawler.engine, SLOT, None), "inprogress", ())


def spider_middlewares(crawler: Crawler) -> list[object]:
    try:
        return list(attrgetter("scraper.spidermw.middlewares")(crawler.engine))
    except AttributeError:
        return []


def pipelines_of(crawler: Crawler) -> list[object]:
    try:
        return list(attrgetter("scraper.itemproc.middlewares")(crawler.engine))
    except AttributeError:
        return []


def scheduler_of(crawler: Crawler) -> object:
    if hasattr(crawler.engine, "scheduler"):  # public in newer versions
        return crawler.engine.scheduler
    return getattr(getattr(crawler.engine, SLOT, None), "scheduler", None)


def dupefilter_of(crawler: Crawler) -> object:
    return getattr(scheduler_of(crawler), "df", None)


def is_closing(crawler: Crawler) -> bool:
    engine = crawler.engine
    if engine is None or engine.spider is None:
        return True
    return getattr(getattr(engine, SLOT, None), "closing", None) is not None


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


def watch_inline_downloads(
    crawler: Crawler, began: Callable[[], Callable[[Response], None]]
) -> None:
    """Call *began* as any code asks the engine for a download, and its result with the response."""
    engine: Any = crawler.engine

    def download_async(request: Request) -> Any:
        # Not within the coroutine, which another task may run.
        tell = began()

        async def answer() -> Response:
            return _told(await original(request), tell)

        return answer()

    def download(request: Request) -> Any:
        return original(request).addCallback(_told, began())

    # Since 2.14 the engine has both, and one calls the other.
    wrapper = download_async if hasattr(engine, "download_async") else download
    original = getattr(engine, wrapper.__name__)
    setattr(engine, wrapper.__name__, wrapper)


def _told(response: Response, tell: Callable[[Response], None]) -> Response:
    tell(response)
    return response


async def let_others_run() -> None:
    try:
        asyncio.current_task()
    except RuntimeError:  # A reactor without asyncio is running.
        from twisted.internet import reactor

        await deferLater(reactor, 0)
    else:
        await asyncio.sleep(0)
