"""A URL as pruning sees it."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple
from urllib.parse import unquote_plus

from ..core.urls.masking import MASK, masked
from ..core.urls.narrow import Param
from ..watch.spelling import is_param, spelling_of

_MAX_PARAMS = 8
MAX_SEGMENTS = 16
_DIGITS = re.compile(r"\d+")
_PAGING = re.compile(r"/(?:p|pg|page|pagina|seite|start|offset)[-_/:=]?\d+(?:/|\Z)", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
_EXTENSION = re.compile(r"\.[a-z]{3,4}\Z")

Segments = tuple[str, ...]


class View(NamedTuple):
    """The parts of a URL by which pruning compares it with others."""

    #: The host, the first segment of the path without its numbers, and the depth of the path.
    place: str
    path: str
    params: frozenset[Param]
    #: The host, and the parts of the path.
    segments: Segments

    def feature(self, name: str) -> str:
        return f"{self.place}?{name}"

    @property
    def features(self) -> list[str]:
        """Each name, and each name with a value that has no digits."""
        if not self.params:
            return []
        names = {name for name, _ in self.params}
        words = {f"{name}={value}" for name, value in self.params if not _DIGITS.search(value)}
        return [self.feature(entry) for entry in (*sorted(names), *sorted(words))]

    def plainer_ones(self) -> Iterator["View"]:
        """Yield this path with just some of its parameters. Of very many, with one or none."""
        most = len(self.params) - 1 if len(self.params) <= _MAX_PARAMS else 1
        for size in range(most + 1):
            for params in combinations(self.params, size):
                yield View(self.place, self.path, frozenset(params), self.segments)


@lru_cache(maxsize=1024)
def view_of(url: str) -> View:
    """Take a web URL apart, with its secrets masked as in the journal.

    >>> view_of("https://example.com/shop12/hats?sort=price&page=2").features
    ['example.com/shop#/*?page', 'example.com/shop#/*?sort', 'example.com/shop#/*?sort=price']
    """
    spelling = spelling_of(masked(url))
    authority, *path = spelling.family.rstrip("/").split("/")[2:]
    host = authority.rpartition("@")[2]
    if path:
        path[-1] = _EXTENSION.sub("", path[-1])
    names = filter(is_param, spelling.traits)
    params = frozenset((name[1:], value) for name in names for value in spelling.traits[name])
    place = _place(host, spelling.path.strip("/").split("/"))
    return View(place, spelling.family, params, (host, *path))


def may_be_an_id(value: str) -> bool:
    return value.isdigit() or value.startswith(MASK)


def is_named_in(param: Param, url: str) -> bool:
    """Whether *url* has this value, as ``/wiki/A_b`` has that of ``title=A+b``."""
    view, value = view_of(url), param[1]
    # A number may be the same by chance.
    if may_be_an_id(value):
        return param in view.params or value in view.segments
    text, words = (_words(text) for text in (unquote_plus(masked(url).split("/", 3)[-1]), value))
    return words.strip() != "" and words in text


def counts_up(source: str, url: str) -> bool:
    """Whether *url* is *source* with one number raised by one, as that of a next page is."""
    if _DIGITS.split(source) != _DIGITS.split(url):
        return False
    pairs = zip(_DIGITS.findall(source), _DIGITS.findall(url), strict=True)
    return [int(new[-9:]) - int(old[-9:]) for old, new in pairs if old != new] == [1]


def combined_filters(
    segments: Segments, is_known: Callable[[Segments], bool]
) -> tuple[str, list[Segments]] | None:
    """If a path combines filters, return its feature and the paths that have one filter less.

    Filters combine, and folders do not: leave either filter out of ``/shoes/red/size-9`` or of
    ``/shoes/colour/red/size/9``, and you have a path that the crawl knows.
    """
    plainer = {span: rest for span, rest in _shorter_paths(segments) if is_known(rest)}
    for one, other in combinations(plainer, 2):
        if one[1] <= other[0] and plainer[one] != plainer[other]:
            place = _place(segments[0], segments[1 : one[0]] or [""]).rstrip("/")
            return f"{place}/(filters)", [path for path in plainer.values() if len(path) > one[0]]
    return None


@lru_cache(maxsize=64)
def _shorter_paths(segments: Segments) -> list[tuple[tuple[int, int], Segments]]:
    """Return each span of one or two segments that may be a filter, and the path without it."""
    if not 2 < len(segments) <= MAX_SEGMENTS or _PAGING.search("/".join(segments)):
        return []
    spans = ((start, start + size) for start in range(1, len(segments)) for size in (1, 2))
    return [
        ((start, end), segments[:start] + segments[end:])
        for start, end in spans
        # The month and the day of a date would pass for two filters.
        if end <= len(segments) and not "".join(segments[start:end]).isdigit()
    ]


def _place(host: str, path: Sequence[str]) -> str:
    return f"{host}/{_DIGITS.sub('#', path[0])}" + "/*" * len(path[1:])


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.lower()))} "
