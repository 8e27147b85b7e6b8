"""Pairing the visits to one site, and entering what each pair shows in the ledgers."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import deepcopy
from enum import Enum, auto

from .content import SIDE_SHOWS, Content, Kind
from .ledger import Findings, Ledger
from .traits import REWRITE, differences, param_of, pool_of
from .visit import Visit

_MAX_HOPS = 20
# One body under this many unrelated paths is an error page, a wall or a shell.
_LOOK_ALIKE_FAMILIES = 3
_NEIGHBOURS = 2
_MIN_PAIRS_TO_LEARN_NOISE = 3
_NEARLY_ALL = 0.8

Removes = Callable[[Visit, str], bool]


class Finding(Enum):
    SAME = auto()
    DIFFERENT = auto()
    UNCLEAR = auto()
    NOTHING = auto()


def redirect_chain(visit: Visit, visits: dict[str, Visit]) -> list[Visit]:
    chain = [visit]
    while chain[-1].content is None and (target := chain[-1].target) and len(chain) <= _MAX_HOPS:
        chain.append(visits.get(target.key, target))
    return chain


class Weighing:
    """Adds the evidence in *visits* to a copy of the *earlier* ledgers."""

    def __init__(self, visits: dict[str, Visit], earlier: dict[str, Ledger]) -> None:
        self.ledgers = deepcopy(earlier)
        self._visits = [visit for visit in visits.values() if visit.is_answered]
        self._chains = {visit: redirect_chain(visit, visits) for visit in self._visits}
        self._families = _groups(self._visits, lambda visit: visit.family)
        self._paired: set[frozenset[Visit]] = set()
        self._noisy_slots = self._learn_noisy_slots()
        self._noisy_params: dict[str, set[str]] = defaultdict(set)
        self._identities = {
            visit: content.identity(self._noisy_slots)
            for visit in self._visits
            if (content := self._page(visit))
        }
        self._look_alikes = self._find_look_alikes()
        self._weigh_all()
        self._count_savings()

    def is_telling(self, visit: Visit) -> bool:
        """Whether *visit* led to a page that can be evidence."""
        return visit in self._identities and self._identities[visit] not in self._look_alikes

    def _weigh_all(self) -> None:
        telling = filter(self.is_telling, self._visits)
        alike = list(_pairs(_groups(telling, lambda v: (v.family, self._identities[v]))))
        # A page hands a fresh session id to its links even when its own URL has none.
        for one, other in alike:
            if self._compare(one, other) is Finding.SAME:
                self._noisy_params[one.host] |= differences(one.traits, other.traits)
        self._weigh(alike)
        self._weigh(self._pairs_in(_groups(self._visits, lambda visit: visit.merged_key)))
        self._weigh_each_trait(lambda visit, trait: False)
        self._judge()
        # Some traits never differ alone, but only along with a session id, say.
        self._weigh_each_trait(self._is_advised)
        # Last, try all the advice at once, until it merges no pages that differ.
        previous = None
        while previous != (advice := self._judge()):
            previous = advice
            for family in self._families:
                self._weigh(self._pairs_in(_merged(family, self._is_advised)))

    def _judge(self) -> list[frozenset[str]]:
        self.verdicts: dict[str, Findings] = {h: book.judge() for h, book in self.ledgers.items()}
        return [verdicts.advised for verdicts in self.verdicts.values()]

    def _is_advised(self, visit: Visit, trait: str) -> bool:
        return self.verdicts[visit.host].removes(trait)

    def _weigh_each_trait(self, besides: Removes) -> None:
        for family in self._families:
            for name in self._varying_traits(family):
                self._weigh(self._pairs_in(_merged(family, _also(besides, name))))

    def _varying_traits(self, family: list[Visit]) -> list[str]:
        varying = {t for visit in family for t in differences(family[0].traits, visit.traits)}
        tracked = {t for host in {v.host for v in family} for t in self.ledgers[host].tallies}
        return sorted(varying & tracked)

    def _pairs_in(self, groups: list[list[Visit]]) -> Iterator[tuple[Visit, Visit]]:
        # Working pages go side by side, so that no error page stands between two that differ.
        return _pairs(sorted(group, key=lambda v: not self.is_telling(v)) for group in groups)

    def _weigh(self, pairs: Iterable[tuple[Visit, Visit]]) -> None:
        for one, other in pairs:
            traits = differences(one.traits, other.traits)
            if one.merged_key == other.merged_key and one.rewritten != other.rewritten:
                traits = frozenset([REWRITE])
            pair = frozenset((one, other))
            if not traits or pair in self._paired or (one.is_judged and other.is_judged):
                continue
            self._paired.add(pair)
            finding = self._compare(one, other)
            for host in {one.host, other.host}:
                self._enter(self.ledgers[host], finding, traits, one, other)

    def _enter(
        self, ledger: Ledger, finding: Finding, traits: frozenset[str], one: Visit, other: Visit
    ) -> None:
        urls = (one.url, other.url)
        if finding is Finding.SAME:
            canonicals = {page.canonical for v in (one, other) if (page := self._page(v))}
            agree = len(canonicals) == 1 and None not in canonicals
            ledger.add_same(traits, urls, self._identities[one], [one.traits, other.traits], agree)
        elif finding is Finding.DIFFERENT:
            ledger.add_conflict(traits, urls)
        elif finding is Finding.UNCLEAR:
            ledger.add_unclear(traits)

    def _compare(self, one: Visit, other: Visit) -> Finding:
        ends = self._chains[one][-1], self._chains[other][-1]
        left, right = ends[0].content, ends[1].content
        kinds = {content.kind for content in (left, right) if content}
        if Kind.TRANSIENT in kinds:
            return Finding.UNCLEAR if Kind.PAGE in kinds else Finding.NOTHING
        if left is None or right is None:
            # A redirect to somewhere that the crawl did not go.
            if ends[0].family != ends[1].family and (not kinds or Kind.PAGE in kinds):
                return Finding.DIFFERENT
            return Finding.UNCLEAR if Kind.PAGE in kinds else Finding.NOTHING
        if Kind.BROKEN in kinds:
            return Finding.DIFFERENT if Kind.PAGE in kinds else Finding.NOTHING
        echoes = differences(one.traits, other.traits) | self._noisy_params[one.host]
        if left.matches(right, self._noisy_slots, echoes):
            is_evidence = self.is_telling(one) and self.is_telling(other)
            return Finding.SAME if is_evidence else Finding.NOTHING
        if Kind.PAGE in kinds:
            return Finding.DIFFERENT
        # Two real pages whose titles happen to mention errors would end up here.
        is_one_body = left.identity(self._noisy_slots) == right.identity(self._noisy_slots)
        return Finding.NOTHING if is_one_body else Finding.UNCLEAR

    def _page(self, visit: Visit) -> Content | None:
        content = self._chains[visit][-1].content
        return content if content and content.kind is Kind.PAGE else None

    def _find_look_alikes(self) -> set[int]:
        families: dict[int, set[str]] = defaultdict(set)
        for visit, identity in self._identities.items():
            families[identity].add(visit.family)
        return {body for body, found in families.items() if len(found) >= _LOOK_ALIKE_FAMILIES}

    def _learn_noisy_slots(self) -> set[int]:
        """Find the slots that change with each fetch, and not with the page or its URL."""
        pages = {v: page for v in self._visits if v.content and (page := self._page(v))}
        twins = list(_pairs(_groups(pages, lambda visit: (visit.family, pages[visit].whole))))
        changes: dict[int, list[bool]] = defaultdict(list)
        # For each slot, the pools of the traits along with which it changed; None for no pool.
        causes: dict[int, set[str | None]] = defaultdict(set)
        for one, other in twins:
            pools = set(map(pool_of, differences(one.traits, other.traits)))
            for slot, value in pages[one].slots.items():
                changes[slot].append(value != pages[other].slots.get(slot))
                if changes[slot][-1] and len(pools) == 1:
                    causes[slot] |= pools
        noisy = set()
        for slot, changed in changes.items():
            if sum(changed) < max(_MIN_PAIRS_TO_LEARN_NOISE, len(changed) / 2):
                continue
            values = {v: page.slots[slot] for v, page in pages.items() if slot in page.slots}
            if slot == SIDE_SHOWS:
                by_query = _groups(values, _query)
                is_noise = any(len({values[v] for v in group}) > 1 for group in by_query)
            else:
                # A price or a size is on some pages. A counter is on all, and always new.
                is_new = len(set(values.values())) >= _NEARLY_ALL * len(values)
                is_counter = len(values) == len(pages) and is_new
                # Nor does content change with tracking or session ids as it does with other traits.
                is_restless = sum(changed) >= _NEARLY_ALL * len(changed)
                is_noise = is_restless and (is_counter or len(causes[slot]) > 1)
            if is_noise:
                noisy.add(slot)
        return noisy

    def _count_savings(self) -> None:
        """Credit each flag with what it saves when the other advised ones are on."""
        for family in self._families:
            fetched = [visit for visit in family if not visit.is_probe]
            if len(fetched) < 2:
                continue
            traits = self._varying_traits(fetched)
            for name in {*traits, *filter(None, map(pool_of, traits))}:
                with_it = self._saved(fetched, _also(self._is_advised, name))
                for visit in with_it - self._saved(fetched, _except(self._is_advised, name)):
                    if tally := self.ledgers[visit.host].tallies.get(name):
                        tally.fetches_saved += 1

    def _saved(self, family: list[Visit], removes: Removes) -> set[Visit]:
        return {
            visit
            for group in _merged(family, removes)
            for visit in group
            if not visit.is_judged and visit not in self._chains[group[0]]
        }


def _also(removes: Removes, name: str) -> Removes:
    return lambda visit, trait: name in (trait, pool_of(trait)) or removes(visit, trait)


def _except(removes: Removes, name: str) -> Removes:
    return lambda visit, trait: name not in (trait, pool_of(trait)) and removes(visit, trait)


def _query(visit: Visit) -> Hashable:
    return frozenset(item for item in visit.traits.items() if param_of(item[0]) is not None)


def _merged(family: list[Visit], removes: Removes) -> list[list[Visit]]:
    def key(visit: Visit) -> Hashable:
        return frozenset(item for item in visit.traits.items() if not removes(visit, item[0]))

    return _groups(family, key)


def _groups(visits: Iterable[Visit], key: Callable[[Visit], Hashable]) -> list[list[Visit]]:
    """Return the groups of two or more."""
    groups: dict[Hashable, list[Visit]] = defaultdict(list)
    for visit in visits:
        groups[key(visit)].append(visit)
    return [group for group in groups.values() if len(group) > 1]


def _pairs(groups: Iterable[list[Visit]]) -> Iterator[tuple[Visit, Visit]]:
    """Yield enough pairs to connect each group, and not the square of its size."""
    for group in groups:
        for index, visit in enumerate(group):
            for earlier in group[max(index - _NEIGHBOURS, 0) : index]:
                yield earlier, visit
