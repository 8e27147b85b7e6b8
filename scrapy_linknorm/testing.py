"""Trying a callback on a hand-built response, without a crawl."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings, Settings
from scrapy.statscollectors import MemoryStatsCollector
from scrapy.utils.misc import arg_to_iter

from .core.middlewares import LinkNormSpiderMiddleware
from .core.plugin import Plugin
from .core.settings import is_enabled


def callback_output(
    callback: Callable[..., Any],
    response: Response,
    settings: Mapping[str, Any] | BaseSettings | None = None,
) -> list[Any]:
    """Return the requests and items that a crawl would get from ``callback(response)``.

    Any kind of callback will do. It gets the ``cb_kwargs`` of ``response.request``, and if it is
    a spider's method, that spider's settings and flags apply. Duplicates are not removed.

    >>> from scrapy.http import HtmlResponse
    >>> callback_output(
    ...     lambda response: [Request("tel:1"), Request("b"), {"url": "c"}],
    ...     HtmlResponse("https://example.com/a/"),
    ... )
    [<GET https://example.com/a/b>, {'url': 'https://example.com/a/c'}]
    """
    crawler = _crawler(getattr(callback, "__self__", None), settings)
    if response.request is None:
        response.request = Request(response.url)
    arguments = response.request.cb_kwargs
    if not is_enabled(crawler.settings):
        return _collected(callback(response, **arguments))
    middleware = LinkNormSpiderMiddleware(crawler)
    plugin = Plugin.of(crawler)
    leniency = plugin.leniency
    with plugin.patches as patches:
        middleware.make_requests_lenient()
        plugin.wrap_extractor()
        patches.callback(setattr, response.request, "callback", response.request.callback)
        # A link to the page itself is judged by whether it goes to the same callback.
        own_callback = callback if crawler.spider else response.request.callback
        middleware.process_spider_input(response)
        response.request.callback = own_callback
        leniency.after_callback(response)
        outputs = _collected(leniency.call(callback, response, **arguments))
        return list(middleware.process_spider_output(response, outputs))


def _crawler(spider: object, settings: Mapping[str, Any] | BaseSettings | None) -> Crawler:
    if settings is None:
        settings = getattr(spider, "settings", None)
    own = Settings()
    own.update(settings if isinstance(settings, BaseSettings) else dict(settings or {}))
    crawler = Crawler(type(spider) if isinstance(spider, Spider) else Spider, own)
    crawler.spider = spider if isinstance(spider, Spider) else None
    crawler.stats = MemoryStatsCollector(crawler)
    return crawler


def _collected(result: Any) -> list[Any]:
    if not (inspect.iscoroutine(result) or isinstance(result, AsyncIterator)):
        return list(arg_to_iter(result))

    async def collect() -> list[Any]:
        output = await result if inspect.iscoroutine(result) else result
        if isinstance(output, AsyncIterator):
            return [entry async for entry in output]
        return list(arg_to_iter(output))

    # In a thread, so that it works whether or not the test has an event loop running.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(copy_context().run, asyncio.run, collect()).result()
