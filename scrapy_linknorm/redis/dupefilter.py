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

from ..core.compat.engine import close_spider, is_closing, scheduler_of
from ..core.compat.refusals import refusing
from ..core.dedupe.filtering import Deduplicating
from ..core.idle import FIRST, LAST, RELEASING, IdleSteps
from ..core.plugin import Plugin
from ..core.settings import is_enabled
from ..core.state.store import CannotHold, Unavailable
from .check import check_commands, refusing_on_errors
from .lease import Lease
from .outage import Outage
from .queue import LeasedQueue
from .store import RedisStore

logger = logging.getLogger(__name__)

_STATE_LOST = "linknorm_redis_state_lost"


class RedisDupeFilter(Deduplicating):
    """Shares fingerprints, aliases and held requests between workers."""

    def __init__(self, crawler: Crawler, server: Any, key: str) -> None:
        assert crawler.request_fingerprinter and crawler.stats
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
        plugin = Plugin.of(crawler).checked() if is_enabled(crawler.settings) else None
        self._lease = lease = Lease(server, key, crawler.stats)
        self._outage = Outage(crawler, lease.renew)
        self._outage.reconnect_too(server, getattr(crawler.spider, "server", None))
        signature = plugin.config.domains.signature if plugin else ""
        self._redis = RedisStore(crawler, key, signature, lease, self._outage)
        self._worker = self._redis.worker
        #: The last request that had to wait, and one that Redis claimed as it went away.
        self._delayed: Request | None = None
        self._claimed: Request | None = None
        self._may_be_hidden_by_an_earlier_crawl = False
        # With a history the worker joins a run, and has to know first whether one is going on.
        self._joins_a_run = bool(plugin and plugin.storage.restarts)
        if self._joins_a_run:
            lease.wait_for_a_sign_of_life()
        lease.is_wanted = not self._joins_a_run
        self._lease_the_queue()
        if plugin:
            fingerprinter = crawler.request_fingerprinter
            deduplicator = plugin.deduplicator(fingerprinter, self._redis)
            self._join_crawl(deduplicator, plugin.reporter, fingerprinter, self._redis)
            self._redis.discard_stale_aliases()
        self._idle = plugin.idle if plugin else IdleSteps(crawler)
        self._idle.add(FIRST, self._wait_for_redis)
        self._idle.add(RELEASING - 1, self._worker.waits_for_the_others)
        self._idle.add(LAST, self._come_to_rest)
        crawler.signals.connect(self._spider_opened, signals.spider_opened)
        crawler.signals.connect(self._worker.leave, signals.spider_closed)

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
        """Only Scrapy's own scheduler calls this, whose queue has not outlived the last run."""
        if not self._persists and self.server.exists(self.key) and self._worker.clear_if_alone():
            logger.warning(
                "The Redis set %s was left from an earlier run, and is cleared", self.key
            )

    def request_seen(self, request: Request) -> bool:
        is_seen = self._is_seen(request)
        self._may_be_hidden_by_an_earlier_crawl &= is_seen
        return is_seen

    def _is_seen(self, request: Request) -> bool:
        if self._worker.queue is not None and self._worker.queue.early is not None:
            return False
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
            # Only of the very last call can the lease tell whether it has taken effect.
            schedule = self._schedule_first if was_up else self._schedule
            self._outage.keep(request, schedule, is_first=was_up)
            return True

    def log(self, request: Request, spider: Spider) -> None:
        if request is self._delayed:
            self._delayed = None
        else:
            self._logger.log(request, spider)

    def clear(self) -> None:
        if self._worker.has_joined and not is_closing(self._crawler):
            self._redis.clear()
            return
        # scrapy-redis has each worker clear all as it starts or closes, if the settings say so.
        is_cleared = self._worker.clear_if_alone()
        if (queue := self._worker.queue) is not None:
            queue.may_be_cleared = is_cleared and not queue.keys

    def close(self, reason: str = "") -> None:
        self._worker.leave()
        if not self._persists:
            self.clear()

    def _schedule(self, request: Request) -> None:
        if (engine := self._crawler.engine) and engine.spider:
            engine.crawl(request)

    def _schedule_first(self, request: Request) -> None:
        """For the request at which Redis failed, and which it may have claimed all the same."""
        with suppress(Unavailable), self._outage.guard():
            self._claimed = request if self._lease.last_call_took_effect() else None
            return self._schedule(request)
        return self._outage.keep(request, self._schedule_first, is_first=True)

    def _lease_the_queue(self) -> None:
        """A scheduler of the user's may make its queue before the dupefilter, or after it."""
        scheduler: Any = scheduler_of(self._crawler)
        is_ours = hasattr(scheduler, "queue") and getattr(scheduler, "df", None) in (None, self)
        if is_ours and self._worker.queue is None:
            self._outage.reconnect_too(getattr(scheduler.queue, "server", None))
            queue = LeasedQueue(self._crawler, scheduler.queue, self._lease, self._outage)
            queue.early = [] if self._joins_a_run and not self._worker.has_joined else None
            scheduler.queue = self._worker.queue = queue

    def _spider_opened(self) -> None:
        self._lease_the_queue()
        if self._joins_a_run:
            return
        self._worker.join()
        scheduler: Any = scheduler_of(self._crawler)
        with suppress(Unavailable), self._outage.guard():
            standing = self._lease.look()
            if standing.is_busy or standing.is_queued or scheduler.has_pending_requests():
                return
            self._may_be_hidden_by_an_earlier_crawl = bool(self.server.exists(self.key))
            if not (standing.others or self._may_be_hidden_by_an_earlier_crawl):
                self.server.delete(*_signs_of_a_kill(self._lease, self.key))

    def _wait_for_redis(self) -> bool:
        with suppress(Unavailable), self._outage.guard():
            self._lease.look()
        if self._outage.is_on:
            self._outage.try_to_end()
            return True
        self._outage.note_success()
        return False

    def _come_to_rest(self) -> bool:
        assert self._crawler.stats
        self._worker.ends_its_turn()
        has_filtered = self._crawler.stats.get_value("dupefilter/filtered")
        if self._may_be_hidden_by_an_earlier_crawl and has_filtered:
            self._may_be_hidden_by_an_earlier_crawl = False
            logger.warning(
                "This worker has found nothing new to fetch, since the Redis set %s still has the "
                "fingerprints of an earlier crawl. To crawl the site again, delete that set.",
                self.key,
            )
        if is_incomplete := self._lease.has_gone_back or self._outage.has_lost_requests:
            # Outright, since a RedisSpider keeps an idle crawl open.
            close_spider(self._crawler, _STATE_LOST)
        return is_incomplete


def _key(crawler: Crawler, spider_name: str) -> str:
    key: str = crawler.settings.get("SCHEDULER_DUPEFILTER_KEY", defaults.SCHEDULER_DUPEFILTER_KEY)
    return key % {"spider": spider_name}


def _check(crawler: Crawler, server: Any, key: str) -> None:
    settings, name = crawler.settings, (crawler.spider or crawler.spidercls).name
    storage = Plugin.of(crawler).storage if is_enabled(settings) else None
    has_own_queue = Scheduler in getattr(load_object(settings["SCHEDULER"]), "__mro__", ())
    queue = settings.get("SCHEDULER_QUEUE_KEY") or defaults.SCHEDULER_QUEUE_KEY
    with refusing_on_errors():
        has_events = bool(storage and storage.has_events)
        check_commands(server, key, key if has_own_queue else queue % {"spider": name}, has_events)
        goes_on = settings.getbool("SCHEDULER_PERSIST") and not (storage and storage.restarts)
        if has_own_queue and goes_on and server.exists(key):
            _refuse_after_a_kill(crawler, server, key)


def _refuse_after_a_kill(crawler: Crawler, server: Any, key: str) -> None:
    assert crawler.stats
    lease = Lease(server, key, crawler.stats)
    lease.wait_for_a_sign_of_life()
    if signs := [name for name in _signs_of_a_kill(lease, key) if server.exists(name)]:
        raise ValueError(
            f"A run that used the Redis set {key} was killed, or closed while Redis was away, so "
            "the set may hide pages that were never fetched. To crawl afresh, delete the set. To "
            f"go on all the same, delete {' and '.join(signs)}. With "
            'SCHEDULER = "scrapy_redis.scheduler.Scheduler" the queue survives a kill.'
        )


def _signs_of_a_kill(lease: Lease, key: str) -> list[str]:
    """The second is the one that release 0.4 leaves."""
    return [lease.dead, f"{key}:linknorm:2:runs"]
