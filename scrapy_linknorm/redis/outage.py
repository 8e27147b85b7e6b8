"""Getting through a Redis outage: requests wait in memory until Redis is back."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from redis.exceptions import RedisError
from scrapy import Request
from scrapy.crawler import Crawler

from ..core.state.store import Unavailable
from ..core.urls.masking import quoted
from .lease import disconnect

logger = logging.getLogger(__name__)

MAX_WAITING = 100_000
_SECONDS_BETWEEN_TRIES = 0.5
_SECONDS_BETWEEN_WARNINGS = 60


class Outage:
    """Keeps requests from the first error of Redis until it takes writes again."""

    def __init__(self, crawler: Crawler, try_a_write: Callable[[], object]) -> None:
        assert crawler.stats
        self._count = crawler.stats.inc_value
        self._try_a_write = try_a_write
        self._clients: list[Any] = []
        self.has_lost_requests = False
        self._next_try: float | None = None
        self._warned_at: float | None = None
        self._is_catching_up = False
        #: Each request, with what schedules it.
        self._waiting: deque[tuple[Request, Callable[[Request], None]]] = deque()

    @property
    def is_on(self) -> bool:
        return self._next_try is not None or bool(self._waiting)

    @property
    def is_redis_up(self) -> bool:
        """It is also while the requests that have waited are being scheduled."""
        return self._next_try is None

    def reconnect_too(self, *clients: object) -> None:
        self._clients += clients

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Raise :class:`Unavailable` at once during an outage, or if the block begins one."""
        if self._next_try is not None:
            raise Unavailable
        try:
            yield
        except RedisError as error:
            self._note_failure(error)
            raise Unavailable from error

    def keep(
        self, request: Request, schedule: Callable[[Request], None], *, is_first: bool = False
    ) -> None:
        if len(self._waiting) < MAX_WAITING:
            self._count("linknorm/redis/delayed")
            self._waiting.insert(0 if is_first else len(self._waiting), (request, schedule))
        else:
            self._lose(request, f"{MAX_WAITING:,} requests are waiting for Redis already")

    def try_to_end(self, *, at_once: bool = False) -> None:
        if self._is_catching_up:
            return
        if self._next_try is not None and (at_once or time.monotonic() > self._next_try):
            self._next_try = None
            with suppress(Unavailable), self.guard():
                self._try_a_write()
        self._is_catching_up = True
        try:
            while self._waiting and self._next_try is None:
                request, schedule = self._waiting.popleft()
                schedule(request)
        finally:
            self._is_catching_up = False

    def note_success(self) -> None:
        """Redis has done the crawl's own work again, which says more than a trial does."""
        if self._warned_at is not None and not self.is_on:
            self._warned_at = None
            logger.info("Redis is back, and the requests that waited for it are scheduled")

    def close(self) -> None:
        self.try_to_end(at_once=True)
        while self._waiting:
            self._lose(self._waiting.popleft()[0], "the crawl closed while Redis was away")

    def _note_failure(self, error: RedisError) -> None:
        now = time.monotonic()
        self._next_try = now + _SECONDS_BETWEEN_TRIES
        if self._warned_at is None or now > self._warned_at + _SECONDS_BETWEEN_WARNINGS:
            self._warned_at = now
            logger.warning("Redis failed, and requests will wait until it is back: %s", error)
        for client in self._clients:
            disconnect(client)

    def _lose(self, request: Request, cause: str) -> None:
        self.has_lost_requests = True
        self._count("linknorm/redis/lost")
        logger.error("%s was not scheduled: %s", quoted(request.url), cause)
