"""Finding and replacing the links in items of any type."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

from itemadapter import ItemAdapter, is_item
from scrapy import Item

from ..urls.patterns import name_matcher

_MAX_DEPTH = 100
_COLLECTIONS = (list, tuple, set, frozenset)
_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})

#: Takes an href and the name of its field; returns what to store, or None for junk.
Replace = Callable[[str, str], str | None]
OnError = Callable[[str, Exception], None]


class LinkFields:
    """The fields that hold links, by name patterns in any letter case."""

    def __init__(self, patterns: Iterable[str], excluded: Iterable[str] = ()) -> None:
        self._matches = name_matcher(patterns, ignore_case=True)
        self.is_excluded = name_matcher(excluded, ignore_case=True)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(self._matches(name)) and not self.is_excluded(name)


class LinkRewriter:
    """One pass over a value and all that it holds.

    What changes is copied, because the spider may go on to use its own object, as in
    ``follow(item["url"])``. With *in_place*, items are changed where they allow it, since
    several requests may be filling one item.
    """

    def __init__(
        self, fields: LinkFields, replace: Replace, on_error: OnError, *, in_place: bool = False
    ) -> None:
        self._fields = fields
        self._replace = replace
        self._on_error = on_error
        self._in_place = in_place
        # Holds the original as well, so that its id cannot be used again.
        self._visited: dict[tuple[int, str | None], tuple[object, object]] = {}

    def rewrite(self, value: Any, field: str | None = None, depth: int = 0) -> Any:
        """Return *value* with its links replaced. *field* is given if it is a link field's."""
        if field and isinstance(value, str):
            url = self._replace(value, field)
            return value if url == value else url
        if type(value) in _SCALARS or depth > _MAX_DEPTH:
            return value
        is_collection = isinstance(value, _COLLECTIONS)
        if not is_collection and (isinstance(value, type) or not is_item(value)):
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
        pairs = [(entry, self.rewrite(entry, field, depth)) for entry in old]
        if all(before is after for before, after in pairs):
            return old
        if hasattr(old, "_make"):  # a named tuple, which cannot shrink
            return old._make(after for _, after in pairs)
        entries = [after for before, after in pairs if after is not None or before is None]
        if isinstance(old, list):
            new = copy.copy(old)
            new[:] = entries
            return new
        return next(kind for kind in _COLLECTIONS if isinstance(old, kind))(entries)

    def _item(self, item: Any, depth: int) -> Any:
        changes = {}
        for name, old in (item if type(item) is dict else ItemAdapter(item)).items():
            if name in self._fields:
                new = self.rewrite(old, name, depth)
            elif type(old) in _SCALARS or self._fields.is_excluded(str(name)):
                continue
            else:
                new = self.rewrite(old, None, depth)
            if new is not old:
                changes[name] = new
        is_ours = self._in_place
        for name, new in changes.items():
            try:
                item = _assign(item if is_ours else _shallow_copy(item), name, new)
                is_ours = True
            except Exception as error:  # Item classes can raise anything; the item must go on.
                self._on_error(str(name), error)
        return item


def _assign(item: Any, name: Any, value: object) -> Any:
    try:
        ItemAdapter(item)[name] = value
    except Exception:
        # Frozen, or a validator refuses None.
        item = _shallow_copy(item)
        if isinstance(item, dict):
            dict.__setitem__(item, name, value)
        else:
            object.__setattr__(item, name, value)
    return item


def _shallow_copy(item: Any) -> Any:
    clone = copy.copy(item)
    if isinstance(item, Item):
        # Item.copy() would call a constructor that subclasses are free to change.
        clone._values = dict(item._values)
    return clone
