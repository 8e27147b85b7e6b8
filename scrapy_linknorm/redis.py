"""The dupefilter for many machines, under the scheduler of scrapy-redis."""

from contextlib import suppress
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import Scheduler
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.exceptions import DontCloseSpider

try:
    from scrapy_redis import defaults
    from scrapy_redis.connection import get_redis_from_settings
except ImportError as error:
    raise ImportError("RedisDupeFilter needs the extra scrapy-linknorm[redis]") from error

from . import compat
from .context import Context
from .dedupe.dupefilter import Deduplicating
from .dedupe.outage import Outage, PatientQueue
from .dedupe.own_queue import OwnQueueMark
from .dedupe.redis_store import CannotHold, RedisStore
from .dedupe.store import Unavailable
from .settings import is_enabled


class RedisDupeFilter(Deduplicating):
    """Shares fingerprints, aliases and held requests between workers."""

    def __init__(self, crawler: Crawler, server: Any, key: str) -> None:
        assert crawler.request_fingerprinter
        self.server = server
        self.key = key
        self._crawler = crawler
        self._persists = crawler.settings.getbool("SCHEDULER_PERSIST")
        self._logger = RFPDupeFilter(debug=crawler.settings.getbool("DUPEFILTER_DEBUG"))
        self._outage = Outage(crawler, server)
        self._mark: OwnQueueMark | None = None
        #: The last request that had to wait, and one that Redis claimed as it went away.
        self._delayed: Request | None = None
        self._claimed: Request | None = None
        context = Context.of(crawler, "dupefilter") if is_enabled(crawler.settings) else None
        signature = context.config.domains.signature if context else ""
        fingerprinter = crawler.request_fingerprinter
        self._redis = RedisStore(
            server, key, signature, fingerprinter.fingerprint, crawler.spider, self._outage
        )
        if context:
            self._join_crawl(context, fingerprinter, self._redis)
            self._redis.discard_stale_aliases()
        crawler.signals.connect(self._shield_the_queue, signals.spider_opened)
        crawler.signals.connect(self._wait_for_redis, signals.spider_idle)
        crawler.signals.connect(self._give_up_waiting, signals.spider_closed)

    @classmethod
    def from_spider(cls, spider: Spider) -> Self:
        return cls._for(spider.crawler, spider.name)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls._for(crawler, (crawler.spider or crawler.spidercls).name)

    @classmethod
    def _for(cls, crawler: Crawler, spider_name: str) -> Self:
        settings = crawler.settings
        key = settings.get("SCHEDULER_DUPEFILTER_KEY", defaults.SCHEDULER_DUPEFILTER_KEY)
        return cls(crawler, get_redis_from_settings(settings), key % {"spider": spider_name})

    def open(self) -> None:
        if isinstance(compat.scheduler(self._crawler), Scheduler):
            mark = OwnQueueMark(self.server, self.key)
            mark.open(self._persists, self.clear)
            self._mark = mark

    def request_seen(self, request: Request) -> bool:
        if request is self._claimed:
            return False
        was_up = not self._outage.is_on
        try:
            if self._deduplicator:
                return self._deduplicator.is_duplicate(request)
            return self._redis.add(request)
        except CannotHold:
            return False
        except Unavailable:
            self._delayed = request
            if self._deduplicator:
                self._context.reporter.delayed(request)
            self._outage.keep(request, self._schedule_first if was_up else self._schedule)
            return True

    def log(self, request: Request, spider: Spider) -> None:
        if request is self._delayed:
            self._delayed = None
        else:
            self._logger.log(request, spider)

    def clear(self) -> None:
        self._redis.clear()

    def close(self, reason: str = "") -> None:
        self._outage.close()
        if self._mark:
            self._mark.close()
        if not self._persists:
            self.clear()

    def _schedule(self, request: Request) -> None:
        if (engine := self._crawler.engine) and engine.spider:
            engine.crawl(request)

    def _schedule_first(self, request: Request) -> None:
        """For the request at which Redis failed, and which it may have claimed all the same."""
        with suppress(Unavailable), self._outage.guard():
            self._claimed = request if self._redis.last_call_took_effect() else None
            return self._schedule(request)
        return self._outage.keep(request, self._schedule_first)

    def _shield_the_queue(self) -> None:
        scheduler: Any = compat.scheduler(self._crawler)
        if compat.dupefilter(self._crawler) is self and hasattr(scheduler, "queue"):
            scheduler.queue = PatientQueue(scheduler.queue, self._outage, self._redis.note_work)

    def _wait_for_redis(self) -> None:
        if self._outage.is_on:
            self._outage.try_to_end()
            raise DontCloseSpider

    def _give_up_waiting(self) -> None:
        self._outage.close()
        with suppress(Unavailable):
            self._redis.others_are_busy()
