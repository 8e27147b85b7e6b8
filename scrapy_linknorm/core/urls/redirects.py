"""Where a redirect leads, and when redirects go round in circles."""

from collections.abc import Sequence
from itertools import pairwise
from urllib.parse import quote

from .resolving import Resolver
from .whatwg import WEB_PREFIXES

_ASCII = bytes(range(0x80))
#: A site may bounce a visitor twice along one way, to set a cookie and to check it.
_MAX_TIMES_ONE_WAY = 2


def location_target(header: bytes, url: str) -> str | None:
    """Return the web URL that a browser opens when *url* answers with this ``Location``.

    >>> location_target(b"c", "http://a.example/a//b/#x")
    'http://a.example/a//b/c#x'
    """
    target = Resolver(url).join(quote(header, safe=_ASCII))
    if not target or not target.startswith(WEB_PREFIXES):
        return None
    # https://fetch.spec.whatwg.org/#concept-response-location-url
    return target if "#" in target else target + "".join(url.partition("#")[1:])


def is_loop(urls: Sequence[str]) -> bool:
    """Whether the last of the redirects between *urls* has been followed often enough."""
    ways = list(pairwise(url.partition("#")[0] for url in urls))
    return bool(ways) and ways.count(ways[-1]) > _MAX_TIMES_ONE_WAY
