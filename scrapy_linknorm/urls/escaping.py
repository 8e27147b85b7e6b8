"""Escaping a resolved URL as ``scrapy.Request`` would."""

import re

from w3lib.url import safe_url_string

_SAFE = r"A-Za-z0-9_!$%&()*+,./:;=@~\-"
_ALREADY_SAFE = re.compile(
    rf"https?://[a-z0-9.:-]++/[{_SAFE}']*+(?:\?[{_SAFE}?]++)?(?:#[{_SAFE}'?]++)?", re.ASCII
)


def escape_for_request(url: str) -> str | None:
    """Return ``Request(url).url`` for a URL in WHATWG form, or None where that would raise."""
    # Brackets are what the URL Standard most often leaves to us, as in "?filter[size]=40".
    escaped = url.replace("[", "%5B").replace("]", "%5D") if "[" in url else url
    if _ALREADY_SAFE.fullmatch(escaped):
        return escaped
    try:
        url = safe_url_string(url)
    except ValueError:
        return None
    return url if "://" in url or url.startswith(("about:", "data:")) else None
