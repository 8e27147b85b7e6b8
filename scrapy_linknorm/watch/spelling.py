"""A URL as a family and its traits. URLs of one family differ only in what flags can remove.

A trait is named after the flag that would remove it, or is ``?name`` for a query parameter.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from ..core.urls import merging, narrow
from ..core.urls.canonical import canonical_url, split_url
from ..core.urls.flags import Edit
from ..core.urls.whatwg import host_of

SLASH = "strip_trailing_slash"
WWW = "ignore_www"
SCHEME = "ignore_scheme"
# These two each stand for many traits, and are judged on the evidence of all of them.
TRACKING = "strip_tracking_params"
SESSION = "strip_session_ids"

_EDITS: dict[str, Edit] = {
    SESSION: merging.strip_path_session,
    "strip_index_page": merging.strip_index_page,
    SLASH: merging.strip_trailing_slash,
    WWW: merging.ignore_www,
    SCHEME: merging.ignore_scheme,
    "ignore_path_case": merging.ignore_path_case,
}
SWITCHES = (*_EDITS, TRACKING)
_NUMBER = re.compile(r"[0-9a-f]{12,}|[0-9]+")

Traits = Mapping[str, tuple[str, ...]]


class Spelling(NamedTuple):
    """A URL as its family, and the traits that set it apart from the family's plainest URL."""

    family: str
    #: The decoded values of each trait, sorted.
    traits: Traits
    path: str
    has_semicolons: bool

    @property
    def leaf(self) -> str:
        """The last segment of the path."""
        return self.path.rstrip("/").rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.path[: self.path.rstrip("/").rfind("/") + 1] or "/"

    @property
    def section(self) -> str:
        """The first folder, the depth and the names of the parameters: a guess at its template."""
        names = sorted(name for name in self.traits if is_param(name) and not pool_of(name))
        depth = self.path.rstrip("/").count("/")
        return f"{self.path[: self.path.find('/', 1) + 1] if depth > 1 else '/'} {depth} {names}"

    @property
    def shape(self) -> str:
        """The URL less its numbers, its values and whatever it repeats."""
        path = "/".join(dict.fromkeys(_NUMBER.sub("#", unquote(self.path)).split("/")[1:]))
        names = "&".join(sorted(name[1:] for name in self.traits if is_param(name)))
        return f"/{path}?{names}" if names else f"/{path}"


@lru_cache(maxsize=4096)
def spelling_of(url: str) -> Spelling:
    """Take a web URL apart.

    >>> spelling_of("https://example.com/a/?ref=x;p=1")[:2]
    ('https://example.com/a', {'strip_trailing_slash': ('/',), '?p': ('1',), '?ref': ('x',)})
    """
    canonical = canonical_url(url, keep_query_order=True)
    split = narrow.split_on_semicolon(canonical)
    family, _, query = (split[0] if split else canonical).partition("?")
    path = split_url(family)[1]
    traits: dict[str, tuple[str, ...]] = {}
    for name, edit in _EDITS.items():
        if edited := edit(family):
            family, traits[name] = edited[0], (edited[1],)
    values: dict[str, list[str]] = {}
    for name, value in sorted(map(narrow.param_of, query.split("&"))) if query else ():
        values.setdefault(f"?{name}", []).append(value)
    traits |= {name: tuple(found) for name, found in values.items()}
    return Spelling(family, traits, path, bool(split))


def differences(one: Traits, other: Traits) -> frozenset[str]:
    return frozenset(name for name, _ in one.items() ^ other.items())


def is_param(trait: str) -> bool:
    return trait.startswith("?")


@lru_cache(maxsize=1024)
def pool_of(trait: str) -> str | None:
    if is_param(trait) and merging.is_tracking_param(trait[1:]):
        return TRACKING
    return SESSION if trait == SESSION or merging.is_session_param(trait[1:]) else None


def without(url: str, trait: str) -> str | None:
    """Return *url*, which has no fragment, without one of its traits."""
    if not is_param(trait):
        edited = _EDITS[trait](url)
        return edited[0] if edited else None
    head, _, query = url.partition("?")
    separator = ";" if spelling_of(url).has_semicolons and "&" not in query else "&"
    kept = [field for field in query.split(separator) if narrow.param_of(field)[0] != trait[1:]]
    return f"{head}?{separator.join(kept)}" if kept else head


def bare_host(url: str) -> str:
    return host_of(url).removesuffix(".").removeprefix("www.")
