"""The runs that a history knows of. Each process has left a note on its own session."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any, NamedTuple

from .stores import HistoryError, HistoryStore

SESSIONS = "session"
#: Each session has these counts, and may have the others.
COUNTS = ("new", "changed", "unchanged", "held", "failed", "gone")
OTHER_COUNTS = ("doubtful", "replayed", "unreached")


class PastRun(NamedTuple):
    """One run, summed up over its processes."""

    number: int
    #: Why its last process closed, or None if any did not close.
    reason: str | None
    counts: Counter[str]
    #: Whether all its processes have closed, with their feeds written.
    is_delivered: bool

    @property
    def began(self) -> str:
        return f"{datetime.fromtimestamp(self.number / 1_000_000, UTC):%Y-%m-%d %H:%M} UTC"


def sessions_in(store: HistoryStore) -> dict[str, Any]:
    sessions = store.notes(SESSIONS)
    fields = {"run", "at", "reason", "is_unsaved", *COUNTS}
    if not all(isinstance(one, dict) and fields <= one.keys() for one in sessions.values()):
        raise HistoryError(f"cannot use the history {store.place}: it is damaged")
    return sessions


def runs_of(store: HistoryStore) -> list[PastRun]:
    """Return them oldest first. A run may have had several workers, or have been paused."""
    runs: dict[int, PastRun] = {}
    for session in sorted(sessions_in(store).values(), key=lambda session: session["at"]):
        run = runs.get(session["run"], PastRun(session["run"], "finished", Counter(), True))
        run.counts.update({name: session.get(name, 0) for name in (*COUNTS, *OTHER_COUNTS)})
        reason = run.reason and session["reason"]
        is_delivered = run.is_delivered and bool(reason) and not session["is_unsaved"]
        runs[run.number] = run._replace(reason=reason, is_delivered=is_delivered)
    return sorted(runs.values())


def last_delivered(runs: list[PastRun], before: int) -> PastRun | None:
    """Return the run against which the one with the number *before* reports."""
    return next((run for run in reversed(runs) if run.is_delivered and run.number < before), None)
