"""The runs that a history knows of. Each process has left a note on its own session."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Any, NamedTuple

from .stores import HistoryError, HistoryStore

SESSIONS = "session"
#: Each session has these counts, and may have the others.
COUNTS = ("new", "changed", "unchanged", "held", "failed", "gone")
OTHER_COUNTS = ("doubtful", "replayed", "unreached")
#: Of the failed pages, those that were not there before either, and so say nothing of a run.
DEAD = "dead"
#: The item pages that redirect for now to a page without an item, such as the login.
DIVERTED = "diverted"
#: Each page of a run is counted as one of these.
OUTCOMES = ("new", "changed", "unchanged", "held", "replayed", "doubtful", "failed")
DAYS_KEPT = 90
#: For so long, a run is expected to get a page that has gone missing.
DAYS_AWAITED = 7
MICROSECONDS_A_DAY = 24 * 60 * 60 * 1_000_000
#: A run is not sound if more than this share of its pages has failed.
_MANY_FAILURES = 0.1
UNDELIVERED = (
    "A feed has failed, or a pipeline or a listener has at its close. "
    "The next run fetches this run's pages again."
)
KILLED = (
    "A worker was killed. The others have fetched the pages that it had in hand, but its feed may "
    "lack its last items."
)


class PastRun(NamedTuple):
    """One run, summed up over its processes."""

    number: int
    #: Why its last process closed, or None if any did not close.
    reason: str | None
    counts: Counter[str]
    #: Whether all its processes have closed, with their feeds written.
    is_delivered: bool
    #: Whether it has gone on after a stop.
    is_resumed: bool = False
    #: The age in seconds of the oldest copy that it has replayed.
    oldest_replay: float = 0
    #: From LINKNORM_RUN.
    name: str = ""
    #: Whether one of its processes has come to the end of the crawl, whatever became of the others.
    is_finished: bool = False
    #: Whether the last process to write to it was stopped before the end.
    was_stopped: bool = False
    #: Whether it was stopped while pages waited for their checks.
    has_waiting: bool = False

    @property
    def pages(self) -> int:
        return sum(self.counts[outcome] for outcome in OUTCOMES)

    def has_another_name(self, name: str) -> bool:
        return bool(name and self.name) and name != self.name

    def faults(self) -> list[str]:
        """Say in sentences why it is not sound. A sound run has no faults."""
        faults, failed = [], self.counts["failed"]
        if self.is_finished and self.reason is None:
            faults.append(KILLED)
        elif not self.is_finished:
            reason = self.reason or "a process has not closed"
            faults.append(f"It is not complete ({reason}), so more may have changed.")
        if self.is_resumed:
            faults.append("It was stopped and resumed, so its feed has only the rest of the items.")
        if self.reason and not self.is_delivered:
            faults.append(UNDELIVERED)
        if (doubtful := self.counts["doubtful"]) > 0:
            faults.append(f"Doubtful pages, which may be block pages or errors: {doubtful:,}.")
        if unreached := self.counts["unreached"]:
            faults.append(f"Known item pages that it did not get to: {unreached:,}.")
        if (diverted := self.counts[DIVERTED]) > _MANY_FAILURES * (self.pages + diverted):
            faults.append(f"Item pages that redirect to a page without an item: {diverted:,}.")
        if failed - self.counts[DEAD] > _MANY_FAILURES * self.pages:
            faults.append(f"Pages that failed: {failed:,} of {self.pages:,}.")
        elif failed == self.pages and self.reason:
            faults.append("It got no page from the site.")
        return faults


def date_of(run: int) -> str:
    return f"{datetime.fromtimestamp(run / 1_000_000, UTC):%Y-%m-%d %H:%M} UTC"


def sessions_in(store: HistoryStore) -> dict[str, Any]:
    sessions = store.notes(SESSIONS)
    fields = {"run", "at", "reason", "is_unsaved", *COUNTS}
    if not all(isinstance(one, dict) and fields <= one.keys() for one in sessions.values()):
        raise HistoryError(f"cannot use the history {store.place}: it is damaged")
    return sessions


def runs_of(store: HistoryStore) -> list[PastRun]:
    """Return them oldest first. A run may have had several workers, or have been paused."""
    by_run = defaultdict(list)
    for session in sessions_in(store).values():
        by_run[session["run"]].append(session)
    return [run_of(by_run[number]) for number in sorted(by_run)]


def run_of(sessions: list[dict[str, Any]]) -> PastRun:
    counts: Counter[str] = Counter()
    for session in sessions:
        counts.update({name: session.get(name, 0) for name in (*COUNTS, *OTHER_COUNTS, DIVERTED)})
        counts[DEAD] += session.get(DEAD, session["failed"])
    last = max(sessions, key=lambda session: session["at"])
    have_closed = all(session["reason"] for session in sessions)
    return PastRun(
        last["run"],
        last["reason"] if have_closed else None,
        counts,
        have_closed and not any(session["is_unsaved"] for session in sessions),
        any(session.get("is_resumed") for session in sessions),
        max(session.get("oldest_replay", 0) for session in sessions),
        max(session.get("name", "") for session in sessions),
        any(session["reason"] == "finished" for session in sessions),
        last["reason"] not in (None, "finished"),
        any(session.get("has_waiting") for session in sessions),
    )


def finished_run(runs: list[PastRun], name: str) -> PastRun | None:
    """Return the one with that name. A run that got no page, as in an outage, does not count."""
    finished = (run for run in runs if run.is_finished and run.pages > run.counts["failed"])
    return next((run for run in finished if name and run.name == name), None)


def last_delivered(runs: list[PastRun], before: int) -> PastRun | None:
    """Return the run against which the one with the number *before* reports."""
    return next((run for run in reversed(runs) if run.is_delivered and run.number < before), None)
