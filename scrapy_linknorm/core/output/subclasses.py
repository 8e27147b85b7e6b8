"""Giving a new URL to a request whose class keeps a copy of its URL, as SplashRequest does."""

from typing import Any
from urllib.parse import quote_plus

from scrapy import Request

from ..pages.document import mentions
from ..walking import walk

_MAX_DEPTH = 10
_MAX_VALUES = 1000
_OF_ANY_REQUEST = frozenset({"_url", "_meta", "_body", "_cb_kwargs", "headers", "_headers"})


def update_copies_of_url(request: Request, old: str) -> bool:
    """Put the URL of *request* wherever a class of the user's has kept the *old* one.

    Return False if it has built the old one into a longer text, which cannot be mended.
    """
    attributes = getattr(request, "__dict__", {})
    own = {name: value for name, value in attributes.items() if name not in _OF_ANY_REQUEST}
    headers = {name: request.headers.getlist(name) for name in request.headers}
    found = walk([(None, [request.meta, own, headers, request.body])], _MAX_VALUES, with_inert=True)
    values = [value.decode("latin-1") if type(value) is bytes else value for _, value in found]
    texts = [value for value in values if isinstance(value, str)]
    if not old or old not in texts:
        return not (old and any(mentions(t, old) or mentions(t, quote_plus(old)) for t in texts))
    request.meta.update(_replaced(request.meta, old, request.url))
    attributes.update(_replaced(own, old, request.url))
    request.headers.update(_replaced(headers, old, request.url))
    return True


def _replaced(value: Any, old: str, new: str, depth: int = 0) -> Any:
    """Return a copy if anything has to change, since requests may share what they hold."""
    if isinstance(value, str | bytes):
        return new if value in (old, old.encode(errors="replace")) else value
    if depth < _MAX_DEPTH and type(value) is dict:
        changed = {name: _replaced(entry, old, new, depth + 1) for name, entry in value.items()}
        return value if all(changed[name] is value[name] for name in value) else changed
    if depth < _MAX_DEPTH and type(value) in (list, tuple):
        entries = [_replaced(entry, old, new, depth + 1) for entry in value]
        is_same = all(after is before for after, before in zip(entries, value, strict=True))
        return value if is_same else type(value)(entries)
    return value
