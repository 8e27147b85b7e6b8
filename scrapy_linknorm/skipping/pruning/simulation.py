"""Running the policy over a link graph, as a crawl with pruning would."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from .policy import Policy
from .views import view_of


@dataclass
class Page:
    #: A page that redirects has its target as its one link.
    links: list[str] = field(default_factory=list)
    items: list[str] = field(default_factory=list)
    callback: str = ""
    may_be_pruned: bool = True


class _Link(NamedTuple):
    url: str
    source: str | None
    lineage: list[str]


class Simulation:
    def __init__(self, graph: Mapping[str, Page], starts: Sequence[str]) -> None:
        self.fetches = 0
        self.items: set[str] = set()
        self._graph = graph
        self._policy = Policy()
        self._queue: list[tuple[int, int, _Link]] = []
        self._numbers = count()
        self._seen = set(starts)
        self._held: dict[str, dict[str, _Link]] = defaultdict(dict)
        for url in starts:
            self._schedule(_Link(url, None, []))

    @property
    def skipped(self) -> Counter[str]:
        return +Counter({feature: len(links) for feature, links in self._held.items()})

    def run(self) -> Iterator[None]:
        """A generator, so that the reactor can run between its steps."""
        while self._queue:
            link = heapq.heappop(self._queue)[2]
            page = self._graph[link.url]
            feature = page.may_be_pruned and self._policy.pruned_feature(link.url, page.callback)
            if feature and not self._policy.takes_spot_check(feature):
                self._held[feature][link.url] = link
            else:
                self._fetch(link, page)
            yield

    def _schedule(self, link: _Link) -> None:
        # Fewer parameters first, and otherwise depth-first.
        heapq.heappush(self._queue, (len(view_of(link.url).params), -next(self._numbers), link))

    def _fetch(self, link: _Link, page: Page) -> None:
        policy = self._policy
        self.fetches += 1
        policy.note_fetch(link.url, page.callback)
        lineage = policy.barren([*link.lineage, *view_of(link.url).features])
        for item in filter(policy.is_new, page.items):
            self.items.add(item)
            for feature in policy.note_item(item, lineage, link.source):
                for held in self._held.pop(feature, {}).values():
                    self._schedule(held)
        links = [url for url in page.links if url in self._graph]
        for url in policy.next_pages(link.url, links) if "?" in link.url else ():
            policy.note_next_page(link.url, url)
            for feature in view_of(url).features:
                if url in self._held.get(feature, ()):
                    self._schedule(self._held[feature].pop(url))
        for url in links:
            if url not in self._seen:
                self._seen.add(url)
                self._schedule(_Link(url, link.url, lineage))
