"""Telling a run that is going on from one that has ended or was killed."""

import logging
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any
from uuid import uuid4

from redis.exceptions import RedisError

logger = logging.getLogger(__name__)

_BEGIN = files(__package__).joinpath("begin_run.lua").read_text()
_SECONDS_FOR_AN_ANSWER = 5


class Presence:
    """A process lists a channel of its own in a set. Its subscription ends when it does."""

    def __init__(self, server: Any, members: str) -> None:
        self._server = server
        self._members = members
        self._channel = f"{members}:{uuid4().hex}"
        self._subscription = server.pubsub()

    def check_permissions(self) -> None:
        self._server.pubsub_numsub(self._channel)
        self.subscribe()
        self._subscription.close()

    def subscribe(self) -> None:
        self._subscription.close()
        self._subscription.subscribe(self._channel)
        # A refusal shows only in the answer.
        self._subscription.get_message(timeout=_SECONDS_FOR_AN_ANSWER)

    def leave(self) -> None:
        with self._subscription:
            self._server.srem(self._members, self._channel)


class RedisRun(Presence):
    """With a history: the run that workers share."""

    def __init__(
        self, server: Any, key: str, state: Callable[[], list[str]], has_queue: Callable[[], bool]
    ) -> None:
        super().__init__(server, f"{key}:linknorm:3:workers")
        self._run = f"{key}:linknorm:3:run"
        self._state = state
        self._has_queue = has_queue

    def begin(self, proposed: int, paused: int) -> int:
        self.subscribe()
        keys = [self._members, self._run, *self._state()]
        arguments = [self._channel, proposed, paused if self._has_queue() else 0]
        return int(self._server.register_script(_BEGIN)(keys=keys, args=arguments))

    def end(self) -> bool:
        with suppress(RedisError):
            self.leave()
            return not self._server.exists(self._members)
        return False


class OwnQueueMark(Presence):
    """For a run whose queue is not in Redis, although its fingerprints are."""

    def __init__(self, server: Any, key: str) -> None:
        super().__init__(server, f"{key}:linknorm:2:runs")
        self._seen = key

    def check(self, persists: bool) -> None:
        """Raise ValueError if the set would hide pages, and change nothing."""
        self.check_permissions()
        if persists and self._server.exists(self._seen) and not all(self._are_alive()):
            raise ValueError(
                f"A run that used the Redis set {self._seen} was killed, or closed while Redis was "
                "away, so the set may hide pages that were never fetched. To crawl afresh, "
                f"delete the set. To go on all the same, delete {self._members}. With "
                'SCHEDULER = "scrapy_redis.scheduler.Scheduler" the queue survives a kill.'
            )

    def open(self, persists: bool, clear: Callable[[], None]) -> None:
        if not any(self._are_alive()):
            self._server.delete(self._members)
            if not persists and self._server.exists(self._seen):
                message = "The Redis set %s is left from an earlier run; clearing it"
                logger.warning(message, self._seen)
                clear()
        self.subscribe()
        self._server.sadd(self._members, self._channel)

    def _are_alive(self) -> list[int]:
        marks = list(self._server.smembers(self._members))
        return [alive for _, alive in self._server.pubsub_numsub(*marks)] if marks else []
