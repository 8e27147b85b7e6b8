"""Where a history is kept: in an SQLite file, or in Redis. Each spider has its own."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any, Self

from ..core.state.sqlite import check_writable, lock, open_database
from ..core.urls.masking import masked
from .migration import from_earlier_version, masked_note
from .record import QUEUED, PageRecord

VERSION = 3
REDIS_PREFIXES = ("redis://", "rediss://")
_APPLICATION_ID = int.from_bytes(b"lnkh")
_SCHEMA = """
CREATE TABLE pages (spider TEXT, key TEXT, value TEXT, PRIMARY KEY (spider, key));
CREATE TABLE notes (spider TEXT, key TEXT, value TEXT, PRIMARY KEY (spider, key));
"""
SQLITE_HEADER = b"SQLite format 3"
#: It has nothing but the names of the tables.
_FIRST_PAGE = 4096
_PAGES, _NOTES = "pages", "notes"
_ROWS_AT_ONCE = 1000
_UPSERTS = {
    table: f"INSERT INTO {table} VALUES (?1, ?2, ?3) ON CONFLICT (spider, key) "
    "DO UPDATE SET value = ?3"
    for table in (_PAGES, _NOTES)
}
_MAX_QUEUED = 5000
#: A kill costs the fetches since the last commit.
_SECONDS_BETWEEN_COMMITS = 1
_SECONDS_FOR_REDIS = 5
_DAMAGE: tuple[type[Exception], ...] = (json.JSONDecodeError, TypeError, IndexError)


class HistoryError(ValueError):
    """The history cannot be used, for the reason given."""


class HistoryStore(ABC):
    """Two tables of texts by key. Any method may raise :class:`HistoryError`."""

    #: What its back end raises.
    _errors: tuple[type[Exception], ...]

    def __init__(self, place: str, spider: str) -> None:
        self.place = masked(place)
        self.spider = spider

    def get(self, key: str) -> PageRecord | None:
        # Here and in put(), a with block would take as long as the query.
        try:
            text = self._get(_PAGES, key) if key else None
            return _decoded(text) if text else None
        except _DAMAGE + self._errors as error:
            raise self._named(error) from None

    def put(self, key: str, record: PageRecord | None) -> None:
        try:
            self._put(_PAGES, key, record.encode() if record else None)
        except _DAMAGE + self._errors as error:
            raise self._named(error) from None

    def with_targets(self, key: str) -> list[tuple[str, PageRecord]]:
        """Return the record of a URL, and those that it redirects to."""
        found: dict[str, PageRecord] = {}
        while key not in found and (record := self.get(key)):
            found[key], key = record, record.target
        return list(found.items())

    def pages(self) -> Iterator[tuple[str, PageRecord]]:
        """Records may be changed meanwhile, and then come as they were a moment ago."""
        with self._naming_the_cause():
            yield from ((key, _decoded(text)) for key, text in self._scan(_PAGES))

    def notes(self, topic: str) -> dict[str, Any]:
        with self._naming_the_cause():
            rows = ((key.partition(" "), text) for key, text in self._scan(_NOTES))
            return {name: json.loads(text) for (of, _, name), text in rows if of == topic}

    def note(self, topic: str, name: str, value: object) -> None:
        """None removes the note."""
        with self._naming_the_cause():
            self._put(_NOTES, f"{topic} {name}", None if value is None else json.dumps(value))

    def lock(self) -> None:  # noqa: B027
        """Keep other processes out of a file for as long as it is open."""

    def upgrade(self) -> None:
        """Keep earlier releases out, and mask the secrets that they have stored."""
        if self.notes("format").get("version") != VERSION:
            self._migrate()
            self.note("format", "version", VERSION)

    def _migrate(self) -> None:
        with self._naming_the_cause():
            for key, text in self._scan(_PAGES):
                if text.startswith("{"):
                    self._put(_PAGES, key, _decoded(text).encode())
            for topic in ("learning", "pruning"):
                for name, note in self.notes(topic).items():
                    self.note(topic, name, masked_note(topic, name, note))

    def commit(self) -> None: ...  # noqa: B027

    def of(self, spider: str) -> Self:
        """Return another spider's history in the same place."""
        other = copy(self)
        other.spider = spider
        return other

    @abstractmethod
    def spiders(self) -> list[str]: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _get(self, table: str, key: str) -> str | None: ...

    @abstractmethod
    def _put(self, table: str, key: str, text: str | None) -> None: ...

    @abstractmethod
    def _scan(self, table: str) -> Iterator[tuple[str, str]]: ...

    @contextmanager
    def _naming_the_cause(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE + self._errors as error:
            raise self._named(error) from None

    def _named(self, error: Exception) -> HistoryError:
        cause = f"it is damaged ({error})" if isinstance(error, _DAMAGE) else error
        return HistoryError(f"cannot use the history {self.place}: {cause}")


def _decoded(text: str) -> PageRecord:
    values = json.loads(text)
    return from_earlier_version(values) if type(values) is dict else PageRecord.from_list(values)


def open_store(place: str, spider: str, *, create: bool) -> HistoryStore:
    """Opening changes nothing, except that *create* makes a file that is missing."""
    place = place.replace("%(name)s", spider)
    if place.startswith(REDIS_PREFIXES):
        return _RedisStore(place, spider, create)
    return _FileStore(place, spider, create)


class _FileStore(HistoryStore):
    _errors = (sqlite3.Error, OSError)

    def __init__(self, place: str, spider: str, create: bool) -> None:
        super().__init__(place, spider)
        self._commit_at = 0.0
        # Many pages are read or held soon after they are queued, so these wait for a commit.
        self._queued: dict[tuple[str, str], PageRecord] = {}
        with self._naming_the_cause():
            path = Path(place).resolve()
            if create:
                path.parent.mkdir(parents=True, exist_ok=True)
                if _is_half_made(path):
                    path.write_bytes(b"")
            self._file = open_database(path, _SCHEMA if create else None, VERSION, _APPLICATION_ID)
            try:
                self._check()
                if create:
                    check_writable(self._file)
            except self._errors:
                self._file.close()
                raise

    def get(self, key: str) -> PageRecord | None:
        queued = self._queued.get((self.spider, key))
        return queued.duplicate() if queued else super().get(key)

    def put(self, key: str, record: PageRecord | None) -> None:
        if record and record.outcome == QUEUED:
            self._queued[self.spider, key] = record.duplicate()
        else:
            super().put(key, record)
            self._queued.pop((self.spider, key), None)
        if monotonic() > self._commit_at or len(self._queued) >= _MAX_QUEUED:
            self.commit()

    def note(self, topic: str, name: str, value: object) -> None:
        super().note(topic, name, value)
        if monotonic() > self._commit_at:
            self.commit()

    def _check(self) -> None:
        bad_rows = "SELECT 1 FROM pages WHERE NOT json_valid(value)"
        is_sound = self._file.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
        if not is_sound or self._file.execute(bad_rows).fetchall():
            raise sqlite3.Error("it is damaged")

    def lock(self) -> None:
        with self._naming_the_cause():
            lock(self._file)

    def upgrade(self) -> None:
        with self._naming_the_cause():
            if self._file.execute("PRAGMA user_version").fetchone()[0] < VERSION:
                self._file.execute(f"PRAGMA user_version = {VERSION}")
                self._commit_at = inf
                for spider in self.spiders():
                    self.of(spider)._migrate()
                self._file.execute("COMMIT")
                # The file's free pages may still have what was once stored.
                self._file.execute("VACUUM")
                self.commit()
        super().upgrade()

    def spiders(self) -> list[str]:
        with self._naming_the_cause():
            return [name for (name,) in self._file.execute("SELECT DISTINCT spider FROM notes")]

    def commit(self) -> None:
        with self._naming_the_cause():
            self._write_the_queued()
            if self._file.in_transaction:
                self._file.execute("COMMIT")
            self._file.execute("BEGIN")
        self._commit_at = monotonic() + _SECONDS_BETWEEN_COMMITS

    def close(self) -> None:
        self._file.close()

    def _get(self, table: str, key: str) -> str | None:
        select = f"SELECT value FROM {table} WHERE spider = ? AND key = ?"
        rows = self._file.execute(select, (self.spider, key)).fetchall()
        return rows[0][0] if rows else None

    def _put(self, table: str, key: str, text: str | None) -> None:
        if text is None:
            self._file.execute(
                f"DELETE FROM {table} WHERE spider = ? AND key = ?", (self.spider, key)
            )
        else:
            self._file.execute(_UPSERTS[table], (self.spider, key, text))

    def _write_the_queued(self) -> None:
        """If this fails they stay, so no commit has a page without those that it links to."""
        rows = ((*place, record.encode()) for place, record in self._queued.items())
        self._file.executemany(_UPSERTS[_PAGES], rows)
        self._queued.clear()

    def _scan(self, table: str) -> Iterator[tuple[str, str]]:
        # The plus keeps SQLite from sorting all rows for each batch.
        select = f"SELECT rowid, key, value FROM {table} WHERE rowid > ? AND +spider = ? "
        select += "ORDER BY rowid LIMIT ?"
        last = 0
        while True:
            if self._queued:
                self._write_the_queued()
            rows = self._file.execute(select, (last, self.spider, _ROWS_AT_ONCE)).fetchall()
            if not rows:
                return
            last = rows[-1][0]
            yield from (row[1:] for row in rows)


def _is_half_made(path: Path) -> bool:
    """Whether a full disk or a crash has left a file with no room for a single record."""
    if not path.is_file() or not 0 < path.stat().st_size <= _FIRST_PAGE:
        return False
    data = path.read_bytes()
    # https://www.sqlite.org/fileformat.html#the_database_header
    is_ours = int.from_bytes(data[68:72]) == _APPLICATION_ID or len(data) < 72
    is_a_start = is_ours and SQLITE_HEADER.startswith(data[: len(SQLITE_HEADER)])
    # Another crawl may be making it right now.
    return (is_a_start or not any(data)) and not path.with_name(f"{path.name}-journal").exists()


class _RedisStore(HistoryStore):
    def __init__(self, place: str, spider: str, create: bool) -> None:
        super().__init__(place, spider)
        try:
            import redis
            from redis.backoff import NoBackoff
            from redis.retry import Retry
        except ImportError:
            raise HistoryError(
                "a history in Redis needs the extra scrapy-linknorm[redis]"
            ) from None
        self._errors = (redis.RedisError, ValueError)
        with self._naming_the_cause():
            timeouts = dict.fromkeys(
                ["socket_timeout", "socket_connect_timeout"], _SECONDS_FOR_REDIS
            )
            # A connection that was closed is no failure, and each command may be sent twice.
            retry = Retry(NoBackoff(), 1, supported_errors=(redis.ConnectionError,))
            self._server: Any = redis.Redis.from_url(
                place, decode_responses=True, retry=retry, **timeouts
            )
            version = self._get(_NOTES, "format version")
            if version not in (None, "1", "2", str(VERSION)):
                raise ValueError("it is from a later release")
            if page := next(self._scan(_PAGES), None):
                _decoded(page[1])
            # A replica, a full Redis or a user without the permission would record nothing.
            for text in ("1", None) if create else ():
                self._put(_NOTES, "check writable", text)

    def spiders(self) -> list[str]:
        end = self._name(_NOTES).removeprefix(self.spider)
        with self._naming_the_cause():
            return sorted(name.removesuffix(end) for name in self._server.scan_iter(f"*{end}"))

    def close(self) -> None:
        self._server.close()

    def _name(self, table: str) -> str:
        return f"{self.spider}:linknorm:history:{table}"

    def _get(self, table: str, key: str) -> str | None:
        text: str | None = self._server.hget(self._name(table), key)
        return text

    def _put(self, table: str, key: str, text: str | None) -> None:
        if text is None:
            self._server.hdel(self._name(table), key)
        else:
            self._server.hset(self._name(table), key, text)

    def _scan(self, table: str) -> Iterator[tuple[str, str]]:
        rows: Iterator[tuple[str, str]] = self._server.hscan_iter(
            self._name(table), count=_ROWS_AT_ONCE
        )
        return rows
