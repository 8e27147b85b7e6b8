"""Running the policy over a link graph. Like pruning.py, this only moves links as it is told."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from .policy import Link, Policy


@dataclass
class Page:
    #: A page that redirects has its target as its one link.
    links: list[str] = field(default_factory=list)
    items: list[str] = field(default_factory=list)
    callback: str = ""
    may_be_pruned: bool = True


class _Request(NamedTuple):
    link: Link
    lineage: list[str]
    is_released: bool = False


class Simulation:
    def __init__(self, graph: Mapping[str, Page], starts: Sequence[str]) -> None:
        self.fetches = 0
        self.items: set[str] = set()
        self._graph = graph
        self._policy = Policy()
        self._queue: list[tuple[int, int, _Request]] = []
        self._numbers = count()
        self._seen: set[str] = set()
        self._held: dict[str, list[_Request]] = defaultdict(list)
        self._follow(starts, "", [])

    @property
    def skipped(self) -> Counter[str]:
        return +Counter({feature: len(requests) for feature, requests in self._held.items()})

    def run(self) -> Iterator[None]:
        """A generator, so that the reactor can run between its steps."""
        while self._queue:
            request = heapq.heappop(self._queue)[2]
            is_judged = self._graph[request.link.url].may_be_pruned and not request.is_released
            if feature := is_judged and self._policy.judge(request.link)[0]:
                self._held[feature].append(request)
            else:
                yield from self._fetch(request)
            if not self._queue and self._policy.take_news():
                yield from self._review(list(self._held))
            yield

    def _follow(self, urls: Sequence[str], source: str, lineage: list[str]) -> None:
        for url in urls:
            if url in self._graph and url not in self._seen:
                self._seen.add(url)
                self._schedule(_Request(Link(url, self._graph[url].callback, source), lineage))

    def _schedule(self, request: _Request) -> None:
        # Depth-first within a rank, as Scrapy goes by default.
        rank = self._policy.queued(request.link)
        heapq.heappush(self._queue, (rank, -next(self._numbers), request))

    def _fetch(self, request: _Request) -> Iterator[None]:
        url, _, source = request.link
        self.fetches += 1
        self._policy.apply(["fetch", *request.link])
        lineage = self._policy.lineage(request.lineage, [url])
        for item in filter(self._policy.is_new, self._graph[url].items):
            self.items.add(item)
            yield from self._review(self._policy.apply(["item", item, lineage, source, url]))
        self._follow(self._graph[url].links, url, lineage)

    def _review(self, features: list[str]) -> Iterator[None]:
        for request in [one for feature in features for one in self._held.pop(feature, ())]:
            if feature := self._policy.judge_again(request.link):
                self._held[feature].append(request)
            else:
                self._schedule(request._replace(is_released=True))
            yield
