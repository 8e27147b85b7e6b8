"""Checks on what users write as the value of a flag.

Each returns the value in a form that can be hashed, compared between runs and written as JSON.
Its error message goes on from the flag's name.
"""

import re
from collections.abc import Mapping
from typing import Any

from .whatwg import WEB_PREFIXES, join

_PARAM = re.compile(r"[^&=#]+=[^&#]*")
_FOLDER = re.compile(r"/(?:[^?#*]*/)?")
_BASE_URL = re.compile(r"https?://|[/?]|\.\.?(?:/|\Z)|[\w-]+/|\Z")
_SCOPE = re.compile(r"(?=.)(?:/[^?#*]*\*?)?(?:\?[^#]+)?")


def switch(value: object) -> bool:
    if value is not True:
        raise _expected("True or False", value)
    return value


def count(value: object) -> int:
    if type(value) is not int or value < 0:
        raise _expected("a whole number, or 0 for off", value)
    return value


def seconds(value: Any) -> float:
    if type(value) not in (int, float) or not value >= 0:
        raise _expected("a number of seconds, 0 or more", value)
    return float(value)


def parameter(value: object) -> str:
    if not isinstance(value, str) or re.search(r"[?&=#\s]", value):
        raise _expected("the name of a parameter, like 'url', or '' for none", value)
    return value


def base_url(value: object) -> str:
    # "shop.example.com/" would pass for a relative path.
    if not (isinstance(value, str) and _BASE_URL.match(value)) or not (
        join(value, "https://host/") or ""
    ).startswith(WEB_PREFIXES):
        example = "a URL like 'https://example.com/', a path like '/' or '../', or ''"
        raise _expected(f"{example} for the response's own URL", value)
    return value


def names(value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple | set | frozenset) or not all(
        isinstance(pattern, str) and pattern for pattern in value
    ):
        raise _expected("a list of parameter names or patterns", value)
    return tuple(sorted(set(value)))


def defaults(value: object) -> tuple[str, ...]:
    entries = names(value)
    if not all(_PARAM.fullmatch(field) for entry in entries for field in entry.split("&")):
        raise _expected("a list of parameters with their values, like ['page=1', 'q=']", value)
    return entries


def scopes(value: object) -> tuple[tuple[str, tuple[str, ...]], ...]:
    example = "a dict of places and parameters, like {'/index.php?do=login': ['id']}"
    table = _table(value, example)
    if not all(_SCOPE.fullmatch(scope) for scope in table):
        raise _expected(f"{example}, where a place starts with / or ? and may end in *", value)
    return tuple((scope, names(entries)) for scope, entries in sorted(table.items()))


def param_pairs(value: object) -> tuple[tuple[str, str], ...]:
    return _replacements(value, _PARAM, "a dict of parameters, like {'rev=HEAD': 'rev=main'}")


def prefixes(value: object) -> tuple[tuple[str, str], ...]:
    return _replacements(value, _FOLDER, "a dict of folders, like {'/sale/item/': '/item/'}")


def _replacements(value: object, form: re.Pattern[str], what: str) -> tuple[tuple[str, str], ...]:
    table = _table(value, what)
    if not all(isinstance(t, str) and form.fullmatch(t) for t in (*table, *table.values())):
        raise _expected(what, value)
    return tuple(sorted(table.items()))


def _table(value: object, what: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise _expected(what, value)
    return value


def rewrites(value: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, list | tuple) or not all(map(_is_rewrite, value)):
        raise _expected("a list of [pattern, replacement] pairs", value)
    return tuple(_rewrite(*pair) for pair in value)


def _is_rewrite(pair: object) -> bool:
    return (
        isinstance(pair, list | tuple)
        and len(pair) == 2
        and isinstance(getattr(pair[0], "pattern", pair[0]), str)
        and isinstance(pair[1], str)
    )


def _rewrite(pattern: str | re.Pattern[str], replacement: str) -> tuple[str, str]:
    if isinstance(pattern, re.Pattern):
        if pattern.flags != re.compile(pattern.pattern).flags:
            raise ValueError(f"needs the flags of {pattern!r} written inline, as in (?i)")
        pattern = pattern.pattern
    try:
        re.compile(pattern).sub(replacement, "")
    except (re.error, IndexError) as error:
        raise ValueError(f"has a bad pair {pattern!r}, {replacement!r}: {error}") from None
    return pattern, replacement


def _expected(what: str, value: object) -> ValueError:
    return ValueError(f"must be {what}, got {value!r}")
