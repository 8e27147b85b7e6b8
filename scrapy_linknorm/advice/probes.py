"""Choosing the extra requests that would tell most about a site."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

from ..urls.domains import Domains
from ..urls.merging import split_url
from ..urls.whatwg import WEB_PREFIXES
from .ledger import MIN_PAGES, RULED_OUT, UNKNOWN
from .sites import Site
from .traits import SCHEME, SLASH, WWW, bare_host, without
from .visit import Visit
from .weighing import Weighing

_MAX_TRIES_FOR_A_VERDICT = 3 * MIN_PAGES
_T = TypeVar("_T")


class Prober:
    """Plans the probes of one site, a round at a time."""

    def __init__(self, site: Site, domains: Domains, limit_per_host: int) -> None:
        self._site = site
        self._domains = domains
        self._limit = limit_per_host
        self._asked: set[str] = set()
        self._tries: Counter[tuple[str, str]] = Counter()

    def next_round(self) -> list[str]:
        """Return the URLs to fetch now, or none when the budget or the questions are spent."""
        site = self._site
        if not site.visits or all(site.probes_by_host[h] >= self._limit for h in site.ledgers):
            return []
        if targets := self._take(self._redirect_targets(), self._limit):
            return targets
        merged = list(_interleave(site.merged.values()))
        # Flags that are on may be losing pages right now, so they go first.
        if not self._asked and (urls := self._take(merged, (self._limit + 1) // 2)):
            return urls
        weighing = site.weigh()
        questions = self._questions(weighing)
        for (host, trait), variants in questions.items():
            tries = self._tries[host, trait]
            if weighing.verdicts[host].of(trait) == UNKNOWN and tries < _MAX_TRIES_FOR_A_VERDICT:
                tally = weighing.ledgers[host].tallies.get(trait)
                # Most parameters select content, and one probe shows that.
                wanted = max(MIN_PAGES - len(tally.pages), 1) if tally and tries else 1
                if urls := self._take(variants, wanted):
                    self._tries[host, trait] += len(urls)
                    return urls
        # What is left goes into looking for counter-examples.
        return self._take(chain(merged, _interleave(questions.values())), self._limit)

    def _redirect_targets(self) -> list[str]:
        return [
            visit.target.url
            for visit in self._site.visits.values()
            if visit.is_probe
            and visit.target
            and bare_host(visit.target.key) == bare_host(visit.key)
        ]

    def _questions(self, weighing: Weighing) -> dict[tuple[str, str], Iterator[str]]:
        """Map each host and trait that is not ruled out to variants, the commonest trait first."""
        pages = [v for v in self._site.visits.values() if not v.is_probe and weighing.is_telling(v)]
        origins = {split_url(visit.key)[0] for visit in self._site.visits.values()}
        holders: dict[tuple[str, str], list[Visit]] = defaultdict(list)
        for visit in _spread(pages):
            for trait in {*visit.traits, SLASH}:
                holders[visit.host, trait].append(visit)
        ranked = sorted(holders, key=lambda entry: (entry[1] == SLASH, -len(holders[entry]), entry))
        return {
            (host, trait): _variants(holders[host, trait], trait, origins)
            for host, trait in ranked
            if weighing.verdicts[host].of(trait) != RULED_OUT
            and (trait == SLASH or trait in weighing.ledgers[host].tallies)
        }

    def _take(self, urls: Iterable[str], count: int) -> list[str]:
        return list(islice(filter(self._book, urls), count))

    def _book(self, url: str) -> bool:
        if not url.startswith(WEB_PREFIXES):
            return False
        probe, site = Visit(url, self._domains), self._site
        if probe.key in site.visits or probe.key in self._asked:
            return False
        if site.probes_by_host[probe.host] >= self._limit:
            return False
        self._asked.add(probe.key)
        site.probes_by_host[probe.host] += 1
        return True


def _variants(visits: list[Visit], trait: str, origins: set[str]) -> Iterator[str]:
    for visit in visits:
        url = visit.url.partition("#")[0]
        origin, path, query = split_url(url)
        if trait in visit.traits:
            variant = without(url, trait)
            # A probe goes to no host or port that the crawl has not been to.
            if variant and (trait not in {WWW, SCHEME} or split_url(variant)[0] in origins):
                yield variant
        elif not path.endswith("/") and "." not in path.rpartition("/")[2]:
            yield f"{origin}{path}/{query}"


def _spread(visits: list[Visit]) -> Iterator[Visit]:
    """Order visits so that each section of the site and each family gets its turn early."""
    sections: dict[str, dict[str, list[Visit]]] = defaultdict(lambda: defaultdict(list))
    for visit in visits:
        sections[split_url(visit.family)[1].split("/")[1]][visit.family].append(visit)
    return _interleave(_interleave(families.values()) for families in sections.values())


def _interleave(sequences: Iterable[Iterable[_T]]) -> Iterator[_T]:
    turns = deque(map(iter, sequences))
    while turns:
        turn = turns.popleft()
        for entry in islice(turn, 1):
            turns.append(turn)
            yield entry
