"""Running the policy over a link graph. Like pruning.py, this only moves links as it is told."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from .policy import Policy, Read, rank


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
    is_released: bool = False


class Simulation:
    def __init__(self, graph: Mapping[str, Page], starts: Sequence[str]) -> None:
        self.fetches = 0
        self.items: set[str] = set()
        self._graph = graph
        self._policy = Policy()
        self._queue: list[tuple[int, int, _Link]] = []
        self._numbers = count()
        self._seen = set(starts)
        # The feature for which each is held, by URL.
        self._held: dict[str, tuple[str, _Link]] = {}
        for url in starts:
            self._schedule(_Link(url, None, []))

    @property
    def skipped(self) -> Counter[str]:
        return Counter(feature for feature, _ in self._held.values())

    def run(self) -> Iterator[None]:
        """A generator, so that the reactor can run between its steps."""
        while self._queue:
            link = heapq.heappop(self._queue)[2]
            page = self._graph[link.url]
            is_judged = page.may_be_pruned and not link.is_released
            if feature := is_judged and self._policy.judge(link.url, page.callback)[0]:
                self._held[link.url] = feature, link
            else:
                yield from self._fetch(link, page)
            if not self._queue:
                yield from self._review(list(self._held))
            yield

    def _schedule(self, link: _Link) -> None:
        # Depth-first within a rank, as Scrapy goes by default.
        heapq.heappush(self._queue, (rank(link.url), -next(self._numbers), link))

    def _fetch(self, link: _Link, page: Page) -> Iterator[None]:
        self.fetches += 1
        self.items.update(page.items)
        self._policy.apply(["fetch", link.url, page.callback])
        lineage = self._policy.lineage(link.lineage, [link.url])
        links = [url for url in page.links if url in self._graph]
        for event in self._policy.events_of(
            Read(link.url, lineage, link.source, page.items, links)
        ):
            if features := self._policy.apply(event):
                urls = event[2:] if event[0] == "next" else self._held
                yield from self._review([u for u in urls if self._held.get(u, [""])[0] in features])
        for url in links:
            if url not in self._seen:
                self._seen.add(url)
                self._schedule(_Link(url, link.url, lineage))

    def _review(self, urls: list[str]) -> Iterator[None]:
        for url in urls:
            link = self._held.pop(url)[1]
            if feature := self._policy.judge_again(url, self._graph[url].callback):
                self._held[url] = feature, link
            else:
                self._schedule(link._replace(is_released=True))
            yield
