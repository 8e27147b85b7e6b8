"""Choosing the extra requests that would tell most about a site."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from ..urls.keys import exact_key
from ..urls.merging import split_url
from ..urls.whatwg import WEB_PREFIXES
from .ledger import MIN_PAGES, MIN_PAIRS_OF_ONE_PAGE
from .pairs import Pair
from .rules import ANYWHERE, Rule
from .site import Site
from .traits import SCHEME, SLASH, WWW, is_param, without
from .visit import End, Visit

_MAX_TRIES_IN_VAIN = 2
_EXTRA_CHECKS_OF_A_RULE = 2
_MAX_SECOND_FETCHES_FOR_A_RULE = 2
_T = TypeVar("_T")


def worth_a_second_fetch(
    site: Site, rules: Iterable[Rule], least: int, share: float = 0
) -> Visit | None:
    """Return a page whose noise may be all that stands in the way of *least* agreeing pairs.

    At least this *share* of the pairs must be in doubt.
    """
    tallies = [(rule, tally) for rule in rules if (tally := site.ledger.tallies.get(rule))]
    for rule, tally in sorted(tallies, key=lambda entry: -entry[1].pairs - len(entry[1].doubts)):
        if tally.refutations or tally.pairs + len(tally.doubts) < least:
            continue
        site.ledger.review(rule)
        if len(tally.doubts) < share * (tally.pairs + len(tally.doubts)):
            continue
        if all(pair.may_be_noise for pair in tally.doubts) or _is_still_open(tally.doubts):
            for pair in tally.doubts:
                if pair.may_be_noise and pair.one.snapshot:
                    return pair.one
    return None


def _is_still_open(doubts: list[Pair]) -> bool:
    """A clock or a teaser may stand still for one fetch."""
    asked = {v for pair in doubts for v in (pair.one, pair.other) if v.is_refetched}
    return len(asked) < _MAX_SECOND_FETCHES_FOR_A_RULE and all(
        pair.is_slight or not pair.may_be_noise for pair in doubts
    )


class Prober:
    """Plans the probes of one site. Each step takes the answers so far into account."""

    def __init__(self, site: Site, limit_per_host: int) -> None:
        self._site = site
        self._limit = limit_per_host
        self._asked: set[str] = set()

    def urls(self) -> Iterator[str]:
        """Yield URLs to fetch. One that the site has a visit for is a second fetch."""
        site = self._site
        merged = list(_interleave(site.merged.values()))
        questions = self._questions()
        # Flags that are on may be losing pages right now, so they go first.
        yield from self._with_second_fetches(islice(self._new(merged), (self._limit + 1) // 2))
        for trait, variants in questions.items():
            yield from self._with_second_fetches(self._until_known(trait, variants))
        # A few more look for counter-examples to the rules that could save something.
        for trait, variants in questions.items():
            if self._is_open(trait) and self._pages(trait) >= MIN_PAGES:
                checks = islice(self._new(variants), _EXTRA_CHECKS_OF_A_RULE)
                yield from self._with_second_fetches(checks)
        yield from self._with_second_fetches(self._new(merged))

    def _with_second_fetches(self, urls: Iterator[str]) -> Iterator[str]:
        while True:
            visit = next(self._site.unconfirmed_losses(), None) or worth_a_second_fetch(
                self._site, self._site.ledger.tallies, MIN_PAGES
            )
            if visit and self._site.book_probe(visit.url, self._limit):
                visit.is_refetched = True
                yield visit.url
            elif url := next(urls, None):
                yield url
            else:
                return

    def _until_known(self, trait: str, variants: Iterator[str]) -> Iterator[str]:
        urls, in_vain = self._new(variants), 0
        while (pages := self._pages(trait)) < MIN_PAGES and in_vain < _MAX_TRIES_IN_VAIN:
            tally = self._site.ledger.tallies.get(_rule(trait))
            # So many pairs on so few pages are enough for a rule on those pages.
            is_local = tally is not None and tally.pairs >= MIN_PAIRS_OF_ONE_PAGE
            if is_local or not self._is_open(trait) or not (url := next(urls, None)):
                return
            yield url
            in_vain += self._pages(trait) == pages

    def _is_open(self, trait: str) -> bool:
        tally = self._site.ledger.tallies.get(_rule(trait))
        return not (tally and (tally.refutations or tally.counter_examples))

    def _pages(self, trait: str) -> int:
        """Count the pages that agree, or may do so once their noise is known."""
        tally = self._site.ledger.tallies.get(_rule(trait))
        return len(self._site.ledger.pages(tally)) + len(tally.doubts) if tally else 0

    def _questions(self) -> dict[str, Iterator[str]]:
        """Map each trait to URLs that would test it, the trait that most pages have first."""
        visits = self._site.visits.values()
        origins = {split_url(visit.key)[0] for visit in visits}
        holders: dict[str, list[Visit]] = defaultdict(list)
        for visit in _spread([v for v in visits if not v.is_probe and v.end is End.PAGE]):
            for trait in {*visit.spelling.traits, SLASH}:
                holders[trait].append(visit)
        ranked = sorted(holders, key=lambda trait: (trait == SLASH, -len(holders[trait]), trait))
        return {trait: _variants(holders[trait], trait, origins) for trait in ranked}

    def _new(self, urls: Iterable[str]) -> Iterator[str]:
        site = self._site
        for url in urls:
            if all(site.probes[host] >= self._limit for host in site.hosts):
                return
            if not url.startswith(WEB_PREFIXES):
                continue
            key = exact_key(url, site.flags)
            if (
                key not in site.visits
                and key not in self._asked
                and site.book_probe(url, self._limit)
            ):
                self._asked.add(key)
                yield url


def _rule(trait: str) -> Rule:
    return Rule(ANYWHERE, trait[1:]) if is_param(trait) else Rule(trait)


def _variants(visits: list[Visit], trait: str, origins: set[str]) -> Iterator[str]:
    for visit in visits:
        url = visit.url.partition("#")[0]
        origin, path, query = split_url(url)
        if trait in visit.spelling.traits:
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
        sections[visit.spelling.section][visit.spelling.family].append(visit)
    return _interleave(_interleave(families.values()) for families in sections.values())


def _interleave(sequences: Iterable[Iterable[_T]]) -> Iterator[_T]:
    turns = deque(map(iter, sequences))
    while turns:
        turn = turns.popleft()
        for entry in islice(turn, 1):
            turns.append(turn)
            yield entry
