"""Getting through a Redis outage: requests wait in memory until Redis is back."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from redis.exceptions import ConnectionError, OutOfMemoryError, ReadOnlyError, TimeoutError
from scrapy import Request
from scrapy.crawler import Crawler

from ..urls.masking import quoted
from .store import Unavailable

logger = logging.getLogger(__name__)

MAX_WAITING = 100_000
_SECONDS_BETWEEN_TRIES = 0.5
_PASSING_ERRORS = (ConnectionError, TimeoutError, ReadOnlyError, OutOfMemoryError)


class Outage:
    def __init__(self, crawler: Crawler, server: Any) -> None:
        assert crawler.stats
        self._count = crawler.stats.inc_value
        self._server = server
        self._next_try: float | None = None
        self._is_catching_up = False
        #: Each request, with what schedules it.
        self._waiting: deque[tuple[Request, Callable[[Request], None]]] = deque()

    @property
    def is_on(self) -> bool:
        return self._next_try is not None or bool(self._waiting)

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Raise :class:`Unavailable` at once during an outage, or if the block begins one."""
        if self._next_try is not None:
            raise Unavailable
        try:
            yield
        except _PASSING_ERRORS as error:
            logger.warning("Redis failed, and requests will wait until it is back: %r", error)
            self._next_try = time.monotonic() + _SECONDS_BETWEEN_TRIES
            raise Unavailable from error

    def keep(self, request: Request, schedule: Callable[[Request], None]) -> None:
        if len(self._waiting) < MAX_WAITING:
            self._count("linknorm/redis/delayed")
            self._waiting.append((request, schedule))
        else:
            self._lose(request, f"{MAX_WAITING:,} requests are waiting for Redis already")

    def try_to_end(self, *, at_once: bool = False) -> None:
        if self._next_try is not None and (at_once or time.monotonic() > self._next_try):
            try:
                self._server.ping()
            except _PASSING_ERRORS:
                self._next_try = time.monotonic() + _SECONDS_BETWEEN_TRIES
            else:
                logger.info("Redis is back; scheduling %d requests", len(self._waiting))
                self._next_try = None
        if self._is_catching_up:
            return
        self._is_catching_up = True
        try:
            while self._waiting and self._next_try is None:
                request, schedule = self._waiting.popleft()
                schedule(request)
        finally:
            self._is_catching_up = False

    def close(self) -> None:
        self.try_to_end(at_once=True)
        while self._waiting:
            self._lose(self._waiting.popleft()[0], "the crawl closed while Redis was away")

    def _lose(self, request: Request, cause: str) -> None:
        self._count("linknorm/redis/lost")
        logger.error("%s was not scheduled: %s", quoted(request.url), cause)


class PatientQueue:
    """Stands around the queue of scrapy-redis's scheduler, which gives up at the first error."""

    def __init__(self, queue: Any, outage: Outage, note_work: Callable[[bool], None]) -> None:
        self._queue = queue
        self._outage = outage
        self._note_work = note_work

    def __getattr__(self, name: str) -> Any:
        return getattr(self._queue, name)

    def __len__(self) -> int:
        with suppress(Unavailable), self._outage.guard():
            return len(self._queue) + self._outage.is_on
        # Not empty, so that the crawl does not end.
        return 1

    def push(self, request: Request) -> None:
        try:
            with self._outage.guard():
                self._queue.push(request)
        except Unavailable:
            self._outage.keep(request, self.push)

    def pop(self, timeout: int = 0) -> Request | None:
        self._outage.try_to_end()
        request: Request | None = None
        with suppress(Unavailable):
            with self._outage.guard():
                request = self._queue.pop(timeout)
            self._note_work(request is not None)
        return request
