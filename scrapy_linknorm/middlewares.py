"""The downloader middleware and the spider middleware."""

from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from .dedupe.dupefilter import check_stored_state
from .dedupe.early import EarlyDrop
from .dedupe.payloads import Payloads
from .dedupe.waiting import download_failed
from .extractors.scrapys_own import ExtractorWrapper
from .output.contracts import count_as_a_crawl_would
from .output.items import Items
from .output.lenient import Leniency
from .output.offsite import AllowedDomains
from .output.origins import Origins
from .output.reloads import Reloads
from .output.requests import Requests
from .pages.context import Context
from .runtime.meta import AWAITED, HISTORY, PARENT, RELOAD_OF, SKIPPABLE, leave_the_queue
from .runtime.requests import is_refused_url
from .runtime.versions import BaseSpiderMiddleware
from .settings import is_enabled
from .skipping.gate import set_up_skipping


def _context(crawler: Crawler, role: str) -> Context:
    if not is_enabled(crawler.settings):
        raise NotConfigured
    context = Context.of(crawler, role)
    context.shared(check_stored_state)
    context.shared(ExtractorWrapper)
    context.shared(Payloads)
    context.shared(set_up_skipping)
    return context


class LinkNormDownloaderMiddleware:
    """Makes ``follow``, ``follow_all`` and ``urljoin`` of every response browser-exact."""

    def __init__(self, crawler: Crawler) -> None:
        self._context = _context(crawler, "downloader middleware")
        self._requests = self._context.shared(Requests)
        self._leniency = self._context.shared(Leniency)
        self._reloads = self._context.shared(Reloads)
        self._context.shared(AllowedDomains)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request, spider: Spider | None = None) -> Request | None:
        leave_the_queue(request)
        self._requests.before_download(request)
        return self._context.screen(request)

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        if RELOAD_OF in request.meta:
            response = self._reloads.instead_of(request, response) or response
        self._context.link_methods.equip(response, request)
        if not 200 <= response.status < 300:
            self._leniency.cover_errback(request)
        return response

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> Response | None:
        if page := self._reloads.instead_of(request, None):
            return page
        if AWAITED in request.meta or HISTORY in request.meta:
            signals = self._context.crawler.signals
            signals.send_catch_log(download_failed, request=request, exception=exception)
        self._leniency.cover_errback(request)
        return None


class LinkNormSpiderMiddleware(BaseSpiderMiddleware):
    """Resolves or drops every request and item link that a spider yields."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._context = _context(crawler, "spider middleware")
        self._requests = self._context.shared(Requests)
        self._items = self._context.shared(Items)
        self._origins = self._context.shared(Origins)
        self._leniency = self._context.shared(Leniency)
        self._early_drop = EarlyDrop(self._context, self)
        count_as_a_crawl_would()

    def process_spider_input(self, response: Response, spider: Spider | None = None) -> None:
        self._context.reporter.begin_page()
        # Another component may have put a response of its own in the downloader's place.
        self._context.link_methods.equip(response, response.request)
        self._origins.receive(response)
        self._leniency.before_callback(response)

    def process_spider_output(
        self, response: Response | None, result: Iterable[Any], spider: Spider | None = None
    ) -> Iterable[Any]:
        process = self._processor(response)
        scope = self._leniency.after_callback(response)
        with self._context.reporter.stats.batch():
            for output in scope.steps(result) if scope else result:
                if (output := process(output)) is not None:
                    yield output
        self._finish(response)

    async def process_spider_output_async(
        self, response: Response | None, result: AsyncIterator[Any], spider: Spider | None = None
    ) -> AsyncIterator[Any]:
        process = self._processor(response)
        scope = self._leniency.after_callback(response)
        with self._context.reporter.stats.batch():
            async for output in scope.async_steps(result) if scope else result:
                if (output := process(output)) is not None:
                    yield output
        self._finish(response)

    def process_spider_exception(
        self, response: Response, exception: Exception, spider: Spider | None = None
    ) -> None:
        self._leniency.after_callback(response)
        if is_refused_url(exception):
            self._context.reporter.aborted_callback(response.url)

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        return self._requests.process(request, response)

    def get_processed_item(self, item: Any, response: Response | None) -> Any:
        return self._items.process(item, response)

    def _processor(self, response: Response | None) -> Callable[[Any], Any]:
        drops_early = self._early_drop.for_response(response)

        def process(output: Any) -> Any:
            if not isinstance(output, Request):
                return self.get_processed_item(output, response)
            request = self.get_processed_request(output, response)
            return None if request is None or drops_early(request) else request

        if response is None or not (witnesses := self._context.witnesses):
            return process

        def process_in_view(output: Any) -> Any:
            if not isinstance(output, Request):
                item = self.get_processed_item(output, response)
                for witness in witnesses if item is not None else ():
                    witness.saw_item(response, item)
                return item
            if (request := self.get_processed_request(output, response)) is None:
                return None
            if not (is_duplicate := drops_early(request)):
                request.meta.update({PARENT: response.url, SKIPPABLE: True})
            for witness in witnesses:
                witness.saw_request(response, request, is_duplicate)
            return None if is_duplicate else request

        return process_in_view

    def _finish(self, response: Response | None) -> None:
        if response is not None:
            self._requests.finish(response)
            self._origins.finish(response)
            for witness in self._context.witnesses:
                witness.saw_end(response)


class LateDropMiddleware:
    """Drops known duplicates once the user's last spider middleware has seen them."""

    def __init__(self, crawler: Crawler) -> None:
        self._drop = EarlyDrop(_context(crawler, "late drop"), self)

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
