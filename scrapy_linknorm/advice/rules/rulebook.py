"""The rules that are trusted on one site, checked together against every page in memory."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from ...core.urls.flags import Flags
from ...core.urls.keys import key_of
from ...watch.spelling import pool_of
from ..evidence.site import Site, pair_of
from ..evidence.tallies import Pair, Tally
from ..pages.comparison import Comparison, Difference
from ..pages.fetch import End, Fetch
from .proposals import ANYWHERE, DEFAULT, PREFIX, SCOPED, SEMICOLON, Rule, with_rules
from .trust import Standard, coincidence, shortfall

MAX_RULES = 40
# The switches come first.
_PREFERENCE = {ANYWHERE: 1, DEFAULT: 2, PREFIX: 3, SCOPED: 4}


class Rulebook:
    """Adopts and drops the rules of a site. Long jobs are generators, so that the crawl goes on."""

    def __init__(self, site: Site, standard: Standard, known: Container[Rule] = ()) -> None:
        self._site = site
        self._tallies = site.tallies
        self._standard = standard
        self._known = known
        #: Each with the number of fetched URLs that it merged with another.
        self.rules: dict[Rule, int] = {}
        self.flags = site.flags
        #: For each rule that was turned down for it, a pair of links that it would harm.
        self.stranding: dict[Rule, Pair] = {}
        # Trying a rule on all pages takes a while, so a further try waits for this many pairs.
        self._next_try: dict[Rule, int] = {}
        self._without: dict[Rule, Flags] = {}
        self._by_key: dict[str, Fetch] = {}
        self._has_semicolons = False

    def twin_of(self, url: str) -> Fetch | None:
        return self._by_key.get(key_of(url, self.flags)) if self.rules else None

    def merges(self, urls: tuple[str, str], flags: Flags | None = None) -> bool:
        return key_of(urls[0], flags or self.flags) == key_of(urls[1], flags or self.flags)

    def causes(self, urls: tuple[str, str]) -> list[Rule]:
        """Return the rules without which two merged URLs would be apart."""
        needed = [rule for rule, flags in self._without.items() if not self.merges(urls, flags)]
        if needed or self.merges(urls, self._site.flags):
            return needed
        # Several rules do the same job here.
        return [rule for rule in self.rules if any(self.changed_by(rule, urls))] or list(self.rules)

    def changed_by(self, rule: Rule, urls: Iterable[str]) -> Iterator[str]:
        alone, bare = self._flags_for([rule]), self._flags_for([])
        return (url for url in urls if key_of(url, alone) != key_of(url, bare))

    def covers(self, rule: Rule) -> bool:
        """Whether the rules in force do the job of *rule* already."""
        if rule.flag == ANYWHERE and Rule(pool_of(f"?{rule.entry}") or "") in self.rules:
            return True
        examples = self._tallies.by_rule[rule].examples
        return bool(examples) and all(map(self.merges, examples))

    def note_start(self, fetch: Fetch) -> None:
        if self.rules:
            _index(self._by_key, key_of(fetch.url, self.flags), fetch)

    def forget(self, fetch: Fetch) -> None:
        if self.rules and self._by_key.get(key := key_of(fetch.url, self.flags)) is fetch:
            del self._by_key[key]

    def check(self, fetch: Fetch) -> None:
        """Hold a page that was fetched after all against the one that it would be merged with."""
        twin = self.rules and _index(self._by_key, key_of(fetch.url, self.flags), fetch)
        if twin and (pair := pair_of(fetch, twin)):
            pair = self._stranded(pair, self.flags) or pair
            if pair.comparison.unexplained(self._tallies.noise):
                self._tallies.enter(pair, self.causes(pair.urls))

    def drop_refuted(self) -> dict[Rule, Tally]:
        refuted = {}
        for rule in self.rules:
            tally = self._tallies.by_rule.get(rule)
            if tally is None or not tally.is_clean or coincidence(rule, self._tallies):
                refuted[rule] = tally or Tally()
        if refuted:
            self._set({rule: n for rule, n in self.rules.items() if rule not in refuted})
            self._by_key = {}
            for fetch in self._site.fetches.values():
                self.note_start(fetch)
        return refuted

    def consider(self, candidates: Iterable[Rule], *, at_once: bool = False) -> Iterator[None]:
        """Adopt those that have enough evidence, the broadest first."""
        tallies = self._tallies.by_rule
        hopeful = [rule for rule in candidates if rule in tallies and tallies[rule].is_clean]
        for rule in sorted(hopeful, key=lambda rule: _rank(rule, tallies[rule])):
            if rule in self.rules or len(self.rules) >= MAX_RULES or self.shortfall(rule):
                continue
            pairs = tallies[rule].pairs
            if (at_once or pairs >= self._next_try.get(rule, 0)) and not self.covers(rule):
                self._next_try[rule] = pairs + pairs // 8 + 1
                yield from self._try(rule, tallies[rule])

    def shortfall(self, rule: Rule) -> str | None:
        return shortfall(rule, self._tallies, self._standard, rule in self._known)

    def _try(self, rule: Rule, tally: Tally) -> Iterator[None]:
        rules = dict(self.rules)
        flags = self._flags_for([*rules, rule], tally.has_semicolons)
        by_key: dict[str, Fetch] = {}
        seen: set[Fetch] = set()
        merged = saved = 0
        self.stranding.pop(rule, None)
        if pair := self._uncompared_pair(flags):
            self.stranding[rule] = pair
            return
        # The crawl goes on between the steps, and what it adds must be looked at too.
        while fetches := [fetch for fetch in self._site.fetches.values() if fetch not in seen]:
            for fetch in fetches:
                seen.add(fetch)
                twin = _index(by_key, key_of(fetch.url, flags), fetch)
                if twin and not self.merges((fetch.url, twin.url)):
                    merged += 1
                    saved += not (fetch.is_probe or twin.is_probe) and not self._is_saved(fetch)
                    if not self._holds_for(rule, pair_of(fetch, twin), flags):
                        return
                yield
        is_needed = merged or rule.is_broad or self._site.has_forgotten
        if rules == self.rules and tally.is_clean and is_needed:
            self._has_semicolons |= tally.has_semicolons
            self._set(rules | {rule: saved})
            self._by_key = {key: f for key, f in by_key.items() if f.key in self._site.fetches}

    def _uncompared_pair(self, flags: Flags) -> Pair | None:
        by_key: dict[tuple[str, str], str] = {}
        for url, sent in sorted(self._site.uncompared):
            other = by_key.setdefault((key_of(url, flags), sent), url)
            if not self.merges((url, other)):
                found = Difference(f"URL of a {sent.split()[0]} that is not compared", url, other)
                return Pair(Fetch(url), Fetch(other), Comparison([found]))
        return None

    def _is_saved(self, fetch: Fetch) -> bool:
        """Whether the rules in force save this fetch already."""
        return self.twin_of(fetch.url) not in (None, fetch)

    def _holds_for(self, rule: Rule, pair: Pair | None, flags: Flags) -> bool:
        if pair and pair.comparison.unexplained(self._tallies.noise):
            self._tallies.enter(pair, [rule])
            return False
        if stranded := pair and self._stranded(pair, flags):
            self.stranding[rule] = stranded
        return not stranded

    def _stranded(self, pair: Pair, flags: Flags) -> Pair | None:
        """A spelling that is skipped takes its links with it, so those have to be merged too."""
        for links in pair.comparison.passed_on:
            if not self.merges(links, flags):
                found = replace(pair.comparison, differences=[Difference("link", *links)])
                return pair._replace(comparison=found)
        return None

    def _set(self, rules: dict[Rule, int]) -> None:
        self.rules = rules
        self.flags = self._flags_for(rules)
        self._without = {rule: self._flags_for(rules.keys() - {rule}) for rule in rules}

    def _flags_for(self, rules: Iterable[Rule], semicolons: bool = False) -> Flags:
        splits = [Rule(SEMICOLON)] if semicolons or self._has_semicolons else []
        return with_rules(self._site.flags, [*splits, *rules])


def _index(by_key: dict[str, Fetch], key: str, fetch: Fetch) -> Fetch | None:
    """Return the fetch that held *key* before. The first to bring a page keeps it."""
    twin = by_key.setdefault(key, fetch)
    if twin is fetch:
        return None
    if twin.end is not End.PAGE and (fetch.end is End.PAGE or twin.end is not End.PENDING):
        by_key[key] = fetch
    return twin


def _rank(rule: Rule, tally: Tally) -> tuple[int, int, int, Rule]:
    # Of two rules with the same evidence, the narrower claims less.
    return _PREFERENCE.get(rule.flag, 0), -tally.pairs, -len(rule.detail), rule
