"""The evidence on each rule of one site, and whether it is enough."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote

from .noise import Noise
from .pairs import Pair
from .rules import DEFAULT, REPEATS, SCOPED, SYNONYM, Rule
from .traits import SESSION, TRACKING, pool_of

MIN_PAGES = 4
#: For a rule that rests on one page, such as a login form.
MIN_PAIRS_OF_ONE_PAGE = 16
MAX_BROAD_RULES = 100
MAX_NARROW_RULES = 1000
#: For a rule on one page that the same parameter bears out on other pages.
_MIN_PAIRS_WITH_SUPPORT = 6
_MAX_PAGES = 100
_MAX_DOUBTS = 64
_MAX_DIGESTS = 20_000
#: One body under this many names is an error page or a wall, and may hide different pages.
_NAMES_OF_A_WALL = 3


class Standard(NamedTuple):
    """How many agreeing pairs a rule needs."""

    broad: int
    narrow: int
    #: Whether a single value may speak for all values of its parameter.
    trusts_one_value: bool


#: Advice has seen the whole crawl, and a person reads it. Learning acts on a part.
FOR_ADVICE = Standard(MIN_PAGES, 8, trusts_one_value=True)
FOR_LEARNING = Standard(16, 16, trusts_one_value=False)


@dataclass
class Tally:
    pairs: int = 0
    #: The agreeing pairs of each page.
    pages: Counter[int] = field(default_factory=Counter)
    values: set[str] = field(default_factory=set)
    #: The kinds of URL that they were of.
    sections: set[str] = field(default_factory=set)
    examples: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=16))
    has_semicolons: bool = False
    is_echoed: bool = False
    is_carried: bool = False
    with_one_canonical: int = 0
    unclear: int = 0
    #: A page that only a spelling which the rule would skip is known to link to.
    stranded: Pair | None = None
    #: Checking a rule on all pages takes a while, so it waits for this many pairs.
    next_try: int = 0
    #: Whether it was found to merge nothing that other rules do not.
    is_redundant: bool = False
    #: Pairs that differ for good, and the first few of them.
    refutations: int = 0
    against: list[Pair] = field(default_factory=list)
    #: Pairs whose difference the site may yet show to be noise.
    doubts: list[Pair] = field(default_factory=list)

    @property
    def counter_examples(self) -> list[Pair]:
        return self.against + [pair for pair in self.doubts if not pair.is_slight]

    @property
    def is_clean(self) -> bool:
        return not self.refutations and not self.doubts


class Ledger:
    def __init__(self, noise: Noise) -> None:
        self.tallies: dict[Rule, Tally] = {}
        self._noise = noise
        self._broad_rules = 0
        # Narrow rules are many, so one that only has a pair against it gets no tally.
        self._refuted: set[int] = set()
        self._names: dict[int, set[str]] = {}
        # The parameters that have been seen with the value 2.
        self._counters: set[str] = set()

    def enter(self, pair: Pair, rules: Iterable[Rule]) -> None:
        found = pair.comparison
        for name, values in (
            *pair.one.spelling.traits.items(),
            *pair.other.spelling.traits.items(),
        ):
            if values == ("2",) and len(self._counters) < MAX_BROAD_RULES:
                self._counters.add(name)
        is_open = found is not None and not found.is_final
        agrees = found is not None and self._noise.explains(found)
        for rule in rules:
            tally = self.tallies.get(rule)
            if tally is None and (rule.is_broad or agrees or pair.is_slight):
                tally = self.open(rule)
            if tally is None:
                if found and found.is_final and len(self._refuted) < _MAX_DIGESTS:
                    self._refuted.add(hash(rule))
            elif found is None:
                tally.unclear += 1
            elif agrees:
                self._credit(rule, tally, pair)
            elif is_open and len(tally.doubts) < _MAX_DOUBTS and not tally.refutations:
                tally.doubts.append(pair)
            elif not is_open or tally.refutations:
                tally.refutations += not pair.is_slight
                tally.against += [pair] * (len(tally.against) < 3 and not pair.is_slight)
            elif self._is_new_kind(pair, tally):
                tally.refutations += 1
                tally.against.append(pair)

    def open(self, rule: Rule) -> Tally | None:
        if rule in self.tallies:
            return self.tallies[rule]
        if rule.is_broad:
            if rule.entry and self._broad_rules >= MAX_BROAD_RULES:
                return None
            self._broad_rules += 1
        elif hash(rule) in self._refuted or not self._make_room():
            return None
        return self.tallies.setdefault(rule, Tally())

    def review(self, rule: Rule) -> None:
        """Count the doubts that have been explained since."""
        tally = self.tallies[rule]
        doubts, tally.doubts = tally.doubts, []
        for pair in doubts:
            if pair.comparison and self._noise.explains(pair.comparison):
                self._credit(rule, tally, pair)
            else:
                tally.doubts.append(pair)

    def pages(self, tally: Tally) -> list[int]:
        """Return how many agreeing pairs each real page has."""
        counts = tally.pages.items()
        return [n for page, n in counts if len(self._names.get(page, ())) < _NAMES_OF_A_WALL]

    def shortfall(self, rule: Rule, standard: Standard) -> str | None:
        """Say what keeps *rule* from being trusted, or return None."""
        tally = self.tallies[rule]
        if not tally.is_clean:
            return "a second fetch, to tell noise from content"
        pages = self.pages(tally)
        pairs = sum(pages) + tally.pairs - tally.pages.total()
        if 3 * tally.unclear > pairs:
            return "three clear pairs for each one that failed"
        if self._rests_on_one_page(rule):
            return None
        if len(pages) < MIN_PAGES:
            return f"agreeing pairs on {MIN_PAGES - len(pages)} more page(s)"
        needed = standard.narrow if rule.flag in (SCOPED, SYNONYM) else standard.broad
        if not rule.entry and rule.flag not in (TRACKING, SESSION, REPEATS):
            # Each page has one such other spelling, however many pairs that makes.
            pairs = len(pages)
        if pairs < needed and not self.is_usual(rule):
            return f"{needed - pairs} more agreeing pair(s)"
        # A value that pages pass on, such as a branch, is often content on the next page.
        is_risky = rule.flag == SCOPED or (
            rule.flag == DEFAULT and standard is FOR_LEARNING and not self.is_usual(rule)
        )
        if tally.is_echoed or (tally.is_carried and is_risky):
            return "more spellings of each page, since the pages show or pass on the value"
        if rule.takes_any_value and len(tally.values) < 2 and not pool_of(f"?{rule.entry}"):
            is_a_word = any(value and not value.isdigit() for value in tally.values)
            if not (standard.trusts_one_value and is_a_word and rule.is_broad):
                return "pairs with a second value"
        return None

    def is_usual(self, rule: Rule) -> bool:
        """Most sites ignore repeats, empty values and a first page. "all=1" is no such thing."""
        name, _, value = rule.entry.partition("=")
        is_first = value == "1" and f"?{name}" in self._counters
        return rule.flag == REPEATS or (rule.flag == DEFAULT and (not value or is_first))

    def _rests_on_one_page(self, rule: Rule) -> bool:
        pairs = self._pairs_of_one_page(rule)
        if pairs >= MIN_PAIRS_OF_ONE_PAGE:
            return len(self.tallies[rule].values) >= 8 or not rule.takes_any_value
        condition, has_value, _ = rule.detail.partition("=")
        if not (has_value and _MIN_PAIRS_WITH_SUPPORT <= pairs < len(self.tallies[rule].values)):
            return False
        # The forms for logging in and for registering vouch for each other.
        siblings = (
            other
            for other in self.tallies
            if other[:2] == rule[:2] and other.detail.startswith(f"{condition}=")
        )
        return sum(map(self._pairs_of_one_page, siblings)) >= MIN_PAIRS_OF_ONE_PAGE

    def _pairs_of_one_page(self, rule: Rule) -> int:
        tally = self.tallies[rule]
        if rule.flag != SCOPED or rule.detail.endswith("*") or not tally.is_clean:
            return 0
        most = max(self.pages(tally), default=0)
        return most if most >= 0.75 * tally.pairs else 0

    def _is_new_kind(self, pair: Pair, tally: Tally) -> bool:
        """With no room for more doubts, one may go unkept only if those kept stand for it."""
        assert pair.comparison
        slots = {
            c.slot for kept in tally.doubts if kept.comparison for c in kept.comparison.changes
        }
        return any(change.slot not in slots for change in self._noise.unexplained(pair.comparison))

    def _credit(self, rule: Rule, tally: Tally, pair: Pair) -> None:
        found, one, other = pair.comparison, pair.one.spelling, pair.other.spelling
        assert found
        if found.page is None:
            return
        pair.one.join(pair.other)
        if found.page in self._names or len(self._names) < _MAX_DIGESTS:
            names = self._names.setdefault(found.page, set())
            if len(names) < _NAMES_OF_A_WALL:
                names.add(one.family.rpartition("/")[2])
        tally.pairs += 1
        if found.page in tally.pages or len(tally.pages) < _MAX_PAGES:
            tally.pages[found.page] += 1
        if rule.takes_any_value and len(tally.values) < 16:
            trait = f"?{unquote(rule.entry) if rule.flag == SCOPED else rule.entry}"
            tally.values.update(one.traits.get(trait, ()), other.traits.get(trait, ()))
        if len(tally.sections) < _MAX_PAGES:
            tally.sections.update(spelling.section for spelling in (one, other))
        tally.examples.append(pair.urls)
        tally.has_semicolons |= one.has_semicolons or other.has_semicolons
        tally.is_echoed |= self._noise.has_echo(found)
        tally.is_carried |= found.is_carried
        tally.with_one_canonical += found.has_one_canonical

    def _make_room(self) -> bool:
        if len(self.tallies) - self._broad_rules < MAX_NARROW_RULES:
            return True
        narrow = [rule for rule in self.tallies if not rule.is_broad]
        narrow.sort(key=lambda rule: self.tallies[rule].pairs)
        for rule in narrow[: MAX_NARROW_RULES // 2]:
            if not self.tallies.pop(rule).is_clean and len(self._refuted) < _MAX_DIGESTS:
                self._refuted.add(hash(rule))
        return True
