"""The queue of scrapy-redis, from which no request is lost with a worker or in an outage."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from time import monotonic
from typing import Any, NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy_redis.queue import FifoQueue, LifoQueue, PriorityQueue
from scrapy_redis.spiders import RedisMixin

from ..core.compat.steering import follow_requests
from ..core.meta import note_key
from ..core.state.store import Unavailable, pickled, unpickled
from ..core.urls.masking import quoted
from .check import are_one_server
from .lease import Lease, Standing
from .outage import Outage

logger = logging.getLogger(__name__)

#: With two, a request is a suspect. That is taken alone, so that it takes no other with it.
_SUSPECT, _MAX_DEATHS = 2, 3
#: The name of a request's note, between the queue and the engine. A scheduler may pass on a copy.
_NOTE = note_key("in_hand")
#: The name of the note on a start URL. Those on requests have numbers.
_START = "start"


class _Commands(NamedTuple):
    """How the scripts work on one kind of queue."""

    push: str = ""
    take: str = "given"
    length: str = ""


_COMMANDS = {
    PriorityQueue: _Commands("ZADD", "lowest", "ZCARD"),
    FifoQueue: _Commands("LPUSH", "RPOP", "LLEN"),
    LifoQueue: _Commands("LPUSH", "LPOP", "LLEN"),
}


class LeasedQueue:
    """Stands around the scheduler's queue, and notes under the lease each request that it takes."""

    def __init__(self, crawler: Crawler, queue: Any, lease: Lease, outage: Outage) -> None:
        self._crawler, self._queue, self._lease, self._outage = crawler, queue, lease, outage
        self._commands = _commands_for(queue, lease)
        #: Of a queue of the user's own, the scripts know no key.
        self.keys: list[str] = [queue.key] if self._commands.push else []
        #: While it is a list, the worker has not joined the crawl, and its requests wait there.
        self.early: list[Request] | None = None
        self.may_be_cleared = True
        # The names of the notes.
        self._in_hand: set[str] = set()
        self._in_the_engine: dict[Request, str] = {}
        self._done: list[str] = []
        self._names = map(str, count())
        self._next_name = next(self._names)
        self._suspect: str | None = None
        self._last_work = monotonic()
        self._timeout = 0
        follow_requests(crawler, self._begun, self._ended)
        if how := _how_start_urls_are_taken(crawler.spider):
            vars(crawler.spider)["fetch_data"] = lambda key, most: self._start_urls(key, most, how)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._queue, name)

    def __len__(self) -> int:
        with suppress(Unavailable), self._outage.guard():
            return len(self._queue) + self._outage.is_on
        # Not empty, so that the crawl does not end.
        return 1

    @property
    def has_any_in_hand(self) -> bool:
        return bool(self._in_hand)

    @property
    def is_within_its_timeout(self) -> bool:
        """That is SCHEDULER_IDLE_BEFORE_CLOSE, which only the queues that are lists go by."""
        return self._commands.push == "LPUSH" and monotonic() < self._last_work + self._timeout

    def look(self, *, wants_the_turn: bool = False) -> Standing:
        return self._lease.look(self.keys, self._commands.length, wants_the_turn)

    def clear(self) -> None:
        if self.may_be_cleared:
            self._queue.clear()
        self.may_be_cleared = True

    def note_for(self, request: Request) -> bytes | str:
        """Return the entry from which *request* can be queued, if there is one."""
        if not self.keys:
            return pickled(request, self._crawler.spider) or b""
        # Such a request is for push() to refuse.
        with suppress(Exception):
            entry: bytes | str = self._queue._encode_request(request)
            return entry
        return b""

    def push(self, request: Request) -> None:
        if self.early is not None:
            self.early.append(request)
            return
        was_up = self._outage.is_redis_up
        # A scheduler may put back what it has taken.
        name = request.meta.pop(_NOTE, None)
        entry = self._queue._encode_request(request) if self.keys else ""
        try:
            with self._outage.guard():
                if not self.keys:
                    self._queue.push(request)
                self._lease.run("push", self.keys, [self._commands.push, -request.priority, entry])
        except Unavailable:
            self._outage.keep(request, self._push_again if was_up else self.push, is_first=was_up)
        self._finish(name)

    def pop(self, timeout: int = 0) -> Request | None:
        self._timeout = timeout
        self._outage.try_to_end()
        request = None
        with suppress(Unavailable):
            self.drop_the_notes()
            if self.early is None and self._suspect is None:
                with self._outage.guard():
                    request = self._take()
                self._outage.note_success()
        return request

    def finish_all(self) -> None:
        """For an idle engine. A scheduler may have taken a request and dropped it."""
        self._done += self._in_hand
        self._in_hand, self._suspect = set(), None
        self.drop_the_notes()

    def _push_again(self, request: Request) -> None:
        """For the request at which Redis failed, and which it may have queued all the same."""
        with suppress(Unavailable), self._outage.guard():
            return None if self._lease.last_call_took_effect() else self.push(request)
        return self._outage.keep(request, self._push_again, is_first=True)

    def _take(self) -> Request | None:
        while note := self._note(self._next_name, may_be_a_suspect=not self._in_hand):
            name, self._next_name = self._next_name, next(self._names)
            if request := self._request_in(note):
                self._suspect = name if int(note[:1]) == _SUSPECT else None
                return self._in_hand_as(name, request)
            self._done.append(name)
        # For a queue of the user's own, taking and noting are two steps.
        if self.keys or not (request := self._queue.pop(self._timeout)):
            return None
        name = next(self._names)
        with suppress(Unavailable), self._outage.guard():
            self._note(name, given=self.note_for(request))
        return self._in_hand_as(name, request)

    def _in_hand_as(self, name: str, request: Request) -> Request:
        request.meta[_NOTE] = name
        self._in_hand.add(name)
        return request

    def _note(self, name: str, *, given: bytes | str = "", may_be_a_suspect: bool = False) -> Any:
        arguments = [name, self._commands.take, given, int(may_be_a_suspect)]
        return self._lease.run("take", [*self._lease.keys, *self.keys], arguments)

    def _request_in(self, note: Any) -> Request | None:
        try:
            if self.keys:
                request: Request = self._queue._decode_request(note[1:])
            else:
                request = unpickled(note[1:], self._crawler.spider)
        except Exception:  # Another version of the spider may have queued it.
            logger.exception("A request from the queue cannot be read, and is dropped")
            return None
        return None if self._is_deadly(note, request.url) else request

    def _is_deadly(self, note: Any, url: object) -> bool:
        if int(note[:1]) < _MAX_DEATHS:
            return False
        assert self._crawler.stats
        self._crawler.stats.inc_value("linknorm/redis/abandoned")
        logger.error("%s is dropped, since three workers have died with it in hand", quoted(url))
        return True

    def _start_urls(self, key: str, most: int, how: str) -> Iterator[Any]:
        """Each stays in hand until the spider asks for the next, and so has queued its requests."""
        for _ in range(most if self.early is None else 0):
            note = None
            with suppress(Unavailable):
                self.drop_the_notes()
                with self._outage.guard():
                    note = self._lease.run("take", [*self._lease.keys, key], [_START, how, "", 0])
            if not note:
                return
            try:
                if not self._is_deadly(note, note[1:]):
                    yield note[1:]
            finally:
                self._done.append(_START)
                with suppress(Unavailable):
                    self.drop_the_notes()

    def _begun(self, request: Request) -> None:
        """From here on the spider may copy its meta."""
        if name := request.meta.pop(_NOTE, None):
            self._in_the_engine[request] = name

    def _ended(self, request: Request) -> None:
        """Its links are queued, and its items have passed the pipelines."""
        self._finish(self._in_the_engine.pop(request, None))

    def _finish(self, name: str | None) -> None:
        if name in self._in_hand:
            self._in_hand.remove(name)
            self._done.append(name)
            self._last_work = monotonic()
            self._suspect = None if name == self._suspect else self._suspect
            with suppress(Unavailable):
                self.drop_the_notes()

    def drop_the_notes(self) -> None:
        if not self._done:
            return
        # The links of these requests may be among those that wait in memory.
        if self._outage.is_on:
            raise Unavailable
        with self._outage.guard():
            fields = [f"{self._lease.worker} {name}" for name in self._done]
            self._lease.server.hdel(self._lease.hands, *fields)
        self._done.clear()


def _commands_for(queue: Any, lease: Lease) -> _Commands:
    """The scripts can stand in only for methods that are scrapy-redis's own."""
    own = getattr(type(queue), "push", None), getattr(type(queue), "pop", None)
    for cls, commands in _COMMANDS.items():
        if own == (cls.push, cls.pop) and are_one_server(lease.server, queue.server, queue.key):
            return commands
    return _Commands()


def _how_start_urls_are_taken(spider: Any) -> str:
    """That is empty unless the spider takes them as scrapy-redis does."""
    if getattr(type(spider), "next_requests", None) is not RedisMixin.next_requests:
        return ""
    ways = {
        RedisMixin.pop_list_queue: "LPOP",
        RedisMixin.pop_priority_queue: "highest",
        type(spider.server).spop: "SPOP",
    }
    return ways.get(getattr(spider.fetch_data, "__func__", None), "")
