"""What the spider has put on a request, for its callback."""

import re
from functools import partial
from types import FunctionType
from typing import Any

from scrapy import Request
from scrapy.http.request import NO_CALLBACK

from .compat.items import is_item
from .meta import is_of_a_component

_NAME_OF_NO_ITEM = re.compile(
    r"c(?:fg|onf)|setting|option|selector|xpath|css|rule|payload|param|arg|body|form|header|cookie"
    r"|query|playwright|splash|zyte|linknorm",
    re.IGNORECASE,
)

#: The name and the value of all that the spider has put on a request.
Payload = list[tuple[object, Any]]


def payload_of(request: Request) -> Payload:
    """A lambda or a partial may hold anything, and counts under the name None."""
    payload: Payload = [*request.cb_kwargs.items()]
    for entry in request.meta.items():
        if not is_of_a_component(entry[0]):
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
