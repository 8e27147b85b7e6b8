"""The pairs for and against each rule of one site."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..pages.comparison import Comparison
from ..pages.fetch import Fetch
from ..pages.reading import HEADING
from ..rules.proposals import Rule

MAX_BROAD_RULES = 100
_MAX_NARROW_RULES = 1000
_MAX_REFUTED_RULES = 20_000
#: Of pages, values, sections and doubts, for each rule.
_MAX_KEPT = 100


class Pair(NamedTuple):
    """Two fetches whose URLs look alike, and how their pages compare."""

    one: Fetch
    other: Fetch
    comparison: Comparison

    @property
    def urls(self) -> tuple[str, str]:
        return self.one.url, self.other.url

    @property
    def awaits_second_fetch(self) -> bool:
        """Whether a second fetch could still show its differences to be noise."""
        is_refetched = self.one.is_refetched and self.other.is_refetched
        return self.comparison.may_be_noise and not is_refetched


@dataclass
class Tally:
    """The evidence on one rule."""

    pairs: int = 0
    #: The values of the parameter that each page has agreed under.
    pages: dict[int, set[str]] = field(default_factory=dict)
    #: The agreeing pairs in each kind of URL.
    sections: Counter[str] = field(default_factory=Counter)
    examples: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=16))
    has_semicolons: bool = False
    with_one_canonical: int = 0
    unclear: int = 0
    #: Pairs that differ for good, the first few of them, and how many differ in their heading.
    refutations: int = 0
    against: list[Pair] = field(default_factory=list)
    other_headings: int = 0
    #: Pairs whose differences the site may yet show to be noise.
    doubts: list[Pair] = field(default_factory=list)

    @property
    def values(self) -> set[str]:
        return set().union(*self.pages.values())

    @property
    def counter_examples(self) -> list[Pair]:
        return self.against + [pair for pair in self.doubts if not pair.awaits_second_fetch]

    @property
    def is_clean(self) -> bool:
        return not self.refutations and not self.doubts


class Tallies:
    """The evidence on all the rules of one site."""

    def __init__(self) -> None:
        self.by_rule: dict[Rule, Tally] = {}
        #: The slots of a page that a second fetch has shown to change by themselves.
        self.noise: set[str] = set()
        self._broad_rules = 0
        # Narrow rules are many, so one that only has a pair against it gets no tally.
        self._refuted: set[int] = set()

    def enter(self, pair: Pair, rules: Iterable[Rule]) -> None:
        found = pair.comparison
        for rule in rules:
            if rule in self.by_rule or rule.is_broad or found.may_be_noise:
                if tally := self._open(rule):
                    self._count(rule, tally, pair)
            elif len(self._refuted) < _MAX_REFUTED_RULES:
                self._refuted.add(hash(rule))

    def is_refuted(self, rule: Rule) -> bool:
        return hash(rule) in self._refuted or bool(self.by_rule.get(rule, Tally()).counter_examples)

    def learn_noise(self, slots: Iterable[str]) -> None:
        self.noise.update(slots)
        for rule, tally in self.by_rule.items():
            doubts, tally.doubts = tally.doubts, []
            for pair in doubts:
                self._count(rule, tally, pair)

    def _count(self, rule: Rule, tally: Tally, pair: Pair) -> None:
        found = pair.comparison
        if found.is_unclear:
            tally.unclear += 1
        elif not found.unexplained(self.noise):
            _credit(rule, tally, pair)
        elif found.may_be_noise and len(tally.doubts) < _MAX_KEPT:
            tally.doubts.append(pair)
        elif not (found.may_be_noise and _slots([pair]) <= _slots(tally.doubts)):
            tally.refutations += 1
            tally.other_headings += any(d.kind == HEADING for d in found.differences)
            tally.against = [*tally.against, pair][:3]

    def _open(self, rule: Rule) -> Tally | None:
        if rule in self.by_rule:
            return self.by_rule[rule]
        if rule.is_broad:
            if rule.entry and self._broad_rules >= MAX_BROAD_RULES:
                return None
            self._broad_rules += 1
        elif hash(rule) in self._refuted:
            return None
        elif len(self.by_rule) - self._broad_rules >= _MAX_NARROW_RULES:
            self._forget_the_weakest()
        return self.by_rule.setdefault(rule, Tally())

    def _forget_the_weakest(self) -> None:
        narrow = [rule for rule in self.by_rule if not rule.is_broad]
        narrow.sort(key=lambda rule: self.by_rule[rule].pairs)
        for rule in narrow[: _MAX_NARROW_RULES // 2]:
            if not self.by_rule.pop(rule).is_clean and len(self._refuted) < _MAX_REFUTED_RULES:
                self._refuted.add(hash(rule))


def _slots(pairs: list[Pair]) -> set[str]:
    return {found.slot for pair in pairs for found in pair.comparison.differences}


def _credit(rule: Rule, tally: Tally, pair: Pair) -> None:
    page = pair.comparison.page
    if page is None:
        return
    tally.pairs += 1
    tally.examples.append(pair.urls)
    tally.with_one_canonical += pair.comparison.has_one_canonical
    for spelling in (pair.one.spelling, pair.other.spelling):
        tally.has_semicolons |= spelling.has_semicolons
        if page in tally.pages or len(tally.pages) < _MAX_KEPT:
            values = tally.pages.setdefault(page, set())
            if len(values) < _MAX_KEPT:
                values.update(spelling.traits.get(f"?{rule.param}", ()))
    for section in {pair.one.spelling.section, pair.other.spelling.section}:
        if section in tally.sections or len(tally.sections) < _MAX_KEPT:
            tally.sections[section] += 1
