"""Fingerprints, records and held requests in SQLite. The format is in docs/stored-state.md.

A run is one transaction, which is committed after Scrapy has saved its queue.
"""

import logging
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from scrapy import Spider

from ..observe.facts import payload_of
from .job_files import pickled, unpickled, warn_of_stale_aliases
from .jobdir import JobDir
from .memory import MemoryShelf, table_key
from .sqlite import check_writable, lock, open_database
from .store import CannotHold, Hold, is_skipped

logger = logging.getLogger(__name__)

_CACHE_KILOBYTES = 48_000
_SCHEMA = """
CREATE TABLE state (flags TEXT, run INTEGER, last_finished_run INTEGER, is_running INTEGER);
CREATE TABLE seen (fingerprint BLOB PRIMARY KEY, run INTEGER) WITHOUT ROWID;
CREATE TABLE records (key BLOB PRIMARY KEY, text TEXT, run INTEGER) WITHOUT ROWID;
CREATE TABLE held (key BLOB, slot BLOB, depth INTEGER, request BLOB, UNIQUE (key, slot));
INSERT INTO state VALUES ('', 0, 0, 0);
"""
#: For each cause, of the requests that cannot be pickled.
MAX_SKIPPED_IN_MEMORY = 10_000
_IMMUTABLE = (str, bytes, int, float, type(None))


def check_usable(path: Path) -> None:
    """Raise ValueError if the file can neither be used nor made, and change nothing."""
    try:
        TemporaryFile(dir=path.parent).close()
        if os.path.lexists(path):
            with closing(open_database(path, None)) as connection:
                check_writable(connection)
    except (OSError, sqlite3.Error) as error:
        raise _unusable(path, error) from None


def _unusable(name: object, error: Exception) -> ValueError:
    return ValueError(
        f"LINKNORM_SEEN_STORE: cannot use {name}: {error}. If no other crawl has it open and the "
        "disk has room, delete the job directory to crawl afresh."
    )


class Database:
    """Once it has failed it knows nothing, so that every request is new and none is lost."""

    def __init__(self, job: JobDir | None, signature: str, on_failure: Callable[[str], None]):
        self._job = job
        self._name = str(job.database if job else "a temporary file")
        self._on_failure = on_failure
        self.has_failed = False
        try:
            self._connection = open_database(job.database if job else None, _SCHEMA)
            self._cursor = self._connection.cursor()
            self._execute = self._cursor.execute
            self._run = self._begin(signature)
        except (OSError, sqlite3.Error) as error:
            raise _unusable(self._name, error) from None

    def has(self, fingerprint: bytes) -> bool:
        return bool(self.query("SELECT 1 FROM seen WHERE fingerprint = ?", fingerprint))

    def add(self, fingerprint: bytes) -> bool:
        """Return whether it was there already."""
        try:
            statement = "INSERT OR IGNORE INTO seen VALUES (?, ?)"
            return not (
                self.has_failed or self._execute(statement, (fingerprint, self._run)).rowcount
            )
        except sqlite3.Error as error:
            self._fail(error)
            return False

    def get(self, key: bytes) -> str | None:
        rows = self.query("SELECT text FROM records WHERE key = ?", table_key(key))
        return rows[0][0] if rows else None

    def put(self, key: bytes, text: str) -> None:
        self.query(
            "INSERT OR REPLACE INTO records VALUES (?, ?, ?)", table_key(key), text, self._run
        )

    def query(self, statement: str, *values: object) -> list[Any]:
        try:
            return [] if self.has_failed else self._execute(statement, values).fetchall()
        except sqlite3.Error as error:
            self._fail(error)
            return []

    def commit(self) -> None:
        self.query("COMMIT")
        self.query("BEGIN")

    def close(self, is_finished: bool) -> None:
        if is_finished:
            self.query("UPDATE state SET last_finished_run = run")
        self.query("UPDATE state SET is_running = 0")
        self.query("COMMIT")
        # The file stays locked for as long as a statement that failed is around.
        self._cursor.close()
        self._connection.close()

    def _begin(self, signature: str) -> int:
        execute = self._execute
        execute(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
        lock(self._connection)
        flags, run, finished, was_killed = execute("SELECT * FROM state").fetchone()
        if was_killed and self._job:
            # The killed run may have taken requests from the queue that earlier runs had saved.
            for table in ("seen", "records"):
                execute(f"DELETE FROM {table} WHERE run > ?", (finished,))
            self._job.set_queue_aside()
        if flags != signature and execute("DELETE FROM records").rowcount:
            warn_of_stale_aliases(self._name)
        execute("UPDATE state SET flags = ?, run = run + 1, is_running = 1", (signature,))
        execute("COMMIT")
        execute("BEGIN")
        return int(run) + 1

    def _fail(self, error: sqlite3.Error) -> None:
        self.has_failed = True
        self._on_failure(f"LINKNORM_SEEN_STORE: cannot write to {self._name}: {error}")


class DiskShelf:
    def __init__(self, database: Database, spider: Spider | None, is_lasting: bool) -> None:
        self._query = database.query
        self._spider = spider
        self._is_lasting = is_lasting
        #: The requests that cannot be stored, or would not come back as they went in.
        self.in_memory = MemoryShelf()

    def put(self, hold: Hold) -> None:
        # Only under JOBDIR does a spider expect copies of the objects that it sends along.
        may_copy = self._is_lasting or all(
            isinstance(v, _IMMUTABLE) for _, v in payload_of(hold.request)
        )
        self.remove(hold)
        if may_copy and (data := pickled(hold.request, self._spider)):
            self._query(
                "INSERT INTO held VALUES (?, ?, ?, ?)", hold.key, hold.slot, hold.depth, data
            )
        elif is_skipped(hold.key) and (
            self._is_lasting or self.in_memory.count(hold.key) >= MAX_SKIPPED_IN_MEMORY
        ):
            raise CannotHold
        else:
            self.in_memory.put(hold)

    def depth(self, key: bytes, slot: bytes) -> int | None:
        rows = self._query("SELECT depth FROM held WHERE key = ? AND slot = ?", key, slot)
        return rows[0][0] if rows else self.in_memory.depth(key, slot)

    def get(self, key: bytes, slot: bytes | None = None) -> list[Hold]:
        select = "SELECT slot, request, depth FROM held WHERE key = ?"
        if slot is None:
            rows = self._query(f"{select} ORDER BY rowid", key)
        else:
            rows = self._query(f"{select} AND slot = ?", key, slot)
        stored = [Hold(key, name, unpickled(data, self._spider), n) for name, data, n in rows]
        return stored + self.in_memory.get(key, slot)

    def remove(self, hold: Hold) -> None:
        self._query("DELETE FROM held WHERE key = ? AND slot = ?", hold.key, hold.slot)
        self.in_memory.remove(hold)

    def keys(self) -> list[bytes]:
        stored: Iterable[bytes] = (key for (key,) in self._query("SELECT DISTINCT key FROM held"))
        return list(dict.fromkeys([*stored, *self.in_memory.keys()]))

    def __iter__(self) -> Iterator[Hold]:
        return (hold for key in self.keys() for hold in self.get(key))
