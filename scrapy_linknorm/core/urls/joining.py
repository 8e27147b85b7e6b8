"""Choosing the string that ``response.urljoin`` returns.

Spiders format it, search it and store it, so it stays Scrapy's own wherever that is harmless.
"""

import re
from functools import lru_cache
from urllib.parse import urljoin

from .escaping import escape_for_request
from .whatwg import WEB_PREFIXES, join

_SEGMENT = r"[\w~+,=@%-][\w.~+,=@%-]*+"
# Paths and queries that no parser escapes, with no empty segment and no dots but leading "../".
_PLAIN_HREF = re.compile(
    rf"(?:/|(?:\.\./)*+)(?:{_SEGMENT}(?:/{_SEGMENT})*+/?)?(?:\?[\w.~+,=@%&/:;-]++)?(?:#[\w.:/-]++)?",
    re.ASCII,
)
_PLAIN_BASE = re.compile(rf"https?://[a-z0-9.:-]+/(?:{_SEGMENT}(?:/{_SEGMENT})*+/?)?", re.ASCII)
_EMPTY_PART = re.compile(r"[;?#](?:[?#]|\Z)")
_ORIGIN_AND_TARGET = re.compile(r"([^/]*//[^/?#]*)/?([^#]*)")


def as_scrapy_joins(base: str, href: str, browsers: str) -> str:
    """Return Scrapy's join if it makes the same request as *browsers*, and otherwise that.

    >>> as_scrapy_joins("http://a.example/", "/{}", "http://a.example/%7B%7D")
    'http://a.example/{}'
    >>> as_scrapy_joins("http://a.example/", "b//c", "http://a.example/b//c")
    'http://a.example/b//c'
    """
    if href == browsers and not _EMPTY_PART.search(href):
        return browsers
    if _PLAIN_HREF.fullmatch(href) and _is_plain_base(base):
        return browsers
    return _compared(base, href, browsers)


def _compared(base: str, href: str, browsers: str) -> str:
    try:
        scrapys = urljoin(base, href)
    except ValueError:
        return browsers
    if scrapys == browsers or not browsers.startswith(WEB_PREFIXES):
        return scrapys if join(scrapys) == browsers else browsers
    return scrapys if _as_sent(scrapys) == _as_sent(browsers) else browsers


@lru_cache(maxsize=16)
def _is_plain_base(base: str) -> bool:
    return bool(_PLAIN_BASE.fullmatch(base)) and join(base) == base


def _as_sent(url: str) -> tuple[str | None, str] | None:
    parts = _ORIGIN_AND_TARGET.match(escape_for_request(url) or "")
    return parts and (join(parts[1]), parts[2])
