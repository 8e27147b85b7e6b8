"""Telling a run that is going on from one that has ended or was killed."""

from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any
from uuid import uuid4

from redis.exceptions import RedisError

_BEGIN = files(__package__).joinpath("begin_run.lua").read_text()
_SECONDS_FOR_AN_ANSWER = 5


class RedisRun:
    """Each worker subscribes to a channel of its own, which ends with its process."""

    def __init__(
        self, server: Any, key: str, state: Callable[[], list[str]], has_queue: Callable[[], bool]
    ) -> None:
        self._server = server
        self._workers, self._run = (f"{key}:linknorm:3:{name}" for name in ("workers", "run"))
        self._channel = f"{self._workers}:{uuid4().hex}"
        self._subscription = server.pubsub()
        self._state = state
        self._has_queue = has_queue

    def check(self) -> None:
        self._server.pubsub_numsub(self._channel)
        self.subscribe()
        self._subscription.close()

    def subscribe(self) -> None:
        self._subscription.close()
        self._subscription.subscribe(self._channel)
        # A refusal shows only in the answer.
        self._subscription.get_message(timeout=_SECONDS_FOR_AN_ANSWER)

    def begin(self, proposed: int) -> int:
        self.subscribe()
        keys = [self._workers, self._run, *self._state()]
        arguments = [self._channel, proposed, int(self._has_queue())]
        return int(self._server.register_script(_BEGIN)(keys=keys, args=arguments))

    def end(self) -> bool:
        with suppress(RedisError), self._subscription:
            self._server.srem(self._workers, self._channel)
            return not self._server.exists(self._workers)
        return False
