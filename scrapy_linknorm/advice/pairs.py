"""Two visits side by side: are they one page?"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest

from ..urls.canonical import canonical_url
from .comparing import Change, Comparison, compare
from .noise import FEW_CHANGES, Noise
from .reading import read
from .traits import analyze
from .visit import End, Visit

_FAILURES = (End.MISSING, End.BROKEN)


@dataclass(eq=False)
class Pair:
    one: Visit
    other: Visit
    #: None if it cannot be told.
    comparison: Comparison | None

    @property
    def urls(self) -> tuple[str, str]:
        return self.one.url, self.other.url

    @property
    def may_be_noise(self) -> bool:
        """Whether a second fetch could still explain the difference."""
        is_open = self.comparison is not None and not self.comparison.is_final
        return is_open and not (self.one.is_refetched or self.other.is_refetched)

    @property
    def is_slight(self) -> bool:
        """Whether noise is a likely cause, so that the pair rules nothing out for now."""
        found = self.comparison
        if not (found and self.may_be_noise) or found.is_reordered:
            return False
        return len(found.changes) <= FEW_CHANGES and not any(c.is_price for c in found.changes)

    @property
    def is_certain(self) -> bool:
        """Whether neither noise nor a passing state of the site can be behind the difference."""
        visits = self.one, self.other
        is_passing = any(v.is_erratic or v.end in (End.DETOUR, End.BROKEN) for v in visits)
        return not self.needs_second_fetch and not is_passing

    @property
    def needs_second_fetch(self) -> bool:
        visits = self.one, self.other
        return all(visit.end is End.PAGE and not visit.is_refetched for visit in visits)

    def first_difference(self, noise: Noise) -> Change:
        assert self.comparison
        return (
            noise.unexplained(self.comparison) + self.comparison.changes + self.comparison.echoed
        )[0]


def pair_up(one: Visit, other: Visit, is_known: Callable[[str], bool]) -> Pair | None:
    """Return None if the two say nothing, as when both are errors."""
    ends = {one.end, other.end}
    if ends.issubset(_FAILURES):
        return None
    if End.TRANSIENT in ends:
        return Pair(one, other, None)
    if one.target or other.target:
        return _redirects(one, other)
    if ends != {End.PAGE}:
        return Pair(one, other, Comparison.final("answer", one.end.value, other.end.value))
    return Pair(one, other, _pages(one, other, is_known))


def _pages(one: Visit, other: Visit, is_known: Callable[[str], bool]) -> Comparison | None:
    if not (one.snapshot and other.snapshot):
        return None
    if one.extracted and other.extracted and one.extracted != other.extracted:
        values = zip_longest(one.extracted, other.extracted, fillvalue="")
        return Comparison.final("item", *next((a, b) for a, b in values if a != b))
    left, right = read(one.snapshot), read(other.snapshot)
    if left and right:
        return compare((one.url, other.url), left, right, is_known)
    sizes = one.snapshot.size, other.snapshot.size
    if (sizes[0], one.snapshot.digest) == (sizes[1], other.snapshot.digest):
        return Comparison(page=one.snapshot.digest if sizes[0] else None)
    return Comparison([Change(None, "body: ", *(f"{size} bytes" for size in sizes))])


def _redirects(one: Visit, other: Visit) -> Pair | None:
    ends = [canonical_url(visit.target or visit.url) for visit in (one, other)]
    families = {analyze(url).family for url in ends}
    stays = families <= {one.spelling.family, other.spelling.family}
    if ends[0] == ends[1]:
        is_detour = not stays and End.DETOUR in (one.end, other.end)
        is_to_nothing = one.end in _FAILURES or other.end in _FAILURES
        return (
            None if is_detour or is_to_nothing else Pair(one, other, Comparison(page=hash(ends[0])))
        )
    if stays:
        return None  # The pages at the two ends make a pair of their own.
    if len(families) == 1:
        return Pair(one, other, None)
    shown = (f"redirect to {v.target}" if v.target else v.end.value for v in (one, other))
    return Pair(one, other, Comparison.final("answer", *shown))
