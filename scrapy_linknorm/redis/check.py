"""Trying out at start-up each command that a crawl will send to Redis."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from redis.exceptions import RedisError
from scrapy import Request, Spider
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object
from scrapy_redis import defaults

# Each group works on one key, which stands second in its commands.
_COMMANDS = (
    ("SADD a", "SISMEMBER a", "SMEMBERS", "SREM a", "EXISTS"),
    ("HSET a 1", "HINCRBY a 1", "HGET a", "HGETALL", "HDEL a"),
    ("SET 1 EX 60", "SETNX 1", "GETSET 1", "GET"),
    ("ZADD 1 a", "ZCARD", "ZRANGE 0 0", "ZREMRANGEBYSCORE 0 0", "ZREM a"),
)
_COMMANDS_FOR_EVENTS = ("RPUSH a", "LRANGE 0 0")


@contextmanager
def refusing_on_errors() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise ValueError(
            f"RedisDupeFilter cannot use Redis: {error} (It needs a primary that takes writes, and "
            "the permissions that docs/redis.md lists.)"
        ) from None


def check_commands(server: Any, key: str, has_events: bool) -> None:
    with _scratch_key(server, key) as scratch:
        server.time()
        server.sismember(key, "")
        server.evalsha(server.script_load("return 1"), 0)
        for group in (*_COMMANDS, _COMMANDS_FOR_EVENTS * has_events):
            for command in group:
                name, *arguments = command.split()
                server.execute_command(name, scratch, *arguments)
            server.delete(scratch)


def check_queue(server: Any, key: str, settings: BaseSettings, spider: Spider) -> None:
    cls = load_object(settings.get("SCHEDULER_QUEUE_CLASS") or defaults.SCHEDULER_QUEUE_CLASS)
    # There is no telling what a queue of the user's would do.
    if not cls.__module__.startswith("scrapy_redis."):
        return
    queue_key = settings.get("SCHEDULER_QUEUE_KEY") or defaults.SCHEDULER_QUEUE_KEY
    len(cls(server, spider, queue_key))
    with _scratch_key(server, key) as scratch:
        queue = cls(server, spider, scratch.replace("%", "%%"))
        queue.push(Request("data:,"))
        queue.pop(settings.getint("SCHEDULER_IDLE_BEFORE_CLOSE"))


@contextmanager
def _scratch_key(server: Any, key: str) -> Iterator[str]:
    scratch = f"{key}:linknorm:3:check:{uuid4().hex}"
    try:
        yield scratch
    finally:
        with suppress(RedisError):
            server.delete(scratch)
