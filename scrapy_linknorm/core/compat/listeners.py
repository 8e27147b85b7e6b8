"""Who hears a signal. Without PyDispatcher's list of listeners, a crawl is only slower."""

from collections.abc import Callable
from functools import cache
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.signalmanager import SignalManager

from .versions import SAMPLE_URL


def listeners_of(crawler: Crawler, signal: object) -> list[Callable[..., Any]] | None:
    """Return who hears *signal*, or None if there is no telling."""
    manager_class: type = type(crawler.signals)
    return _receivers(crawler, signal) if _can_list_receivers(manager_class) else None


def _receivers(sender: object, signal: object) -> list[Callable[..., Any]]:
    from pydispatch import dispatcher

    return list(dispatcher.liveReceivers(dispatcher.getAllReceivers(sender, signal)))


@cache
def _can_list_receivers(manager_class: type[SignalManager]) -> bool:
    def receiver() -> None: ...

    sender, signal = Request(SAMPLE_URL), object()
    try:
        manager_class(sender).connect(receiver, signal)
        return receiver in _receivers(sender, signal)
    except (ImportError, AttributeError, TypeError):
        return False
