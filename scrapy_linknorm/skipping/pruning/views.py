"""A URL as pruning sees it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from ...urls.narrow import Param
from ...urls.spelling import is_param, spelling_of

_MAX_PARAMS = 8
_DIGITS = re.compile(r"\d+")


class View(NamedTuple):
    #: The host, the first segment of the path without its numbers, and the depth of the path.
    place: str
    path: str
    params: frozenset[Param]

    def feature(self, name: str) -> str:
        return f"{self.place}?{name}"

    @property
    def features(self) -> list[str]:
        """Each name, and each name with a value that has no digits."""
        names = {name for name, _ in self.params}
        words = {f"{name}={value}" for name, value in self.params if not _DIGITS.search(value)}
        return [self.feature(entry) for entry in (*sorted(names), *sorted(words))]

    def plainer_ones(self) -> Iterator["View"]:
        """Yield this path with just some of its parameters. Of very many, with one or none."""
        most = len(self.params) - 1 if len(self.params) <= _MAX_PARAMS else 1
        for size in range(most + 1):
            for params in combinations(self.params, size):
                yield View(self.place, self.path, frozenset(params))

    def change_to(self, other: "View") -> tuple[str, str, str] | None:
        """Return the name and both values, if *other* differs in the value of one parameter."""
        gone, added = list(self.params - other.params), list(other.params - self.params)
        if self.path != other.path or len(gone) != 1 or len(added) != 1:
            return None
        name, old = gone[0]
        return (name, old, added[0][1]) if name == added[0][0] else None


@lru_cache(maxsize=1024)
def view_of(url: str) -> View:
    """Take a web URL apart.

    >>> view_of("https://example.com/shop12/hats?sort=price&page=2").features
    ['example.com/shop#/*?page', 'example.com/shop#/*?sort', 'example.com/shop#/*?sort=price']
    """
    spelling = spelling_of(url)
    host = spelling.family.split("/")[2].rpartition("@")[2]
    first, *rest = spelling.path.strip("/").split("/")
    names = filter(is_param, spelling.traits)
    params = frozenset((name[1:], value) for name in names for value in spelling.traits[name])
    place = f"{host}/{_DIGITS.sub('#', first)}" + "/*" * len(rest)
    return View(place, spelling.family, params)
