"""Opening an SQLite file, and making sure that it can be used."""

import sqlite3
from pathlib import Path
from typing import Any


def open_database(
    path: Path | None, schema: str | None, version: int = 1, application_id: int = 0
) -> sqlite3.Connection:
    """Raise sqlite3.Error or OSError with the cause, and leave the file as it was.

    A file that is missing or empty gets the *schema*, or is refused if there is none. Without a
    path the file is a temporary one, which SQLite removes however the process ends.
    """
    if path and not (schema or path.exists()):
        raise FileNotFoundError("there is no such file")
    connection = sqlite3.connect(path or "", timeout=1, isolation_level=None)

    def pragma(name: str) -> Any:
        return connection.execute(f"PRAGMA {name}").fetchone()[0]

    try:
        # What is deleted or replaced may be a secret.
        connection.execute(f"PRAGMA secure_delete = {int(bool(path))}")
        _begin(connection)
        if not pragma("schema_version"):
            if not schema:
                raise sqlite3.Error("it is empty")
            marks = f"application_id = {application_id}", f"user_version = {version}"
            for statement in (*schema.split(";"), *(f"PRAGMA {mark}" for mark in marks)):
                connection.execute(statement)
        elif pragma("application_id") != application_id or not pragma("user_version"):
            raise sqlite3.Error("it is a file of another kind, or is damaged")
        elif pragma("user_version") > version:
            raise sqlite3.Error("it is from a later release")
        # SQLite notices whole pages that are missing, but not a part of the last one.
        elif path and path.stat().st_size % pragma("page_size"):
            raise sqlite3.Error("it is damaged, as it is cut short")
        connection.execute("COMMIT")
    except (sqlite3.Error, OSError):
        connection.close()
        raise
    return connection


def check_writable(connection: sqlite3.Connection) -> None:
    """SQLite opens a file that may only be read without a word, and needs its folder too."""
    connection.execute("BEGIN")
    try:
        connection.execute("PRAGMA user_version = 0")
    finally:
        connection.rollback()


def lock(connection: sqlite3.Connection) -> None:
    """Begin a transaction, and keep other processes out until the file is closed."""
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    _begin(connection)


def _begin(connection: sqlite3.Connection) -> None:
    try:
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise sqlite3.Error("it is locked, as by another crawl that is running") from None
