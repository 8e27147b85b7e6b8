"""Are two fetches one page?

The spider is the judge: whatever it took from the two has to be equal. The pages' content can then
still refute it. No similarity score could do that, because two prices in a large template are
closer than two fetches of one noisy page. So each difference has to be explained, or it counts.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile, zip_longest
from typing import NamedTuple

from ...core.urls.canonical import canonical_url
from ...watch.spelling import differences, pool_of, spelling_of
from .fetch import End, Fetch, Yields
from .own_url import OwnUrl
from .reading import DATA, HEADING, LINK, TEXT, Block, Reading, read

#: More differences than this are other content, whatever the site has shown of its noise.
_MAX_NOISE = 12
_MAX_TEXT = 300
_WORD = re.compile(r"\w+|\S")
_FAILURES = {End.MISSING, End.BROKEN}


class Difference(NamedTuple):
    """One thing in which two pages differ."""

    kind: str
    one: str
    other: str
    #: Where it is, as far as that can be told again on other pages. Empty if it cannot be noise.
    slot: str = ""


@dataclass
class Comparison:
    """What comparing two fetches has found."""

    differences: list[Difference] = field(default_factory=list)
    #: A digest of the page that both show. None if they show none, as an empty shell does.
    page: int | None = None
    #: Links that take a part of their page's URL along to another page, with their counterparts.
    passed_on: list[tuple[str, str]] = field(default_factory=list)
    has_one_canonical: bool = False
    #: Whether a rate limit or the like has kept one of them from showing what it is.
    is_unclear: bool = False

    def unexplained(self, noise: Collection[str]) -> list[Difference]:
        """*noise* has the slots that a second fetch of one URL has shown to change."""
        return [found for found in self.differences if found.slot not in noise]

    @property
    def may_be_noise(self) -> bool:
        return all(found.slot for found in self.differences)


def compare(one: Fetch, other: Fetch) -> Comparison | None:
    """Return None if the two say nothing of each other, as when both are errors."""
    ends = {one.end, other.end}
    if ends <= _FAILURES or one.variant != other.variant:
        return None
    if End.TRANSIENT in ends:
        return Comparison(is_unclear=True)
    if one.target or other.target:
        return _compare_redirects(one, other)
    if ends != {End.PAGE}:
        return Comparison([Difference("answer", one.end.value, other.end.value)])
    if not (one.snapshot and other.snapshot):
        return None
    sides = _Side(one, other, read(one.snapshot)), _Side(other, one, read(other.snapshot))
    result = _compare_content(*sides)
    if one.callback != other.callback:
        if not (one.callback and other.callback):
            return None
        result.differences.insert(0, Difference("callback", one.callback, other.callback))
    elif sides[0].yields and sides[1].yields:
        items = islice(_item_differences(sides[0].yields, sides[1].yields), 1)
        requests = [*_new_requests(*sides, result), *_new_requests(*sides[::-1], result, True)]
        result.differences[:0] = [*items, *requests[:1]]
    result.differences = [_excerpt(found) for found in result.differences]
    return result


class _Side:
    def __init__(self, fetch: Fetch, other: Fetch, reading: Reading) -> None:
        self.url = fetch.url
        self.parent = fetch.parent
        self.own = OwnUrl(fetch.url, other.url, reading.links)
        self.reading = reading
        self.yields: Yields | None = fetch.yields
        self.blocks = [block for block in reading.blocks if not self.own.is_own_field(block)]

    def form(self, block: Block | None) -> object:
        return block and self.own.form(block)

    def leads_away(self, link: str) -> bool:
        return spelling_of(link).family != spelling_of(self.url).family


def _compare_redirects(one: Fetch, other: Fetch) -> Comparison | None:
    targets = [canonical_url(fetch.target or fetch.url) for fetch in (one, other)]
    families = {spelling_of(url).family for url in targets}
    stays = families <= {one.spelling.family, other.spelling.family}
    ends = {one.end, other.end}
    if targets[0] == targets[1]:
        # A temporary redirect to a third page, such as a login, hides what the two are.
        is_hidden = not stays and End.TEMPORARILY_MOVED in ends
        return None if is_hidden or ends & _FAILURES else Comparison(page=hash(targets[0]))
    if stays:
        return None  # The pages at the two ends make a pair of their own.
    if len(families) == 1:
        return Comparison(is_unclear=True)
    shown = [f"redirect to {f.target}" if f.target else f.end.value for f in (one, other)]
    return Comparison([Difference("answer", *shown)])


def _compare_content(one: _Side, other: _Side) -> Comparison:
    result, common = Comparison(), []
    by_place: dict[tuple[str, str], tuple[list[Block], list[Block]]] = defaultdict(lambda: ([], []))
    for number, side in enumerate((one, other)):
        for block in side.blocks:
            by_place[block[:2]][number].append(block)
    for (kind, place), blocks in by_place.items():
        for position, (left, right) in enumerate(zip_longest(*blocks)):
            texts = left.text if left else "", right.text if right else ""
            if left == right:
                common += [] if kind == LINK else [one.own.masked(left.text)]
            elif one.form(left) != other.form(right):
                result.differences.append(_difference(kind, place, position, *texts))
            elif kind == LINK and one.leads_away(texts[0]) and _is_passed_on(*texts, one, other):
                result.passed_on.append(texts)
    found = result.differences
    is_reordered = sorted(d.one for d in found) == sorted(d.other for d in found)
    if len(found) > _MAX_NOISE or is_reordered:
        headings_first = sorted(found, key=lambda difference: difference.kind != HEADING)
        result.differences = [difference._replace(slot="") for difference in headings_first[:1]]
    if not found:
        moved = ((a, b) for a, b in zip(one.blocks, other.blocks, strict=True) if a[:2] != b[:2])
        result.differences = [Difference("order", a.text, b.text) for a, b in moved][:1]
    has_content = any(not block.place.endswith("title.") for block in one.blocks)
    result.page = hash(tuple(common)) if has_content else None
    canonicals = one.reading.canonical, other.reading.canonical
    result.has_one_canonical = bool(canonicals[0]) and canonicals[0] == canonicals[1]
    return result


def _difference(kind: str, place: str, position: int, one: str, other: str) -> Difference:
    """Noise is known by its place and by the words that it begins with, or else by its position."""
    pairs = zip(_WORD.findall(one)[:2], _WORD.findall(other), strict=False)
    shared = takewhile(lambda words: words[0] == words[1] and words[0].isalpha(), pairs)
    label = " ".join(word for word, _ in shared) if kind in (TEXT, DATA) else ""
    return Difference(
        kind, one, other, "" if kind == HEADING else f"{kind} in {place}: {label or position}"
    )


def _item_differences(one: Yields, other: Yields) -> Iterator[Difference]:
    for values in zip_longest(one.values, other.values, fillvalue=("", "")):
        if values[0] != values[1]:
            shown = [f"{path}: {text}" if path else text for path, text in values]
            yield Difference("item", *shown)


def _new_requests(
    side: _Side, other: _Side, result: Comparison, is_second: bool = False
) -> Iterator[Difference]:
    """Yield the requests that the crawl would lose if it had only the *other* page."""
    assert side.yields and other.yields
    theirs = {request[:2] for request in other.yields.requests}
    surplus = [request for request in side.yields.requests if request[:2] not in theirs]
    if not surplus:
        return
    # What the other page asks for in their place.
    counterparts = {(other.own.link_form(url), how): url for url, how in theirs}
    if other.parent == side.url:
        # The crawl has this page before the other, whose links the spider may find too long.
        offered = {other.own.link_form(link): link for link in other.reading.links}
        hows = {how for _, how, _ in surplus}
        counterparts |= {(form, how): link for form, link in offered.items() for how in hows}
    for url, how, is_new in surplus:
        is_link, is_plain = url in side.reading.links, not how[1]
        form = side.own.link_form(url)
        if is_plain and is_link and not is_new:
            continue  # The dupefilter drops it anyway.
        if is_plain and form == side.own.link_form(side.url):
            continue  # It is one more spelling of this page.
        counterpart = counterparts.get((form, how)) if is_plain else None
        if counterpart and _is_passed_on(url, counterpart, side, other):
            result.passed_on.append((url, counterpart))
        elif not (counterpart and is_link):
            yield Difference("request", *(("", url) if is_second else (url, "")))


def _is_passed_on(url: str, counterpart: str, one: _Side, other: _Side) -> bool:
    """Whether two links differ as their pages do, and not by a return address."""
    of_pages = differences(spelling_of(one.url).traits, spelling_of(other.url).traits)
    of_links = differences(spelling_of(url).traits, spelling_of(counterpart).traits)
    return all(trait in of_pages or pool_of(trait) for trait in of_links)


def _excerpt(found: Difference) -> Difference:
    pairs = zip(found.one, found.other, strict=False)
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    start = shared - _MAX_TEXT // 2 if shared > _MAX_TEXT - 50 else 0
    return found._replace(one=found.one[start:][:_MAX_TEXT], other=found.other[start:][:_MAX_TEXT])
