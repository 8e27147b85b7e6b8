"""The flags in force for one host, and the checks on what users write for them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from functools import cached_property, partial
from typing import Any

from . import merging
from .patterns import name_matcher

# In the order in which they edit a key. Stored aliases refer to them by position.
MERGING_FLAGS = (
    "strip_session_ids",
    "strip_tracking_params",
    "strip_params",
    "keep_only_params",
    "ignore_path_case",
    "strip_index_page",
    "strip_trailing_slash",
    "ignore_www",
    "ignore_scheme",
    "rewrite_key",
)
SPLITTING_FLAGS = ("keep_fragments", "keep_query_order")
RESOLVING_FLAGS = ("force_https", "ignore_base", "max_segment_repeats")


@dataclass(frozen=True)
class Flags:
    strip_session_ids: bool = False
    strip_tracking_params: bool = False
    strip_params: tuple[str, ...] = ()
    keep_only_params: tuple[str, ...] = ()
    ignore_path_case: bool = False
    strip_index_page: bool = False
    strip_trailing_slash: bool = False
    ignore_www: bool = False
    ignore_scheme: bool = False
    rewrite_key: tuple[tuple[str, str], ...] = ()
    keep_fragments: bool = False
    keep_query_order: bool = False
    force_https: bool = False
    ignore_base: bool = False
    max_segment_repeats: int = 0

    @cached_property
    def edits(self) -> tuple[tuple[str, merging.Edit], ...]:
        """The merging flags that are on, each with its edit."""
        return tuple((name, self._edit(name)) for name in MERGING_FLAGS if getattr(self, name))

    def _edit(self, name: str) -> merging.Edit:
        if name == "strip_params":
            return partial(merging.strip_params, unwanted=name_matcher(self.strip_params))
        if name == "keep_only_params":
            # Ignoring case keeps more, and so errs towards fetching twice.
            wanted = name_matcher(self.keep_only_params, ignore_case=True)
            return partial(merging.strip_params, unwanted=lambda param: not wanted(param))
        if name == "rewrite_key":
            rules = [(re.compile(pattern), new) for pattern, new in self.rewrite_key]
            return partial(merging.rewrite_key, rules=rules)
        edit: merging.Edit = getattr(merging, name)
        return edit


NO_FLAGS = Flags()
_DEFAULTS = {field.name: field.default for field in fields(Flags)}


def checked_flags(given: object) -> dict[str, Any]:
    """Return *given* as arguments for :class:`Flags`, or raise a ValueError that says why not."""
    if not isinstance(given, Mapping):
        raise ValueError(f"expected a dict of flags, like {{'ignore_www': True}}, got {given!r}")
    return {name: _checked_value(name, value) for name, value in given.items()}


def _checked_value(name: object, value: object) -> object:
    if not isinstance(name, str) or name not in _DEFAULTS:
        nearest = get_close_matches(str(name).lower(), _DEFAULTS, n=1, cutoff=0)[0]
        raise ValueError(f"unknown flag {name!r}; did you mean {nearest!r}?")
    default = _DEFAULTS[name]
    if value is None or value is False:
        return default
    if default is False:
        if value is True:
            return True
        expected = "True or False"
    elif name == "max_segment_repeats":
        if type(value) is int and value >= 0:
            return value
        expected = "a whole number, or 0 for off"
    elif name == "rewrite_key":
        if isinstance(value, list | tuple) and all(_is_rule(rule) for rule in value):
            return tuple(_checked_rule(*rule) for rule in value)
        expected = "a list of [pattern, replacement] pairs"
    else:
        if isinstance(value, list | tuple | set | frozenset) and all(
            isinstance(pattern, str) and pattern for pattern in value
        ):
            return tuple(sorted(set(value)))
        expected = "a list of parameter names or patterns"
    raise ValueError(f"{name} must be {expected}, got {value!r}")


def _is_rule(rule: object) -> bool:
    return (
        isinstance(rule, list | tuple)
        and len(rule) == 2
        and isinstance(getattr(rule[0], "pattern", rule[0]), str)
        and isinstance(rule[1], str)
    )


def _checked_rule(pattern: str | re.Pattern[str], replacement: str) -> tuple[str, str]:
    if isinstance(pattern, re.Pattern):
        # As text, a rule can be compared between runs and written as JSON.
        if pattern.flags != re.compile(pattern.pattern).flags:
            raise ValueError(f"rewrite_key: write the flags of {pattern!r} inline, as in (?i)")
        pattern = pattern.pattern
    try:
        re.compile(pattern).sub(replacement, "")
    except (re.error, IndexError) as error:
        raise ValueError(f"rewrite_key: bad pair {pattern!r}, {replacement!r}: {error}") from None
    return pattern, replacement
