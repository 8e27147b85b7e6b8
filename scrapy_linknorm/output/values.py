"""What a spider yields, in a form that can be compared whole."""

import pickle
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from functools import lru_cache
from hashlib import sha1
from time import time
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from itemadapter import ItemAdapter, is_item
from scrapy import Request
from scrapy.http import Response

from ..clock import NOW, without_now
from ..meta import own_chain
from .origins import cargo

#: Where in an item it is, and its text.
Value = tuple[str, str]

OWN_URL = "<own URL>"
_MAX_TEXT = 200
_MAX_DEPTH = 50
# Of the meta keys that start with an underscore, these are not the spider's.
_INTERNAL_KEY = re.compile(r"_(?:linknorm|auth_proxy|scheme_proxy|dont_cache|playwright|zyte)")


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
        ways |= {url.partition("#")[0], parts.path + f"?{parts.query}" * bool(parts.query)}
    return tuple(sorted(filter(None, ways), key=len, reverse=True))


def values_of(thing: object, own: Iterable[str] = (), name: str = "") -> list[Value]:
    """Return all that *thing* holds, less the page's *own* URL and the time.

    >>> values_of({"url": "/a", "tags": ["x", 1], "at": time()}, own=["/a"])
    [('at', '<now>'), ('tags.0', 'x'), ('tags.1', '1'), ('url', '<own URL>')]
    """
    own, now = tuple(own), time()
    values = []
    for path, text in _leaves(name, thing, []):
        text = OWN_URL if text in own else without_now(text, now)
        values.append((path, shortened(text)))
    return values


def identity_of(item: Any, response: Response, key: Iterable[str] = ()) -> str:
    """Return a digest that is equal for equal items, or for those with equal *key* fields."""
    fields = ItemAdapter(item) if key and is_item(item) else {}
    named = {name: fields.get(name) for name in key}
    if named and all(value not in (None, "") for value in named.values()):
        return digest_of(values_of(named))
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
    found = {str(name): value for name, value in cargo(request)}
    for name, value in request.meta.items():
        if isinstance(name, str) and name[:1] == "_" and not _INTERNAL_KEY.match(name):
            found[name] = value
    return found


def callback_name(request: Request) -> str:
    name = getattr(request.callback, "__name__", "parse")
    # The rules of a CrawlSpider share one callback.
    return f"{name} of rule {request.meta['rule']}" if "rule" in request.meta else name


def _leaves(path: str, value: Any, holders: list[int]) -> Iterator[Value]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, int | float | date | None):
        yield path, str(value)
    elif id(value) in holders:
        yield path, "<itself>"
    elif len(holders) < _MAX_DEPTH and (parts := _parts(value)) is not None:
        for name, part in parts:
            yield from _leaves(f"{path}.{name}" if path else str(name), part, [*holders, id(value)])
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
