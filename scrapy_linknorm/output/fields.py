"""Finding and replacing the links in items of any type."""

import copy
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from ..runtime.items import fields_of, is_item
from ..urls.patterns import name_matcher
from ..urls.whatwg import WEB_PREFIXES
from .copying import assign, shallow_copy

_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_MAX_DEPTH = 100
_COLLECTIONS = (list, tuple, set, frozenset)
_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})

#: Takes an href and the name of its field; returns what to store, or None for junk.
Replace = Callable[[str, str], str | None]
OnError = Callable[[str, Exception], None]

#: The kinds of change.
ABSOLUTE, REWRITTEN = "made absolute", "rewritten"
NONE, REMOVED = "made None", "removed from a list"


class Change(NamedTuple):
    field: str
    old: str
    new: str | None
    kind: str


class LinkFields:
    """The fields that hold links, by name patterns in any letter case. ``aUrl`` is ``a_url``."""

    def __init__(self, patterns: Iterable[str], excluded: Iterable[str] = ()) -> None:
        self._matches = _in_any_style(patterns)
        self.is_excluded = _in_any_style(excluded)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._matches(name) and not self.is_excluded(name)


def _in_any_style(patterns: Iterable[str]) -> Callable[[str], bool]:
    matches = name_matcher(patterns, ignore_case=True)
    return lru_cache(256)(lambda name: bool(matches(name) or matches(_HUMP.sub("_", name))))


class LinkRewriter:
    """One pass over a value and all that it holds.

    What changes is copied, because the spider may go on to use its own object, as in
    ``follow(item["url"])``. Given *in_place_except*, items are changed where they allow it, since
    several requests may be filling one item; those that it picks are not changed at all.
    """

    def __init__(
        self,
        fields: LinkFields,
        replace: Replace,
        on_error: OnError,
        *,
        keep_positions: bool = False,
        in_place_except: Callable[[object], bool] | None = None,
    ) -> None:
        self._fields = fields
        self._replace = replace
        self._on_error = on_error
        self._keeps_positions = keep_positions
        self._is_spared = in_place_except
        self.changes: list[Change] = []
        # Holds the original as well, so that its id cannot be used again.
        self._visited: dict[tuple[int, str | None], tuple[object, object]] = {}

    def rewrite(
        self, value: Any, field: str | None = None, depth: int = 0, if_junk: str = NONE
    ) -> Any:
        """Return *value* with its links replaced. *field* is given if it is a link field's."""
        if field and isinstance(value, str):
            url = self._replace(value, field)
            if url == value:
                return value
            kind = REWRITTEN if value.startswith(WEB_PREFIXES) else ABSOLUTE
            self.changes.append(Change(field, value, url, if_junk if url is None else kind))
            return url
        if type(value) in _SCALARS or depth > _MAX_DEPTH:
            return value
        is_collection = isinstance(value, _COLLECTIONS)
        if not is_collection and (isinstance(value, type) or not is_item(value)):
            return value
        if self._is_spared and self._is_spared(value):
            return value
        key = (id(value), field if is_collection else None)
        if key not in self._visited:
            self._visited[key] = (value, value)
            if is_collection:
                self._visited[key] = (value, self._collection(value, field, depth + 1))
            else:
                self._visited[key] = (value, self._item(value, depth + 1))
        return self._visited[key][1]

    def _collection(self, old: Any, field: str | None, depth: int) -> Any:
        is_named_tuple = hasattr(old, "_make")
        keeps_all = is_named_tuple or (self._keeps_positions and isinstance(old, list | tuple))
        if_junk = NONE if keeps_all else REMOVED
        pairs = [(entry, self.rewrite(entry, field, depth, if_junk)) for entry in old]
        if all(before is after for before, after in pairs):
            return old
        if is_named_tuple:
            return old._make(after for _, after in pairs)
        entries = [new for was, new in pairs if keeps_all or new is not None or was is None]
        if isinstance(old, list):
            new = copy.copy(old)
            new[:] = entries
            return new
        return next(kind for kind in _COLLECTIONS if isinstance(old, kind))(entries)

    def _item(self, item: Any, depth: int) -> Any:
        changes = {}
        for name, old in fields_of(item).items():
            if name in self._fields:
                new = self.rewrite(old, name, depth)
            elif type(old) in _SCALARS or self._fields.is_excluded(str(name)):
                continue
            else:
                new = self.rewrite(old, None, depth)
            if new is not old:
                changes[name] = new
        is_ours = self._is_spared is not None
        for name, new in changes.items():
            try:
                item = assign(item if is_ours else shallow_copy(item), name, new)
                is_ours = True
            except Exception as error:  # Item classes can raise anything; the item must go on.
                self._on_error(str(name), error)
        return item
