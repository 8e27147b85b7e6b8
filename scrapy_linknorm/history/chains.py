"""Finding chains, such as the pages of an API: each is reached only through the one before.

A chain is a list whatever it yields, since its rows move from page to page, and its end moves on.
"""

from collections.abc import Callable
from functools import lru_cache

from scrapy.utils.datatypes import LocalCache

from ..core.recent import RecentSet
from ..core.urls.masking import masked
from ..watch.facts import PARENT
from ..watch.visit import Visit
from .record import PageRecord

#: A page that is forgotten may pass for a part of a chain, which only costs its fetch.
_MAX_URLS = 250_000


class Referrers:
    """Knows the URLs to which this process has found more than one way."""

    def __init__(self) -> None:
        self._first: LocalCache[int, int] = LocalCache(_MAX_URLS)
        self._with_several = RecentSet(_MAX_URLS)

    def note(self, visit: Visit) -> None:
        page, way_back = hash(visit.facts.url), visit.meta.get(PARENT)
        for link in visit.links:
            url = link.request.url
            if hash(url) not in self._first:
                self._first[hash(url)] = page
            elif self._first[hash(url)] != page and url not in (way_back, visit.facts.url):
                self._with_several.add(masked(url))

    def are_several_for(self, record: PageRecord) -> bool:
        return record.url in self._with_several


class Chains:
    """Is shown each item page of a run, and then says which of them are in chains."""

    def __init__(self, referrers: Referrers, get: Callable[[str], PageRecord | None]) -> None:
        self._referrers, self._get = referrers, lru_cache(maxsize=1000)(get)
        # For a page that only an item page of its own callback leads to: the key of that page.
        self._steps: dict[str, str] = {}
        self._within_one_path: set[str] = set()

    def note(self, key: str, record: PageRecord) -> None:
        if self._referrers.are_several_for(record):
            return
        above_key, above = record.parent, self._get(record.parent)
        if above and above.is_item_page and above.asked.callback == record.asked.callback:
            self._steps[key] = above_key
            if above.url.partition("?")[0] == record.url.partition("?")[0]:
                self._within_one_path.update((key, above_key))

    def keys(self) -> set[str]:
        """One step alone may be that from a product to a variant, unless only the query differs."""
        found = set(self._within_one_path)
        for key, above in self._steps.items():
            if above in self._steps:
                found.update((key, above, self._steps[above]))
        return found
