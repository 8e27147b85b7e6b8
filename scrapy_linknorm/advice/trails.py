"""Noticing endless spaces: chains of links on which page after page brings nothing new."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from .echoes import MASK, steady
from .reading import Role, read
from .traits import Spelling, analyze
from .visit import End, Visit

#: Links this deep in a trail go to the back of the queue.
_SUSPECT_DEPTH = 3
#: A trail is endless once this many of its pages in a row have brought nothing new.
MAX_BARREN_PAGES = 60
_MIN_PAGES_OF_A_SHAPE = 3
_MAX_DIGESTS = 20_000
_NUMBER = re.compile(r"\d{1,18}")
_DAY = re.compile(r"[0-2]?\d|3[01]")
_FIRST_YEAR = 1000
_MAX_MASKED_BLOCKS = 6
_MAX_PLAIN_LENGTH = 2500


@dataclass(eq=False)
class Trail:
    """The pages below one page that brought nothing new, as far as they brought nothing either."""

    start: str
    #: Since the last page that brought something.
    shapes: Counter[str] = field(default_factory=Counter)
    is_reported: bool = False

    @property
    def is_endless(self) -> bool:
        return self.shapes.total() >= MAX_BARREN_PAGES


class Position(NamedTuple):
    trail: Trail
    depth: int

    @property
    def is_suspect(self) -> bool:
        return self.depth >= _SUSPECT_DEPTH

    def ends_at(self, url: str) -> bool:
        """A link of a kind that the trail has not tried may lead out of it."""
        is_tried = self.trail.shapes[_kind(analyze(url))] >= _MIN_PAGES_OF_A_SHAPE
        return self.is_suspect and self.trail.is_endless and is_tried


class Trails:
    def __init__(self) -> None:
        self._positions: dict[Visit, Position] = {}
        self._digests: dict[int, Trail | None] = {}

    def position(self, visit: Visit | None) -> Position | None:
        return self._positions.get(visit) if visit else None

    def forget(self, visit: Visit) -> None:
        self._positions.pop(visit, None)

    def note(self, find: Callable[[str], Visit | None], visit: Visit) -> Trail | None:
        """Return the trail that this visit has lengthened or has shown to lead somewhere."""
        parent = find(visit.parent) if visit.parent else None
        if parent is None or visit.end is not End.PAGE:
            return None
        above = self._positions.get(parent)
        grandparent = find(parent.parent) if parent.parent else None
        ancestors = (v.spelling for v in (parent, grandparent) if v)
        if not above and not any(_continues(older, visit.spelling) for older in ancestors):
            return None
        digest = _digest(visit)
        if digest is None or digest not in self._digests:
            self._remember(digest)
            if above:
                above.trail.shapes.clear()
            return above.trail if above else None
        # The branches of one space share a trail, since their pages are alike.
        trail = above.trail if above else self._digests[digest] or Trail(parent.url)
        self._digests[digest] = trail
        position = self._positions[visit] = Position(trail, above.depth + 1 if above else 1)
        trail.shapes[_kind(visit.spelling)] += position.is_suspect
        return trail

    def _remember(self, digest: int | None) -> None:
        if digest is not None:
            self._digests[digest] = None
        if len(self._digests) > _MAX_DIGESTS:
            self._digests = dict(list(self._digests.items())[_MAX_DIGESTS // 2 :])


def _kind(spelling: Spelling) -> str:
    """The shape, less the order in which a growing path has taken its segments."""
    path, question_mark, names = spelling.shape.partition("?")
    return "/".join(sorted(path.split("/"))) + question_mark + names


def _continues(older: Spelling, newer: Spelling) -> bool:
    """Only such pages are read, which spares most of a crawl."""
    return older.family == newer.family or _kind(older) == _kind(newer)


def _digest(visit: Visit) -> int | None:
    """Sum up what a page offers, less whatever follows from its URL."""
    reading = visit.snapshot and read(visit.snapshot)
    if not reading:
        return None
    spelling = visit.spelling
    values = [value for found in spelling.traits.values() for value in found]
    own = {int(n) for part in (spelling.path, *values) for n in _NUMBER.findall(part)}
    # A calendar names its own year, and those around it. Smaller numbers may be a list's content.
    is_dated = any(number >= _FIRST_YEAR for number in own)
    near = {number + step for number in own for step in (-1, 0, 1)} if is_dated else set()

    def plain(text: str) -> str:
        if len(text) > _MAX_PLAIN_LENGTH:
            return text
        if len(spelling.path) > 1 and spelling.path.rstrip("/") in text:
            return MASK
        return _NUMBER.sub(lambda n: MASK if int(n[0]) in near else n[0], steady(text))

    blocks = [block for block in reading.blocks if not (is_dated and _DAY.fullmatch(block.text))]
    texts = [text if role is Role.MEDIA else plain(text) for role, _, text in blocks]
    if sum(MASK in text for text in texts) > _MAX_MASKED_BLOCKS:
        texts = [block.text for block in blocks]
    # The rows of a list may all read alike, but they lead to different pages.
    kind = _kind(spelling)
    exits = {
        link.text
        for link in reading.links[:1000]
        if link.role is Role.LINK and not _stays(spelling, kind, analyze(link.text), near)
    }
    return hash((tuple(dict.fromkeys(texts)), frozenset(exits), tuple(map(plain, visit.extracted))))


def _stays(page: Spelling, kind: str, target: Spelling, near: set[int]) -> bool:
    is_below = page.folder != "/" and target.path.startswith(page.folder)
    if target.family == page.family or _kind(target) == kind or is_below:
        return True
    # From a month to its days, or to its year.
    is_same_section = target.path.split("/")[1] == page.path.split("/")[1]
    return is_same_section and not near.isdisjoint(map(int, _NUMBER.findall(target.path)))
