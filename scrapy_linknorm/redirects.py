"""Telling a redirect hop from a request that merely carries a copy of a hop's meta."""

from collections.abc import Sequence
from typing import Any

# Stored in disk queues and Redis along with the rest of the meta.
_INHERITED = "linknorm_inherited_redirects"


def disown_redirects(meta: dict[str, Any]) -> None:
    """Note that the redirects in *meta* happened before the spider made this request."""
    if urls := meta.get("redirect_urls"):
        meta[_INHERITED] = len(urls)
    else:
        meta.pop(_INHERITED, None)


def own_chain(meta: dict[str, Any]) -> Sequence[str]:
    """Return the URLs that redirected to this request, which is empty unless it is a hop."""
    urls: Sequence[str] = meta.get("redirect_urls") or ()
    return urls and urls[meta.get(_INHERITED, 0) :]
