"""The stores of a crawl that runs in one process."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from scrapy import Request, Spider

from ..payload import payload_of
from .memory import PackedTable
from .store import (
    CannotHold,
    Decision,
    Hold,
    Judge,
    Known,
    Outcome,
    PageState,
    Question,
    Store,
    is_skipped,
    pickled,
    unpickled,
)

if TYPE_CHECKING:
    from .disk import Database
    from .job_files import JobFiles

#: For each cause, of the requests that cannot be pickled.
MAX_SKIPPED_IN_MEMORY = 10_000
_IMMUTABLE = (str, bytes, int, float, type(None))


class LocalStore(Store):
    """Skipped requests can be most of a crawl, so they wait in a file if they can be stored."""

    is_private = True
    _records: "PackedTable | Database"

    def __init__(
        self,
        has: Callable[[bytes], bool],
        add: Callable[[Request], bool],
        files: "JobFiles | None",
        open_database: Callable[[], "Database"],
        spider: Spider | None,
    ) -> None:
        self._has = has
        self._add = add
        self._files = files
        self._open_database = open_database
        self._database: Database | None = None
        self._spider = spider
        #: The other held requests, by key and slot.
        self._in_memory: dict[bytes, dict[bytes, Hold]] = {}

    def open(self) -> None:
        """Called when the crawl can no longer be refused."""

    @abstractmethod
    def close(self, reason: str) -> list[Hold]:
        """Return the held requests that will not outlast the crawl."""

    def has(self, fingerprint: bytes) -> bool:
        return self._has(fingerprint)

    def add(self, request: Request) -> bool:
        return self._add(request)

    def look(self, question: Question) -> Known:
        keys, request, fingerprint, alias = question
        records = {}
        for key in keys:
            if (text := self._records.get(key)) is not None:
                records[key] = PageState.decode(text)
        held_at = self._held_at_depth(alias, fingerprint) if alias in records else None
        return Known(records, request is not None and self._has(fingerprint), held_at)

    ask = look

    def claim(self, question: Question, judge: Judge) -> Decision:
        decision = judge(self.look(question))
        if decision.hold:
            self._hold(decision.hold)
        elif decision.outcome is Outcome.NEW and question.request is not None:
            self._add(question.request)
        for key, record in decision.records.items():
            self._records.put(key, record.encode())
        return decision

    def held(self, key: bytes, slot: bytes | None = None) -> list[Hold]:
        select = "SELECT slot, request, depth FROM held WHERE key = ?"
        in_memory = self._in_memory.get(key, {})
        if slot is None:
            rows = self._query(f"{select} ORDER BY rowid", key)
            others = list(in_memory.values())
        else:
            rows = self._query(f"{select} AND slot = ?", key, slot)
            others = [in_memory[slot]] if slot in in_memory else []
        stored = [Hold(key, name, unpickled(data, self._spider), n) for name, data, n in rows]
        return stored + others

    def let_go(self, hold: Hold) -> None:
        self._query("DELETE FROM held WHERE key = ? AND slot = ?", hold.key, hold.slot)
        in_memory = self._in_memory.get(hold.key, {})
        if in_memory.pop(hold.slot, None) and not in_memory:
            del self._in_memory[hold.key]

    def keys_with_held(self) -> list[bytes]:
        stored = (key for (key,) in self._query("SELECT DISTINCT key FROM held"))
        return list(dict.fromkeys([*stored, *self._in_memory]))

    def _hold(self, hold: Hold) -> None:
        key, slot, request, depth = hold
        if is_skipped(key) and not self._database:
            self._database = self._open_database()
        if self._database:
            # Only under JOBDIR does a spider expect copies of the objects that it sends along.
            may_copy = self._files or all(isinstance(v, _IMMUTABLE) for _, v in payload_of(request))
            self.let_go(hold)
            if may_copy and (data := pickled(request, self._spider)):
                self._query("INSERT INTO held VALUES (?, ?, ?, ?)", key, slot, depth, data)
                return
            is_full = len(self._in_memory.get(key, ())) >= MAX_SKIPPED_IN_MEMORY
            if is_skipped(key) and (self._files or is_full):
                raise CannotHold
        self._in_memory.setdefault(key, {})[slot] = hold

    def _held_at_depth(self, key: bytes, slot: bytes) -> int | None:
        if hold := self._in_memory.get(key, {}).get(slot):
            return hold.depth
        rows = self._query("SELECT depth FROM held WHERE key = ? AND slot = ?", key, slot)
        return rows[0][0] if rows else None

    def _held_by_flags(self) -> list[Hold]:
        keys = (key for key in self.keys_with_held() if not is_skipped(key))
        return [hold for key in keys for hold in self.held(key)]

    def _query(self, statement: str, *values: object) -> list[Any]:
        return self._database.query(statement, *values) if self._database else []


class InMemory(LocalStore):
    """The store in memory. A job directory gets its records and held requests when it is closed."""

    _records: PackedTable

    def __init__(
        self,
        has: Callable[[bytes], bool],
        add: Callable[[Request], bool],
        files: "JobFiles | None",
        open_database: Callable[[], "Database"],
        spider: Spider | None,
    ) -> None:
        super().__init__(has, add, files, open_database, spider)
        self._records = PackedTable()
        if files:
            files.load(self._records.put, self._hold)

    def open(self) -> None:
        if self._files:
            self._files.job.mark_as_running()

    def close(self, reason: str) -> list[Hold]:
        if self._files:
            holds = (hold for key in self.keys_with_held() for hold in self.held(key))
            lost = self._files.save(self._records.items, holds)
        else:
            lost = self._held_by_flags()
        if self._database:
            self._database.close(is_finished=True)
        return lost
