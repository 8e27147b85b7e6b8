"""What only features need of Scrapy's engine, to follow a crawl and to steer it."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from scrapy import Request, version_info
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.defer import maybe_deferred_to_future

from .engine import SLOT, is_closing
from .versions import require_privates


def follow_requests(
    crawler: Crawler, begun: Callable[[Request], None], ended: Callable[[Request], None]
) -> None:
    """No signal says when a download begins, or when its last item has left the pipelines."""
    require_privates(crawler.engine, f"{SLOT}.add_request", f"{SLOT}.remove_request")
    slot = getattr(crawler.engine, SLOT)

    def tell_first(tell: Callable[[Request], None], method: Any, request: Request) -> None:
        # In this order, since the crawl may close as its last request is removed.
        try:
            tell(request)
        finally:
            method(request)

    slot.add_request = partial(tell_first, begun, slot.add_request)
    slot.remove_request = partial(tell_first, ended, slot.remove_request)


def call_later(seconds: float, function: Callable[[], None]) -> Any:
    """Return something that has the method ``cancel``."""
    if version_info >= (2, 14):
        from scrapy.utils import asyncio

        return asyncio.call_later(seconds, function)
    return import_module("twisted.internet.reactor").callLater(seconds, function)


def is_offsite(offsite: Any, request: Request, spider: object) -> bool:
    """Whether Scrapy's off-site middleware, if there is one, keeps *request* from the queue."""
    if (
        offsite is None
        or spider is None
        or request.dont_filter
        or request.meta.get("allow_offsite")
    ):
        return False
    return not offsite.should_follow(request, spider)


def is_a_tryout(crawler: Crawler) -> bool:
    """``scrapy check``, ``fetch`` and ``parse`` give the spider a start of their own."""
    starts = (getattr(crawler.spider, name, None) for name in ("start", "start_requests"))
    modules = (getattr(start, "__module__", None) or "" for start in starts)
    return any(module.startswith("scrapy.commands.") for module in modules)


def wake_engine(crawler: Crawler) -> None:
    """Have the engine look for work now instead of at its next heartbeat."""
    nextcall = getattr(getattr(crawler.engine, SLOT, None), "nextcall", None)
    if nextcall and not is_closing(crawler):
        nextcall.schedule()


async def download(crawler: Crawler, request: Request) -> Response:
    assert crawler.engine
    if hasattr(crawler.engine, "download_async"):  # since 2.14
        return await crawler.engine.download_async(request)
    return await maybe_deferred_to_future(crawler.engine.download(request))
