"""The pages that a run has not met: which are still to be reached, and which are gone.

Both jobs go through the whole history, and yield after each page so that the reactor can run.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator

from scrapy import Request

from ..history.session import Session
from .record import PAGE, REDIRECT, Record
from .session import DAYS_KEPT
from .stores import Store
from .survey import Survey
from .verdict import EMPTIED, FAILED

_OK = range(200, 300)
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


class Losses:
    """A page is gone if the page that led to it was read whole, and has not asked for it."""

    def __init__(self, session: Session, store: Store, survey: Survey) -> None:
        self._session, self._store, self._survey = session, store, survey
        self._run = session.run
        # For each page that the run has read: the pages behind it that the run has not met.
        self._lost: dict[str, list[str]] = defaultdict(list)
        # For each unmet page with others behind it: the first page above it that was met.
        self._sources: dict[str, str | None] = {}
        #: The pages that would be gone, had the spider's arguments been as they were.
        self.out_of_scope = 0
        self.doubtful_example: tuple[str, str] | None = None

    def mark(self, is_complete: bool) -> Iterator[None]:
        """In a complete run, it also removes the pages that no run has met for long."""
        for key, record in self._store.pages():
            yield
            if record.is_met_in(self._run):
                self._follow_redirect(key, record)
            elif is_complete:
                self._note_unmet(key, record)
        for source, keys in self._lost.items():
            yield from self._judge(source, keys)

    def _follow_redirect(self, key: str, record: Record) -> None:
        if record.outcome == REDIRECT and record.is_present:
            end = self._store.with_targets(key)[-1][1]
            if end.is_met_in(self._run) and end.is_missing:
                self._gone(record)
                self._store.put(key, record)

    def _note_unmet(self, key: str, record: Record) -> None:
        if record.met_run < self._run - DAYS_KEPT * _MICROSECONDS_A_DAY:
            self._store.put(key, None)
        elif record.is_unlinked or record.unreached_run == self._run:
            return
        elif (source := self._source_of(record)) is None:
            self._unreached(key, record)
        elif self._session.scope in (record.scopes or [""]):
            self._lost[source].append(key)
        else:
            self.out_of_scope += record.is_present
            self._unreached(key, record)

    def _source_of(self, record: Record) -> str | None:
        """Return the key of the page that should have led here, if the run can speak for it."""
        passed, source = [], None
        for key, above in _parents_of(self._store, record):
            if key in self._sources:
                source = self._sources[key]
                break
            passed.append(key)
            if above.is_met_in(self._run):
                source = self._if_it_has_answered(key)
            elif above.is_unlinked:
                source = key
            elif above.unreached_run != self._run:
                continue
            break
        self._sources |= dict.fromkeys(passed, source)
        return source

    def _if_it_has_answered(self, key: str) -> str | None:
        for step_key, step in self._store.with_targets(key):
            is_read = step.outcome == PAGE and step.read_run == self._run and step.status in _OK
            if is_read or (step.is_missing and step.is_met_in(self._run)):
                return step_key
            if not (step.outcome == REDIRECT and step.is_alias):
                break
        return None

    def _judge(self, source_key: str, keys: list[str]) -> Iterator[None]:
        source = self._store.get(source_key) or Record("")
        has_lost_items, last_met = False, 0
        for record in filter(None, map(self._store.get, keys)):
            has_lost_items |= record.is_item_page
            last_met = max(last_met, record.met_run)
            yield
        leading_on = self._survey.with_items if has_lost_items else self._survey.with_pages
        has_items = source.outcome == PAGE and source.items > 0
        is_sound = (has_items or source_key in leading_on) and not source.doubt_in(self._run)
        # The run before has doubted it, and this one agrees.
        is_agreed = last_met < source.emptied_run < self._run
        if is_doubtful := not (is_sound or is_agreed or source.is_unlinked):
            self._session.count("doubtful", not source.doubt_in(self._run))
            self.doubtful_example = source.url, source.doubt_in(self._run) or EMPTIED
            source.emptied(self._run)
            self._store.put(source_key, source)
        for key in keys:
            yield
            if lost := self._store.get(key):
                (self._unreached if is_doubtful else self._unlinked)(key, lost)

    def _unreached(self, key: str, record: Record) -> None:
        """The report goes on showing a broken or moved link that the run has not seen."""
        if record.outcome == FAILED or record.location:
            record.unreached(self._run)
            self._store.put(key, record)

    def _unlinked(self, key: str, record: Record) -> None:
        record.unlinked(self._run)
        # After a change of flags, the page may live on under another key.
        renamed = self._store.get(self._session.key_of(Request(record.url)))
        if not (renamed and renamed.is_met_in(self._run)):
            self._gone(record)
        self._store.put(key, record)

    def _gone(self, record: Record) -> None:
        self._session.count("gone", record.is_present)
        record.gone(self._run)


def _parents_of(store: Store, record: Record) -> Iterator[tuple[str, Record]]:
    met = set()
    while record.parent not in met and (above := store.get(record.parent)):
        met.add(record.parent)
        yield record.parent, above
        record = above
