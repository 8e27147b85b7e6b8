"""The evidence about one host, and the verdicts that follow from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from .traits import Traits, param_of, pool_of

#: How many pages with different content must be behind a flag.
MIN_PAGES = 4

ADVISED = "advised"
RULED_OUT = "ruled out"
UNKNOWN = "not enough evidence"

#: Stands for the parameters past the limit, and is never advised.
_OTHER_PARAMS = "?*"
_MAX_TRAITS = 100
_MAX_CONFLICTS = 300
_MAX_EXAMPLES = 3
_MAX_PAGES_COUNTED = 100
# An unclear pair may hide a counter-example, so each needs this many clear ones beside it.
_PAIRS_PER_DOUBT = 3

Pair = tuple[str, str]


@dataclass
class Pairs:
    count: int = 0
    examples: list[Pair] = field(default_factory=list)

    def add(self, examples: Iterable[Pair], count: int = 1) -> None:
        self.count += count
        self.examples = [*self.examples, *examples][:_MAX_EXAMPLES]


@dataclass
class Tally:
    same: Pairs = field(default_factory=Pairs)
    pages: set[int] = field(default_factory=set)
    unclear: int = 0
    agreeing_canonicals: int = 0
    fetches_saved: int = 0
    #: Up to two values of a parameter each: those found not to matter, and those seen in links.
    tested_values: set[int] = field(default_factory=set)
    linked_values: set[int] = field(default_factory=set)


class Ledger:
    def __init__(self) -> None:
        self.tallies: dict[str, Tally] = {}
        #: Pairs with different content, by the traits in which their URLs differ.
        self.conflicts: dict[frozenset[str], Pairs] = {}

    @property
    def has_pairs(self) -> bool:
        return bool(self.conflicts) or any(tally.same.count for tally in self.tallies.values())

    def note_traits(self, traits: Iterable[str]) -> None:
        for trait in traits:
            self._tallies_of([trait])

    def note_link(self, traits: Traits) -> None:
        for trait, value in traits.items():
            if param_of(trait) is not None:
                tally = self.tallies[self._tracked(trait)]
                _add_bounded(tally.linked_values, hash(value), 2)

    def add_same(
        self, traits: frozenset[str], pair: Pair, page: int, sides: list[Traits], canonical: bool
    ) -> None:
        for name, tally in self._tallies_of(traits).items():
            tally.same.add([pair])
            tally.agreeing_canonicals += canonical
            _add_bounded(tally.pages, page, _MAX_PAGES_COUNTED)
            for side in sides:
                if name in side:
                    _add_bounded(tally.tested_values, hash(side[name]), 2)

    def add_unclear(self, traits: frozenset[str]) -> None:
        for tally in self._tallies_of(traits).values():
            tally.unclear += 1

    def add_conflict(self, traits: frozenset[str], pair: Pair) -> None:
        suspects = [frozenset(map(self._tracked, traits))]
        if suspects[0] not in self.conflicts and len(self.conflicts) >= _MAX_CONFLICTS:
            # With no room to work out which trait is to blame, each of them is.
            suspects = [frozenset([trait]) for trait in suspects[0]]
        for entry in suspects:
            self.conflicts.setdefault(entry, Pairs()).add([pair])

    def is_supported(self, name: str) -> bool:
        """Whether the pairs for *name* would do if there were none against."""
        tally = self.tallies.get(name)
        if tally is None or len(tally.pages) < MIN_PAGES:
            return False
        # Such a name would be read as a pattern.
        if (param := param_of(name)) is not None and (not param or set(param) & set("*?")):
            return False
        # "page=1" and "lang=en" are like no parameter at all, which says nothing of other values.
        has_one_value = len(tally.tested_values) == 1 and not pool_of(name)
        if has_one_value and tally.linked_values - tally.tested_values:
            return False
        return tally.unclear * _PAIRS_PER_DOUBT <= tally.same.count

    def judge(self) -> "Findings":
        against: dict[str, Pairs] = {}

        def blame(traits: Iterable[str], pairs: Pairs) -> None:
            for name in _with_pools(traits):
                against.setdefault(name, Pairs()).add(pairs.examples, pairs.count)

        def safe() -> set[str]:
            supported = {name for name in self.tallies if self.is_supported(name)} - against.keys()
            return supported | {name for name in self.tallies if pool_of(name) in supported}

        for traits, pairs in self.conflicts.items():
            if len(traits) == 1:
                blame(traits, pairs)
        explained, safe_alone = set(against), safe()
        for traits, pairs in self.conflicts.items():
            # Where two suspects are left, neither is advised, and the pair stays apart.
            if explained.isdisjoint(traits) and len(suspects := traits - safe_alone) <= 1:
                blame(suspects or traits, pairs)
        return Findings(frozenset(safe()), against)

    def _tracked(self, trait: str) -> str:
        is_over_limit = len(self.tallies) >= _MAX_TRAITS or len(trait) > 100
        if trait not in self.tallies and param_of(trait) is not None and is_over_limit:
            trait = pool_of(trait) or _OTHER_PARAMS
        if trait not in self.tallies:
            self.tallies[trait] = Tally()
        return trait

    def _tallies_of(self, traits: Iterable[str]) -> dict[str, Tally]:
        names = _with_pools(map(self._tracked, traits))
        return {name: self.tallies[self._tracked(name)] for name in names}


@dataclass(frozen=True)
class Findings:
    advised: frozenset[str]
    against: dict[str, Pairs]

    def of(self, name: str) -> str:
        if name in self.against:
            return RULED_OUT
        return ADVISED if name in self.advised else UNKNOWN

    def removes(self, trait: str) -> bool:
        return trait in self.advised or pool_of(trait) in self.advised


def _with_pools(traits: Iterable[str]) -> set[str]:
    return {name for trait in traits for name in (trait, pool_of(trait)) if name}


def _add_bounded(values: set[int], value: int, limit: int) -> None:
    if len(values) < limit:
        values.add(value)
