"""The pages that a run has not met: which are still to be reached, and which are gone.

Both jobs go through the whole history, and yield after each page so that the reactor can run.
"""

from collections.abc import Callable, Iterator

from .record import FAILED, NOT_THERE, PAGE, REDIRECT, Record
from .stores import Store

DAYS_KEPT = 90
_MICROSECONDS_A_DAY = 24 * 60 * 60 * 1_000_000


def want_the_way(store: Store, run: int, release: Callable[[Record], None]) -> Iterator[None]:
    """Have each page read through which an awaited one was found."""
    for _, record in store.pages():
        if record.met_run < run and record.is_awaited:
            for key, above in _way_back(store, record):
                if above.wanted_run == run:
                    break
                above.wanted_run = run
                store.put(key, above)
                if above.met_run >= run:
                    release(above)
                    break
        yield


def mark_the_gone(store: Store, run: int, count: Callable[[], None]) -> Iterator[None]:
    """For a run that has finished. It also removes the pages that no run has met for long."""
    for key, stale in store.pages():
        yield
        if stale.met_run >= run or (record := store.get(key)) is None:
            continue
        if record.met_run < run - DAYS_KEPT * _MICROSECONDS_A_DAY and (
            record.unlinked_run > record.met_run or not record.met_run
        ):
            store.put(key, None)
        elif record.met_run > record.unlinked_run and record.unreached_run != run:
            _settle(store, run, key, record, count)


def _settle(store: Store, run: int, key: str, record: Record, count: Callable[[], None]) -> None:
    """A page is gone only if the page that led to it was read, or is gone too."""
    way, is_gone = [(key, record)], True
    for above_key, above in _way_back(store, record):
        if above.met_run >= run:
            is_missing = above.outcome == FAILED and above.status in NOT_THERE
            is_gone = is_missing or above.outcome in (PAGE, REDIRECT)
            break
        if above.unreached_run == run or above.unlinked_run > above.met_run:
            is_gone = above.unreached_run != run
            break
        if above_key != key:
            way.append((above_key, above))
    for step_key, step in way:
        if not is_gone:
            step.unreached_run = run
        else:
            step.unlinked_run = run
            if step.new_run > step.gone_run:
                step.gone_run = run
                count()
        store.put(step_key, step)


def _way_back(store: Store, record: Record) -> Iterator[tuple[str, Record]]:
    met = set()
    while record.parent not in met and (above := store.get(record.parent)):
        met.add(record.parent)
        yield record.parent, above
        record = above
