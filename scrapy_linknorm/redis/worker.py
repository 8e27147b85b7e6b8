"""One process's part in a shared crawl: joining it, waiting for the others, and leaving it."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy_redis.spiders import RedisMixin

from ..core.compat.engine import is_closing, scheduler_of
from ..core.compat.steering import call_later, wake_engine
from ..core.state.store import Unavailable, UnfinishedRun
from .lease import Lease, Standing
from .outage import Outage
from .queue import LeasedQueue

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.1


class Worker:
    """Holds the lease for as long as the crawl is open, and keeps it open while others work."""

    def __init__(
        self,
        crawler: Crawler,
        key: str,
        lease: Lease,
        outage: Outage,
        state: Callable[[], list[str]],
    ) -> None:
        """*state* gives the keys of all that the crawl has seen and held."""
        self._crawler, self._lease, self._outage, self._state = crawler, lease, outage, state
        self._run, self._flags = f"{key}:linknorm:3:run", f"{key}:linknorm:1:flags"
        #: None if the queue is not in Redis.
        self.queue: LeasedQueue | None = None
        self.has_joined = False
        self._is_last: bool | None = None
        # The leases of the others, as they were when the crawl came to rest.
        self._at_rest: dict[str, str] | None = None
        self._next_look: Any = None

    def join(self) -> None:
        self.has_joined = True
        self._lease.hold()
        if self.queue is not None and self._crawler.engine:
            early, self.queue.early = self.queue.early, None
            for request in early or ():
                self._crawler.engine.crawl(request)

    def begin_run(self, proposed: int, last: UnfinishedRun) -> int:
        scheduler: Any = scheduler_of(self._crawler)
        is_queued = scheduler.has_pending_requests() or self._lease.look().is_queued
        is_paused = last.was_stopped and not self._lease.has_lost_a_worker
        # Nobody would bring back the start URLs that a RedisSpider has used up.
        keeps_its_queue = isinstance(self._crawler.spider, RedisMixin)
        resumes = (is_paused or keeps_its_queue) and (is_queued or last.has_waiting)
        keys = [self._run, *self._state(), *(() if keeps_its_queue else self._keys_of_the_queue())]
        self._lease.is_wanted = True
        number = int(self._lease.run("begin_run", keys, [proposed, last.number if resumes else 0]))
        is_afresh = number == proposed and not keeps_its_queue
        # The script cannot clear a queue of the user's own.
        if is_afresh and self.queue is not None and not self.queue.keys:
            self.queue.clear()
        self.join()
        return number

    def note_for(self, request: Request) -> bytes | str:
        """Return what another worker can queue, should this one die as it has claimed *request*."""
        if self.queue is None or not self._lease.is_wanted:
            return ""
        return self.queue.note_for(request)

    def waits_for_the_others(self) -> bool:
        """Once none has a request, each in turn does what is left to do when a crawl is idle."""
        if self.queue is None or not self.has_joined:
            return False
        self.queue.finish_all()
        with self._outage.guard():
            standing = self.queue.look()
            if standing.is_busy:
                # Redis may have gone back to a time when this worker had requests in hand.
                self._lease.put_back()
            if not self._has_to_wait(standing):
                standing = self.queue.look(wants_the_turn=True)
        if has_to_wait := self._has_to_wait(standing):
            self._look_again_soon()
        return has_to_wait

    def ends_its_turn(self) -> None:
        if self.queue is not None and self.has_joined:
            with self._outage.guard():
                self._lease.run("end_turn", self._lease.keys)

    def leave(self) -> bool:
        """Return whether it is the last to go. If Redis is away, its lease is left to run out."""
        if self._is_last is None:
            self._is_last = False
            if self._next_look:
                self._next_look.cancel()
            self._lease.stop_renewing()
            self._outage.close()
            with suppress(Unavailable):
                if self.queue is not None:
                    self.queue.drop_the_notes()
                with self._outage.guard():
                    self._is_last = self._lease.end()
        return self._is_last

    def clear_if_alone(self) -> bool:
        """Delete the queue and all else that the crawl has stored, unless another needs it."""
        with suppress(Unavailable), self._outage.guard():
            if is_closing(self._crawler):
                self.leave()
            else:
                self._lease.wait_for_a_sign_of_life()
            keys = [self._run, self._flags, *self._state(), *self._keys_of_the_queue()]
            if self._lease.run("clear", keys):
                return True
            logger.info("Other workers are at this crawl, so its keys in Redis are not cleared")
        return False

    def _keys_of_the_queue(self) -> list[str]:
        """Start URLs that were put back stay, as do those that were never taken."""
        keys = [*self._lease.keys, *(() if self.queue is None else self.queue.keys)]
        return [key for key in keys if not key.endswith(":returned_starts")]

    def _has_to_wait(self, standing: Standing) -> bool:
        if standing.is_queued or standing.is_busy:
            self._at_rest = None
            return True
        # One of them may have died with nothing in hand, and somebody has to be the last.
        if self._at_rest is None:
            self._at_rest = standing.others
        is_any_silent = bool(self._at_rest.items() & standing.others.items())
        return is_any_silent or (self.queue is not None and self.queue.is_within_its_timeout)

    def _look_again_soon(self) -> None:
        """The engine would look only after five seconds, and projects count its idle signals."""
        if self._next_look is None:
            self._next_look = call_later(_SECONDS_BETWEEN_LOOKS, self._look_again)

    def _look_again(self) -> None:
        assert self.queue is not None and self._crawler.engine
        self._next_look = None
        if is_closing(self._crawler) or self.queue.has_any_in_hand:
            return
        with suppress(Unavailable), self._outage.guard():
            standing = self.queue.look()
            if self._has_to_wait(standing) and not standing.is_queued:
                self._look_again_soon()
            else:
                wake_engine(self._crawler)
