"""The downloader middleware and the spider middleware."""

import logging
import os
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from .compat.requests import is_refused_url
from .compat.versions import BaseSpiderMiddleware
from .dedupe.early import EarlyDrop
from .dedupe.waiting import download_failed
from .meta import AWAITED, RELOAD_OF, leave_the_queue
from .plugin import Plugin
from .urls.flags import RESOLVING_FLAGS


class LinkNormDownloaderMiddleware:
    """Makes ``follow``, ``follow_all`` and ``urljoin`` of every response browser-exact."""

    def __init__(self, crawler: Crawler) -> None:
        self._plugin = Plugin.of(crawler).checked()
        self._plugin.applied_flags.update(RESOLVING_FLAGS)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request, spider: Spider | None = None) -> Request | None:
        self._plugin.requests.before_download(request)
        leave_the_queue(request)
        watcher = self._plugin.watcher
        return watcher.screen(request) if watcher else None

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response | Request:
        watcher = self._plugin.watcher
        if response.status >= 400 and watcher and (again := watcher.second_try(request)):
            return again
        if RELOAD_OF in request.meta:
            response = self._plugin.reloads.instead_of(request, response) or response
        self._plugin.pages.equip(response, request)
        if not 200 <= response.status < 300:
            self._plugin.leniency.cover_errback(request)
        return response

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> Response | Request | None:
        plugin = self._plugin
        if plugin.watcher and (again := plugin.watcher.second_try(request)):
            return again
        if page := plugin.reloads.instead_of(request, None):
            return page
        if AWAITED in request.meta:
            plugin.crawler.signals.send_catch_log(download_failed, request=request)
        plugin.leniency.cover_errback(request)
        if plugin.watcher:
            plugin.watcher.download_failed(request, exception)
        return None


class LinkNormSpiderMiddleware(BaseSpiderMiddleware):
    """Resolves or drops every request and item link that a spider yields."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._plugin = plugin = Plugin.of(crawler).checked()
        plugin.applied_flags.update(RESOLVING_FLAGS)
        self._reporter, self._pages = plugin.reporter, plugin.pages
        self._requests, self._items = plugin.requests, plugin.items
        self._origins, self._leniency, self._twins = plugin.origins, plugin.leniency, plugin.twins
        crawler.signals.connect(self.make_requests_lenient, signals.spider_opened)
        self._early_drop = EarlyDrop(crawler, self)
        if os.getenv("SCRAPY_CHECK"):
            # Imported here, since Scrapy's contracts bring unittest along.
            from .contracts import count_as_a_crawl_would

            count_as_a_crawl_would()

    def make_requests_lenient(self) -> None:
        """Without this middleware, nothing would resolve the hrefs that Request then keeps."""
        self._plugin.patches.enter_context(self._leniency.turned_on())

    def process_spider_input(self, response: Response, spider: Spider | None = None) -> None:
        self._reporter.begin_page()
        self._pages.receive(response)
        if self._twins.are_in_use:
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
            remedy = "Write response.follow(href) or LinkRequest(href) in place of Request(...)."
            if self._plugin.config.lenient_requests:
                remedy = "If the URL starts with a host, add its scheme."
            message = "Request() refused a link on %s, so the later links of that page were lost. "
            url = response.url
            self._reporter.notice(
                "aborted_callbacks", url, message + remedy, url, level=logging.ERROR
            )

    def get_processed_request(self, request: Request, response: Response | None) -> Request | None:
        processed = self._requests.process(request, response)
        if processed and response is None and self._plugin.watcher:
            self._plugin.watcher.saw_start(processed)
        return processed

    def get_processed_item(self, item: Any, response: Response | None) -> Any:
        return self._items.process(item, response)

    def _processor(self, response: Response | None) -> Callable[[Any], Any]:
        drops_early = self._early_drop.for_response(response)
        watcher = self._plugin.watcher

        def process(output: Any) -> Any:
            if not isinstance(output, Request):
                item = self.get_processed_item(output, response)
                if watcher and response and item is not None:
                    watcher.saw_item(response, item)
                return item
            if (request := self.get_processed_request(output, response)) is None:
                return None
            is_duplicate = drops_early(request)
            if watcher and response:
                watcher.saw_request(response, request, is_duplicate)
            return None if is_duplicate else request

        return process

    def _finish(self, response: Response | None) -> None:
        if response is not None:
            if self._reporter.listeners:
                self._requests.finish(response)
            self._origins.finish(response)
            if self._twins.are_in_use:
                self._twins.after_callback(response)
            if self._plugin.watcher:
                self._plugin.watcher.saw_end(response)


class LateDropMiddleware:
    """Drops known duplicates once the user's last spider middleware has seen them."""

    def __init__(self, crawler: Crawler) -> None:
        self._drop = EarlyDrop(Plugin.of(crawler).crawler, self)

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
