"""The merging flags that name a place or a value, and so reach no further than their evidence.

Users write these as they would stand in a URL. Both sides are compared with their escapes decoded.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from urllib.parse import quote_plus, unquote, unquote_plus

from .canonical import canonical_url, split_url
from .flags import Edit, Edited
from .patterns import name_matcher

#: A name and a value, decoded.
Param = tuple[str, str]
#: Picks, from the parameters of a URL, those that are to go.
_Selector = Callable[[list[Param]], list[Param]]

# The canonical form escapes ";" and the "=" after it. One with no name behind it is plain text.
_SEMICOLON = re.compile(r"(?:;|%3B)(?:((?:[\w.~-]|%5[BD])++)(?:=|%3D)|(?=&|\Z))", re.ASCII)


@lru_cache(maxsize=4096)
def param_of(field: str) -> Param:
    name, _, value = field.partition("=")
    return unquote_plus(name, errors="surrogateescape"), unquote_plus(
        value, errors="surrogateescape"
    )


def split_on_semicolon(url: str) -> Edited:
    head, _, query = url.partition("?")
    split = _SEMICOLON.sub(lambda match: f"&{match[1]}=" if match[1] else "", query)
    return (f"{head}?{split}", ";") if split != query else None


def collapse_repeated_params(url: str) -> Edited:
    head, _, query = url.partition("?")
    fields = query.split("&")
    if len(distinct := dict.fromkeys(fields)) == len(fields):
        return None
    return f"{head}?{'&'.join(distinct)}", query


def replace_params(pairs: Iterable[tuple[str, str]]) -> Edit:
    table = {
        param_of(old): "=".join(
            quote_plus(part, errors="surrogateescape") for part in param_of(new)
        )
        for old, new in pairs
    }

    def edit(url: str) -> Edited:
        head, _, query = url.partition("?")
        fields = query.split("&") if query else []
        if not (found := [field for field in fields if param_of(field) in table]):
            return None
        return f"{head}?{'&'.join(table.get(param_of(f), f) for f in fields)}", "&".join(found)

    return edit


def strip_default_params(entries: Iterable[str]) -> Edit:
    return partial(_strip, rules=[("", [], _selector(entry)) for entry in entries])


def strip_params_at(scopes: Iterable[tuple[str, Iterable[str]]]) -> Edit:
    rules = []
    for scope, entries in scopes:
        path, _, query = scope.partition("?")
        conditions = [_selector(field) for field in query.split("&") if field]
        rules += [(path, conditions, _selector(entry)) for entry in entries]
    return partial(_strip, rules=rules)


def is_under(path: str, scope: str) -> bool:
    """Whether *path* is the one that *scope* names, or starts with it if that ends in ``*``."""
    if scope.endswith("*"):
        return unquote(path).startswith(unquote(scope[:-1]))
    return not scope or unquote(path) == unquote(scope)


def _selector(entry: str) -> _Selector:
    """``a`` is any value of a. ``a=1&b=2`` is both, if both are there with no other value."""
    if "=" not in entry:
        matches = name_matcher([param_of(entry)[0]])
        return lambda params: [param for param in params if matches(param[0])]
    wanted = [(name_matcher([name]), value) for name, value in map(param_of, entry.split("&"))]

    def select(params: list[Param]) -> list[Param]:
        selected: list[Param] = []
        for matches, value in wanted:
            named = [param for param in params if matches(param[0])]
            # In "page=2&page=1" the last may win, so neither is a default.
            with_others = {name for name, found in named if found != value}
            if not (alone := [param for param in named if param[0] not in with_others]):
                return []
            selected += alone
        return selected

    return select


def _strip(url: str, rules: list[tuple[str, list[_Selector], _Selector]]) -> Edited:
    if "?" not in url:
        return None
    origin, path, query = split_url(url)
    fields = query[1:].split("&")
    params = [param_of(field) for field in fields]
    # One after another, so that two rules cannot each remove what the other depends on.
    for scope, conditions, select in rules:
        if is_under(path, scope) and all(holds(params) for holds in conditions):
            selected = set(select(params))
            params = [param for param in params if param not in selected]
    if len(params) == len(fields):
        return None
    left = set(params)
    kept = "&".join(field for field in fields if param_of(field) in left)
    removed = "&".join(field for field in fields if param_of(field) not in left)
    return f"{origin}{path}{'?' * bool(kept)}{kept}", removed


def replace_path_prefixes(pairs: Iterable[tuple[str, str]]) -> Edit:
    def canonical(prefix: str) -> str:
        return split_url(canonical_url(f"http://host{prefix}"))[1]

    table = [(canonical(old), canonical(new)) for old, new in pairs]
    table.sort(key=lambda pair: -len(pair[0]))

    def edit(url: str) -> Edited:
        origin, path, query = split_url(url)
        for old, new in table:
            # The prefix alone is the section's own page, such as its list.
            if path.startswith(old) and path != old:
                return (origin + new + path[len(old) :] + query, old) if new != old else None
        return None

    return edit
