"""Copying and changing items of any type, with all the state that they hold."""

import copy
from contextlib import suppress
from types import MemberDescriptorType
from typing import Any

from ..compat.items import fields_of


def assign(item: Any, name: Any, value: object) -> Any:
    """Set a field of *item*, or of a copy if the item refuses. Return the one that changed."""
    try:
        fields_of(item)[name] = value
    except Exception:
        # Frozen, or a validator refuses None.
        item = shallow_copy(item)
        if isinstance(item, dict):
            dict.__setitem__(item, name, value)
        else:
            object.__setattr__(item, name, value)
    return item


def shallow_copy(item: Any) -> Any:
    """``copy.copy`` goes by ``__getstate__``, which may leave out all but the declared fields."""
    if type(item) is dict:
        return item.copy()
    if hasattr(item, "__copy__") or hasattr(item, "__fields_set__"):
        clone = copy.copy(item)
    else:
        # Without the constructor, which subclasses are free to change.
        clone = (dict if isinstance(item, dict) else object).__new__(type(item))
        if isinstance(item, dict):
            setter: Any = next(c for c in type(item).__mro__ if c.__module__ in _BUILT_IN)
            for name, value in item.items():
                setter.__setitem__(clone, name, value)
    if hasattr(item, "__dict__"):
        state = {name: _own(name, value) for name, value in vars(item).items()}
        object.__setattr__(clone, "__dict__", state)
    for cls in type(item).__mro__:
        for name, slot in vars(cls).items():
            if isinstance(slot, MemberDescriptorType) and name not in {"__weakref__", "__dict__"}:
                with suppress(AttributeError):
                    slot.__set__(clone, _own(name, slot.__get__(item)))
    return clone


_BUILT_IN = ("builtins", "collections")


def _own(name: str, value: object) -> object:
    # Item classes keep their fields in private dicts, which the copy must not share.
    is_store = type(value) is dict and (name.startswith("_") or name == "data")
    return copy.copy(value) if is_store else value
