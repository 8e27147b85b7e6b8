"""What a request carries, and whether it may be skipped."""

import re
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple, Self

from scrapy import Request
from scrapy.http.request import NO_CALLBACK

from ..runtime.items import is_item
from ..runtime.meta import COMPONENT_KEYS, exemption, own_chain
from ..urls.whatwg import WEB_PREFIXES

_NAME_OF_NO_ITEM = re.compile(
    r"c(?:fg|onf)|setting|option|selector|xpath|css|rule|payload|param|arg|body|form|header|cookie"
    r"|query|playwright|splash|zyte|linknorm",
    re.IGNORECASE,
)

#: The name and the value of all that the spider has put on a request.
Payload = list[tuple[object, Any]]


class RequestFacts(NamedTuple):
    """A request as it was at one moment, since Scrapy and the spider go on changing it."""

    request: Request
    url: str
    #: A request without any is *plain*.
    payload: Payload
    #: Its name. Histories and job directories store it.
    callback: str
    #: Whether the spider has chosen one, and not left it to the default or to a rule that follows.
    has_own_callback: bool
    #: Whether it is for a web page, unlike those for robots.txt and media.
    is_for_a_page: bool
    #: Whether it is a GET without a body, which the spider has not asked to be left alone.
    is_ordinary: bool
    is_hop: bool
    dont_filter: bool

    @classmethod
    def of(cls, request: Request) -> Self:
        meta, callback = request.meta, request.callback
        return cls(
            request,
            request.url,
            payload_of(request),
            callback_name(request),
            _has_own_callback(request),
            callback is not NO_CALLBACK and request.url.startswith(WEB_PREFIXES),
            not is_deliberate(request.method, request.body, False) and not exemption(meta),
            bool(own_chain(meta)),
            request.dont_filter,
        )

    @property
    def may_be_skipped(self) -> bool:
        """Only the history skips one that is not plain, if it carries the same as last time."""
        return self.is_for_a_page and self.is_ordinary and not self.dont_filter


def payload_of(request: Request) -> Payload:
    """A lambda or a partial may hold anything, and counts under the name None."""
    payload: Payload = [*request.cb_kwargs.items()]
    for entry in request.meta.items():
        if entry[0] not in COMPONENT_KEYS:
            payload.append(entry)
    if (
        isinstance(request.callback, (FunctionType, partial))
        and request.callback is not NO_CALLBACK
    ):
        payload.append((None, request.callback))
    return payload


def callback_name(request: Request) -> str:
    function = getattr(request.callback, "func", request.callback)  # of a partial
    name = getattr(function, "__name__", "parse")
    # The rules of a CrawlSpider share one callback.
    return f"{name} of rule {request.meta['rule']}" if "rule" in request.meta else name


def _has_own_callback(request: Request) -> bool:
    callback: Any = request.callback
    if "rule" in request.meta:
        with suppress(AttributeError, LookupError, TypeError):
            callback = callback.__self__.rules[request.meta["rule"]].callback
    return getattr(callback, "__name__", callback) not in (None, "parse")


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
        for name, value in payload_of(request)
    )
