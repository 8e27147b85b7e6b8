"""The downloader middleware and the spider middleware."""

from collections.abc import AsyncIterator, Callable, Iterable
from traceback import walk_tb
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Response
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware

from .context import Context
from .request import PLACEHOLDER, LinkRequest
from .screening import Screening
from .settings import is_enabled
from .shortcut import DuplicateShortcut


def _context(crawler: Crawler, role: str) -> Context:
    if not is_enabled(crawler.settings):
        raise NotConfigured
    return Context.of(crawler, role)


class LinkNormDownloaderMiddleware:
    """Makes ``follow``, ``follow_all`` and ``urljoin`` of every response browser-exact."""

    def __init__(self, crawler: Crawler) -> None:
        self._context = _context(crawler, "downloader middleware")

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        # Only inline downloads and stored queues get here with one of these.
        if isinstance(request, LinkRequest):
            if plain := self._context.resolved(request, self._context.no_page):
                # In place, since a new request would be a duplicate of the queued one.
                request.href = request._url = plain.url
                return
        elif request.url != PLACEHOLDER:
            return
        raise IgnoreRequest("This link was dropped: it leads to no document")

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        self._context.upgrade(response, request)
        return response


class LinkNormSpiderMiddleware(BaseSpiderMiddleware):
    """Resolves or drops every request and item link that a spider yields."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._context = _context(crawler, "spider middleware")
        self._screening = Screening(self._context)
        self._shortcut = DuplicateShortcut(self._context, self)

    def process_spider_input(self, response: Response, spider: Spider | None = None) -> None:
        self._context.reporter.look_for_listeners()
        # Another component may have put a response of its own in the downloader's place.
        self._context.upgrade(response, response.request)

    def process_spider_output(
        self, response: Response | None, result: Iterable[Any], spider: Spider | None = None
    ) -> Iterable[Any]:
        process = self._processor(response)
        for output in result:
            if (output := process(output)) is not None:
                yield output
        self._screening.finish(response)

    async def process_spider_output_async(
        self, response: Response | None, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        process = self._processor(response)
        async for output in result:
            if (output := process(output)) is not None:
                yield output
        self._screening.finish(response)

    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Spider | None = None
    ) -> None:
        frames = walk_tb(exception.__traceback__)
        if isinstance(exception, ValueError) and any(
            frame.f_code is Request._set_url.__code__ for frame, _ in frames
        ):
            self._context.reporter.aborted_callback(response.url)

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        return self._screening.request(request, response)

    def get_processed_item(self, item: Any, response: Response | None) -> Any:
        return self._screening.item(item, response)

    def _processor(self, response: Response | None) -> Callable[[Any], Any]:
        drops_early = self._shortcut.for_response(response)

        def process(output: Any) -> Any:
            if not isinstance(output, Request):
                return self.get_processed_item(output, response)
            request = self.get_processed_request(output, response)
            return None if request is None or drops_early(request) else request

        return process
