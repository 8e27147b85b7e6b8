"""Keeping the project's own Redis clients from changing anything, unless a component is kept."""

import logging
import re
from functools import wraps
from importlib.util import find_spec
from typing import Any, NoReturn

from .isolation import refuse
from .records import Job

logger = logging.getLogger(__name__)

_READS = re.compile(
    r"PING|INFO|TIME|TYPE|P?TTL|EXISTS|KEYS|M?GET|[HSZ]?SCAN|H(?:M?GET|GETALL|KEYS|VALS|LEN|EXISTS)"
    r"|L(?:RANGE|INDEX|LEN)|S(?:MEMBERS|ISMEMBER|RANDMEMBER|CARD)|Z(?:CARD|COUNT|SCORE|RANDMEMBER)"
    r"|Z(?:REV)?RANGE(?:BYSCORE)?"
)
_TAKES_FROM_A_QUEUE = re.compile(r".*POP.*|B?LMOVE|LTRIM|ZREMRANGE.*|XREADGROUP")
_NOTHING = ("GET", "linknorm:no-such-key")


def refuse_start_from_redis(job: Job) -> NoReturn:
    refuse(
        job,
        f"the spider {job.spider!r} takes its start from Redis, and a comparison would use that "
        "up. Say where to begin with --start URL",
    )


def guard_redis(job: Job) -> None:
    if find_spec("redis") is None:
        return
    from redis import client
    from redis.asyncio import client as async_client

    for cls in (client.Redis, client.Pipeline, async_client.Redis, async_client.Pipeline):
        cls.execute_command = _guarded(cls.execute_command, job)  # type: ignore[method-assign]


def _guarded(execute_command: Any, job: Job) -> Any:
    @wraps(execute_command)
    def execute(self: object, *command: Any, **options: Any) -> Any:
        name = str(command[0]).upper()
        takes_from_a_queue = _TAKES_FROM_A_QUEUE.fullmatch(name)
        if _READS.fullmatch(name) or (job.keep and not takes_from_a_queue):
            return execute_command(self, *command, **options)
        if takes_from_a_queue and not job.start:
            refuse_start_from_redis(job)
        logger.error("The comparison did not send %s to Redis, and answered it with None", name)
        # A pipeline needs an answer in its place, and an asynchronous client one to await.
        is_plain = type(self).__module__ == "redis.client" and not hasattr(self, "command_stack")
        return None if is_plain else execute_command(self, *_NOTHING)

    return execute
