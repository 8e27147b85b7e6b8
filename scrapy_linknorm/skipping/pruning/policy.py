"""Which views to prune, judged by URLs and items alone.

A fetch is fruitful if it gave a new item, or was the first to link to a fruitful one.
A feature that has never been fruitful is pruned after 30 fetches; one that has been never is.
Only a view is pruned: a URL whose path was fetched with just some of its parameters, or none.
Each value of a parameter is tried first, and a next page is followed.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from ...recent import RecentSet
from ...urls.narrow import Param
from ...urls.spelling import is_param, spelling_of

FETCHES_BEFORE_PRUNING = 30
FETCHES_TO_CONFIRM = 5
#: A chain of next pages ends after this many, unless it has been fruitful.
MAX_NEXT_PAGES = 200
MAX_FEATURES = 20_000
MAX_REMEMBERED = 250_000
_TRIES_OF_A_VALUE = 2
#: Past this many values of a parameter, no further one is tried. The second is for a lone one.
_FEW_VALUES, _MANY_VALUES = 12, 100
_MAX_PARAMS = 8
_DIGITS = re.compile(r"\d+")


class View(NamedTuple):
    #: The host, the first segment of the path without its numbers, and the depth of the path.
    place: str
    path: str
    params: frozenset[Param]

    def feature(self, name: str, value: str | None = None) -> str:
        return f"{self.place}?{name}" if value is None else f"{self.place}?{name}={value}"

    @property
    def features(self) -> list[str]:
        """Each name, and each name with a value that has no digits."""
        names = {self.feature(name) for name, _ in self.params}
        words = {self.feature(*param) for param in self.params if not _DIGITS.search(param[1])}
        return sorted(names) + sorted(words)


@lru_cache(maxsize=1024)
def view_of(url: str) -> View:
    """Take a web URL apart.

    >>> view_of("https://example.com/shop12/hats?sort=price&page=2").features
    ['example.com/shop#/*?page', 'example.com/shop#/*?sort', 'example.com/shop#/*?sort=price']
    """
    spelling = spelling_of(url)
    host = spelling.family.split("/")[2].rpartition("@")[2]
    first, *rest = spelling.path.strip("/").split("/")
    params = (
        (name[1:], value)
        for name in filter(is_param, spelling.traits)
        for value in spelling.traits[name]
    )
    place = f"{host}/{_DIGITS.sub('#', first)}" + "/*" * len(rest)
    return View(place, spelling.family, frozenset(params))


@dataclass
class Record:
    fetches: int = 0
    is_fruitful: bool = False
    #: Of a name: how often each of its values was fetched, by their hashes.
    values: Counter[int] = field(default_factory=Counter)


class Policy:
    def __init__(self) -> None:
        self.records: dict[str, Record] = {}
        self.has_items = False
        #: The features that an earlier crawl has pruned.
        self.pruned_before: set[str] = set()
        self._items = RecentSet(MAX_REMEMBERED)
        self._fetched = RecentSet(MAX_REMEMBERED)
        # How many next pages in a row have led to each.
        self._next_pages: dict[View, int] = {}

    def note_fetch(self, url: str) -> None:
        view = view_of(url)
        self._fetched.add((view.path, view.params))
        for feature in view.features:
            if record := self._record(feature):
                record.fetches += 1
        for name, value in view.params:
            record = self.records.get(view.feature(name))
            if record and len(record.values) <= _MANY_VALUES:
                record.values[hash(value)] += 1

    def is_new(self, item: str) -> bool:
        return item not in self._items

    def note_item(self, item: str, lineage: Iterable[str]) -> list[str]:
        """Take in a new item, and return the features that it has made fruitful.

        *lineage* has those of the item's page, and of each page that first linked the way there.
        """
        self._items.add(item)
        self.has_items = True
        features = self.barren(lineage)
        for feature in features:
            if record := self._record(feature):
                record.is_fruitful = True
        return features

    def barren(self, features: Iterable[str]) -> list[str]:
        """Return those that have not been fruitful, each once."""
        records = ((feature, self.records.get(feature)) for feature in dict.fromkeys(features))
        return [feature for feature, record in records if not (record and record.is_fruitful)]

    def is_new_next_page(self, page_url: str, url: str) -> bool:
        page, link = view_of(page_url), view_of(url)
        if link in self._next_pages or (link.path, link.params) in self._fetched:
            return False
        has_an_end = self._next_pages.get(page, 0) >= MAX_NEXT_PAGES
        return _counts_up(page, link) and bool(self.barren(link.features)) and not has_an_end

    def note_next_page(self, page_url: str, url: str) -> None:
        self._next_pages[view_of(url)] = self._next_pages.get(view_of(page_url), 0) + 1
        if len(self._next_pages) > MAX_FEATURES:
            del self._next_pages[next(iter(self._next_pages))]

    def pruned_feature(self, url: str) -> str | None:
        """Return the feature for which to hold *url*, if any."""
        if not self.has_items or "?" not in url or (view := view_of(url)) in self._next_pages:
            return None
        pruned = next(filter(self.is_pruned, view.features), None)
        return (
            pruned
            if pruned and self._is_a_view(view) and not self._has_untried_value(view)
            else None
        )

    def is_pruned(self, feature: str) -> bool:
        record = self.records.get(feature)
        needed = FETCHES_TO_CONFIRM if feature in self.pruned_before else FETCHES_BEFORE_PRUNING
        return bool(record and not record.is_fruitful and record.fetches >= needed)

    def _is_a_view(self, view: View) -> bool:
        sizes = range(len(view.params) if len(view.params) <= _MAX_PARAMS else 2)
        parts = (part for size in sizes for part in combinations(view.params, size))
        return any((view.path, frozenset(part)) in self._fetched for part in parts)

    def _has_untried_value(self, view: View) -> bool:
        most_values = _MANY_VALUES if len(view.params) == 1 else _FEW_VALUES
        for name, value in view.params:
            record = self.records.get(view.feature(name), Record())
            if len(record.values) <= most_values and record.values[hash(value)] < _TRIES_OF_A_VALUE:
                return True
        return False

    def _record(self, feature: str) -> Record | None:
        if feature not in self.records and len(self.records) < MAX_FEATURES:
            self.records[feature] = Record()
        return self.records.get(feature)


def _counts_up(page: View, link: View) -> bool:
    """Whether *link* raises one number of *page* by one, or by a step of which it is a multiple."""
    gone, added = page.params - link.params, link.params - page.params
    if page.path != link.path or len(gone) != 1 or len(added) != 1:
        return False
    (name, old), (new_name, new) = *gone, *added
    if name != new_name or not all(n.isascii() and n.isdigit() and len(n) < 10 for n in (old, new)):
        return False
    step = int(new) - int(old)
    return step > 0 and int(old) % step == 0
