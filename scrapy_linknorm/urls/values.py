"""Checks on what users write as the value of a flag.

Each returns the value in a form that can be hashed, compared between runs and written as JSON.
Its error message goes on from the flag's name.
"""

import re


def switch(value: object) -> bool:
    if value is not True:
        raise _expected("True or False", value)
    return value


def count(value: object) -> int:
    if type(value) is not int or value < 0:
        raise _expected("a whole number, or 0 for off", value)
    return value


def names(value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple | set | frozenset) or not all(
        isinstance(pattern, str) and pattern for pattern in value
    ):
        raise _expected("a list of parameter names or patterns", value)
    return tuple(sorted(set(value)))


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
