"""Escaping a resolved URL as ``scrapy.Request`` would."""

import re
from functools import lru_cache

from w3lib.url import safe_url_string

_SAFE = r"A-Za-z0-9_!$%&()*+,./:;=@~\-"
_ALREADY_SAFE = re.compile(
    rf"(https?://[a-z0-9.:-]{{1,260}}+/)[{_SAFE}']*+(?:\?[{_SAFE}?]++)?(?:#[{_SAFE}'?]++)?",
    re.ASCII,
)
# A newer w3lib takes out dot segments, and an older Scrapy rewrites "#!".
_MAY_BE_REWRITTEN = re.compile(r"/\.|/%2[eE]|#!")


def is_safe(url: str) -> bool:
    """Whether ``Request`` is sure to leave *url* as it is."""
    plain = _ALREADY_SAFE.fullmatch(url)
    return plain is not None and not _MAY_BE_REWRITTEN.search(url) and _is_safe_origin(plain[1])


@lru_cache(maxsize=1024)
def _is_safe_origin(origin: str) -> bool:
    return _by_w3lib(origin) == origin


def escape_for_request(url: str) -> str | None:
    """Return ``Request(url).url`` for a URL in WHATWG form, or None where that would raise."""
    # Brackets are what the URL Standard most often leaves to us, as in "?filter[size]=40".
    escaped = url.replace("[", "%5B").replace("]", "%5D") if "[" in url else url
    if _ALREADY_SAFE.fullmatch(escaped):
        return escaped
    return _by_w3lib(url)


def _by_w3lib(url: str) -> str | None:
    try:
        url = safe_url_string(url)
    except ValueError:
        return None
    return url if "://" in url or url.startswith(("about:", "data:")) else None
