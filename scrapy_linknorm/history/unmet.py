"""The pages that a run has not met: which are still to be reached, and which are gone.

Both jobs go through the whole history, and yield after each page so that the reactor can run.
"""

from collections.abc import Callable, Iterator

from scrapy import Request

from .record import PAGE, REDIRECT, Record
from .stores import Store

DAYS_KEPT = 90
_MICROSECONDS_A_DAY = 24 * 60 * 60 * 1_000_000


def want_the_parents(store: Store, run: int, release: Callable[[Record], None]) -> Iterator[None]:
    """Have each page read through which an awaited one was found."""
    for _, record in store.pages():
        yield
        if record.is_met_in(run) or not record.is_awaited:
            continue
        below = record
        for key, above in _parents_of(store, record):
            if above.wanted_run == run or below.is_cut_off_from(above):
                break
            above.wanted(run)
            store.put(key, above)
            if above.is_met_in(run):
                release(above)
                break
            below = above


def mark_the_gone(
    store: Store, run: int, key_of: Callable[[Request], str], count: Callable[[], None]
) -> Iterator[None]:
    """For a run that has finished. It also removes the pages that no run has met for long."""
    for key, stale in store.pages():
        yield
        if stale.is_met_in(run) or (record := store.get(key)) is None:
            continue
        if record.met_run < run - DAYS_KEPT * _MICROSECONDS_A_DAY:
            store.put(key, None)
        elif not record.is_unlinked and record.unreached_run != run:
            for step_key, step, is_unlinked in _judge_the_chain(store, run, key, record):
                if not is_unlinked:
                    step.unreached(run)
                else:
                    # After a change of flags, the page may live on under another key.
                    renamed = store.get(key_of(Request(step.url)))
                    is_gone = step.is_present and not (renamed and renamed.is_met_in(run))
                    step.unlinked(run, is_gone)
                    if is_gone:
                        count()
                store.put(step_key, step)


def _judge_the_chain(
    store: Store, run: int, key: str, record: Record
) -> list[tuple[str, Record, bool]]:
    """Say of a page, and of the unmet ones that led to it, whether the link to them is gone.

    That is so only if the last page of the chain was read or is missing. A run that has other start
    URLs says nothing of these.
    """
    chain, is_unlinked = {key: record}, False
    for above_key, above in _parents_of(store, record):
        if above.is_met_in(run):
            has_moved = above.outcome == REDIRECT and above.is_alias
            is_unlinked = above.outcome == PAGE or above.is_missing or has_moved
            break
        if above.unreached_run == run or above.is_unlinked:
            is_unlinked = above.is_unlinked
            break
        chain.setdefault(above_key, above)
    return [(step_key, step, is_unlinked) for step_key, step in chain.items()]


def _parents_of(store: Store, record: Record) -> Iterator[tuple[str, Record]]:
    met = set()
    while record.parent not in met and (above := store.get(record.parent)):
        met.add(record.parent)
        yield record.parent, above
        record = above
