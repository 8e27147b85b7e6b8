"""The downloader middleware and the spider middleware."""

import os
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from .dedupe.early import EarlyDrop
from .dedupe.waiting import download_failed
from .runtime.meta import AWAITED, RELOAD_OF, leave_the_queue
from .runtime.requests import is_refused_url
from .runtime.versions import BaseSpiderMiddleware
from .settings import is_enabled
from .skipping.gate import Gate
from .wiring.parts import Parts


def _parts_for(crawler: Crawler, role: str) -> Parts:
    if not is_enabled(crawler.settings):
        raise NotConfigured
    return Parts.of(crawler, role).checked()


class _Watching:
    """Shows each request to the gate as it leaves the queue, and each failure to the visits."""

    _role: str

    def __init__(self, crawler: Crawler) -> None:
        self._parts = _parts_for(crawler, self._role)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @property
    def _gate(self) -> Gate | None:
        return self._parts.gate

    def process_request(self, request: Request, spider: Spider | None = None) -> Request | None:
        leave_the_queue(request)
        return gate.screen(request) if (gate := self._gate) else None

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        return response

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> Response | None:
        if self._gate:
            self._parts.visits.failed(request, exception)
        return None


class LinkNormDownloaderMiddleware(_Watching):
    """Makes ``follow``, ``follow_all`` and ``urljoin`` of every response browser-exact."""

    _role = "downloader middleware"

    def process_request(self, request: Request, spider: Spider | None = None) -> Request | None:
        self._parts.requests.before_download(request)
        return super().process_request(request)

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        if RELOAD_OF in request.meta:
            response = self._parts.reloads.instead_of(request, response) or response
        self._parts.pages.equip(response, request)
        if not 200 <= response.status < 300:
            self._parts.leniency.cover_errback(request)
        return response

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> Response | None:
        if page := self._parts.reloads.instead_of(request, None):
            return page
        if AWAITED in request.meta:
            self._parts.crawler.signals.send_catch_log(download_failed, request=request)
        self._parts.leniency.cover_errback(request)
        return super().process_exception(request, exception)


class AdviceMiddleware(_Watching):
    """Turns on advice and learning. It watches only in place of the downloader middleware."""

    _role = "advisor"

    @property
    def _gate(self) -> Gate | None:
        return None if LinkNormDownloaderMiddleware._role in self._parts.roles else self._parts.gate


class LinkNormSpiderMiddleware(BaseSpiderMiddleware):
    """Resolves or drops every request and item link that a spider yields."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        parts = _parts_for(crawler, "spider middleware")
        self._reporter, self._pages, self._visits = parts.reporter, parts.pages, parts.visits
        self._requests, self._items = parts.requests, parts.items
        self._origins, self._leniency, self._twins = parts.origins, parts.leniency, parts.twins
        self._early_drop = EarlyDrop(crawler, self)
        if os.getenv("SCRAPY_CHECK"):
            # Imported here, since Scrapy's contracts bring unittest along.
            from .wiring.contracts import count_as_a_crawl_would

            count_as_a_crawl_would()

    def process_spider_input(self, response: Response, spider: Spider | None = None) -> None:
        self._reporter.begin_page()
        self._pages.receive(response)
        self._twins.before_callback()
        self._origins.receive(response)
        self._leniency.before_callback(response)

    def process_spider_output(
        self, response: Response | None, result: Iterable[Any], spider: Spider | None = None
    ) -> Iterable[Any]:
        process = self._processor(response)
        scope = self._leniency.after_callback(response)
        with self._reporter.stats:
            for output in scope.steps(result) if scope else result:
                if (output := process(output)) is not None:
                    yield output
        self._finish(response)

    async def process_spider_output_async(
        self, response: Response | None, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        process = self._processor(response)
        scope = self._leniency.after_callback(response)
        with self._reporter.stats:
            async for output in scope.async_steps(result) if scope else result:
                if (output := process(output)) is not None:
                    yield output
        self._finish(response)

    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Spider | None = None
    ) -> None:
        self._leniency.after_callback(response)
        if is_refused_url(exception):
            self._reporter.aborted_callback(response.url)

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        processed = self._requests.process(request, response)
        if processed and response is None and self._visits.readers:
            self._visits.saw_start(processed)
        return processed

    def get_processed_item(self, item: Any, response: Response | None) -> Any:
        return self._items.process(item, response)

    def _processor(self, response: Response | None) -> Callable[[Any], Any]:
        drops_early = self._early_drop.for_response(response)
        visits = self._visits if self._visits.readers else None

        def process(output: Any) -> Any:
            if not isinstance(output, Request):
                item = self.get_processed_item(output, response)
                if visits and response and item is not None:
                    visits.saw_item(response, item)
                return item
            if (request := self.get_processed_request(output, response)) is None:
                return None
            is_duplicate = drops_early(request)
            if visits and response:
                visits.saw_request(response, request, is_duplicate)
            return None if is_duplicate else request

        return process

    def _finish(self, response: Response | None) -> None:
        if response is not None:
            self._requests.finish(response)
            self._origins.finish(response)
            self._twins.after_callback(response)
            self._visits.saw_end(response)


class LateDropMiddleware:
    """Drops known duplicates once the user's last spider middleware has seen them."""

    def __init__(self, crawler: Crawler) -> None:
        self._drop = EarlyDrop(_parts_for(crawler, "late drop").crawler, self)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_spider_output(
        self, response: Response | None, result: Iterable[Any], spider: Spider | None = None
    ) -> Iterable[Any]:
        drops = self._drop.for_response(response)
        return (out for out in result if not (isinstance(out, Request) and drops(out)))

    async def process_spider_output_async(
        self, response: Response | None, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        drops = self._drop.for_response(response)
        async for output in result:
            if not (isinstance(output, Request) and drops(output)):
                yield output
