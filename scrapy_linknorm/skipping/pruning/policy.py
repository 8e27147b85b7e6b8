"""Which views to prune, judged by web URLs and items alone.

A fetch is fruitful if it gave a new item, or was the first to link to a fruitful one.
A feature that has never been fruitful is pruned after 30 fetches; one that has been never is.
Only a view is pruned: a URL whose path was fetched with just some of its parameters, or none.
Each value of a parameter is tried first, and so is a filter on a list that may be cut off.
A next page is followed.

A *callback* here is the name of one that the spider has chosen, and is empty for its default.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...runtime.recent import RecentSet
from .views import View, view_of

FETCHES_BEFORE_PRUNING = 30
FETCHES_TO_CONFIRM = 5
#: A chain of next pages ends after this many, unless it has been fruitful.
MAX_NEXT_PAGES = 200
#: Of features, of lists and of next pages.
MAX_ENTRIES = 20_000
_MAX_REMEMBERED = 250_000
_TRIES = 2
#: Past this many values of a parameter, no further one is tried. The second is for a lone one.
_FEW_VALUES, _MANY_VALUES = 12, 50
_SHORTEST_CUT_OFF = 10
_FIRST_SPOT_CHECK_GAP = 20
#: After this many the gap doubles, or the links of spot checks could keep a crawl going for ever.
_SPOT_CHECKS_AT_ONE_GAP = 10
_MAX_LINEAGE = 100
RANKS = 16

#: What a crawl has found: a kind, and its facts. Journals store these.
Event = list[Any]


class Read(NamedTuple):
    """A page that the spider has read."""

    url: str
    lineage: list[str]
    linked_from: str | None
    #: Their identities.
    items: Iterable[str]
    links: Iterable[str]


@dataclass
class Record:
    fetches: int = 0
    is_fruitful: bool = False
    #: Of a name: how often it was fetched with each value, and on each long list, by their hashes.
    values: Counter[int] = field(default_factory=Counter)
    long_lists: Counter[int] = field(default_factory=Counter)
    spot_checks: int = 0
    since_spot_check: int = 0


class Policy:
    def __init__(self, pruned_before: Iterable[str] = ()) -> None:
        """An earlier crawl may have pruned some features."""
        self.records: dict[str, Record] = {}
        self.has_items = False
        self.pruned_before = frozenset(pruned_before)
        self._items = RecentSet(_MAX_REMEMBERED)
        self._fetched = RecentSet(_MAX_REMEMBERED)
        # How many next pages in a row have led to each.
        self._next_pages: dict[View, int] = {}
        # To how many items each path was the first to link, and the most of any at each place.
        self._list_lengths: Counter[str] = Counter()
        self._longest: Counter[str] = Counter()

    def judge(self, url: str, callback: str) -> tuple[str | None, bool]:
        """Return the feature for which to hold *url*, if any, and whether it is a spot check."""
        feature = self._pruned_feature(url, callback)
        return (None, True) if feature and self._takes_spot_check(feature) else (feature, False)

    def judge_again(self, url: str, callback: str) -> str | None:
        """Return the feature for which a view that is held stays held."""
        feature = self._pruned_feature(url, callback)
        if feature is None:
            # At once, so that a view which is released as a try does not release all its like.
            self._note_fetch(url, callback)
        return feature

    def lineage(self, inherited: Iterable[str], urls: Iterable[str]) -> list[str]:
        """Return the features that are yet to be fruitful, of a page and of the path to it."""
        own = (feature for url in urls for feature in view_of(url).features)
        return self._barren([*inherited, *own])[-_MAX_LINEAGE:]

    def events_of(self, page: Read) -> Iterator[Event]:
        """Each event has to be applied before the next is taken."""
        for item in page.items:
            if item not in self._items:
                yield ["item", item, page.lineage, page.linked_from]
        path, question_mark, _ = page.url.partition("?")
        if question_mark:
            links = dict.fromkeys(url for url in page.links if url.startswith(f"{path}?"))
            yield from (["next", page.url, url] for url in self._next_links(page.url, links))

    def apply(self, event: Event) -> list[str]:
        """Return the pruned features under which requests may now have to be released."""
        match event:
            case ["fetch", url, callback]:
                self._note_fetch(url, callback)
            case ["item", item, lineage, linked_from]:
                pruned = [f for f in lineage if self._is_pruned(f) or f in self.pruned_before]
                return [f for f in self._note_item(item, lineage, linked_from) if f in pruned]
            case ["next", page_url, url, *_]:
                self._note_next_page(page_url, url)
                return list(filter(self._is_pruned, view_of(url).features))
        return []

    def _note_fetch(self, url: str, callback: str = "") -> None:
        view = view_of(url)
        for name in {callback, ""}:
            self._fetched.add((view, name))
        for feature in view.features:
            if record := self._record(feature):
                record.fetches += 1
        for name, value in view.params:
            record = self.records.get(view.feature(name), Record())
            if len(record.values) <= _MANY_VALUES:
                record.values[hash(value)] += 1
            if self._needs_a_try_on_this_list(view, record):
                record.long_lists[hash(view.path)] += 1

    def _note_item(self, item: str, lineage: Iterable[str], linked_from: str | None) -> list[str]:
        """Take in a new item, and return the features that it has made fruitful.

        *lineage* has those of the item's page, and of each page that first linked to it in turn.
        """
        self._items.add(item)
        self.has_items = True
        if linked_from:
            self._note_list(view_of(linked_from))
        features = self._barren(lineage)
        for feature in features:
            if record := self._record(feature):
                record.is_fruitful = True
        return features

    def _barren(self, features: Iterable[str]) -> list[str]:
        """Return those that have not been fruitful, each once."""
        records = ((feature, self.records.get(feature)) for feature in dict.fromkeys(features))
        return [feature for feature, record in records if not (record and record.is_fruitful)]

    def _next_links(self, page_url: str, links: Iterable[str]) -> list[str]:
        """Return the links that go on along a counter or a cursor, and could be pruned."""
        page = view_of(page_url)
        if self._next_pages.get(page, 0) >= MAX_NEXT_PAGES:
            return []
        by_name: dict[str, dict[View, str]] = defaultdict(dict)
        found = []
        for url in links:
            link = view_of(url)
            if (link, "") in self._fetched or not (change := page.change_to(link)):
                continue
            name, old, new = change
            # One with few values is a filter, or a short list whose pages are tried anyway.
            if len(self.records.get(page.feature(name), Record()).values) > _FEW_VALUES:
                by_name[name][link] = url
                if old.isdecimal() and len(old) < _MANY_VALUES and new == str(int(old) + 1):
                    found.append(url)
        # A page that leads on by only one or two links is a step of a chain, whatever it counts.
        found += [url for urls in by_name.values() if len(urls) <= 2 for url in urls.values()]
        unnoted = (url for url in dict.fromkeys(found) if view_of(url) not in self._next_pages)
        return [url for url in unnoted if self._barren(view_of(url).features)]

    def _note_next_page(self, page_url: str, url: str) -> None:
        self._next_pages[view_of(url)] = self._next_pages.get(view_of(page_url), 0) + 1
        if len(self._next_pages) > MAX_ENTRIES:
            del self._next_pages[next(iter(self._next_pages))]

    def _pruned_feature(self, url: str, callback: str = "") -> str | None:
        """Return the feature for which to hold *url*, if any."""
        if not self.has_items or "?" not in url or (view := view_of(url)) in self._next_pages:
            return None
        pruned = next(filter(self._is_pruned, view.features), None)
        if pruned is None or self._needs_a_try(view):
            return None
        is_a_view = any((plainer, callback) in self._fetched for plainer in view.plainer_ones())
        return pruned if is_a_view else None

    def _is_pruned(self, feature: str) -> bool:
        record = self.records.get(feature)
        needed = FETCHES_TO_CONFIRM if feature in self.pruned_before else FETCHES_BEFORE_PRUNING
        return bool(record and not record.is_fruitful and record.fetches >= needed)

    def _takes_spot_check(self, feature: str) -> bool:
        """Count a view that is about to be held, and say whether to fetch it all the same."""
        record = self.records[feature]
        record.since_spot_check += 1
        gap = _FIRST_SPOT_CHECK_GAP * 2 ** (record.spot_checks // _SPOT_CHECKS_AT_ONE_GAP)
        if record.since_spot_check < gap:
            return False
        record.since_spot_check = 0
        record.spot_checks += 1
        return True

    def _needs_a_try(self, view: View) -> bool:
        most_values = _MANY_VALUES if len(view.params) == 1 else _FEW_VALUES
        for name, value in view.params:
            record = self.records.get(view.feature(name), Record())
            is_untried = len(record.values) <= most_values and record.values[hash(value)] < _TRIES
            if is_untried or self._needs_a_try_on_this_list(view, record):
                return True
        return False

    def _needs_a_try_on_this_list(self, view: View, record: Record) -> bool:
        """The longest lists of a place may be cut off, so that a filter shows more of them."""
        is_long = self._list_lengths[view.path] >= max(self._longest[view.place], _SHORTEST_CUT_OFF)
        has_tries = record.long_lists.total() < FETCHES_BEFORE_PRUNING and not record.is_fruitful
        return is_long and has_tries and record.long_lists[hash(view.path)] < _TRIES

    def _note_list(self, page: View) -> None:
        if page.path in self._list_lengths or len(self._list_lengths) < MAX_ENTRIES:
            self._list_lengths[page.path] += 1
            self._longest[page.place] = max(
                self._longest[page.place], self._list_lengths[page.path]
            )

    def _record(self, feature: str) -> Record | None:
        if feature not in self.records and len(self.records) < MAX_ENTRIES:
            self.records[feature] = Record()
        return self.records.get(feature)


def rank(url: str) -> int:
    """URLs with fewer parameters go first, so that a plain list finds an item before a view."""
    return min(len(view_of(url).params), RANKS - 1) if "?" in url else 0
