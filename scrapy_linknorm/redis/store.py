"""The store that workers share. See docs/internals/stored-state.md."""

import time

from scrapy import Request
from scrapy.crawler import Crawler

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
    UnfinishedRun,
    pickled,
    unpickled,
)
from .lease import Lease, text
from .outage import Outage
from .worker import Worker

_EVENTS_AT_ONCE = 5000
_MAX_REMEMBERED = 50_000
_MAX_SECONDS_REMEMBERED = 300
_SIGNS_OF_LIFE_OF_0_4 = ("2:busy", "2:runs", "3:workers", "3:writes")
_NEW, _REPEAT = Decision(Outcome.NEW), Decision(Outcome.DUPLICATE)


class RedisStore(Store):
    """Keeps fingerprints, records and held requests in Redis."""

    def __init__(
        self, crawler: Crawler, key: str, signature: str, lease: Lease, outage: Outage
    ) -> None:
        assert crawler.request_fingerprinter
        self._fingerprint, self._spider = crawler.request_fingerprinter.fingerprint, crawler.spider
        self._server, self._lease, self._outage = lease.server, lease, outage
        self._seen, self._signature = key, signature
        self._aliases, self._flags = (f"{key}:linknorm:1:{name}" for name in ("aliases", "flags"))
        self._records, self._held, self._epoch = (
            f"{key}:linknorm:2:{name}" for name in ("records", "held", "epoch")
        )
        self._journal = f"{key}:linknorm:3:pruning"
        self._keys = [key, self._aliases, self._records, self._held, self._epoch]
        self.worker = Worker(crawler, key, lease, outage, self._keys_of_a_run)
        # Recent answers. They hold for as long as the set has not been deleted.
        self._known_fingerprints: set[bytes] = set()
        self._known_records: dict[bytes, PageState] = {}
        self._known_epoch = ""
        self._forget_at = 0.0
        self._is_verified = False

    def begin_run(self, proposed: int, last: UnfinishedRun) -> int:
        return self.worker.begin_run(proposed, last)

    def end_run(self) -> bool:
        return self.worker.leave()

    def has_lost_a_worker(self) -> bool:
        return self._lease.has_lost_a_worker

    def others_are_busy(self) -> bool:
        with self._outage.guard():
            standing = self._lease.look()
        return standing.is_busy and not all(map(standing.has_run_out, standing.others))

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
        entries = sorted((text(value).split(" "), text(name)) for name, value in stored.items())
        return [
            Hold(key, bytes.fromhex(name), unpickled(bytes.fromhex(data), self._spider), int(depth))
            for (depth, _, data), name in entries
        ]

    def let_go(self, hold: Hold) -> None:
        with self._outage.guard():
            keys = [self._held, self._held_under(hold.key)]
            self._lease.run("let_go", keys, [hold.key.hex(), hold.slot.hex()])

    def keys_with_held(self) -> list[bytes]:
        with self._outage.guard():
            return [bytes.fromhex(text(key)) for key in self._server.smembers(self._held)]

    def exchange_events(self, lines: list[str], position: int) -> list[str]:
        with self._outage.guard():
            if not position and not self._server.exists(self._seen):
                # People delete the set to crawl everything again.
                self._server.delete(self._journal)
            if lines:
                self._server.rpush(self._journal, *lines)
            last = position + len(lines) + _EVENTS_AT_ONCE
            return list(map(text, self._server.lrange(self._journal, position, last)))

    def discard_stale_aliases(self) -> None:
        previous = self._server.getset(self._flags, self._signature)
        is_stale = previous and text(previous) != self._signature
        if is_stale and self._server.delete(self._aliases, self._records):
            warn_of_stale_aliases(f"the Redis key {self._aliases}")

    def clear(self) -> None:
        self._server.delete(*self._keys_of_a_run(), self._flags)
        self._forget("")

    def _keys_of_a_run(self) -> list[str]:
        held = [self._held_under(key) for key in self.keys_with_held()]
        of_0_4 = [f"{self._seen}:linknorm:{name}" for name in _SIGNS_OF_LIFE_OF_0_4]
        return [*self._keys, self._journal, *held, *of_0_4]

    def _held_under(self, key: bytes) -> str:
        return f"{self._held}:{key.hex()}"

    def _guess(self, question: Question) -> Known:
        known = self._known_records
        return Known({key: known[key] for key in question.keys if key in known})

    def _known(self, question: Question, truth: str) -> Known:
        is_seen, held_at, *texts = truth.split("|")
        found = zip(question.keys, texts, strict=True)
        records = {key: PageState.decode(stored) for key, stored in found if stored != "-"}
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
        keys = [*self._keys, *map(self._held_under, (question.alias, key))]
        # With the signature, a worker that has other flags cannot hide pages from this one.
        arguments = [f"{self._signature}:{key.hex()}" for key in question.keys]
        for key, record in decision.records.items():
            arguments += [f"{self._signature}:{key.hex()}", record.encode()]
        is_new = decision.outcome is Outcome.NEW
        entry = self.worker.note_for(question.request) if is_new and question.request else ""
        asked = [guess, question.fingerprint.hex(), int(is_new), entry, *hold, len(question.keys)]
        with self._outage.guard():
            truth, epoch = map(text, self._lease.run("claim", keys, [*asked, *arguments]))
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
