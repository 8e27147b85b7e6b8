"""Finding and replacing the links in items of any type."""

import copy
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sized
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from ..compat.items import fields_of, is_item
from ..urls.patterns import name_matcher
from ..urls.whatwg import WEB_PREFIXES
from .copying import assign, shallow_copy

_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_MAX_DEPTH = 100
_COLLECTIONS = (list, tuple, set, frozenset)
SCALARS = frozenset({str, int, float, bool, bytes, type(None)})


class Place(NamedTuple):
    """Where in an item a link is."""

    field: str
    #: The field that holds the nested item with that field, if there is one.
    parent: str = ""


#: Returns what to store for an href, or None for junk.
Replace = Callable[[str, Place], str | None]
OnError = Callable[[str, Exception], None]

#: The kinds of change.
ABSOLUTE, REWRITTEN = "made absolute", "rewritten"
NONE, REMOVED = "made None", "removed from a list"


class Change(NamedTuple):
    """What the plugin has made of one value of a link field."""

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

    Junk in a list leaves a None where another list of that length stands beside it, since the two
    may belong together. But a media pipeline would fail at a None in a list that is *downloaded*.
    """

    def __init__(
        self,
        fields: LinkFields,
        replace: Replace,
        on_error: OnError = lambda field, error: None,
        *,
        keep_positions: bool = False,
        downloaded: Container[str] = (),
        in_place_except: Callable[[object], bool] | None = None,
    ) -> None:
        self._fields = fields
        self._replace = replace
        self._on_error = on_error
        self._keeps_positions = keep_positions
        self._downloaded = downloaded
        self._is_spared = in_place_except
        #: Each item that had to be copied, with its copy.
        self.copies: list[tuple[Any, Any]] = []
        self.changes: list[Change] = []
        #: The fields of each item around the link in hand, the outermost first.
        self.within: list[Mapping[Any, Any]] = []
        # Holds the original as well, so that its id cannot be used again.
        self._visited: dict[tuple[int, Place, bool], tuple[object, object]] = {}

    def rewrite(self, value: Any) -> Any:
        """Return *value* with its links replaced."""
        return self._any(value, Place(""), 0, ())

    def _any(
        self, value: Any, place: Place, depth: int, beside: Iterable[Any], if_junk: str = NONE
    ) -> Any:
        """*place* has a field only within a link field. *beside* has *value* and its neighbours."""
        if place.field and isinstance(value, str):
            url = self._replace(value, place)
            if url == value:
                return value
            kind = REWRITTEN if value.startswith(WEB_PREFIXES) else ABSOLUTE
            self.changes.append(Change(place.field, value, url, if_junk if url is None else kind))
            return url
        if type(value) in SCALARS or depth > _MAX_DEPTH:
            return value
        is_collection = isinstance(value, _COLLECTIONS)
        if not is_collection and (isinstance(value, type) or not is_item(value)):
            return value
        if self._is_spared and self._is_spared(value):
            return value
        keeps_all = is_collection and self._keeps_all(value, place, beside)
        key = (id(value), place if is_collection and place.field else Place(""), keeps_all)
        if key not in self._visited:
            self._visited[key] = (value, value)
            if is_collection:
                self._visited[key] = (value, self._collection(value, place, depth + 1, keeps_all))
            else:
                parent = place.field or place.parent
                self._visited[key] = (value, self._item(value, parent, depth + 1))
        return self._visited[key][1]

    def _keeps_all(self, entries: Any, place: Place, beside: Iterable[Any]) -> bool:
        if not (place.field and isinstance(entries, list | tuple)):
            return False
        if self._keeps_positions or hasattr(entries, "_make"):
            return True
        return place.field not in self._downloaded and has_a_parallel(entries, beside)

    def _collection(self, old: Any, place: Place, depth: int, keeps_all: bool) -> Any:
        if_junk = NONE if keeps_all else REMOVED
        pairs = [(entry, self._any(entry, place, depth, old, if_junk)) for entry in old]
        if all(before is after for before, after in pairs):
            return old
        if hasattr(old, "_make"):  # a named tuple
            return old._make(after for _, after in pairs)
        entries = [new for was, new in pairs if keeps_all or new is not None or was is None]
        if isinstance(old, list):
            new = copy.copy(old)
            new[:] = entries
            return new
        return next(kind for kind in _COLLECTIONS if isinstance(old, kind))(entries)

    def _item(self, original: Any, parent: str, depth: int) -> Any:
        changes, fields = {}, fields_of(original)
        self.within.append(fields)
        for name, old in fields.items():
            if name in self._fields:
                new = self._any(old, Place(name, parent), depth, fields.values())
            elif type(old) in SCALARS or self._fields.is_excluded(str(name)):
                continue
            else:
                new = self._any(old, Place("", str(name)), depth, ())
            if new is not old:
                changes[name] = new
        self.within.pop()
        item, is_ours = original, self._is_spared is not None
        for name, new in changes.items():
            try:
                item = assign(item if is_ours else shallow_copy(item), name, new)
                is_ours = True
            except Exception as error:  # Item classes can raise anything; the item must go on.
                self._on_error(str(name), error)
        if item is not original:
            self.copies.append((original, item))
        return item


def has_a_parallel(entries: Sized, beside: Iterable[Any]) -> bool:
    """Whether *beside*, which has *entries* itself, has a second list of that length."""
    lists = (one for one in beside if isinstance(one, list | tuple) and len(one) == len(entries))
    return len(list(islice(lists, 2))) == 2
