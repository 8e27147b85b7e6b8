"""Trying out at start-up each command that a crawl will send to Redis."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from redis.exceptions import NoPermissionError, RedisError

# Each group works on one key, which stands second in its commands.
_COMMANDS = (
    ("SADD a", "SISMEMBER a", "SMEMBERS", "SREM a", "EXISTS", "DEL"),
    ("HSET a 1", "HGET a", "HGETALL", "HDEL a", "DEL"),
    ("SET 1", "SETNX 1", "GETSET 1", "GET", "DEL"),
    ("ZADD 1 a", "ZCARD", "ZRANGE 0 0", "ZREMRANGEBYRANK 0 0", "DEL"),
    ("LPUSH a", "LLEN", "LPOP", "RPOP", "DEL"),
)
_COMMANDS_FOR_EVENTS = ("RPUSH a", "LRANGE 0 0", "DEL")


@contextmanager
def refusing_on_errors() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise ValueError(
            f"RedisDupeFilter cannot use Redis: {error} (It needs a primary that takes writes and "
            "is no Redis Cluster, and the permissions that docs/redis.md lists.)"
        ) from None


def check_commands(server: Any, key: str, queue_key: str, has_events: bool) -> None:
    with _scratch_key(server, key) as scratch:
        # A Redis Cluster refuses a script with several keys, even if it has but one shard.
        server.evalsha(server.script_load("return 1"), 3, key, queue_key, scratch)
        commands = [["TIME"]]
        for group in (*_COMMANDS, _COMMANDS_FOR_EVENTS * has_events):
            commands += [[name, scratch, *rest] for name, *rest in map(str.split, group)]
        refused = set()
        for command in commands:
            try:
                server.execute_command(*command)
            except NoPermissionError:
                refused.add(command[0])
                server.delete(scratch)
        if refused:
            raise NoPermissionError(f"its user may not run {', '.join(sorted(refused))}")


def are_one_server(one: Any, other: Any, key: str) -> bool:
    """Their addresses would not tell, since a client can be built in many ways."""
    with _scratch_key(one, key) as scratch:
        one.set(scratch, 1)
        return bool(other.exists(scratch))


@contextmanager
def _scratch_key(server: Any, key: str) -> Iterator[str]:
    scratch = f"{key}:linknorm:3:check:{uuid4().hex}"
    try:
        yield scratch
    finally:
        with suppress(RedisError):
            server.delete(scratch)
