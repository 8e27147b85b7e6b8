"""What a spider yields, in a form that can be compared whole."""

import marshal
import pickle
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from datetime import date
from functools import lru_cache, partial
from hashlib import sha1
from time import time
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit
from uuid import uuid4

from scrapy import Request
from scrapy.http import Response

from ..core.compat.items import field_names_of, fields_of, is_item
from ..core.meta import own_chain
from ..core.walking import walk
from .clock import NOW, without_now
from .facts import RequestFacts

#: Where in an item it is, and its text.
Value = tuple[str, str]

OWN_URL = "<own URL>"
IN_BULK = "<entries: "
_MAX_TEXT = 200
_MAX_DEPTH = 50
#: A longer text is not searched for the time of the crawl.
_MAX_SEARCHED = 2000
#: Past this many values, each further list or dict is one value: a digest of it.
_MAX_VALUES = 1000
#: A larger part of what a request carries is read once for each page, and not for each link.
_MAX_SMALL = 100


class ItemFacts(NamedTuple):
    """An item as the callback yielded it."""

    values: tuple[Value, ...]
    #: A digest that is equal for equal items, or for those with equal key fields.
    identity: str
    has_key: bool

    @classmethod
    def of(
        cls, item: Any, response: Response, key: Iterable[str] = (), ignored: Container[str] = ()
    ) -> Self:
        values = tuple(values_of(item, own_urls(response, response.request), ignored))
        names = field_names_of(item) if key and is_item(item) else []
        fields = dict(_parts(item) or ()) if names else {}
        named = {name: fields.get(name) for name in key}
        if named and not any(map(_is_blank, named.values())):
            # A product and a review may have one id.
            kind = [type(item).__name__, *sorted(map(str, names))]
            return cls(values, digest_of(values_of([kind, named])), True)
        # An item that has nothing but its URL is known by that.
        is_bare = all(text in (OWN_URL, NOW) for _, text in values)
        return cls(values, digest_of([("", response.url)] if is_bare else values), False)


class PayloadDigests:
    """Sums up what each request of one page carries, less the page's *own* URL."""

    def __init__(self, own: tuple[str, ...] = (), ignored: Container[str] = ()) -> None:
        self._own, self._ignored = own, ignored
        # By id. Holds the objects as well, so that their ids cannot be used again.
        self._large: dict[int, tuple[object, str]] = {}

    def of(self, facts: RequestFacts) -> str:
        """That is empty for a plain request. Histories store it, so these names have to stay."""
        named = {}
        for number, (name, value) in enumerate(facts.payload):
            if value is facts.request.callback and name is None:
                named["callback"] = _held_by(value)
            elif name not in self._ignored:
                is_argument = number < len(facts.request.cb_kwargs)
                named[str(name) if is_argument else f"meta {name}"] = value
        return digest_of((n, self._digest(named[n])) for n in sorted(named)) if named else ""

    def _digest(self, value: object) -> str:
        if id(value) in self._large:
            return self._large[id(value)][1]
        digest = digest_of(values_of(value, self._own, self._ignored))
        if isinstance(value, Mapping | list | tuple | set) and len(value) > _MAX_SMALL:
            self._large[id(value)] = value, digest
        return digest


def own_urls(response: Response, request: Request | None) -> tuple[str, ...]:
    """Return the forms in which a spider may write the URL of the page in hand."""
    requested = [request.url, *own_chain(request.meta)] if request else []
    return _forms_of((response.url, *requested))


@lru_cache(maxsize=64)
def _forms_of(urls: tuple[str, ...]) -> tuple[str, ...]:
    forms = set(urls)
    for url in set(urls):
        parts = urlsplit(url)
        forms.update((url.partition("#")[0], parts.path, f"{parts.path}?{parts.query}"))
    return tuple(filter(None, forms))


def values_of(thing: object, own: Container[str] = (), ignored: Container[str] = ()) -> list[Value]:
    """Return all that *thing* holds, less the page's *own* URL, the time and *ignored* fields.

    >>> values_of({"url": "/a", "tags": ["x", 1], "at": time()}, own=["/a"])
    [('at', '<now>'), ('tags.0', 'x'), ('tags.1', '1'), ('url', '<own URL>')]
    """
    now = time()
    values: list[Value] = []
    # Holds the objects as well, so that their ids cannot be used again.
    met: dict[int, tuple[object, str]] = {}

    def add(path: str, value: Any, depth: int) -> None:
        if (text := _text(value)) is not None:
            if text in own:
                text = OWN_URL
            elif len(text) <= _MAX_SEARCHED:
                text = without_now(text, now)
        elif id(value) in met:
            text = f"<the same as {met[id(value)][1]}>"
        elif ignored or not (text := _in_bulk(value, _MAX_VALUES - len(values))):
            if depth < _MAX_DEPTH and (parts := _parts(value)) is not None:
                met[id(value)] = value, path
                for name, part in parts:
                    if name not in ignored:
                        add(f"{path}.{name}" if path else str(name), part, depth + 1)
                return
            text = _opaque(value)
        values.append((path, shortened(text)))

    try:
        add("", thing, 0)
    except Exception:  # These are the spider's objects, and looking at them must not end its page.
        values.append(("", _opaque(thing)))
    return values


def digest_of(values: Iterable[Value]) -> str:
    return sha1(ascii(list(values)).encode()).hexdigest()[:16]


def shortened(text: str) -> str:
    """Return a text that is fit to keep, and is still equal only for equal texts."""
    if len(text) <= _MAX_TEXT:
        return text
    return f"{text[: _MAX_TEXT // 2]}... {sha1(text.encode(errors='replace')).hexdigest()}"


def _text(value: object) -> str | None:
    if isinstance(value, str):
        return value
    # Python refuses to write a very long number in decimal.
    if isinstance(value, int) and value.bit_length() > 10_000:
        return hex(value)
    return str(value) if isinstance(value, int | float | date | None) else None


def _in_bulk(value: object, room: int) -> str:
    """Sum up a list or dict for which there is no room, if marshal can, which is very quick."""
    if isinstance(value, list | tuple | dict) and len(value) > room:
        with suppress(ValueError):
            # Version 2 writes equal values alike, whether or not they are one object.
            return f"{IN_BULK}{len(value)} {sha1(marshal.dumps(value, 2)).hexdigest()}>"
    return ""


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value)


def _held_by(callback: object) -> object:
    # The walk begins with the callback itself. One that holds too much is equal to nothing.
    _, *held = walk([(None, callback)], _MAX_SMALL, with_inert=True)
    if len(held) >= _MAX_SMALL - 1:
        return uuid4()
    return held if isinstance(callback, partial) else [value for _, value in held]


def _parts(value: Any) -> list[tuple[object, Any]] | None:
    try:
        if isinstance(value, list | tuple):
            return list(enumerate(value))
        if isinstance(value, set | frozenset):
            return list(enumerate(sorted(value, key=repr)))
        if isinstance(value, Mapping) or is_item(value):
            fields = value if isinstance(value, Mapping) else fields_of(value)
            return sorted(fields.items(), key=lambda field: str(field[0]))
    except Exception:
        pass
    return None


def _opaque(value: object) -> str:
    """A repr may leave parts out. What cannot be pickled either is equal to nothing."""
    try:
        content = sha1(pickle.dumps(value, protocol=4)).hexdigest()
    except Exception:
        content = uuid4().hex
    return f"<{type(value).__name__} {content}>"
