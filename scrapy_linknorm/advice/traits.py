"""A URL as a family and its traits. URLs of one family differ only in what flags can remove.

A trait is named after the flag that would remove it, or is ``?name`` for a query parameter.
"""

from collections.abc import Mapping
from functools import lru_cache

from ..urls import merging
from ..urls.canonical import canonical_url
from ..urls.whatwg import host_of

SLASH = "strip_trailing_slash"
INDEX = "strip_index_page"
CASE = "ignore_path_case"
WWW = "ignore_www"
SCHEME = "ignore_scheme"
REWRITE = "rewrite_key"
PATH_SESSION = ";session"
# These two each stand for many traits, and are judged on the evidence of all of them.
TRACKING = "strip_tracking_params"
SESSION = "strip_session_ids"

URL_FLAGS = (SLASH, INDEX, CASE, WWW, SCHEME)
POOLS = (TRACKING, SESSION)

_EDITS: dict[str, merging.Edit] = {
    PATH_SESSION: merging.strip_path_session,
    INDEX: merging.strip_index_page,
    SLASH: merging.strip_trailing_slash,
    WWW: merging.ignore_www,
    SCHEME: merging.ignore_scheme,
    CASE: merging.ignore_path_case,
}

Traits = dict[str, str]


def analyze(url: str) -> tuple[str, Traits]:
    """Return the family and the traits of a web URL.

    >>> analyze("https://www.example.com/a/?ref=x")
    ('https://example.com/a', {'strip_trailing_slash': '/', 'ignore_www': 'www.', '?ref': 'x'})
    """
    family, _, query = canonical_url(url, keep_query_order=True).partition("?")
    traits: Traits = {}
    for name, edit in _EDITS.items():
        if edited := edit(family):
            family, traits[name] = edited
    for field in sorted(query.split("&")) if query else ():
        name, value = f"?{merging.param_name(field)}", field.partition("=")[2]
        traits[name] = f"{traits[name]}&{value}" if name in traits else value
    return family, traits


def differences(one: Mapping[str, object], other: Mapping[str, object]) -> frozenset[str]:
    return frozenset(name for name, _ in one.items() ^ other.items())


def param_of(trait: str) -> str | None:
    return trait[1:] if trait.startswith("?") else None


@lru_cache(maxsize=1024)
def pool_of(trait: str) -> str | None:
    param = param_of(trait) or ""
    if merging.is_tracking_param(param):
        return TRACKING
    return SESSION if trait == PATH_SESSION or merging.is_session_param(param) else None


def without(url: str, trait: str) -> str | None:
    """Return *url*, which has no fragment, without one of its traits."""
    if (param := param_of(trait)) is not None:
        edited = merging.strip_params(url, param.__eq__)
    else:
        edited = _EDITS[trait](url)
    return edited[0] if edited else None


def bare_host(url: str) -> str:
    return host_of(url).removesuffix(".").removeprefix("www.")
