"""The store of one process, and the tables that keep it in memory."""

from collections.abc import Callable, Iterator
from hashlib import sha1
from typing import Protocol

from scrapy import Request

from .store import Decision, Hold, Judge, Known, Outcome, Question, Record, Store

_KEY_SIZE = 20


class Table(Protocol):
    def get(self, key: bytes) -> str | None: ...
    def put(self, key: bytes, text: str) -> None: ...


class Shelf(Protocol):
    def put(self, hold: Hold) -> None: ...
    def depth(self, key: bytes, slot: bytes) -> int | None: ...
    def get(self, key: bytes, slot: bytes | None = None) -> list[Hold]: ...
    def remove(self, hold: Hold) -> None: ...
    def keys(self) -> list[bytes]: ...
    def __iter__(self) -> Iterator[Hold]: ...


class LocalStore(Store):
    is_private = True

    def __init__(
        self,
        has: Callable[[bytes], bool],
        add: Callable[[Request], bool],
        records: Table,
        shelf: Shelf,
    ) -> None:
        self._has = has
        self._add = add
        self._records = records
        self._shelf = shelf

    def has(self, fingerprint: bytes) -> bool:
        return self._has(fingerprint)

    def add(self, request: Request) -> bool:
        return self._add(request)

    def look(self, question: Question) -> Known:
        keys, request, fingerprint, alias = question
        records = {}
        for key in keys:
            if (text := self._records.get(key)) is not None:
                records[key] = Record.decode(text)
        held_at = self._shelf.depth(alias, fingerprint) if alias in records else None
        return Known(records, request is not None and self._has(fingerprint), held_at)

    ask = look

    def claim(self, question: Question, judge: Judge) -> Decision:
        decision = judge(self.look(question))
        if decision.hold:
            self._shelf.put(decision.hold)
        elif decision.outcome is Outcome.NEW and question.request is not None:
            self._add(question.request)
        for key, record in decision.records.items():
            self._records.put(key, record.encode())
        return decision

    def held(self, key: bytes, slot: bytes | None = None) -> list[Hold]:
        return self._shelf.get(key, slot)

    def let_go(self, hold: Hold) -> None:
        self._shelf.remove(hold)

    def keys_with_held(self) -> list[bytes]:
        return self._shelf.keys()


def table_key(key: bytes) -> bytes:
    """A wrapped fingerprinter may give aliases of any length."""
    return key if len(key) == _KEY_SIZE else sha1(key).digest()


class PackedTable:
    """Short ASCII texts by digest, strung together in buckets. A dict takes four times more."""

    def __init__(self) -> None:
        self._buckets: dict[int, bytes] = {}

    def get(self, key: bytes) -> str | None:
        key = table_key(key)
        bucket = self._buckets.get(hash(key) & 0x3FFF, b"")
        if (start := bucket.find(key)) < 0:
            return None
        start += _KEY_SIZE
        return bucket[start : bucket.index(b"\n", start)].decode()

    def put(self, key: bytes, text: str) -> None:
        key = table_key(key)
        number = hash(key) & 0x3FFF
        bucket = self._buckets.get(number, b"")
        if (start := bucket.find(key)) >= 0:
            bucket = bucket[:start] + bucket[bucket.index(b"\n", start + _KEY_SIZE) + 1 :]
        self._buckets[number] = b"%b%b%b\n" % (bucket, key, text.encode())

    def items(self) -> Iterator[tuple[bytes, str]]:
        for bucket in self._buckets.values():
            start = 0
            while start < len(bucket):
                middle = start + _KEY_SIZE
                end = bucket.index(b"\n", middle)
                yield bucket[start:middle], bucket[middle:end].decode()
                start = end + 1


class MemoryShelf:
    def __init__(self) -> None:
        self._holds: dict[bytes, dict[bytes, Hold]] = {}

    def put(self, hold: Hold) -> None:
        self._holds.setdefault(hold.key, {})[hold.slot] = hold

    def depth(self, key: bytes, slot: bytes) -> int | None:
        hold = self._holds.get(key, {}).get(slot)
        return None if hold is None else hold.depth

    def get(self, key: bytes, slot: bytes | None = None) -> list[Hold]:
        holds = self._holds.get(key, {})
        if slot is None:
            return list(holds.values())
        return [holds[slot]] if slot in holds else []

    def count(self, key: bytes) -> int:
        return len(self._holds.get(key, ()))

    def remove(self, hold: Hold) -> None:
        self._holds.get(hold.key, {}).pop(hold.slot, None)
        if not self._holds.get(hold.key, True):
            del self._holds[hold.key]

    def keys(self) -> list[bytes]:
        return list(self._holds)

    def __iter__(self) -> Iterator[Hold]:
        return (hold for holds in self._holds.values() for hold in holds.values())
