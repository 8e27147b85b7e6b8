"""Noticing that a run was killed whose queue was not in Redis, although its fingerprints are."""

import logging
from collections.abc import Callable
from typing import Any
from uuid import uuid4

logger = logging.getLogger(__name__)

_SECONDS_FOR_AN_ANSWER = 5


class OwnQueueMark:
    """Set while a crawl runs. Its subscription ends with the process, however that ends."""

    def __init__(self, server: Any, key: str) -> None:
        self._server = server
        self._seen = key
        self._marks = f"{key}:linknorm:2:runs"
        self._channel = f"{self._marks}:{uuid4().hex}"
        self._subscription = server.pubsub()

    def check(self, persists: bool) -> None:
        """Raise ValueError if the set would hide pages, and change nothing."""
        self._server.pubsub_numsub(self._channel)
        self.subscribe()
        self._subscription.close()
        if persists and self._server.exists(self._seen) and not all(self._are_alive()):
            raise ValueError(
                f"A run that used the Redis set {self._seen} was killed, or closed while Redis was "
                "away, so the set may hide pages that were never fetched. To crawl afresh, "
                f"delete the set. To go on all the same, delete {self._marks}. With "
                'SCHEDULER = "scrapy_redis.scheduler.Scheduler" the queue survives a kill.'
            )

    def open(self, persists: bool, clear: Callable[[], None]) -> None:
        if not any(self._are_alive()):
            self._server.delete(self._marks)
            if not persists and self._server.exists(self._seen):
                message = "The Redis set %s is left from an earlier run; clearing it"
                logger.warning(message, self._seen)
                clear()
        self.subscribe()
        self._server.sadd(self._marks, self._channel)

    def subscribe(self) -> None:
        self._subscription.close()
        self._subscription.subscribe(self._channel)
        # A refusal shows only in the answer.
        self._subscription.get_message(timeout=_SECONDS_FOR_AN_ANSWER)

    def close(self) -> None:
        self._server.srem(self._marks, self._channel)
        self._subscription.close()

    def _are_alive(self) -> list[int]:
        marks = list(self._server.smembers(self._marks))
        return [alive for _, alive in self._server.pubsub_numsub(*marks)] if marks else []
