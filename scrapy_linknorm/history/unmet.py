"""The pages that a run has not met: which are still to be reached, and which are gone.

Both jobs go through the whole history, and yield after each page so that the reactor can run.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from scrapy import Request

from .record import HELD, PAGE, REDIRECT, PageRecord
from .runs import DAYS_AWAITED, DAYS_KEPT, DIVERTED, MICROSECONDS_A_DAY
from .session import Session
from .stores import HistoryStore
from .survey import Survey
from .verdict import EMPTIED, FAILED

_OK = range(200, 300)
#: A page is doubtful if it has lost so many item pages, and more than the run has met.
_MANY_PAGES = 10
#: So many item pages that were not reached may be a list.
_A_LIST = 3


def want_the_parents(
    store: HistoryStore, run: int, release: Callable[[PageRecord], None]
) -> Iterator[None]:
    """Have each page read through which an awaited one was found."""
    for _, record in store.pages():
        yield
        if record.is_met_in(run) or not record.is_awaited:
            continue
        below = record
        for key, above in _parents_of(store, record):
            if above.last.wanted == run or below.is_cut_off_from(above):
                break
            above.last.wanted = run
            store.put(key, above)
            if above.is_met_in(run):
                release(above)
                break
            below = above


class Losses:
    """Finds the pages that are gone: their parent was read, and has not asked for them."""

    def __init__(self, session: Session, store: HistoryStore, survey: Survey) -> None:
        self._session, self._store, self._survey = session, store, survey
        self._run = session.run
        # For each page that the run has read: the pages behind it that the run has not met.
        self._lost: dict[str, list[str]] = defaultdict(list)
        # For each unmet page with others behind it: the first page above it that was met.
        self._sources: dict[str, str | None] = {}
        # The sources that were reached by a temporary redirect.
        self._stand_ins: set[str] = set()
        #: The item pages of the last run or the last days that this run has not got to.
        self.unreached = 0
        #: The pages that would be gone, had the spider's arguments been as they were.
        self.out_of_scope = 0
        self.doubtful_example: tuple[str, str] | None = None

    def mark(self, pages: Iterable[tuple[str, PageRecord]], is_complete: bool) -> Iterator[None]:
        """In a complete run, it also removes the *pages* that no run has met for long."""
        for key, record in pages:
            yield
            if record.is_met_in(self._run):
                self._follow_redirect(key, record)
            elif is_complete:
                self._note_unmet(key, record)
        for source in list(self._lost):
            yield from self._doubt(source)
        for source, keys in self._lost.items():
            yield from self._give_up(source, keys)

    def _follow_redirect(self, key: str, record: PageRecord) -> None:
        if record.outcome == REDIRECT and record.is_present:
            end = self._store.with_targets(key)[-1][1]
            if end.is_met_in(self._run) and end.is_missing:
                self._gone(record)
                self._store.put(key, record)
            elif record.is_item_page and not (end.outcome in (PAGE, HELD) and end.result.items):
                self._session.counts[DIVERTED] += 1

    def _note_unmet(self, key: str, record: PageRecord) -> None:
        if record.last.met < self._run - DAYS_KEPT * MICROSECONDS_A_DAY:
            self._store.put(key, None)
        elif record.is_unlinked:
            return
        elif record.last.unreached == self._run or (source := self._source_of(record)) is None:
            self._count_as_unreached(record)
            self._unreached(key, record)
        elif self._session.scope in (record.scopes or [""]):
            self._lost[source].append(key)
        else:
            self.out_of_scope += record.is_present
            self._unreached(key, record)

    def _source_of(self, record: PageRecord) -> str | None:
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
            elif above.last.unreached != self._run:
                continue
            break
        self._sources |= dict.fromkeys(passed, source)
        return source

    def _if_it_has_answered(self, key: str) -> str | None:
        is_for_now = False
        for step_key, step in self._store.with_targets(key):
            is_read = step.outcome == PAGE and step.last.read == self._run and step.status in _OK
            if is_read or (step.is_missing and step.is_met_in(self._run)):
                self._stand_ins.update([step_key] if is_for_now else [])
                return step_key
            if step.outcome != REDIRECT:
                break
            is_for_now |= not step.is_alias
        return None

    def _doubt(self, source_key: str) -> Iterator[None]:
        """A source that may be a block page loses nothing, until the next run agrees."""
        source = self._store.get(source_key) or PageRecord("")
        lost_items = last_met = 0
        for record in filter(None, map(self._store.get, self._lost[source_key])):
            lost_items += record.is_item_page
            last_met = max(last_met, record.last.met)
            yield
        leading_on = self._survey.with_items if lost_items else self._survey.with_pages
        leads_on = (source.outcome == PAGE and source.result.items > 0) or source_key in leading_on
        has_lost_most = lost_items >= max(_MANY_PAGES, self._survey.item_pages_met + 1)
        is_sound = leads_on and not has_lost_most and not source.doubt_in(self._run)
        if is_sound or source.is_unlinked or last_met < source.last.emptied < self._run:
            return
        self._session.count("doubtful", not source.doubt_in(self._run))
        self.doubtful_example = source.url, source.doubt_in(self._run) or EMPTIED
        source.emptied(self._run)
        self._store.put(source_key, source)
        for key in self._lost.pop(source_key):
            yield
            if lost := self._store.get(key):
                self._count_as_unreached(lost)
                self._missed(key, lost)

    def _give_up(self, source_key: str, keys: list[str]) -> Iterator[None]:
        # Newcomers may have pushed them on to a list that the run has not read.
        may_have_moved = self.unreached >= _A_LIST and source_key in self._survey.with_newcomers
        is_unsure = may_have_moved or source_key in self._stand_ins
        for key in keys:
            yield
            if not (lost := self._store.get(key)):
                continue
            if is_unsure and not lost.last.met < lost.last.missed < self._run:
                self._missed(key, lost)
            else:
                self._unlinked(key, lost)

    def _count_as_unreached(self, record: PageRecord) -> None:
        is_recent = record.is_met_in(self._run - DAYS_AWAITED * MICROSECONDS_A_DAY)
        is_of_the_last_run = record.is_met_in(self._session.delivered_run)
        self.unreached += (
            record.is_item_page and record.is_present and (is_recent or is_of_the_last_run)
        )

    def _missed(self, key: str, record: PageRecord) -> None:
        record.last.missed = self._run
        self._store.put(key, record)
        self._unreached(key, record)

    def _unreached(self, key: str, record: PageRecord) -> None:
        """The report goes on showing a broken or moved link that the run has not seen."""
        if record.outcome == FAILED or record.location:
            record.last.unreached = self._run
            self._store.put(key, record)

    def _unlinked(self, key: str, record: PageRecord) -> None:
        record.last.unlinked = self._run
        # After a change of flags, the page may live on under another key.
        renamed = self._store.get(self._session.key_of(Request(record.url)))
        if not (renamed and renamed.is_met_in(self._run)):
            self._gone(record)
        self._store.put(key, record)

    def _gone(self, record: PageRecord) -> None:
        self._session.count("gone", record.is_present)
        record.gone(self._run)


def _parents_of(store: HistoryStore, record: PageRecord) -> Iterator[tuple[str, PageRecord]]:
    met = set()
    while record.parent not in met and (above := store.get(record.parent)):
        met.add(record.parent)
        yield record.parent, above
        record = above
