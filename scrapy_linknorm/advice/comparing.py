"""What differs between two pages.

No similarity score can do this job: two prices or two sort orders in a large template are closer
than two fetches of one noisy page. So each difference has to be explained, or it counts.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from ..urls.canonical import canonical_url
from .echoes import Echoes, steady
from .reading import PRICE, Block, Reading, Role

#: More changes than this are other content, whatever the site has shown of its noise.
_MAX_CHANGES = 24
_MAX_EXCUSED_BY_LOOKS = 3
_MAX_LINKS = 1500
_MAX_TEXT = 300
_MAX_NOISY_TEXT = 5000
_FILE_AND_QUERY = re.compile(r"(\.(?:png|jpe?g|gif|svg|webp|avif|ico))\?[\w=.]*\d[\w=.]*\Z")


class Change(NamedTuple):
    role: Role | None
    #: Where it is, as far as that can be told again on other pages.
    slot: str
    one: str
    other: str

    @property
    def is_price(self) -> bool:
        return bool(PRICE.search(self.one + self.other))


@dataclass
class Comparison:
    changes: list[Change] = field(default_factory=list)
    #: No noise can explain it.
    is_final: bool = False
    is_reordered: bool = False
    #: Texts that repeat a value of the URL. They are harmless if other pages have them too.
    echoed: list[Change] = field(default_factory=list)
    is_carried: bool = False
    has_one_canonical: bool = False
    #: A digest of what the two have in common, or None if that is nothing.
    page: int | None = None

    @classmethod
    def final(cls, what: str, one: str, other: str) -> "Comparison":
        return cls([Change(None, what, one[:_MAX_TEXT], other[:_MAX_TEXT])], is_final=True)


def compare(
    urls: tuple[str, str], one: Reading, other: Reading, is_known: Callable[[str], bool]
) -> Comparison:
    """*is_known* says of a link whether the crawl has been there, so that it cannot be lost."""
    echoes = Echoes(*urls), Echoes(*urls[::-1])
    pairs, is_reordered = _differing(one.blocks, other.blocks)
    if len(pairs) > 2 * _MAX_CHANGES:
        return Comparison.final("text", pairs[0][0].text, pairs[0][1].text)
    result = Comparison(is_reordered=is_reordered)
    if one.canonical and other.canonical:
        result.has_one_canonical = canonical_url(one.canonical) == canonical_url(other.canonical)
    by_looks, captions = [], []
    for left, right in map(_around_the_difference, pairs):
        role, texts = left.role, (left.text, right.text)
        if max(map(len, texts)) > _MAX_NOISY_TEXT:
            return Comparison.final("text", *texts)
        if echoes[0].without_url(left.text) == echoes[1].without_url(right.text):
            continue
        if role is Role.DATA and all(
            not text or text in echo.values for text, echo in zip(texts, echoes, strict=True)
        ):
            continue
        change = _change(left, right)
        if role is Role.HEADLINE:
            return Comparison.final("heading", *texts)
        if change.is_price:
            result.changes.append(change)
        elif _by_looks(left, "".join(urls)) == _by_looks(right, "".join(urls)):
            by_looks.append(change)
        elif role is Role.CAPTION and result.has_one_canonical:
            captions.append(change)
        elif role is not Role.MEDIA and any(map(Echoes.has_value, echoes, texts)):
            result.echoed.append(change)
        else:
            result.changes.append(change)
    # A table of times, or a list of headings, is content.
    for excused in (by_looks, captions):
        result.changes += excused if len(excused) > _MAX_EXCUSED_BY_LOOKS else ()
    if len(result.echoed) > 2 * _MAX_EXCUSED_BY_LOOKS:
        result.changes, result.echoed = result.echoed + result.changes, []
    if len(result.changes) <= _MAX_CHANGES and one.links != other.links:
        result.changes += _link_changes(one.links, other.links, echoes, is_known, result)
    result.is_carried = echoes[0].is_carried or echoes[1].is_carried
    if len(result.changes) > _MAX_CHANGES:
        result.changes, result.is_final = result.changes[:1], True
    else:
        result.page = _common_digest(one.blocks, other.blocks, echoes[0])
    return result


def _around_the_difference(pair: tuple[Block, Block]) -> tuple[Block, Block]:
    """Cut two long texts down to where they differ, with enough left to tell what that is."""
    one, other = pair[0].text, pair[1].text
    if min(len(one), len(other)) <= _MAX_TEXT:
        return pair
    start = max(_equal_length(one, other) - _MAX_TEXT // 4, 0)
    one, other = one[start:], other[start:]
    end = -max(_equal_length(one[::-1], other[::-1]) - _MAX_TEXT // 4, 0) or None
    return pair[0]._replace(text=one[:end]), pair[1]._replace(text=other[:end])


def _equal_length(one: str, other: str) -> int:
    return bisect_left(range(len(one)), True, key=lambda n: one[: n + 1] != other[: n + 1])


def _by_looks(block: Block, urls: str) -> str:
    if block.role is Role.MEDIA:
        return _FILE_AND_QUERY.sub(r"\1", block.text)
    return steady(block.text, keep=urls)


def _differing(one: list[Block], other: list[Block]) -> tuple[list[tuple[Block, Block]], bool]:
    """Pair up the blocks that differ, and say whether the others are in another order."""
    left, right = [block.text for block in one], [block.text for block in other]
    if left == right:
        return [], False
    counts = Counter(left), Counter(right)
    surplus = counts[0] - counts[1], counts[1] - counts[0]
    odd = surplus[0].keys() | surplus[1].keys()
    even = [[block for block in blocks if block.text not in odd] for blocks in (one, other)]
    moved = [(a, b) for a, b in zip(*even, strict=True) if a.text != b.text]
    if len(one) == len(other):
        in_place = [(a, b) for a, b in zip(one, other, strict=True) if a.text != b.text]
        if not moved and len(in_place) <= 2 * _MAX_CHANGES:
            return in_place, False
    by_place: dict[Hashable, tuple[list[Block], list[Block]]] = defaultdict(lambda: ([], []))
    for side, blocks in enumerate((one, other)):
        for block in blocks:
            if surplus[side][block.text] > 0:
                surplus[side][block.text] -= 1
                by_place[block[:2]][side].append(block)
    pairs = [
        (a or b._replace(text=""), b or a._replace(text=""))
        for sides in by_place.values()
        for a, b in zip_longest(*sides)
    ]
    return pairs + moved, bool(moved)


def _change(left: Block, right: Block) -> Change:
    words = left.text.split() or [""], right.text.split() or [""]
    anchor = next((words[0][end] for end in (0, -1) if words[0][end] == words[1][end]), "")
    slot = f"{left.role.name.lower()}{left.place}: {anchor[:30]}"
    return Change(left.role, slot, left.text[:_MAX_TEXT], right.text[:_MAX_TEXT])


def _link_changes(
    one: list[Block],
    other: list[Block],
    echoes: tuple[Echoes, Echoes],
    is_known: Callable[[str], bool],
    result: Comparison,
) -> Iterator[Change]:
    urls = {link.text for link in one}, {link.text for link in other}
    if urls[0] == urls[1]:
        main = [[link for link in links if link.role is Role.LINK] for links in (one, other)]
        moved = [_change(a, b) for a, b in zip(*main, strict=False) if a.text != b.text]
        result.is_reordered |= bool(moved)
        yield from moved
        return
    forms: list[dict[str, set[Hashable]]] = [
        {url: echo.link(url) if len(own) <= _MAX_LINKS else {url} for url in own}
        for own, echo in zip(urls, echoes, strict=True)
    ]
    odd: list[list[Block]] = []
    for side, links in enumerate((one, other)):
        theirs = set().union(*forms[1 - side].values())
        odd.append(
            [
                link
                for link in dict.fromkeys(links)
                if link.text not in urls[1 - side]
                and forms[side][link.text].isdisjoint(theirs)
                and not (
                    link.role is Role.FRAME_LINK
                    and (echoes[side].is_toggle(link.text) or is_known(link.text))
                )
            ]
        )
    # One token in the queries of a page is a nonce. Several are the ids of what it lists.
    queries = [[link.text.partition("?") for link in links] for links in odd]
    if len(odd[0]) == len(odd[1]) <= _MAX_EXCUSED_BY_LOOKS and all(
        a[0] == b[0] and steady(a[2]) == steady(b[2]) for a, b in zip(*queries, strict=True)
    ):
        return
    for a, b in zip_longest(*odd):
        yield _change(a or b._replace(text=""), b or a._replace(text=""))


def _common_digest(one: list[Block], other: list[Block], echoes: Echoes) -> int | None:
    """Noise drops out by itself. The title is left out, since even an empty shell has one."""
    theirs = {block.text for block in other}
    texts = [
        steady(echoes.without_url(text))
        if len(text) < _MAX_TEXT and (":" in text or "/" in text)
        else text
        for _, place, text in one
        if text in theirs and place != " title"
    ]
    return hash(tuple(texts)) if texts else None
