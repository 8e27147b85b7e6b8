"""Dropping known duplicates straight from the spider's output.

Most links of a crawl are duplicates, and Scrapy gives each a depth, a referer and two signals
before the dupefilter discards it. That is skipped, but only where no other code could tell.
"""

from collections.abc import Callable

from scrapy import Request, signals
from scrapy.core.scheduler import Scheduler
from scrapy.http import Response

from .. import compat
from ..context import Context
from ..output.requests import Requests
from .dupefilter import LinkNormDupeFilter


def _never(request: Request) -> bool:
    return False


def _is_stock(component: object) -> bool:
    return type(component).__module__.startswith("scrapy.")


class EarlyDrop:
    def __init__(self, context: Context, middleware: object) -> None:
        self._context = context
        self._crawler = context.crawler
        self._middleware = middleware
        self._dupefilter: LinkNormDupeFilter | None = None
        self._depth_limit = self._crawler.settings.getint("DEPTH_LIMIT")
        self._length_limit = self._crawler.settings.getint("URLLENGTH_LIMIT") or float("inf")
        self._crawler.signals.connect(self._find_dupefilter, signals.spider_opened)

    def for_response(self, response: Response | None) -> Callable[[Request], bool]:
        """Return a function that disposes of a request if it can, and says whether it did."""
        dupefilter, spider = self._dupefilter, self._crawler.spider
        if not (dupefilter and spider and response and response.request):
            return _never
        if 0 < self._depth_limit <= response.meta.get("depth", 0):
            return _never
        is_first, is_watched = True, False

        def drops(request: Request) -> bool:
            nonlocal is_first, is_watched
            if is_first:
                # Goes the long way, to set request_depth_max.
                is_first, is_watched = False, self._is_watched()
                return False
            if is_watched or request.dont_filter or len(request.url) > self._length_limit:
                return False
            return dupefilter.discard_if_seen(request, spider)

        return drops

    def _find_dupefilter(self) -> None:
        settings = self._crawler.settings
        scheduler, dupefilter = compat.scheduler(self._crawler), compat.dupefilter(self._crawler)
        if type(scheduler) is not Scheduler or type(dupefilter) is not LinkNormDupeFilter:
            return
        if settings.getbool("DUPEFILTER_DEBUG") or settings.getbool("DEPTH_STATS_VERBOSE"):
            return
        # Output passes the middlewares from last to first.
        middlewares = compat.spider_middlewares(self._crawler)
        if self._middleware in middlewares and all(
            _is_stock(later) for later in middlewares[: middlewares.index(self._middleware)]
        ):
            self._dupefilter = dupefilter

    def _is_watched(self) -> bool:
        for signal in (signals.request_scheduled, signals.request_dropped):
            for listener in compat.listeners(self._crawler, signal):
                owner = getattr(listener, "__self__", None)
                if not isinstance(owner, Requests) and not _is_stock(owner):
                    return True
        return False
