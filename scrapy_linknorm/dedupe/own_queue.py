"""Noticing that a run was killed whose queue was not in Redis, although its fingerprints are."""

import logging
from collections.abc import Callable
from typing import Any
from uuid import uuid4

logger = logging.getLogger(__name__)


class OwnQueueMark:
    """Set while a crawl runs. Its subscription ends with the process, however that ends."""

    def __init__(self, server: Any, key: str) -> None:
        self._server = server
        self._seen = key
        self._marks = f"{key}:linknorm:2:runs"
        self._channel = f"{self._marks}:{uuid4().hex}"
        self._subscription = server.pubsub()

    def open(self, persists: bool, clear: Callable[[], None]) -> None:
        marks = list(self._server.smembers(self._marks))
        are_alive = [alive for _, alive in self._server.pubsub_numsub(*marks)] if marks else []
        if not self._server.exists(self._seen):
            if not any(are_alive):
                self._server.delete(self._marks)
        elif persists and not all(are_alive):
            raise ValueError(
                f"A run that used the Redis set {self._seen} was killed, and its queue was lost "
                "with it, so the set would hide pages that were never fetched. To crawl afresh, "
                f"delete the set. To go on all the same, delete {self._marks}. With "
                'SCHEDULER = "scrapy_redis.scheduler.Scheduler" the queue survives a kill.'
            )
        elif not persists and not any(are_alive):
            logger.warning("The Redis set %s is left from an earlier run; clearing it", self._seen)
            self._server.delete(self._marks)
            clear()
        self._subscription.subscribe(self._channel)
        self._server.sadd(self._marks, self._channel)

    def close(self) -> None:
        self._server.srem(self._marks, self._channel)
        self._subscription.close()
