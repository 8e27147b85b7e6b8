"""The dupefilter for many machines, under the scheduler of scrapy-redis."""

import logging
from contextlib import suppress
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import Scheduler
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.utils.misc import load_object
from scrapy_redis import defaults
from scrapy_redis.connection import get_redis_from_settings
from scrapy_redis.scheduler import Scheduler as RedisScheduler

from ..core.compat.engine import close_spider, is_closing, scheduler_of
from ..core.compat.refusals import refusing
from ..core.dedupe.filtering import Deduplicating
from ..core.idle import FIRST, LAST, IdleSteps
from ..core.plugin import Plugin
from ..core.settings import is_enabled
from ..core.state.store import CannotHold, Unavailable
from .check import check_commands, check_queue, refusing_on_errors
from .outage import Outage, PatientQueue
from .runs import OwnQueueMark, RedisRun
from .store import RedisStore
from .write_counter import WriteCounter

logger = logging.getLogger(__name__)

_STATE_LOST = "linknorm_redis_state_lost"


class RedisDupeFilter(Deduplicating):
    """Shares fingerprints, aliases and held requests between workers."""

    def __init__(self, crawler: Crawler, server: Any, key: str) -> None:
        assert crawler.request_fingerprinter
        self.server = server
        self.key = key
        self._crawler = crawler
        self._persists = crawler.settings.getbool("SCHEDULER_PERSIST")
        self._logger = RFPDupeFilter(
            debug=crawler.settings.getbool("DUPEFILTER_DEBUG"),
            fingerprinter=crawler.request_fingerprinter,
        )
        with refusing():
            _check(crawler, server, key)
        self._writes = WriteCounter(server, key)
        self._writes.count()
        self._outage = Outage(crawler, self._try_a_write)
        self._outage.reconnect_too(server, getattr(crawler.spider, "server", None))
        self._is_shielded = self._is_still_needed = False
        self._mark: OwnQueueMark | None = None
        #: The last request that had to wait, and one that Redis claimed as it went away.
        self._delayed: Request | None = None
        self._claimed: Request | None = None
        plugin = Plugin.of(crawler).checked() if is_enabled(crawler.settings) else None
        signature = plugin.config.domains.signature if plugin else ""
        fingerprinter = crawler.request_fingerprinter
        self._redis = RedisStore(
            server,
            key,
            signature,
            fingerprinter.fingerprint,
            crawler.spider,
            self._outage,
            self._writes,
        )
        if plugin and plugin.storage.restarts:
            self._redis.run = RedisRun(server, key, self._redis.keys_of_a_run, self._has_queue)
        if plugin:
            deduplicator = plugin.deduplicator(fingerprinter, self._redis)
            self._join_crawl(deduplicator, plugin.reporter, fingerprinter, self._redis)
            self._redis.discard_stale_aliases()
        self._idle = plugin.idle if plugin else IdleSteps(crawler)
        self._idle.add(FIRST, self._wait_for_redis)
        self._idle.add(LAST, self._close_if_state_is_lost)
        crawler.signals.connect(self._shield_the_queue, signals.spider_opened)
        crawler.signals.connect(self._give_up_waiting, signals.spider_closed)

    @classmethod
    def from_spider(cls, spider: Spider) -> Self:
        return cls._for(spider.crawler, spider.name)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls._for(crawler, (crawler.spider or crawler.spidercls).name)

    @classmethod
    def _for(cls, crawler: Crawler, spider_name: str) -> Self:
        return cls(crawler, get_redis_from_settings(crawler.settings), _key(crawler, spider_name))

    @classmethod
    def check_start(cls, crawler: Crawler) -> None:
        # A subclass may have a server of its own, and is checked when it is built.
        if cls is RedisDupeFilter:
            key = _key(crawler, (crawler.spider or crawler.spidercls).name)
            _check(crawler, get_redis_from_settings(crawler.settings), key)

    def open(self) -> None:
        if _has_scheduler(self._crawler, Scheduler):
            mark = OwnQueueMark(self.server, self.key)
            mark.open(self._persists, self.clear)
            self._mark = mark

    def request_seen(self, request: Request) -> bool:
        if request is self._claimed:
            if self._deduplicator:
                self._deduplicator.accept(request)
            return False
        was_up = self._outage.is_redis_up
        try:
            if self._deduplicator:
                return self._deduplicator.is_duplicate(request)
            return self._redis.add(request)
        except CannotHold:
            return False
        except Unavailable:
            self._delayed = request
            if self._deduplicator:
                self._reporter.before_storing(request)
                self._reporter.postponed()
            # Only the receipt of the very last call can tell whether it has taken effect.
            schedule = self._schedule_first if was_up else self._schedule
            self._outage.keep(request, schedule, is_first=was_up)
            return True

    def log(self, request: Request, spider: Spider) -> None:
        if request is self._delayed:
            self._delayed = None
        else:
            self._logger.log(request, spider)

    def clear(self) -> None:
        # Without SCHEDULER_PERSIST, scrapy-redis has each worker clear all as it closes.
        if self._is_shielded and is_closing(self._crawler):
            self._is_still_needed = self._redis.others_are_busy()
            if self._is_still_needed:
                logger.info("Other workers are busy, so the last of them will clear Redis")
                return
        self._redis.clear()

    def close(self, reason: str = "") -> None:
        self._outage.close()
        if self._mark:
            self._mark.leave()
        if not self._persists:
            self.clear()

    def _has_queue(self) -> bool:
        scheduler: Any = scheduler_of(self._crawler)
        return bool(scheduler.has_pending_requests())

    def _schedule(self, request: Request) -> None:
        if (engine := self._crawler.engine) and engine.spider:
            engine.crawl(request)

    def _schedule_first(self, request: Request) -> None:
        """For the request at which Redis failed, and which it may have claimed all the same."""
        with suppress(Unavailable), self._outage.guard():
            self._claimed = request if self._redis.last_call_took_effect() else None
            return self._schedule(request)
        return self._outage.keep(request, self._schedule_first, is_first=True)

    def _shield_the_queue(self) -> None:
        scheduler: Any = scheduler_of(self._crawler)
        if hasattr(scheduler, "queue") and getattr(scheduler, "df", self) is self:
            self._outage.reconnect_too(getattr(scheduler.queue, "server", None))
            self._is_shielded = True
            scheduler.queue = PatientQueue(
                scheduler.queue,
                self._outage,
                self._writes,
                self._redis.note_work,
                lambda: self._is_still_needed,
            )

    def _try_a_write(self) -> None:
        self._writes.count()
        if self._mark:
            self._mark.subscribe()
        if self._redis.run:
            self._redis.run.subscribe()

    def _wait_for_redis(self) -> bool:
        with suppress(Unavailable), self._outage.guard():
            self._writes.count()
        if self._outage.is_on:
            self._outage.try_to_end()
            return True
        self._outage.note_success()
        return False

    def _close_if_state_is_lost(self) -> bool:
        if is_incomplete := self._writes.has_gone_back or self._outage.has_lost_requests:
            # Outright, since a RedisSpider keeps an idle crawl open.
            close_spider(self._crawler, _STATE_LOST)
        return is_incomplete

    def _give_up_waiting(self) -> None:
        self._outage.close()
        with suppress(Unavailable), self._outage.guard():
            self._writes.count()
            self._writes.remove()
            self._redis.others_are_busy()


def _key(crawler: Crawler, spider_name: str) -> str:
    key: str = crawler.settings.get("SCHEDULER_DUPEFILTER_KEY", defaults.SCHEDULER_DUPEFILTER_KEY)
    return key % {"spider": spider_name}


def _has_scheduler(crawler: Crawler, cls: type) -> bool:
    scheduler: Any = load_object(crawler.settings["SCHEDULER"])
    return cls in getattr(scheduler, "__mro__", ())


def _check(crawler: Crawler, server: Any, key: str) -> None:
    with refusing_on_errors():
        storage = Plugin.of(crawler).storage if is_enabled(crawler.settings) else None
        check_commands(server, key, bool(storage and storage.has_events))
        if restarts := bool(storage and storage.restarts):
            RedisRun(server, key, list, bool).check_permissions()
        if _has_scheduler(crawler, Scheduler):
            persists = crawler.settings.getbool("SCHEDULER_PERSIST") and not restarts
            OwnQueueMark(server, key).check(persists)
        elif _has_scheduler(crawler, RedisScheduler) and crawler.spider:
            check_queue(server, key, crawler.settings, crawler.spider)
