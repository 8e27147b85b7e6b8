"""itemadapter, imported on first use. Items of dicts, lists, strings and numbers do not need it.

It imports pydantic if that is installed, and each full garbage collection then takes longer.
"""

from collections.abc import MutableMapping
from functools import cache
from importlib import import_module
from typing import Any


def is_item(value: object) -> bool:
    return type(value) is dict or bool(_itemadapter().is_item(value))


def fields_of(item: Any) -> MutableMapping[Any, Any]:
    """Return the fields that are set. A change of them changes the item."""
    return item if type(item) is dict else _itemadapter().ItemAdapter(item)


def field_names_of(item: Any) -> list[Any]:
    """Return the names of all the fields that the item may have."""
    return list(item if type(item) is dict else _itemadapter().ItemAdapter(item).field_names())


@cache
def _itemadapter() -> Any:
    return import_module("itemadapter")
