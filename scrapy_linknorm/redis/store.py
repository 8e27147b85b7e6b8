"""The store that workers share. See docs/internals/stored-state.md."""

import time
from collections.abc import Callable
from importlib.resources import files
from itertools import count
from typing import Any

from scrapy import Request, Spider

from ..core.state.job_files import warn_of_stale_aliases
from ..core.state.store import (
    CannotHold,
    Decision,
    Hold,
    Judge,
    Known,
    Outcome,
    PageState,
    Question,
    Store,
    pickled,
    unpickled,
)
from .outage import Outage
from .runs import RedisRun
from .write_counter import WriteCounter

_CLAIM = files(__package__).joinpath("claim.lua").read_text()
_LET_GO = files(__package__).joinpath("let_go.lua").read_text()
_EVENTS_AT_ONCE = 5000
_MAX_REMEMBERED = 50_000
_MAX_SECONDS_REMEMBERED = 300
#: For how long a worker that has stopped reporting still counts as busy.
_BUSY_SECONDS = 30
_NEW, _REPEAT = Decision(Outcome.NEW), Decision(Outcome.DUPLICATE)


class RedisStore(Store):
    """Keeps fingerprints, records and held requests in Redis."""

    def __init__(
        self,
        server: Any,
        key: str,
        signature: str,
        fingerprint: Callable[[Request], bytes],
        spider: Spider | None,
        outage: Outage,
        writes: WriteCounter,
    ) -> None:
        self._server = server
        self._signature = signature
        self._fingerprint = fingerprint
        self._spider = spider
        self._outage = outage
        self._writes = writes
        self._worker = writes.worker
        self._seen = key
        self._aliases, self._flags, self._receipt = (
            f"{key}:linknorm:1:{name}" for name in ("aliases", "flags", f"receipt:{self._worker}")
        )
        self._records, self._held, self._epoch, self._busy = (
            f"{key}:linknorm:2:{name}" for name in ("records", "held", "epoch", "busy")
        )
        self._journal = f"{key}:linknorm:3:pruning"
        self._keys = [key, self._aliases, self._records, self._held, self._epoch, self._receipt]
        self._calls = count()
        self._last_call = ""
        self._claim = server.register_script(_CLAIM)
        self._let_go = server.register_script(_LET_GO)
        server.script_load(_CLAIM)
        self._busy_until = 0.0
        # Recent answers. They hold for as long as the set has not been deleted.
        self._known_fingerprints: set[bytes] = set()
        self._known_records: dict[bytes, PageState] = {}
        self._known_epoch = ""
        self._forget_at = 0.0
        self._is_verified = False
        self.run: RedisRun | None = None

    def begin_run(self, proposed: int, paused: int) -> int:
        return self.run.begin(proposed, paused) if self.run else proposed

    def end_run(self) -> bool:
        return self.run.end() if self.run else True

    def add(self, request: Request) -> bool:
        question = Question((), request, self._fingerprint(request))
        return self.claim(question, lambda known: _REPEAT if known.is_seen else _NEW) is _REPEAT

    def begin_page(self) -> None:
        self._is_verified = False

    def has(self, fingerprint: bytes) -> bool:
        if fingerprint in self._known_fingerprints:
            self._verify()
        return fingerprint in self._known_fingerprints

    def look(self, question: Question) -> Known:
        self._verify()
        known = self._guess(question)
        # Without all the records, a request that is nearer the start would pass for a repeat.
        if question.fingerprint in self._known_fingerprints:
            return known._replace(is_seen=len(known.records) == len(question.keys))
        return known

    def ask(self, question: Question) -> Known:
        return self._known(question, self._call(question, "?", Decision()))

    def claim(self, question: Question, judge: Judge) -> Decision:
        known = self._guess(question)
        while True:
            decision, guess = judge(known), _encoded(question, known)
            if (truth := self._call(question, guess, decision)) == guess:
                break
            known = self._known(question, truth)
            # Most wrong guesses are repeats, for which there is nothing to record.
            decision = judge(known)
            if not (decision.records or decision.hold or decision.outcome is Outcome.NEW):
                break
        self._known_records |= {**known.records, **decision.records}
        if known.is_seen or decision.outcome is Outcome.NEW:
            self._known_fingerprints.add(question.fingerprint)
        return decision

    def held(self, key: bytes, slot: bytes | None = None) -> list[Hold]:
        with self._outage.guard():
            if slot is None:
                stored = self._server.hgetall(self._held_under(key))
            else:
                value = self._server.hget(self._held_under(key), slot.hex())
                stored = {slot.hex(): value} if value else {}
        entries = sorted((_text(value).split(" "), _text(name)) for name, value in stored.items())
        return [
            Hold(key, bytes.fromhex(name), unpickled(bytes.fromhex(data), self._spider), int(depth))
            for (depth, _, data), name in entries
        ]

    def let_go(self, hold: Hold) -> None:
        with self._outage.guard():
            keys = [self._held, self._held_under(hold.key)]
            self._let_go(keys=keys, args=[hold.key.hex(), hold.slot.hex()])

    def keys_with_held(self) -> list[bytes]:
        with self._outage.guard():
            return [bytes.fromhex(_text(key)) for key in self._server.smembers(self._held)]

    def exchange_events(self, lines: list[str], position: int) -> list[str]:
        with self._outage.guard():
            if not position and not self._server.exists(self._seen):
                # People delete the set to crawl everything again.
                self._server.delete(self._journal)
            if lines:
                self._server.rpush(self._journal, *lines)
            last = position + len(lines) + _EVENTS_AT_ONCE
            return list(map(_text, self._server.lrange(self._journal, position, last)))

    def note_work(self, has_request: bool) -> None:
        """Tell the other workers that this one has requests in hand, until it is idle again."""
        now = time.monotonic()
        if (has_request or self._busy_until) and now > self._busy_until - _BUSY_SECONDS * 0.8:
            with self._outage.guard():
                self._server.zadd(self._busy, {self._worker: self._server.time()[0]})
            self._busy_until = now + _BUSY_SECONDS

    def others_are_busy(self) -> bool:
        self._busy_until = 0.0
        with self._outage.guard():
            self._server.zrem(self._busy, self._worker)
            self._server.zremrangebyscore(self._busy, 0, self._server.time()[0] - _BUSY_SECONDS)
            return bool(self._server.zcard(self._busy))

    def last_call_took_effect(self) -> bool:
        """After an outage: whether the call that failed had claimed its request all the same."""
        return _text(self._server.get(self._receipt) or "") == self._last_call != ""

    def discard_stale_aliases(self) -> None:
        previous = self._server.getset(self._flags, self._signature)
        is_stale = previous and _text(previous) != self._signature
        if is_stale and self._server.delete(self._aliases, self._records):
            warn_of_stale_aliases(f"the Redis key {self._aliases}")

    def keys_of_a_run(self) -> list[str]:
        held = [self._held_under(key) for key in self.keys_with_held()]
        return [*self._keys, self._busy, self._journal, *held]

    def clear(self) -> None:
        if self.others_are_busy():
            self._writes.reset(self._server.zrange(self._busy, 0, -1))
        self._server.delete(*self.keys_of_a_run(), self._flags)
        self._forget("")

    def _held_under(self, key: bytes) -> str:
        return f"{self._held}:{key.hex()}"

    def _guess(self, question: Question) -> Known:
        known = self._known_records
        return Known({key: known[key] for key in question.keys if key in known})

    def _known(self, question: Question, truth: str) -> Known:
        is_seen, held_at, *texts = truth.split("|")
        found = zip(question.keys, texts, strict=True)
        records = {key: PageState.decode(text) for key, text in found if text != "-"}
        return Known(records, is_seen == "1", None if held_at == "-" else int(held_at))

    def _verify(self) -> None:
        if not self._is_verified:
            self.ask(Question(()))
            self._is_verified = True

    def _call(self, question: Question, guess: str, decision: Decision) -> str:
        hold, key = ["", "", ""], b""
        if decision.hold:
            key, slot, request, depth = decision.hold
            if (data := pickled(request, self._spider)) is None:
                raise CannotHold
            hold = [key.hex(), slot.hex(), f"{depth} {time.time_ns()} {data.hex()}"]
        keys = [*self._keys, self._writes.key, *map(self._held_under, (question.alias, key))]
        # With the signature, a worker that has other flags cannot hide pages from this one.
        arguments = [f"{self._signature}:{key.hex()}" for key in question.keys]
        for key, record in decision.records.items():
            arguments += [f"{self._signature}:{key.hex()}", record.encode()]
        with self._outage.guard():
            self._last_call = str(next(self._calls))
            asked = [self._worker, self._last_call, guess, question.fingerprint.hex()]
            is_new = int(decision.outcome is Outcome.NEW)
            arguments = [*asked, str(is_new), *hold, str(len(question.keys)), *arguments]
            reply = self._claim(keys=keys, args=arguments)
        truth, epoch = map(_text, reply[:2])
        self._writes.note(*reply[2:])
        size = len(self._known_fingerprints) + len(self._known_records)
        if (
            epoch != self._known_epoch
            or size > _MAX_REMEMBERED
            or time.monotonic() > self._forget_at
        ):
            self._forget(epoch)
        return truth

    def _forget(self, epoch: str) -> None:
        self._known_fingerprints.clear()
        self._known_records.clear()
        self._known_epoch = epoch
        self._forget_at = time.monotonic() + _MAX_SECONDS_REMEMBERED


def _encoded(question: Question, known: Known) -> str:
    held_at = "-" if known.held_at_depth is None else known.held_at_depth
    texts = (known.records[key].encode() if key in known.records else "-" for key in question.keys)
    return "|".join([f"{known.is_seen:d}|{held_at}", *texts])


def _text(reply: bytes | str) -> str:
    return reply.decode() if isinstance(reply, bytes) else reply
