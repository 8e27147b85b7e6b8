"""Which views to prune, judged by web URLs and items alone.

A fetch is fruitful if it gave a new item, or was the first to link to a fruitful one.
A feature that has never been fruitful is pruned after 30 fetches; one that has been never is.
Only a view is pruned: a URL that is put together from parts which the crawl has tried. A URL with
a value of its own, such as an id or the number of a next page, picks a page and is fetched.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scrapy.utils.datatypes import LocalCache

from ..core.recent import RecentSet
from ..core.urls.narrow import Param
from .views import (
    MAX_SEGMENTS,
    Segments,
    View,
    combined_filters,
    counts_up,
    is_named_in,
    may_be_an_id,
    view_of,
)

FETCHES_BEFORE_PRUNING = 30
FETCHES_TO_CONFIRM = 5
#: A chain of pages with a pruned feature ends after this many, although each has a new value.
MAX_NEXT_PAGES = 200
#: Of features, of lists and of next pages.
MAX_ENTRIES = 20_000
RANKS = 16
_MAX_REMEMBERED = 250_000
_MAX_LINEAGE = 100
#: A parameter with more values than this may pick pages.
_FEW_VALUES = 12
_TRIES = 2
_SHORTEST_CUT_OFF = 10
_FIRST_SPOT_CHECK_GAP = 20
#: After this many the gap doubles, or the links of spot checks could keep a crawl going for ever.
_SPOT_CHECKS_AT_ONE_GAP = 10

#: What a crawl has found: a kind, and its facts. Journals store these.
Event = list[Any]


class Step(NamedTuple):
    """A request, as far as pruning goes by it."""

    url: str
    #: The name of one that the spider has chosen. It is empty for the default.
    callback: str = ""
    #: The URL of the page that first linked here, if any.
    source: str = ""


@dataclass
class Score:
    """How the fetches with one feature have fared."""

    fetches: int = 0
    is_fruitful: bool = False
    #: Of a name: how often it was fetched with each value, and on each long list, by their hashes.
    values: Counter[int] = field(default_factory=Counter)
    long_lists: Counter[int] = field(default_factory=Counter)
    spot_checks: int = 0
    since_spot_check: int = 0


class Policy:
    """Takes in the events of a crawl, and says which requests are fruitless views."""

    def __init__(self, pruned_before: Iterable[str] = ()) -> None:
        """An earlier crawl may have pruned some features."""
        self.records: dict[str, Score] = {}
        self.has_items = False
        self._has_news = False
        self._pruned_before = frozenset(pruned_before)
        self._items = RecentSet(_MAX_REMEMBERED)
        self._fetched = RecentSet(_MAX_REMEMBERED)
        self._item_pages = RecentSet(_MAX_REMEMBERED)
        self._queries = RecentSet(_MAX_REMEMBERED)
        # The paths that have been queued, and those at or below which a page was fruitful.
        self._paths = RecentSet(_MAX_REMEMBERED)
        self._fruitful_paths = RecentSet(_MAX_REMEMBERED)
        # How many pages in a row have led to each on its own path.
        self._next_pages: LocalCache[View, int] = LocalCache(MAX_ENTRIES)
        # To how many items each path was the first to link, and the most of any at each place.
        self._list_lengths: Counter[str] = Counter()
        self._longest: Counter[str] = Counter()

    def queued(self, link: Step) -> int:
        """Return its rank. Low ranks go first, so that a plain list finds an item before a view."""
        view = view_of(link.url)
        self._note_path(view, link.callback)
        depth = len(view.segments) if self._filters(view, link.callback) else 0
        return min(len(view.params) + depth, RANKS - 1)

    def judge(self, link: Step) -> tuple[str | None, bool]:
        """Return the feature for which to hold *link*, if any, and whether it is a spot check."""
        feature = self._pruned_feature(link)
        return (None, True) if feature and self._takes_spot_check(feature) else (feature, False)

    def judge_again(self, link: Step) -> str | None:
        """Return the feature for which a view that is held stays held."""
        feature = self._pruned_feature(link)
        if feature is None:
            # At once, so that a view which is released as a try does not release all its like.
            self._note_fetch(link)
        return feature

    def take_news(self) -> bool:
        """Whether anything has come up since the last call that may release held views."""
        has_news, self._has_news = self._has_news, False
        return has_news

    def lineage(self, inherited: Iterable[str], urls: Iterable[str]) -> list[str]:
        """Return the features yet to be fruitful, of a page and of those that led to it."""
        own = (feature for url in urls for feature in self._features(view_of(url)))
        return self._barren([*inherited, *own])[-_MAX_LINEAGE:]

    def is_new(self, item: str) -> bool:
        return item not in self._items

    def apply(self, event: Event) -> list[str]:
        """Return the pruned features that have turned out fruitful."""
        match event:
            case ["fetch", *link]:
                self._note_fetch(Step(*link))
            case ["item", item, lineage, *urls]:
                pruned = [f for f in lineage if self._is_pruned(f) or f in self._pruned_before]
                self._note_item(item, lineage, *urls)
                return pruned
        return []

    def _note_fetch(self, link: Step) -> None:
        view = view_of(link.url)
        self._note_path(view, link.callback)
        for name in {link.callback, ""}:
            self._fetched.add((view, name))
        for feature in self._features(view):
            if record := self._record(feature):
                record.fetches += 1
        for name, value in view.params:
            record = self.records.get(view.feature(name), Score())
            if len(record.values) <= _FEW_VALUES:
                record.values[hash(value)] += 1
            if self._needs_a_try_on_this_list(view, record):
                record.long_lists[hash(view.path)] += 1
        if view.params:
            self._queries.add((view.place, view.params))
            if link.source:
                self._note_step(view_of(link.source), view)

    def _note_step(self, source: View, view: View) -> None:
        if _continues(source, view):
            self._next_pages[view] = self._next_pages.get(source, 1) + 1
        elif source in self._next_pages and view.params.isdisjoint(source.params):
            # It leads to pages of another kind, so it is no empty page.
            self._has_news |= self._next_pages.pop(source) >= MAX_NEXT_PAGES

    def _note_path(self, view: View, callback: str) -> None:
        for name in {callback, ""}:
            self._paths.add((view.segments, name))

    def _note_item(self, item: str, lineage: list[str], source: str | None, url: str = "") -> None:
        """*lineage* has the features of the item's page, and of those that led to it."""
        self._items.add(item)
        self.has_items = self._has_news = True
        if url:
            self._item_pages.add(view_of(url))
        if source:
            self._note_list(view_of(source))
        for segments in (view_of(one).segments for one in (source, url) if one):
            for size in range(2, min(len(segments), MAX_SEGMENTS) + 1):
                self._fruitful_paths.add(segments[:size])
        for record in filter(None, map(self._record, lineage)):
            record.is_fruitful = True

    def _features(self, view: View) -> list[str]:
        """Return them, with the record of its path's filters brought up to date."""
        if not (filters := self._filters(view, "")):
            return view.features
        feature, plainer = filters
        # A single filter that was fruitful shows that the lists are cut off.
        record = self._record(feature)
        if record and not record.is_fruitful and any(p in self._fruitful_paths for p in plainer):
            record.is_fruitful = self._has_news = True
        return [*view.features, feature]

    def _filters(self, view: View, callback: str) -> tuple[str, list[Segments]] | None:
        return combined_filters(view.segments, lambda path: (path, callback) in self._paths)

    def _barren(self, features: Iterable[str]) -> list[str]:
        """Return those that have not been fruitful, each once."""
        records = ((feature, self.records.get(feature)) for feature in dict.fromkeys(features))
        return [feature for feature, record in records if not (record and record.is_fruitful)]

    def _pruned_feature(self, link: Step) -> str | None:
        view = view_of(link.url)
        pruned = self.has_items and next(filter(self._is_pruned, self._features(view)), None)
        return pruned if pruned and self._is_a_view(view, link) else None

    def _is_a_view(self, view: View, link: Step) -> bool:
        source = view_of(link.source) if link.source else None
        plainer = [one for one in view.plainer_ones() if (one, link.callback) in self._fetched]
        is_filtered = self._filters(view, link.callback) and not counts_up(link.source, link.url)
        if not (plainer or is_filtered):
            return False
        if (
            source
            and _continues(source, view)
            and self._next_pages.get(source, 0) >= MAX_NEXT_PAGES
        ):
            return True
        records = [self.records.get(view.feature(name), Score()) for name, _ in view.params]
        if any(self._needs_a_try_on_this_list(view, record) for record in records):
            return False
        is_of_an_item = source in self._item_pages
        repeated = {param for param in view.params if source and is_named_in(param, link.source)}
        # With the id of a page that has no item, a link may well lead on to the item.
        repeated = {param for param in repeated if is_of_an_item or not may_be_an_id(param[1])}
        # Such as the reply form for each comment, which adds an id to the URL of its article.
        if repeated and source in plainer and is_of_an_item:
            return True
        own = view.params.difference(repeated, *(one.params for one in plainer))
        return all(self._is_tried(param, view, source) for param in own)

    def _is_tried(self, param: Param, view: View, source: View | None) -> bool:
        name, value = param
        values = self.records.get(view.feature(name), Score()).values
        if len(values) <= _FEW_VALUES:
            return values[hash(value)] >= _TRIES
        # One of many may be a filter, such as a brand, if other paths have had the same query.
        # A link that only changes it leads to a next page, which this list may have alone.
        is_next = source is not None and name in dict(source.params)
        queries = (one.params for one in (view, *view.plainer_ones()) if param in one.params)
        return not is_next and any((view.place, query) in self._queries for query in queries)

    def _is_pruned(self, feature: str) -> bool:
        record = self.records.get(feature)
        needed = FETCHES_TO_CONFIRM if feature in self._pruned_before else FETCHES_BEFORE_PRUNING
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

    def _needs_a_try_on_this_list(self, view: View, record: Score) -> bool:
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

    def _record(self, feature: str) -> Score | None:
        if feature not in self.records and len(self.records) < MAX_ENTRIES:
            self.records[feature] = Score()
        return self.records.get(feature)


def _continues(source: View, view: View) -> bool:
    return source.path == view.path and dict(source.params).keys() == dict(view.params).keys()
