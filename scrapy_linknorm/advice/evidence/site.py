"""One site: its fetches, and the pairs that each new one makes with them."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...core.urls.flags import Flags
from ...core.urls.keys import exact_key
from ...core.urls.whatwg import host_of
from ...watch.spelling import differences, is_param, pool_of
from ..pages.comparison import compare
from ..pages.fetch import End, Fetch
from ..pages.reading import Snapshot
from ..rules.proposals import Rule, rules_for
from .tallies import Pair, Tallies

_MAX_TRAITS = 12
_MAX_NEIGHBORS = 32
_MAX_PARTNERS_IN_A_GROUP = 4
_BYTES_COMPARED_AT_ONCE = 1_000_000
#: Of slots that may be noise, and of the texts in each.
_MAX_KEPT = 50
_TEXTS_THAT_SHOW_NOISE = 8
# What may differ in a group, if it is not one trait.
_NOTHING, _FOLDER, _SEVERAL = "", "/", "*"


class Site:
    """A host along with its ``www.`` twin, since pairs can span the two."""

    def __init__(self, flags: Flags) -> None:
        self.flags = flags
        self.hosts: set[str] = set()
        self.fetches: dict[str, Fetch] = {}
        self.tallies = Tallies()
        #: The URL, method and body of requests that are no plain GET. A flag would merge them too.
        self.uncompared: set[tuple[str, str]] = set()
        self.probes: Counter[str] = Counter()
        self.second_fetches_in_vain = 0
        self.has_forgotten = False
        # For each slot that differs between labels, what it held at each URL.
        self._changing: dict[str, dict[str, str]] = {}
        self._neighbors: dict[int, list[Fetch]] = {}

    @property
    def name(self) -> str:
        return min(self.hosts, key=len)

    def find(self, url: str) -> Fetch | None:
        return self.fetches.get(exact_key(url, self.flags))

    def book_probe(self, url: str, limit_per_host: int) -> bool:
        """Count a probe of *url*, unless its host has had its share."""
        host = host_of(url).removesuffix(".")
        has_room = self.probes[host] < limit_per_host
        self.probes[host] += has_room
        return has_room

    def forget(self, fetch: Fetch) -> None:
        """Let go of a fetch. The evidence that it gave stays."""
        del self.fetches[fetch.key]
        self.has_forgotten = True
        for group, _ in _groups(fetch):
            members = [member for member in self._neighbors.pop(group, []) if member is not fetch]
            if members:
                self._neighbors[group] = members
        fetch.snapshot, fetch.packed_yields, fetch.sent_with = None, b"", None

    def weigh(self, fetch: Fetch) -> set[Rule]:
        """Compare an answered fetch with its neighbors, and return the rules concerned."""
        entered: set[tuple[Rule, Fetch]] = set()
        for other in self._partners(fetch):
            if (pair := pair_of(fetch, other)) is None:
                continue
            self._learn_from_labels(pair)
            agrees = not (
                pair.comparison.unexplained(self.tallies.noise) or pair.comparison.is_unclear
            )
            rules = set(rules_for(fetch.spelling, other.spelling, agree=agrees))
            # Each spelling counts once, however many others it agrees with.
            bearer = other if _trait_count(other) > _trait_count(fetch) else fetch
            if agrees:
                rules = {rule for rule in rules if (rule, bearer) not in entered}
            entered |= {(rule, bearer) for rule in rules}
            self.tallies.enter(pair, sorted(rules))
        for group, _ in _groups(fetch):
            members = self._neighbors.setdefault(group, [])
            members.append(fetch)
            del members[_MAX_NEIGHBORS // 2 : -_MAX_NEIGHBORS // 2]
        return {rule for rule, _ in entered}

    def learn_from_second_fetch(self, fetch: Fetch, again: Snapshot) -> None:
        same: dict[str, Any] = {"callback": fetch.callback, "variant": fetch.variant}
        if found := compare(fetch, Fetch(fetch.url, end=End.PAGE, snapshot=again, **same)):
            slots = [d.slot for d in found.differences] if found.may_be_noise else []
            self.second_fetches_in_vain += self.tallies.noise.issuperset(slots)
            self.tallies.learn_noise(slots)

    def _learn_from_labels(self, pair: Pair) -> None:
        """A URL with a tracking label or a session id is nearly a second fetch of the plain one.

        Content that goes by the label comes up again, while noise is new each time.
        """
        traits = _differ_in(pair.one, pair.other)
        if not (traits and all(map(pool_of, traits)) and pair.comparison.may_be_noise):
            return
        for found in pair.comparison.unexplained(self.tallies.noise):
            if found.slot in self._changing or len(self._changing) < _MAX_KEPT:
                texts = self._changing.setdefault(found.slot, {})
                if len(texts) < _MAX_KEPT:
                    texts.update(zip(pair.urls, (found.one, found.other), strict=True))
                if len(set(texts.values())) == len(texts) >= _TEXTS_THAT_SHOW_NOISE:
                    self.tallies.learn_noise([found.slot])

    def _partners(self, fetch: Fetch) -> list[Fetch]:
        partners: dict[Fetch, None] = {}
        for group, trait in _groups(fetch):
            members = self._neighbors.get(group, [])
            if trait == _FOLDER:
                members = [member for member in members if _may_be_a_copy(fetch, member)]
            elif trait == _SEVERAL:
                # No single step may lead from the plain URL to one with several traits.
                members = [
                    m for m in members if _has_params(m) != _has_params(fetch) or not partners
                ]
            else:
                members = [m for m in members if len(_differ_in(fetch, m)) == 1]
                members = [m for m in members if trait in (_NOTHING, *_differ_in(fetch, m))]
            members.sort(key=_trait_count)
            # A plain URL that comes last has to meet all its spellings.
            is_plainest = trait in (_NOTHING, _SEVERAL) and not _has_params(fetch)
            partners |= dict.fromkeys(
                members if is_plainest else members[:_MAX_PARTNERS_IN_A_GROUP]
            )
        # A large page meets fewer, or it would hold up the crawl.
        size = fetch.snapshot.size if fetch.snapshot else 0
        return list(partners)[: 1 + _BYTES_COMPARED_AT_ONCE // (1 + size)]


def pair_of(one: Fetch, other: Fetch) -> Pair | None:
    comparison = None if End.PENDING in (one.end, other.end) else compare(one, other)
    return Pair(one, other, comparison) if comparison else None


def _groups(fetch: Fetch) -> Iterator[tuple[int, str]]:
    """Yield the groups in which a fetch meets its neighbors, each with what may differ in it."""
    family, traits = fetch.spelling[:2]
    if len(traits) > _MAX_TRAITS:
        return
    # Under keep_fragments, each route is a family of its own.
    family += "".join(fetch.key.partition("#")[1:])
    items = frozenset(traits.items())
    yield hash((family, items)), _NOTHING
    for item in sorted(items):
        yield hash((family, items - {item})), item[0]
    yield hash((family, frozenset(i for i in items if not pool_of(i[0])), _SEVERAL)), _SEVERAL
    yield hash(family), _SEVERAL
    if fetch.spelling.leaf and fetch.end in (End.PAGE, End.MOVED):
        yield hash((fetch.spelling.leaf, items)), _FOLDER


def _differ_in(one: Fetch, other: Fetch) -> frozenset[str]:
    return differences(one.spelling.traits, other.spelling.traits)


def _has_params(fetch: Fetch) -> bool:
    return any(map(is_param, fetch.spelling.traits))


def _trait_count(fetch: Fetch) -> int:
    return len(fetch.spelling.traits)


def _may_be_a_copy(one: Fetch, other: Fetch) -> bool:
    """A guess that spares reading. What it passes over is compared before a rule is adopted."""
    if one.spelling.folder == other.spelling.folder or host_of(one.url) != host_of(other.url):
        return False
    if not (one.snapshot and other.snapshot):
        return True
    smaller, larger = sorted((one.snapshot.size, other.snapshot.size))
    return larger <= 1.1 * smaller + 200
