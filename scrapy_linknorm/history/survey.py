"""What can be told only from all the pages of a run: which are doubtful, and which lead to items.

Each job goes through the whole history, and yields after each page so that the reactor can run.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from ..runtime.recent import RecentSet
from .record import Record
from .stores import Store
from .verdict import Evidence, Verdict, verdict

_MAX_ITEMS_REMEMBERED = 250_000
_MAX_FIELDS = 1000


class Survey:
    def __init__(self, store: Store, run: int) -> None:
        self._store, self._run = store, run
        #: From how many pages each callback has taken one item.
        self.item_pages: Counter[str] = Counter()
        #: The keys of the pages through which the run has found any page, and an item page.
        self.with_pages: set[str] = set()
        self.with_items: set[str] = set()
        self._fields: dict[str, set[str]] = defaultdict(set)
        self._twins: set[tuple[str, str]] = set()

    def gather(self) -> Iterator[None]:
        seen = RecentSet(_MAX_ITEMS_REMEMBERED)
        for _, record in self._store.pages():
            yield
            if record.is_met_in(self._run) or record.unreached_run == self._run:
                self._note_parents(record)
            if record.items != 1 or record.is_alias:
                continue
            self.item_pages[record.callback] += 1
            fields, before = self._fields[record.callback], record.result_before
            if len(fields) < _MAX_FIELDS:
                fields.update(record.fields, before.fields if before and before.items == 1 else ())
            if record.content and not seen.add(item := (record.callback, record.content)):
                self._twins.add(item)

    def judge(self, since: int, tell: Callable[[Record, Verdict, Verdict], None]) -> Iterator[None]:
        """Judge the pages again that were read after the run *since*, and *tell* both verdicts."""
        for key, stale in self._store.pages():
            yield
            if not (since < stale.read_run <= self._run and stale.items and stale.content):
                continue
            first, second = self._verdicts(stale)
            is_newly_doubtful = second.doubt and not stale.doubt
            # Another worker may have changed it since the scan began.
            record = (is_newly_doubtful and self._store.get(key)) or stale
            if is_newly_doubtful and record.read_run == stale.read_run:
                record.judged(second)
                self._store.put(key, record)
            tell(record, first if is_newly_doubtful else second, second)

    def _verdicts(self, record: Record) -> tuple[Verdict, Verdict]:
        page = Evidence(record.result, record.result_before, same_doubt=record.same_doubt)
        known = self._fields[record.callback] - set(record.ignored)
        has_twins = (record.callback, record.content) in self._twins
        with_others = page._replace(
            lacks_a_field=not known <= record.fields.keys(), has_twins=has_twins
        )
        return verdict(page), verdict(with_others)

    def _note_parents(self, record: Record) -> None:
        self.with_pages.add(record.parent)
        key = record.parent
        while record.is_item_page and key not in self.with_items:
            self.with_items.add(key)
            key = parent.parent if (parent := self._store.get(key)) else key
