"""What is known of a request, and whether it may be skipped."""

from contextlib import suppress
from typing import Any, NamedTuple, Self

from scrapy import Request
from scrapy.http.request import NO_CALLBACK

from ..core.meta import exemption, note_key, own_chain
from ..core.payload import Payload, callback_name, is_deliberate, payload_of
from ..core.urls.whatwg import WEB_PREFIXES

#: The URL of the page that the request came from.
PARENT = note_key("parent")
#: Says who has yielded the request. It ends when the download begins.
YIELDED = note_key("skippable")
BY_A_CALLBACK, AS_A_START = True, "start"
#: Marks a download that a feature has made itself.
PROBE = "linknorm_probe"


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
        """Whether it is an ordinary GET that the spider has left to the dupefilter."""
        return self.is_for_a_page and self.is_ordinary and not self.dont_filter


def _has_own_callback(request: Request) -> bool:
    callback: Any = request.callback
    if "rule" in request.meta:
        with suppress(AttributeError, LookupError, TypeError):
            callback = callback.__self__.rules[request.meta["rule"]].callback
    return getattr(callback, "__name__", callback) not in (None, "parse")
