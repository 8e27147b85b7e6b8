"""Requests for raw hrefs and for dropped links."""

import re
from typing import Any

from itemadapter import is_item
from scrapy import Request

from .runtime.requests import set_url

#: The URL of what ``response.follow`` returns for a dropped link.
PLACEHOLDER = "about:invalid#linknorm-dropped"

_NAME_OF_NO_ITEM = re.compile(
    r"c(?:fg|onf)|setting|option|selector|xpath|css|rule|payload|param|arg|body|form|header|cookie"
    r"|query|playwright|splash|zyte|linknorm",
    re.IGNORECASE,
)


class RawHref(str):
    """The URL of a request that Scrapy would have refused, until it is resolved."""

    __slots__ = ()


class LinkRequest(Request):
    """A request for a raw *href*, with the other arguments of :class:`scrapy.Request`.

    Yield it from a callback. It goes on as a plain request for the absolute URL, or is dropped.
    Until then, :attr:`url` is the href.
    """

    def __init__(self, href: object = None, *args: Any, **kwargs: Any) -> None:
        # replace() and request_from_dict() pass the href as "url".
        self.href: object = kwargs.pop("url", href)
        super().__init__(self.href if isinstance(self.href, str) else "", *args, **kwargs)

    def _set_url(self, url: str) -> None:
        set_url(self, url)


def is_unresolved(request: Request) -> bool:
    return type(request.url) is RawHref or isinstance(request, LinkRequest)


def is_deliberate(method: str, body: object, dont_filter: bool) -> bool:
    """Whether a request is meant even if it leads to the page that the spider has in hand."""
    return bool(dont_filter or body) or (method != "GET" and str(method).upper() != "GET")


def may_name_an_item(name: object) -> bool:
    """Whether a key of ``cb_kwargs`` or ``meta`` does not say that it holds something else."""
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", str(name))
    return not any(map(_NAME_OF_NO_ITEM.match, words))


def carries_an_item(request: Request) -> bool:
    return any(
        (is_item(value) or hasattr(value, "load_item")) and may_name_an_item(name)
        for name, value in (*request.cb_kwargs.items(), *request.meta.items())
    )
