"""Waiting for the engine to be done with a request, and for a moment to pass."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from scrapy import Request, version_info
from scrapy.crawler import Crawler

from .engine import SLOT
from .versions import require_privates


def when_a_request_is_done(crawler: Crawler, tell: Callable[[Request], None]) -> None:
    """No signal says when the last item of a request has left the pipelines."""
    require_privates(crawler.engine, f"{SLOT}.remove_request")
    slot = getattr(crawler.engine, SLOT)
    remove = slot.remove_request

    def tell_and_remove(request: Request) -> None:
        # In this order, since the crawl may close as its last request is removed.
        try:
            tell(request)
        finally:
            remove(request)

    slot.remove_request = tell_and_remove


def call_later(seconds: float, function: Callable[[], None]) -> Any:
    """Return something that has the method ``cancel``."""
    if version_info >= (2, 14):
        from scrapy.utils import asyncio

        return asyncio.call_later(seconds, function)
    return import_module("twisted.internet.reactor").callLater(seconds, function)
