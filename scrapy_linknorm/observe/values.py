"""What a spider yields, in a form that can be compared whole."""

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sized
from datetime import date
from functools import lru_cache, partial
from hashlib import sha1
from time import time
from types import FunctionType
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from itemadapter import ItemAdapter, is_item
from scrapy import Request
from scrapy.http import Response

from ..runtime.clock import NOW, without_now
from ..runtime.meta import COMPONENT_KEYS, own_chain
from .walking import walk

#: Where in an item it is, and its text.
Value = tuple[str, str]

OWN_URL = "<own URL>"
_MAX_TEXT = 200
_MAX_DEPTH = 50
#: A larger part of what a request carries is read once for each page, and not for each link.
_MAX_SMALL = 100


def own_urls(response: Response) -> tuple[str, ...]:
    """Return the ways in which a spider may write the URL of the page in hand, longest first."""
    urls = [response.url]
    if response.request is not None:
        urls += [response.request.url, *own_chain(response.meta)]
    return _ways_to_write(tuple(urls))


@lru_cache(maxsize=64)
def _ways_to_write(urls: tuple[str, ...]) -> tuple[str, ...]:
    ways = set(urls)
    for url in urls:
        parts = urlsplit(url)
        ways |= {url.partition("#")[0], parts.path, f"{parts.path}?{parts.query}"}
    return tuple(sorted(filter(None, ways), key=len, reverse=True))


def values_of(thing: object, own: Iterable[str] = ()) -> list[Value]:
    """Return all that *thing* holds, less the page's *own* URL and the time.

    >>> values_of({"url": "/a", "tags": ["x", 1], "at": time()}, own=["/a"])
    [('at', '<now>'), ('tags.0', 'x'), ('tags.1', '1'), ('url', '<own URL>')]
    """
    own, now = tuple(own), time()
    values = []
    for path, text in _leaves("", thing, {}, 0):
        text = OWN_URL if text in own else without_now(text, now)
        values.append((path, shortened(text)))
    return values


def key_fields(item: Any, key: Iterable[str]) -> dict[str, Any]:
    """Return the fields that *key* names, or none unless the item has them all."""
    fields = ItemAdapter(item) if key and is_item(item) else {}
    named = {name: fields.get(name) for name in key}
    is_empty = (value is None or (isinstance(value, str) and not value) for value in named.values())
    return {} if any(is_empty) else named


def identity_of(item: Any, response: Response, key: Iterable[str] = ()) -> str:
    """Return a digest that is equal for equal items, or for those with equal *key* fields."""
    if named := key_fields(item, key):
        # A product and a review may have one id.
        kind = [type(item).__name__, *sorted(map(str, ItemAdapter(item).field_names()))]
        return digest_of(values_of([kind, named]))
    values = values_of(item, own_urls(response))
    # An item that has nothing but its URL is known by that.
    is_bare = all(text in (OWN_URL, NOW) for _, text in values)
    return digest_of([("", response.url)] if is_bare else values)


def digest_of(values: Iterable[Value]) -> str:
    return sha1(ascii(list(values)).encode()).hexdigest()[:16]


def shortened(text: str) -> str:
    """Return a text that is fit to keep, and is still equal only for equal texts."""
    if len(text) <= _MAX_TEXT:
        return text
    return f"{text[: _MAX_TEXT // 2]}... {sha1(text.encode(errors='replace')).hexdigest()}"


def carried(request: Request) -> dict[str, Any]:
    """Return what *request* takes along for its callback. A plain request has nothing."""
    if not (request.meta or request.cb_kwargs or request.callback):
        return {}
    found = {
        f"meta {name}": value for name, value in request.meta.items() if name not in COMPONENT_KEYS
    }
    if isinstance(request.callback, FunctionType | partial):
        # A lambda or a partial may hold anything. The walk begins with the callback itself.
        _, *held = walk([(None, request.callback)], _MAX_SMALL, with_inert=True)
        found["callback"] = [value for _, value in held] if len(held) < _MAX_SMALL - 1 else uuid4()
    return found | request.cb_kwargs


class CargoDigests:
    def __init__(self, *, masks_own_url: bool) -> None:
        self._masks_own_url = masks_own_url
        self._own: tuple[str, ...] = ()
        # By id. Holds the objects as well, so that their ids cannot be used again.
        self._large: dict[int, tuple[object, str]] = {}

    def of(self, request: Request, page: Response) -> str:
        """Sum up what a request from *page* carries. That is empty for a plain one."""
        if not (cargo := carried(request)):
            return ""
        if (own := own_urls(page)) != self._own:
            self._own, self._large = own, {}
        return digest_of((name, self._digest(cargo[name])) for name in sorted(cargo))

    def _digest(self, value: object) -> str:
        if id(value) in self._large:
            return self._large[id(value)][1]
        values = values_of(value, self._own if self._masks_own_url else ())
        digest = digest_of(values)
        if len(values) > _MAX_SMALL and isinstance(value, Sized) and len(value) > _MAX_SMALL:
            self._large[id(value)] = value, digest
        return digest


def callback_name(request: Request) -> str:
    name = getattr(request.callback, "__name__", "parse")
    # The rules of a CrawlSpider share one callback.
    return f"{name} of rule {request.meta['rule']}" if "rule" in request.meta else name


def _leaves(
    path: str, value: Any, met: dict[int, tuple[object, str]], depth: int
) -> Iterator[Value]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, int | float | date | None):
        yield path, str(value)
    elif id(value) in met:
        yield path, f"<the same as {met[id(value)][1]}>"
    elif depth < _MAX_DEPTH and (parts := _parts(value)) is not None:
        met[id(value)] = value, path
        for name, part in parts:
            yield from _leaves(f"{path}.{name}" if path else str(name), part, met, depth + 1)
    else:
        yield path, _opaque(value)


def _parts(value: Any) -> list[tuple[object, Any]] | None:
    try:
        if isinstance(value, list | tuple):
            return list(enumerate(value))
        if isinstance(value, set | frozenset):
            return list(enumerate(sorted(value, key=repr)))
        if isinstance(value, Mapping) or is_item(value):
            fields = value if isinstance(value, Mapping) else ItemAdapter(value)
            return sorted(fields.items(), key=lambda field: str(field[0]))
    except Exception:  # These are the spider's objects, and looking at them must not end its page.
        pass
    return None


def _opaque(value: object) -> str:
    """A repr may leave parts out. What cannot be pickled either is equal to nothing."""
    try:
        content = sha1(pickle.dumps(value, protocol=4)).hexdigest()
    except Exception:
        content = uuid4().hex
    return f"<{type(value).__name__} {content}>"
