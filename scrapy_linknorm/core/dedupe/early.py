"""Dropping known duplicates straight from the spider's output.

Most links of a crawl are duplicates, and Scrapy gives each a depth, a referer and two signals
before the dupefilter discards it. That is skipped, but only where no other code could tell.
"""

from collections.abc import Callable
from typing import cast

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..compat.engine import dupefilter_of, scheduler_of, spider_middlewares
from ..compat.listeners import listeners_of
from .filtering import Deduplicating

_PLAIN_SCHEDULERS = ("scrapy.core.scheduler", "scrapy_redis.scheduler")


def _never(request: Request) -> bool:
    return False


def _is_known(component: object) -> bool:
    return type(component).__module__.startswith(("scrapy.", "scrapy_linknorm."))


def _is_ours(component: object) -> bool:
    return type(component).__module__.startswith("scrapy_linknorm.")


class EarlyDrop:
    """Finds out whether duplicates may be dropped early, and has the dupefilter drop them."""

    def __init__(self, crawler: Crawler, middleware: object) -> None:
        self._crawler = crawler
        self._middleware = middleware
        self._dupefilter: Deduplicating | None = None
        self._depth_limit = self._crawler.settings.getint("DEPTH_LIMIT")
        self._length_limit = self._crawler.settings.getint("URLLENGTH_LIMIT") or float("inf")
        self._crawler.signals.connect(self._find_dupefilter, signals.spider_opened)

    def for_response(self, response: Response | None) -> Callable[[Request], bool]:
        """Return a function that disposes of a request if it can, and says whether it did."""
        dupefilter, spider = self._dupefilter, self._crawler.spider
        if not (dupefilter and spider and response and response.request):
            return _never
        depth = response.meta.get("depth", 0) + 1
        if 0 < self._depth_limit < depth:
            return _never
        is_first, is_watched = True, False

        def drops(request: Request) -> bool:
            nonlocal is_first, is_watched
            if is_first:
                is_first, is_watched = False, self._is_watched()
                dupefilter.begin_page()
                if not self._is_on_record(depth):
                    return False
            if is_watched or request.dont_filter or len(request.url) > self._length_limit:
                return False
            if not self._depth_limit:
                return dupefilter.discard_if_seen(request, spider)
            # Its depth is yet to be set, and the least that it can get has to count.
            least = 0 if "depth_reset" in request.meta else request.meta.get("depth", depth)
            return dupefilter.discard_if_seen(request, spider, min(least, depth))

        return drops

    def _find_dupefilter(self) -> None:
        settings = self._crawler.settings
        scheduler, dupefilter = scheduler_of(self._crawler), dupefilter_of(self._crawler)
        if type(scheduler).__module__ not in _PLAIN_SCHEDULERS or not _is_ours(dupefilter):
            return
        if settings.getbool("DUPEFILTER_DEBUG") or settings.getbool("DEPTH_STATS_VERBOSE"):
            return
        # Output passes the middlewares from last to first.
        middlewares = spider_middlewares(self._crawler)
        if self._middleware in middlewares and all(
            map(_is_known, middlewares[: middlewares.index(self._middleware)])
        ):
            self._dupefilter = cast("Deduplicating", dupefilter)

    def _is_on_record(self, depth: int) -> bool:
        """If not, one link has to go the long way, for Scrapy to note its depth in the stats."""
        stats = self._crawler.stats
        return bool(stats and depth <= stats.get_value("request_depth_max", 0))

    def _is_watched(self) -> bool:
        for signal in (signals.request_scheduled, signals.request_dropped):
            listeners = listeners_of(self._crawler, signal)
            owners = (getattr(listener, "__self__", None) for listener in listeners or ())
            if listeners is None or not all(map(_is_known, owners)):
                return True
        return False
