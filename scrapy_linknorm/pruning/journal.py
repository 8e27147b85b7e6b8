"""The events of pruning, kept for the next run of a job and shared between workers.

Whoever takes in the same events has the same policy. See docs/internals/stored-state.md.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any
from uuid import uuid4

from ..core.state.jobdir import JobDir
from ..core.state.store import Store, Unavailable
from ..core.urls.masking import masked
from .policy import Event

logger = logging.getLogger(__name__)


class Journal:
    """Keeps nothing, for a crawl that stands alone."""

    def write(self, event: Event) -> None: ...

    def read(self) -> Iterator[Event]:
        """Yield the events of others that have not been read yet."""
        return iter(())

    def close(self) -> None: ...


class JobJournal(Journal):
    """Keeps them in a file of the job. That is away during a run, so that a kill leaves none."""

    def __init__(self, job: JobDir) -> None:
        self._file = job.file("pruning")
        self._draft = TemporaryFile("w+", encoding="ascii", dir=job.path)  # noqa: SIM115
        self._has_read = False

    def write(self, event: Event) -> None:
        self._draft.write(_line(event) + "\n")

    def read(self) -> Iterator[Event]:
        has_read, self._has_read = self._has_read, True
        if has_read or not self._file.path.exists():
            return
        try:
            # A part of the events could show a fruitful feature as barren, so all are tried first.
            for _ in self._stored_events():
                pass
        except ValueError as error:
            message = "%s is damaged or from a later release (%s), so pruning begins afresh"
            logger.warning(message, self._file.path, error)
        else:
            for event in self._stored_events():
                self.write(event)
                yield event
        self._file.path.unlink()

    def close(self) -> None:
        with self._draft:
            self._draft.seek(0)
            self._file.write(line.rstrip("\n") for line in self._draft)

    def _stored_events(self) -> Iterator[Event]:
        with self._file.read() as (_, lines):
            yield from map(json.loads, lines)


class SharedJournal(Journal):
    """Exchanges them with the other workers, through the store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._mark = f"{uuid4().hex[:8]} "
        self._unsent: list[str] = []
        self._position = 0

    def write(self, event: Event) -> None:
        self._unsent.append(self._mark + _line(event))

    def read(self) -> Iterator[Event]:
        with suppress(Unavailable):
            while True:
                lines = self._store.exchange_events(self._unsent, self._position)
                self._unsent = []
                self._position += len(lines)
                others = [line for line in lines if not line.startswith(self._mark)]
                yield from (json.loads(line.partition(" ")[2]) for line in others)
                if not others:
                    return


def _line(event: Event) -> str:
    return json.dumps(_masked(event))


def _masked(part: Any) -> Any:
    if isinstance(part, list):
        return list(map(_masked, part))
    return part and masked(part)


def journal_for(store: Store, job: JobDir | None) -> Journal:
    if not store.is_private:
        return SharedJournal(store)
    return JobJournal(job) if job else Journal()
