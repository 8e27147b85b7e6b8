"""The rules that are trusted on one site, checked together against every page in memory."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..urls.flags import Flags
from ..urls.keys import key_of
from .ledger import FOR_LEARNING, Standard, Tally
from .pairs import Pair
from .reach import stranded_page
from .rules import ANYWHERE, DEFAULT, PREFIX, SCOPED, SEMICOLON, SYNONYM, Rule, with_rules
from .site import Site
from .traits import pool_of
from .visit import End, Visit

MAX_RULES = 40
_PREFERENCE = (ANYWHERE, DEFAULT, SYNONYM, PREFIX, SCOPED)
_VISITS_PER_STEP = 200


class Rulebook:
    """Long jobs are generators, whose caller may let the crawl go on between two steps."""

    def __init__(self, site: Site, standard: Standard) -> None:
        self._site = site
        self._standard = standard
        #: Each with the number of fetched URLs that it merged with another.
        self.rules: dict[Rule, int] = {}
        self.flags = site.flags
        self._without: dict[Rule, Flags] = {}
        self._by_key: dict[str, Visit] = {}
        self._has_semicolons = False

    def twin_of(self, url: str) -> Visit | None:
        return self._by_key.get(key_of(url, self.flags)) if self.rules else None

    def merges(self, urls: tuple[str, str], flags: Flags | None = None) -> bool:
        return key_of(urls[0], flags or self.flags) == key_of(urls[1], flags or self.flags)

    def causes(self, urls: tuple[str, str]) -> list[Rule]:
        """Return the rules without which two merged URLs would be apart."""
        needed = [rule for rule, flags in self._without.items() if not self.merges(urls, flags)]
        if needed or self.merges(urls, self._site.flags):
            return needed
        # Several rules do the same job here.
        alone = {rule: self._flags_for([rule]) for rule in self.rules}
        bare = self._flags_for([])
        return [
            rule
            for rule, flags in alone.items()
            if any(key_of(url, flags) != key_of(url, bare) for url in urls)
        ] or list(self.rules)

    def note_start(self, visit: Visit) -> None:
        if self.rules:
            _index(self._by_key, key_of(visit.url, self.flags), visit)

    def forget(self, visit: Visit) -> None:
        if self.rules and self._by_key.get(key := key_of(visit.url, self.flags)) is visit:
            del self._by_key[key]

    def check(self, visit: Visit) -> None:
        """Hold a page that was fetched after all against the one that it would be merged with."""
        twin = self.rules and _index(self._by_key, key_of(visit.url, self.flags), visit)
        if twin and (pair := self._conflict(visit, twin)):
            self._site.ledger.enter(pair, self.causes(pair.urls))

    def drop_refuted(self) -> dict[Rule, Tally]:
        tallies = self._site.ledger.tallies
        refuted = {r: tallies.get(r, Tally()) for r in self.rules}
        refuted = {r: t for r, t in refuted.items() if not t.is_clean or r not in tallies}
        if refuted:
            self._set({rule: n for rule, n in self.rules.items() if rule not in refuted})
            self._by_key = {}
            for visit in self._site.visits.values():
                self.note_start(visit)
        return refuted

    def consider(self, candidates: Iterable[Rule]) -> Iterator[None]:
        """Adopt those that have enough evidence, the broadest first."""
        ledger = self._site.ledger
        tallies = {r: ledger.tallies[r] for r in candidates if r in ledger.tallies}
        hopeful = [
            r for r, t in tallies.items() if not t.refutations and t.pairs + len(t.doubts) > 3
        ]
        for rule in hopeful:
            ledger.review(rule)
        hopeful.sort(key=lambda rule: _rank(rule, tallies[rule]))
        for rule in hopeful:
            if rule in self.rules or len(self.rules) >= MAX_RULES or rule not in ledger.tallies:
                continue
            if self._standard is FOR_LEARNING and tallies[rule].pairs < tallies[rule].next_try:
                continue
            if not ledger.shortfall(rule, self._standard) and not self.covers(rule):
                yield from self._try(rule, tallies[rule])

    def covers(self, rule: Rule) -> bool:
        """Whether the rules in force do the job of *rule* already."""
        if rule.flag == ANYWHERE and Rule(pool_of(f"?{rule.entry}") or "") in self.rules:
            return True
        tally = self._site.ledger.tallies[rule]
        is_merged = bool(tally.examples) and all(map(self.merges, tally.examples))
        return is_merged or tally.is_redundant

    def _try(self, rule: Rule, tally: Tally) -> Iterator[None]:
        rules = dict(self.rules)
        flags = self._flags_for([*rules, rule], tally.has_semicolons)
        by_key: dict[str, Visit] = {}
        merged: list[tuple[Visit, Visit]] = []
        seen: set[Visit] = set()
        # The crawl goes on between the steps, and what it adds must be looked at too.
        while visits := [visit for visit in self._site.visits.values() if visit not in seen]:
            seen.update(visits)
            for number, visit in enumerate(visits, 1):
                twin = _index(by_key, key_of(visit.url, flags), visit)
                if twin and not self.merges((visit.url, twin.url)):
                    merged.append((visit, twin))
                    if visit.page is not twin.page:
                        if pair := self._conflict(visit, twin):
                            self._site.ledger.enter(pair, [rule])
                            return
                        yield
                if number % _VISITS_PER_STEP == 0:
                    yield
        tally.stranded = yield from stranded_page(self._site, merged, flags)
        tally.next_try = tally.pairs + tally.pairs // 8 + 1
        tally.is_redundant = not (merged or rule.is_broad or self._site.has_forgotten)
        if rules == self.rules and tally.is_clean and not (tally.stranded or tally.is_redundant):
            urls = {visit.url for pair in merged for visit in pair if not visit.is_probe}
            before, after = ({key_of(url, f) for url in urls} for f in (self.flags, flags))
            saved = len(before) - len(after)
            self._has_semicolons |= tally.has_semicolons
            self._set(rules | {rule: saved})
            self._by_key = by_key
            for visit in self._site.visits.values():
                if visit not in seen:
                    self.check(visit)

    def _conflict(self, one: Visit, other: Visit) -> Pair | None:
        if End.PENDING in (one.end, other.end) or one.flavor != other.flavor:
            return None
        pair = self._site.pair(one, other)
        is_same = not (pair and pair.comparison) or self._site.noise.explains(pair.comparison)
        return None if is_same else pair

    def _set(self, rules: dict[Rule, int]) -> None:
        self.rules = rules
        self.flags = self._flags_for(rules)
        self._without = {rule: self._flags_for(rules.keys() - {rule}) for rule in rules}

    def _flags_for(self, rules: Iterable[Rule], semicolons: bool = False) -> Flags:
        splits = [Rule(SEMICOLON)] if semicolons or self._has_semicolons else []
        return with_rules(self._site.flags, [*splits, *rules])


def _index(by_key: dict[str, Visit], key: str, visit: Visit) -> Visit | None:
    """Return the visit that held *key* before. The first to bring a page keeps it."""
    twin = by_key.setdefault(key, visit)
    if twin is visit:
        return None
    if twin.end is not End.PAGE and (visit.end is End.PAGE or twin.end is not End.PENDING):
        by_key[key] = visit
    return twin


def _rank(rule: Rule, tally: Tally) -> tuple[int, int, bool, int, Rule]:
    kind = -1
    with suppress(ValueError):
        kind = _PREFERENCE.index(rule.flag)
    # Of two rules with the same evidence, the narrower claims less.
    return kind, -tally.pairs, rule.takes_any_value, -len(rule.detail), rule
