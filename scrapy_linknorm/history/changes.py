"""The last run of a history against the one before."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from .record import FAILED, HELD, REDIRECT, Record
from .session import COUNTS, sessions_in
from .stores import Store

NEW, CHANGED, GONE, BROKEN, MOVED = "new", "changed", "gone", "broken", "redirect"


class Run(NamedTuple):
    number: int
    #: Why its last process closed, or None if any did not close.
    reason: str | None
    counts: Counter[str]

    @property
    def began(self) -> str:
        return f"{datetime.fromtimestamp(self.number / 1_000_000, UTC):%Y-%m-%d %H:%M} UTC"


class Change(NamedTuple):
    change: str
    url: str
    status: int | str
    linked_from: str
    redirects_to: str


def runs_of(store: Store) -> list[Run]:
    """Return them oldest first. A run may have had several workers, or have been paused."""
    runs: dict[int, Run] = {}
    for session in sorted(sessions_in(store).values(), key=lambda session: session["at"]):
        so_far = runs.get(session["run"], Run(session["run"], "finished", Counter()))
        so_far.counts.update({name: session[name] for name in COUNTS})
        runs[so_far.number] = so_far._replace(reason=so_far.reason and session["reason"])
    return sorted(runs.values())


def changes_in(store: Store, run: int) -> Iterator[Change]:
    for _, record in store.pages():
        for kind in _kinds(record, run):
            parent = store.get(record.parent)
            status = record.status if not record.is_unlinked else ""
            yield Change(kind, record.url, status, parent.url if parent else "", record.location)


def _kinds(record: Record, run: int) -> Iterator[str]:
    for kind, in_run in (
        (NEW, record.new_run),
        (CHANGED, record.changed_run),
        (GONE, record.gone_run),
    ):
        if in_run == run:
            yield kind
    # A link on a page that was not read is taken to be still there.
    is_linked = record.is_met_in(run) or record.unreached_run == run
    if is_linked and record.outcome == FAILED:
        yield BROKEN
    if is_linked and record.location and record.outcome in (REDIRECT, HELD):
        yield MOVED
