"""Requests for raw hrefs, for dropped links, and for URLs that are already escaped."""

from typing import Any

from scrapy import Request

#: The URL of what ``response.follow`` returns for a dropped link.
PLACEHOLDER = "about:invalid#linknorm-dropped"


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
        self._url = url


class _Unescaping(Request):
    __slots__ = ()

    _set_url = LinkRequest._set_url


def request_for_escaped(url: str, *args: Any) -> Request:
    """Return ``Request(url, *args)`` without escaping *url* again, which is most of its cost."""
    request = Request.__new__(Request)
    request.__class__ = _Unescaping
    Request.__init__(request, url, *args)
    request.__class__ = Request
    return request


def is_opted_out(meta: dict[str, Any] | None) -> bool:
    return meta is not None and not meta.get("linknorm", True)
