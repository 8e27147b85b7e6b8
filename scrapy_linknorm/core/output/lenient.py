"""Letting ``Request`` take any href while a callback runs.

The request only keeps the raw href. It is resolved later, against the response in hand, so a scope
that leaks into other code can never give a link the wrong base.
"""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from ...request import RawHref
from ..compat.patching import SharedPatch
from ..compat.requests import on_refused_url
from ..compat.versions import CALLS_BACK_LATER, default_callback
from ..meta import is_opted_out
from ..pages.page import Page
from ..pages.registry import Pages
from ..urls.escaping import is_safe
from ..urls.stored import lacks_scheme

_current: ContextVar["Scope | None"] = ContextVar("linknorm_scope", default=None)


class Scope:
    """The time in which one callback runs.

    Tasks inherit context variables, so a scope that has been left also says that it is closed.
    """

    def __init__(self, page: Page, is_lenient: bool) -> None:
        self.page = page
        self._is_lenient = is_lenient
        self._is_open = False

    def accepts(self, href: str) -> bool:
        if not (self._is_open and self._is_lenient):
            return False
        # A forgotten scheme is the spider's mistake, and resolving it would hide that.
        return not lacks_scheme(href) or self.page.contents.has_link(href)

    def __enter__(self) -> None:
        self._is_open = True
        _current.set(self)

    def __exit__(self, *error: object) -> None:
        self._is_open = False
        _current.set(None)

    def steps(self, outputs: Iterable[Any]) -> Iterator[Any]:
        iterator = iter(outputs)
        while True:
            with self:
                try:
                    output = next(iterator)
                except StopIteration:
                    return
            yield output

    async def async_steps(self, outputs: AsyncIterator[Any]) -> AsyncIterator[Any]:
        # Not "with self", since this runs for every link.
        step, enter = aiter(outputs).__anext__, _current.set
        while True:
            self._is_open = True
            enter(self)
            try:
                output = await step()
            except StopAsyncIteration:
                return
            finally:
                self._is_open = False
                enter(None)
            yield output

    def call(self, callback: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call any kind of callback. What it returns still runs within this scope."""
        with self:
            result = callback(*args, **kwargs)
        if inspect.iscoroutine(result):
            return self._awaited(result)
        if isinstance(result, AsyncIterator):
            return self.async_steps(result)
        return self.steps(result) if isinstance(result, Iterator) else result

    async def _awaited(self, result: Awaitable[Any]) -> Any:
        with self:
            output = await result
        return self.steps(output) if isinstance(output, Iterator) else output


def response_in_hand() -> Response | None:
    """Return the response whose callback or errback the calling code is a part of."""
    scope = _current.get()
    return scope.page.response() if scope else None


def _keep_href(href: str) -> str | None:
    scope = _current.get()
    return RawHref(href) if scope and scope.accepts(href) else None


def _needs_no_escaping(url: str) -> bool:
    return _current.get() is not None and is_safe(url)


_PATCH = SharedPatch(lambda: on_refused_url(_keep_href, _needs_no_escaping))


class Leniency:
    """Opens a scope around the callbacks and errbacks of one crawl."""

    def __init__(self, crawler: Crawler, pages: Pages, is_lenient: bool) -> None:
        self._crawler = crawler
        self._pages = pages
        self._is_lenient = is_lenient
        self._is_on = False
        self._calls: WeakKeyDictionary[Response, Scope] = WeakKeyDictionary()

    def before_callback(self, response: Response) -> None:
        if response.request and (errback := getattr(response.request.errback, "lenient_for", None)):
            response.request.errback = errback
        if not self._covers(response):
            return
        scope = self._calls[response] = self._scope(response)
        if not CALLS_BACK_LATER:
            scope.__enter__()
        elif response.request:
            self._cover_callback(response.request)

    def call(self, callback: Callable[..., Any], response: Response, /, **arguments: Any) -> Any:
        if not self._covers(response):
            return callback(response, **arguments)
        return self._scope(response).call(callback, response, **arguments)

    def after_callback(self, response: Response | None) -> Scope | None:
        """End the scope of the call, and return a new one for the steps of its output."""
        if response is None or (scope := self._calls.pop(response, None)) is None:
            return None
        scope.__exit__()
        return self._scope(response)

    def cover_errback(self, request: Request) -> None:
        """Scrapy calls an errback without asking the spider middleware first."""
        errback = request.errback
        if errback is None or not self._is_on or is_opted_out(request.meta):
            return

        def lenient_errback(failure: Any) -> Any:
            request.errback = errback
            return self._scope(getattr(failure.value, "response", None)).call(errback, failure)

        vars(lenient_errback)["lenient_for"] = errback
        request.errback = lenient_errback

    def _cover_callback(self, request: Request) -> None:
        own = request.callback

        def lenient_callback(response: Response, /, **arguments: Any) -> Any:
            request.callback = own
            callback = own or default_callback(self._crawler)
            return self.call(callback, response, **arguments)

        request.callback = lenient_callback

    def _scope(self, response: Response | None) -> Scope:
        return Scope(self._pages.of(response), self._is_lenient)

    def _covers(self, response: Response) -> bool:
        return self._is_on and not (response.request and is_opted_out(response.meta))

    @contextmanager
    def turned_on(self) -> Iterator[None]:
        self._is_on = True
        with _PATCH.in_place() if self._is_lenient else nullcontext():
            yield
        self._is_on = False
