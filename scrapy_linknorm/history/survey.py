"""What takes all the pages of a run to tell: which are doubtful, and which lead to items."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from ..core.recent import RecentSet
from .chains import Chains, Referrers
from .record import REDIRECT, PageRecord
from .result import Result, lost_fields
from .stores import HistoryStore
from .verdict import Evidence, Verdict, verdict

_MAX_ITEMS_REMEMBERED = 250_000
_MAX_FIELDS = 1000
_SEVERAL = 5
# A callback, and a digest of what the page has added to its item.
_Item = tuple[str, str]
_Tell = Callable[[PageRecord, Verdict, Verdict], None]


class Survey:
    """Compares the pages of a run with each other."""

    def __init__(self, store: HistoryStore, since: int, run: int, referrers: Referrers) -> None:
        """It judges the pages that were read after the run *since*."""
        self._store, self._since, self.run = store, since, run
        #: From how many pages each callback has taken one item.
        self.item_pages: Counter[str] = Counter()
        #: The keys of the pages through which the run has found any page, and an item page.
        self.with_pages: set[str] = set()
        self.with_items: set[str] = set()
        #: The keys of the pages that lead to a page to which they did not lead before.
        self.with_newcomers: set[str] = set()
        self.item_pages_met = 0
        self._chains = Chains(referrers, store.get)
        self._in_chains: set[str] = set()
        self._fields: dict[str, set[str]] = defaultdict(set)
        self._items_seen = RecentSet(_MAX_ITEMS_REMEMBERED)
        self._twins: set[_Item] = set()
        # What the pages that now give an item have given before.
        self._earlier: dict[_Item, set[str]] = defaultdict(set)
        # For each callback: how many pages were read again, and how many have lost each field.
        self._read_again: Counter[str] = Counter()
        self._losses: Counter[tuple[str, str]] = Counter()

    def gather(self) -> Iterator[None]:
        """Go through the whole history. It yields after each page, so that the reactor can run."""
        for key, record in self._store.pages():
            yield
            is_met = record.is_met_in(self.run)
            if is_met or record.last.unreached == self.run:
                self._note_parents(record)
            if is_met and record.outcome == REDIRECT:
                self._note_item(self._store.with_targets(key)[-1][1], record.result)
            elif record.result.items == 1 and not record.is_alias:
                self._note_item_page(record)
                if is_met or record.is_in_a_chain:
                    self._chains.note(key, record)
        self._in_chains = self._chains.keys()

    def _note_item_page(self, record: PageRecord) -> None:
        self.item_pages[record.asked.callback] += 1
        fields, before = self._fields[record.asked.callback], record.result_before
        if len(fields) < _MAX_FIELDS:
            fields.update(
                record.result.fields, before.fields if before and before.items == 1 else ()
            )
        is_read_again = before is not None and record.last.read > self._since
        # A page that has moved would be a twin of its old self.
        if record.is_met_in(self.run):
            self._note_item(record, before if is_read_again else None)
        if is_read_again:
            self._read_again[record.asked.callback] += 1
            self._losses.update(_lost_fields(record))

    def _note_item(self, record: PageRecord, before: Result | None) -> None:
        if record.result.items != 1:
            return
        if not self._items_seen.add(item := (record.asked.callback, record.result.content)):
            self._twins.add(item)
        has_differed = before and before.items and before.content != record.result.content
        if before and has_differed and len(self._earlier[item]) < _SEVERAL:
            self._earlier[item].add(before.content)

    def judge(self, key: str, stale: PageRecord, tell: _Tell) -> PageRecord:
        """Judge a page again, *tell* both verdicts, and return its record as it is now."""
        if stale.is_in_a_chain != (key in self._in_chains):
            stale = self._store.get(key) or stale
            stale.is_in_a_chain = key in self._in_chains
            self._store.put(key, stale)
        is_unjudged = self._since < stale.last.read <= self.run
        if not (is_unjudged and stale.result.fields):
            return stale
        page = Evidence(stale.result, stale.result_before, same_doubt=stale.same_doubt)
        second = verdict(self._with_the_others(page, stale))
        if not second.doubt or stale.doubt:
            tell(stale, second, second)
            return stale
        # Another worker may have changed it since the scan began.
        record = self._store.get(key) or stale
        if record.last.read == stale.last.read:
            record.judged(second)
            self._store.put(key, record)
        tell(record, verdict(page), second)
        return record

    def _with_the_others(self, page: Evidence, record: PageRecord) -> Evidence:
        item = record.asked.callback, record.result.content
        # Without twins or losses, the other pages cannot change the verdict.
        if not (self._losses or item in self._twins):
            return page
        known = self._fields[record.asked.callback] - set(record.result.ignored)
        most = max(self._read_again[record.asked.callback] / 2, _SEVERAL)
        return page._replace(
            lacks_a_field=not known <= record.result.fields.keys(),
            has_twins=item in self._twins,
            twins_have_differed=len(self._earlier.get(item, ())) >= _SEVERAL,
            shares_a_loss=any(self._losses[field] >= most for field in _lost_fields(record)),
        )

    def _note_parents(self, record: PageRecord) -> None:
        self.with_pages.add(record.parent)
        if record.last.moved == self.run:
            self.with_newcomers.add(record.parent)
        self.item_pages_met += record.is_item_page
        key = record.parent
        while record.is_item_page and key not in self.with_items:
            self.with_items.add(key)
            key = parent.parent if (parent := self._store.get(key)) else key


def _lost_fields(record: PageRecord) -> list[tuple[str, str]]:
    return [
        (record.asked.callback, name) for name in lost_fields(record.result_before, record.result)
    ]
