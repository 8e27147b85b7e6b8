"""Requests for raw hrefs and for dropped links."""

from typing import Any

from scrapy import Request

from .core.compat.requests import set_url

#: The URL of what ``response.follow`` returns for a dropped link.
PLACEHOLDER = "about:invalid#linknorm-dropped"
#: Is still there if the spider has wrapped that URL for a proxy service.
MARK_OF_A_PLACEHOLDER = "linknorm-dropped"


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
