"""The privates of Scrapy's requests and responses.

A crawl stops at start-up without ``Request._set_url``, ``Request._url`` or the ``_metaref_cache``
of ``scrapy.utils.response``.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from traceback import walk_tb
from typing import Any

from scrapy import Request
from scrapy.http import HtmlResponse, Response
from scrapy.utils import response as response_utils
from w3lib.html import get_meta_refresh

from .patching import replace_method
from .versions import SAMPLE_URL, require_privates, unsupported

_SEES_ANY_RELOAD = bool(get_meta_refresh('<meta http-equiv="refresh" content="1">', SAMPLE_URL)[1])


def check_privates() -> None:
    """Try out what every crawl needs, since a private may also stay and lose its meaning."""
    require_privates(Request, "_set_url")
    request = Request(SAMPLE_URL)
    with suppress(AttributeError):
        set_url(request, "about:blank")
    if request.url != "about:blank":
        raise unsupported("Request._url")
    response = HtmlResponse(SAMPLE_URL)
    with suppress(AttributeError, TypeError), known_refresh(response, 1, SAMPLE_URL):
        if response_utils.get_meta_refresh(response) == (1, SAMPLE_URL):
            return
    raise unsupported("scrapy.utils.response._metaref_cache")


@contextmanager
def known_refresh(response: Response, delay: float, url: str) -> Iterator[None]:
    """Have Scrapy take this for the meta refresh of *response*, without parsing the page."""
    response_utils._metaref_cache[response] = (delay, url)
    try:
        yield
    finally:
        del response_utils._metaref_cache[response]


def sees_a_reload(response: Any, ignored_tags: set[str]) -> bool:
    """An older w3lib overlooks a refresh that names no URL, so that the spider gets that page."""
    return _SEES_ANY_RELOAD or bool(response_utils.get_meta_refresh(response, ignored_tags)[1])


def set_url(request: Request, url: str) -> None:
    """Give *request* this very URL, which is neither escaped nor checked."""
    request._url = url


def with_ajax_escaped(url: str) -> str:
    """Before 2.13, Scrapy asks for ``#!a`` as ``?_escaped_fragment_=a``, and spiders rely on it."""
    return Request(url).url if "#!" in url else url


class _Unescaping(Request):
    __slots__ = ()

    _set_url = set_url


def request_for_escaped(url: str, *args: Any) -> Request:
    """Return ``Request(url, *args)`` without escaping *url* again, which is most of its cost."""
    request = Request.__new__(Request)
    request.__class__ = _Unescaping
    Request.__init__(request, with_ajax_escaped(url), *args)
    request.__class__ = Request
    return request


def on_refused_url(
    rescue: Callable[[str], str | None], is_safe: Callable[[str], bool]
) -> Callable[[], None]:
    """Let *rescue* give a URL wherever ``Request`` refuses one. Return what undoes that."""
    original = Request._set_url
    is_scrapys = getattr(original, "__module__", None) == Request.__module__

    def _set_url(self: Request, url: str) -> None:
        # Escaping a URL that needs none is most of the cost of a request.
        if is_scrapys and type(url) is str and is_safe(url):
            self._url = url
            return
        try:
            original(self, url)
        except ValueError:
            if (rescued := rescue(url)) is None:
                raise
            self._url = rescued

    return replace_method(Request, "_set_url", _set_url)


def is_refused_url(error: Exception) -> bool:
    """Whether *error* comes from a ``Request`` that did not accept its URL."""
    return isinstance(error, ValueError) and any(
        frame.f_code is Request._set_url.__code__ for frame, _ in walk_tb(error.__traceback__)
    )
