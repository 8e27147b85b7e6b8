"""Fingerprints, records and held requests in SQLite. The format is in docs/stored-state.md.

A run is one transaction, which is committed after Scrapy has saved its queue.
"""

import logging
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from scrapy import Spider

from ..output.origins import cargo
from .job_files import pickled, unpickled, warn_of_stale_aliases
from .memory import MemoryShelf, table_key
from .store import CannotHold, Hold, is_skipped

logger = logging.getLogger(__name__)

FILE_NAME = "linknorm.seen.sqlite3"
_VERSION = 1
_CACHE_KILOBYTES = 48_000
_SCHEMA = f"""
BEGIN;
CREATE TABLE state (flags TEXT, run INTEGER, last_finished_run INTEGER, is_running INTEGER);
CREATE TABLE seen (fingerprint BLOB PRIMARY KEY, run INTEGER) WITHOUT ROWID;
CREATE TABLE records (key BLOB PRIMARY KEY, text TEXT, run INTEGER) WITHOUT ROWID;
CREATE TABLE held (key BLOB, slot BLOB, depth INTEGER, request BLOB, UNIQUE (key, slot));
INSERT INTO state VALUES ('', 0, 0, 0);
PRAGMA user_version = {_VERSION};
COMMIT;
"""
#: For each cause, of the requests that cannot be pickled.
MAX_SKIPPED_IN_MEMORY = 10_000
_IMMUTABLE = (str, bytes, int, float, type(None))


def check_usable(path: Path) -> None:
    """Raise ValueError if the file can neither be used nor made, and change nothing."""
    try:
        TemporaryFile(dir=path.parent).close()
        if not os.path.lexists(path):
            return
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", 1, uri=True)) as file:
            file.execute("BEGIN EXCLUSIVE")
            if not _version(file):
                raise sqlite3.DatabaseError("it is empty")
            # SQLite itself notices whole pages that are missing, but not a part of the last one.
            if path.stat().st_size % file.execute("PRAGMA page_size").fetchone()[0]:
                raise sqlite3.DatabaseError("it is cut short")
            # A file that may only be read is opened without a word. This is rolled back.
            file.execute("UPDATE state SET run = run")
    except (OSError, sqlite3.Error) as error:
        raise _unusable(path, error) from None


def _version(connection: sqlite3.Connection) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > _VERSION:
        raise sqlite3.DatabaseError("it is from a later release")
    return version


def _unusable(name: object, error: Exception) -> ValueError:
    return ValueError(
        f"LINKNORM_SEEN_STORE: cannot use {name}: {error}. If no other crawl has it open and the "
        "disk has room, delete the job directory to crawl afresh."
    )


def _set_queue_aside(job_dir: Path) -> None:
    """Scrapy stalls on a queue that a killed run has taken requests from."""
    queue, aside = job_dir / "requests.queue", job_dir / "requests.queue.killed"
    if queue.exists():
        shutil.rmtree(aside, ignore_errors=True)
        queue.rename(aside)
    logger.warning(
        "The last run of this job did not close, so its queue is not whole, and is set aside as "
        "%s. All that was seen since the job last finished is forgotten, and the crawl begins "
        "again from its start requests.",
        aside,
    )


class Database:
    """Once it has failed it knows nothing, so that every request is new and none is lost."""

    def __init__(self, path: Path | None, signature: str, on_failure: Callable[[str], None]):
        self._name = str(path or "a temporary file")
        self._on_failure = on_failure
        self.has_failed = False
        try:
            # SQLite removes a file without a name by itself, however the process ends.
            self._connection = sqlite3.connect(path or "", timeout=1, isolation_level=None)
            self._cursor = self._connection.cursor()
            self._execute = self._cursor.execute
            self._run = self._begin(signature)
        except sqlite3.Error as error:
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
        # An older Scrapy may still say that the spider is idle.
        self.has_failed = True

    def _begin(self, signature: str) -> int:
        execute = self._execute
        execute("PRAGMA locking_mode = EXCLUSIVE")
        execute(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
        if not _version(self._connection):
            self._connection.executescript(_SCHEMA)
        execute("BEGIN EXCLUSIVE")
        flags, run, finished, was_killed = execute("SELECT * FROM state").fetchone()
        if was_killed:
            # The killed run may have taken requests from the queue that earlier runs had saved.
            for table in ("seen", "records"):
                execute(f"DELETE FROM {table} WHERE run > ?", (finished,))
            _set_queue_aside(Path(self._name).parent)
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
            isinstance(v, _IMMUTABLE) for _, v in cargo(hold.request)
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
