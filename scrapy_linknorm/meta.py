"""What the meta of a request tells the plugin."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

# Stored in disk queues and Redis along with the rest of the meta.
_INHERITED = "linknorm_inherited_redirects"
#: The URL of each relative link that the request carries.
CARRIED = "linknorm_carried"


class Exemption(Enum):
    """How far the spider has asked for a request to be left alone."""

    #: The request, its response and that response's items stay as in plain Scrapy.
    OPTED_OUT = auto()
    #: Junk is still dropped, but the URL is neither escaped, edited nor merged.
    VERBATIM = auto()


def exemption(meta: dict[str, Any] | None) -> Exemption | None:
    if not meta:
        return None
    if not meta.get("linknorm", True):
        return Exemption.OPTED_OUT
    return Exemption.VERBATIM if meta.get("verbatim_url") else None


def is_opted_out(meta: dict[str, Any] | None) -> bool:
    return exemption(meta) is Exemption.OPTED_OUT


def disown(meta: dict[str, Any]) -> None:
    """Spiders copy ``response.meta``, but what it says of one request is not true of the next."""
    meta.pop(CARRIED, None)
    if urls := meta.get("redirect_urls"):
        meta[_INHERITED] = len(urls)
    else:
        meta.pop(_INHERITED, None)


def own_chain(meta: dict[str, Any]) -> Sequence[str]:
    """Return the URLs that redirected to this request, which is empty unless it is a hop."""
    urls: Sequence[str] = meta.get("redirect_urls") or ()
    return urls and urls[meta.get(_INHERITED, 0) :]
