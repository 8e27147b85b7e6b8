"""One site: its visits, and the pairs that each new one makes with them."""

from collections import Counter
from collections.abc import Iterator

from ..urls.flags import Flags
from ..urls.keys import exact_key, key_of
from ..urls.whatwg import host_of
from .comparing import compare
from .ledger import Ledger
from .noise import Noise
from .pairs import Pair, pair_up
from .reading import Snapshot, read
from .rules import Rule, rules_for
from .trails import Trails
from .traits import differences, is_param, pool_of
from .visit import End, Visit

_MAX_TRAITS = 12
_MAX_NEIGHBORS = 32
_BYTES_COMPARED_AT_ONCE = 1_000_000
_MAX_MERGED_URLS_PER_FLAG = 50


class Site:
    """A host along with its ``www.`` twin, since pairs can span the two."""

    def __init__(self, flags: Flags) -> None:
        self.flags = flags
        self.hosts: set[str] = set()
        self.visits: dict[str, Visit] = {}
        self.noise = Noise()
        self.ledger = Ledger(self.noise)
        #: URLs that flags kept from being fetched, by those flags.
        self.merged: dict[str, list[str]] = {}
        self.probes: Counter[str] = Counter()
        self.steady_second_fetches = 0
        self.trails = Trails()
        self.has_forgotten = self.is_being_refetched = False
        # Under the flags that are on already.
        self._by_merged_key: dict[str, Visit] = {}
        self._merged_in_error: list[Pair] = []
        self._neighbors: dict[int, list[Visit]] = {}

    def find(self, url: str) -> Visit | None:
        return self.visits.get(exact_key(url, self.flags))

    def note_merged(self, url: str, flags: str) -> None:
        urls = self.merged.setdefault(flags, [])
        if len(urls) < _MAX_MERGED_URLS_PER_FLAG and url not in urls:
            urls.append(url)

    def book_probe(self, url: str, limit_per_host: int) -> bool:
        """Count a probe of *url*, unless its host has had its share."""
        host = host_of(url).removesuffix(".")
        has_room = self.probes[host] < limit_per_host
        self.probes[host] += has_room
        return has_room

    def forget(self, visit: Visit) -> None:
        """Let go of a visit. The evidence that it gave stays."""
        del self.visits[visit.key]
        self.has_forgotten = True
        self.trails.forget(visit)
        if self._by_merged_key.get(key := key_of(visit.url, self.flags)) is visit:
            del self._by_merged_key[key]
        for group, _ in _groups(visit):
            if visit in (members := self._neighbors.get(group, [])):
                members.remove(visit)
                if not members:
                    del self._neighbors[group]
        visit.snapshot = None

    def weigh(self, visit: Visit) -> set[Rule]:
        """Compare an answered visit with its neighbors, and return the rules concerned."""
        self._check_flags(visit)
        entered: set[tuple[Rule, Visit]] = set()
        for other in self._partners(visit):
            if (pair := self.pair(visit, other)) is None:
                continue
            found, one = pair.comparison, visit.spelling
            differing = differences(one.traits, other.spelling.traits)
            if found and one.family == other.spelling.family:
                self.noise.learn_from_pair(pair.urls, differing, found)
            agrees = found is not None and self.noise.explains(found)
            rules = set(rules_for(one, other.spelling, agree=agrees))
            if agrees:
                # Each spelling counts once, however many others it agrees with.
                bearer = other if differing.isdisjoint(one.traits) and differing else visit
                rules = {rule for rule in rules if (rule, bearer) not in entered}
                entered |= {(rule, bearer) for rule in rules}
            else:
                entered |= {(rule, visit) for rule in rules if rule in self.ledger.tallies}
            self.ledger.enter(pair, sorted(rules))
        for group, _ in _groups(visit):
            members = self._neighbors.setdefault(group, [])
            members.append(visit)
            del members[_MAX_NEIGHBORS // 2 : -_MAX_NEIGHBORS // 2]
        return {rule for rule, _ in entered}

    def pair(self, one: Visit, other: Visit) -> Pair | None:
        pair = pair_up(one, other, self._is_known)
        self._note_texts(one, other, pair)
        return pair

    def compare_second_fetch(self, visit: Visit, again: Snapshot) -> None:
        first, second = visit.snapshot and read(visit.snapshot), read(again)
        if first and second:
            found = compare((visit.url, visit.url), first, second, self._is_known)
            self.noise.learn_from_second_fetch(found)
            visit.is_erratic = found.is_final
            self.steady_second_fetches += not found.changes

    def losses(self) -> list[Pair]:
        """Return the pairs of different pages that the flags in force merge."""
        return [pair for pair in self._unexplained() if pair.is_certain]

    def unconfirmed_losses(self) -> Iterator[Visit]:
        if not self.losses():
            pairs = [pair for pair in self._unexplained() if pair.needs_second_fetch]
            yield from (pair.one for pair in pairs if pair.one.snapshot)

    def _unexplained(self) -> list[Pair]:
        pairs = self._merged_in_error
        return [p for p in pairs if p.comparison and not self.noise.explains(p.comparison)]

    def _check_flags(self, visit: Visit) -> None:
        if self.flags.edits and len(self._merged_in_error) < _MAX_MERGED_URLS_PER_FLAG:
            twin = self._by_merged_key.setdefault(key_of(visit.url, self.flags), visit)
            pair = None if twin is visit or twin.flavor != visit.flavor else self.pair(visit, twin)
            if pair and pair.comparison and not self.noise.explains(pair.comparison):
                self._merged_in_error.append(pair)

    def _is_known(self, url: str) -> bool:
        return self.find(url) is not None

    def _note_texts(self, one: Visit, other: Visit, pair: Pair | None) -> None:
        if not (pair and pair.comparison):
            return
        for visit in (one, other):
            if not visit.is_read and visit.snapshot and (reading := read(visit.snapshot)):
                visit.is_read = True
                self.noise.note_page(reading)

    def _partners(self, visit: Visit) -> list[Visit]:
        partners: dict[Visit, None] = {}
        spelling = visit.spelling
        for group, trait in _groups(visit):
            members = self._neighbors.get(group, [])
            if trait == _OTHER_FOLDER:
                members = [m for m in members if _may_be_a_copy(visit, m)][:3]
            elif trait == _ANY_PARAMS:
                # No single step may lead from the plain URL to one with several parameters.
                members = [m for m in members if _has_params(m) != _has_params(visit)]
            elif trait == _SAME_SIZE:
                members = members[:1] + members[-1:]
            elif trait == _SEVERAL:
                members = [] if partners else sorted(members, key=_trait_count)[:1]
            elif trait:
                members = [m for m in members if _differ_in(visit, m) == {trait}]
                members.sort(key=lambda member: trait in member.spelling.traits)
                members = members[:8]
            else:
                members = [m for m in members if len(_differ_in(visit, m)) == 1]
                members = [m for m in members if _trait_count(m) > len(spelling.traits)]
            partners |= dict.fromkeys(members)
        # A large page meets fewer, or it would hold up the crawl.
        limit = 1 + _BYTES_COMPARED_AT_ONCE // (1 + (visit.snapshot.size if visit.snapshot else 0))
        return [partner for partner in partners if partner.flavor == visit.flavor][:limit]


# What may differ in a group, if it is not one trait.
_OTHER_FOLDER, _SEVERAL, _ANY_PARAMS, _SAME_SIZE = "/", "*", "&", "="


def _groups(visit: Visit) -> Iterator[tuple[int, str]]:
    """Yield the groups in which a visit meets its neighbors, each with what may differ in it."""
    family, traits = visit.spelling[:2]
    if len(traits) > _MAX_TRAITS:
        return
    # Under keep_fragments, each route is a family of its own.
    family += "".join(visit.key.partition("#")[1:])
    items = frozenset(traits.items())
    yield hash((family, items)), ""
    for item in sorted(items):
        yield hash((family, items - {item})), item[0]
    yield (
        hash((family, frozenset(i for i in items if not is_param(i[0])), _ANY_PARAMS)),
        _ANY_PARAMS,
    )
    yield hash((family, frozenset(i for i in items if not pool_of(i[0])), _SEVERAL)), _SEVERAL
    yield hash(family), _SEVERAL
    if visit.snapshot:
        yield hash((family, visit.snapshot.size // 256)), _SAME_SIZE
    if visit.spelling.leaf and visit.end in (End.PAGE, End.MOVED):
        yield hash((visit.spelling.leaf, items)), _OTHER_FOLDER


def _differ_in(one: Visit, other: Visit) -> frozenset[str]:
    return differences(one.spelling.traits, other.spelling.traits)


def _has_params(visit: Visit) -> bool:
    return any(map(is_param, visit.spelling.traits))


def _trait_count(visit: Visit) -> int:
    return len(visit.spelling.traits)


def _may_be_a_copy(one: Visit, other: Visit) -> bool:
    """A guess that spares reading. What it passes over is compared before a rule is adopted."""
    if (
        one.spelling.folder == other.spelling.folder
        or one.url.split("/")[2] != other.url.split("/")[2]
    ):
        return False
    if not (one.snapshot and other.snapshot):
        return True
    sizes = sorted((one.snapshot.size, other.snapshot.size))
    return sizes[1] <= 1.1 * sizes[0] + 200
