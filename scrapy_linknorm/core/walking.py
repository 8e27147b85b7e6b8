"""Going through the spider's objects, within bounds and without ever raising."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from inspect import getgeneratorlocals
from types import FunctionType, GeneratorType, ModuleType
from typing import Any

from parsel import Selector
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response

from .compat.items import fields_of, is_item

INERT = (int, float, bytes, type(None), type, ModuleType, Spider, Crawler)


def walk(
    values: Iterable[tuple[object, Any]], limit: int, *, with_inert: bool = False
) -> Iterator[tuple[object, Any]]:
    """Yield names and values, and then what those hold, breadth first."""
    queue = deque([iter(values)])
    # Holds the objects as well, so that their ids cannot be used again.
    seen: dict[int, object] = {}
    while queue:
        for name, value in queue.popleft():
            if (limit := limit - 1) < 0:
                return
            if isinstance(value, str) or (with_inert and isinstance(value, INERT)):
                yield name, value
            elif not isinstance(value, INERT) and id(value) not in seen:
                seen[id(value)] = value
                yield name, value
                queue.append(_parts(name, value))


def _parts(name: object, value: Any) -> Iterator[tuple[object, Any]]:
    try:
        if isinstance(value, Mapping):
            yield from value.items()
        elif isinstance(value, list | tuple | set | frozenset | deque):
            yield from ((name, entry) for entry in value)
        elif isinstance(value, Response | Selector | Request):
            return
        elif isinstance(value, partial):
            yield from (*value.keywords.items(), (None, value.args))
        elif isinstance(value, FunctionType):
            yield None, value.__defaults__
            yield from ((None, cell.cell_contents) for cell in value.__closure__ or ())
        elif isinstance(value, GeneratorType):
            # scrapy-inline-requests carries the callback itself from page to page.
            yield from getgeneratorlocals(value).items()
        elif is_item(value):
            yield from fields_of(value).items()
        elif not callable(value):
            yield from getattr(value, "__dict__", {}).items()
    except Exception:  # These are the spider's objects, and looking at them must not end its page.
        return
