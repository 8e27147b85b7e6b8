"""Fingerprints, records and held requests in SQLite. See docs/internals/stored-state.md.

A run is one transaction, which is committed after Scrapy has saved its queue.
"""

import os
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from scrapy import Request, Spider

from .job_files import JobFiles, warn_of_stale_aliases
from .jobdir import JobDir
from .local import LocalStore
from .memory import table_key
from .sqlite import check_writable, lock, open_database
from .store import Hold

_CACHE_KILOBYTES = 48_000
_SCHEMA = """
CREATE TABLE state (flags TEXT, run INTEGER, last_finished_run INTEGER, is_running INTEGER);
CREATE TABLE seen (fingerprint BLOB PRIMARY KEY, run INTEGER) WITHOUT ROWID;
CREATE TABLE records (key BLOB PRIMARY KEY, text TEXT, run INTEGER) WITHOUT ROWID;
CREATE TABLE held (key BLOB, slot BLOB, depth INTEGER, request BLOB, UNIQUE (key, slot));
INSERT INTO state VALUES ('', 0, 0, 0);
"""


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
    """The SQLite file. Once it has failed it knows nothing, so that no request is lost."""

    def __init__(self, job: JobDir | None, signature: str, on_failure: Callable[[str], None]):
        self._job = job
        self._name = str(job.database if job else "a temporary file")
        self._on_failure = on_failure
        self.has_failed = False
        try:
            self._connection = open_database(job.database if job else None, _SCHEMA)
            self._cursor = self._connection.cursor()
            self._run = self._begin(signature)
        except (OSError, sqlite3.Error) as error:
            raise _unusable(self._name, error) from None

    def has(self, fingerprint: bytes) -> bool:
        return bool(self.query("SELECT 1 FROM seen WHERE fingerprint = ?", fingerprint))

    def add(self, fingerprint: bytes) -> bool:
        """Return whether it was there already."""
        self.query("INSERT OR IGNORE INTO seen VALUES (?, ?)", fingerprint, self._run)
        return not (self.has_failed or self._cursor.rowcount)

    def get(self, key: bytes) -> str | None:
        rows = self.query("SELECT text FROM records WHERE key = ?", table_key(key))
        return rows[0][0] if rows else None

    def put(self, key: bytes, text: str) -> None:
        self.query(
            "INSERT OR REPLACE INTO records VALUES (?, ?, ?)", table_key(key), text, self._run
        )

    def query(self, statement: str, *values: object) -> list[Any]:
        try:
            return [] if self.has_failed else self._cursor.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            self.has_failed = True
            self._on_failure(f"LINKNORM_SEEN_STORE: cannot write to {self._name}: {error}")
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
        execute = self._cursor.execute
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


class OnDisk(LocalStore):
    """The store that keeps fingerprints, records and held requests in a file."""

    _database: Database

    def __init__(
        self,
        database: Database,
        fingerprint: Callable[[Request], bytes],
        files: JobFiles | None,
        spider: Spider | None,
    ) -> None:
        super().__init__(
            database.has, lambda r: database.add(fingerprint(r)), files, lambda: database, spider
        )
        self._records = self._database = database

    def take_over(self, fingerprints: Iterable[bytes]) -> None:
        """For a job that was begun in memory. Its files go only once all is stored."""
        assert self._files
        self._files.load(self._database.put, self._hold)
        for fingerprint in fingerprints:
            self._database.add(fingerprint)
        self._database.commit()
        if self._database.has_failed:
            raise ValueError("LINKNORM_SEEN_STORE: the job could not be moved to disk")
        self._files.save(list, ())

    def close(self, reason: str) -> list[Hold]:
        if self._files:
            lost = [hold for holds in self._in_memory.values() for hold in holds.values()]
        else:
            lost = self._held_by_flags()
        self._database.close(is_finished=reason == "finished")
        return lost
