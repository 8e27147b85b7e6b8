"""The table of flags, and the flags in force for one host."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from functools import cached_property
from typing import Any

#: The new URL and the text that was removed, or None if there was nothing to do.
Edited = tuple[str, str] | None
Edit = Callable[[str], Edited]
_Pairs = tuple[tuple[str, str], ...]


def _flag(kind: str, check: str = "switch", off: object = False, **more: object) -> Any:
    """*check* names a function of values.py, which is loaded only if a flag is set."""
    return field(default=off, metadata={"kind": kind, "check": check, **more})


def _merging_switch(flag_id: int) -> Any:
    return _flag("merging", id=flag_id)


def _merging_list(flag_id: int, check: str) -> Any:
    return _flag("merging", check, (), id=flag_id)


@dataclass(frozen=True)
class Flags:
    """The flags in force for one host. Each flag is declared here alone.

    Those that merge edit a key in this order.
    Jobs and Redis store the id of a merging flag, so an id is never changed or used again.
    """

    split_on_semicolon: bool = _merging_switch(10)
    strip_session_ids: bool = _merging_switch(0)
    strip_tracking_params: bool = _merging_switch(1)
    strip_params: tuple[str, ...] = _merging_list(2, "names")
    keep_only_params: tuple[str, ...] = _merging_list(3, "names")
    collapse_repeated_params: bool = _merging_switch(11)
    replace_params: _Pairs = _merging_list(14, "param_pairs")
    strip_params_at: tuple[tuple[str, tuple[str, ...]], ...] = _merging_list(12, "scopes")
    strip_default_params: tuple[str, ...] = _merging_list(13, "defaults")
    replace_path_prefixes: _Pairs = _merging_list(15, "prefixes")
    ignore_path_case: bool = _merging_switch(4)
    strip_index_page: bool = _merging_switch(5)
    strip_trailing_slash: bool = _merging_switch(6)
    ignore_www: bool = _merging_switch(7)
    ignore_scheme: bool = _merging_switch(8)
    rewrite_key: _Pairs = _merging_list(9, "rewrites")

    keep_fragments: bool = _flag("splitting")
    keep_query_order: bool = _flag("splitting")
    keep_escapes: bool = _flag("splitting")

    force_https: bool = _flag("resolving")
    ignore_base: bool = _flag("resolving")
    max_segment_repeats: int = _flag("resolving", "count", 0)

    #: For these two, "" is a value, and None leaves the base to be found out.
    json_base_url: str | None = _flag("base", "base_url", None)
    page_url_param: str | None = _flag("base", "parameter", None)

    never_prune: tuple[str, ...] = _flag("skipping", "names", ())
    #: None leaves it to the setting.
    recrawl_after: float | None = _flag("skipping", "seconds", None, if_false=0.0)

    @cached_property
    def edits(self) -> tuple[tuple[str, Edit], ...]:
        """The merging flags that are on, each with its edit."""
        given = {name: getattr(self, name) for name in MERGING_FLAGS if getattr(self, name)}
        return tuple((name, _edit(name, value)) for name, value in given.items())


def _edit(name: str, value: object) -> Edit:
    """A flag's function has its name. That of a list takes the list, and returns the edit."""
    from . import merging, narrow

    function = getattr(merging, name, None) or getattr(narrow, name)
    edit: Edit = function if value is True else function(value)
    return edit


_TABLE = {flag.name: flag for flag in fields(Flags)}


def kind_of_flag(name: str) -> str:
    return str(_TABLE[name].metadata["kind"])


def _of_kind(kind: str) -> tuple[str, ...]:
    return tuple(name for name in _TABLE if kind_of_flag(name) == kind)


#: The id of each.
MERGING_FLAGS: dict[str, int] = {name: _TABLE[name].metadata["id"] for name in _of_kind("merging")}
SPLITTING_FLAGS = _of_kind("splitting")
RESOLVING_FLAGS = _of_kind("resolving") + _of_kind("base")
#: What is stored under other values of these stays valid.
FLAGS_OUTSIDE_KEYS = _of_kind("skipping") + _of_kind("base")
NO_FLAGS = Flags()


def checked_flags(given: object) -> dict[str, Any]:
    """Return *given* as arguments for :class:`Flags`, or raise a ValueError that says why not."""
    if not isinstance(given, Mapping):
        raise ValueError(f"expected a dict of flags, like {{'ignore_www': True}}, got {given!r}")
    return {name: _checked_value(name, value) for name, value in given.items()}


def _checked_value(name: object, value: object) -> object:
    from . import values

    if not isinstance(name, str) or name not in _TABLE:
        nearest = get_close_matches(str(name).lower(), _TABLE, n=1, cutoff=0)[0]
        raise ValueError(f"unknown flag {name!r}; did you mean {nearest!r}?")
    if value is False and "if_false" in _TABLE[name].metadata:
        return _TABLE[name].metadata["if_false"]
    if value is None or value is False:
        return _TABLE[name].default
    try:
        return getattr(values, _TABLE[name].metadata["check"])(value)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None


def as_written(name: str, value: Any) -> object:
    """Return the checked value of a flag in the form that users write it in."""
    is_table = name in ("strip_params_at", "replace_params", "replace_path_prefixes")
    return dict(value) if is_table else value
