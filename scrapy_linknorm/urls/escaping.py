"""Escaping a resolved URL as ``scrapy.Request`` would."""

import re

from w3lib.url import safe_url_string

_SAFE = r"\w!$%&()*+,./:;=@~\-"
_ALREADY_SAFE = re.compile(
    rf"https?://[a-z0-9.:-]++/[{_SAFE}']*+(?:\?[{_SAFE}?]++)?(?:#[{_SAFE}'?]++)?", re.ASCII
)


def escape_for_request(url: str) -> str | None:
    """Return ``Request(url).url`` for a URL in WHATWG form, or None where that would raise."""
    if _ALREADY_SAFE.fullmatch(url):
        return url
    try:
        url = safe_url_string(url)
    except ValueError:
        return None
    return url if "://" in url or url.startswith(("about:", "data:")) else None
