"""The moment between a crawl's last item and the closing of its pipelines, which has no signal."""

from collections.abc import Awaitable, Callable
from typing import Any

from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from twisted.python.failure import Failure


def before_pipelines_close(
    crawler: Crawler,
    step: Callable[[str], Awaitable[None]],
    on_error: Callable[[], None] = lambda: None,
) -> None:
    """Have the engine await *step*, which gets the reason for closing.

    *on_error* is called if a pipeline then fails to close.
    """
    engine: Any = crawler.engine
    is_async = hasattr(engine, "close_spider_async")  # since 2.14
    name = "close_spider_async" if is_async else "close_spider"
    close_engine, close_scraper = getattr(engine, name), getattr(engine.scraper, name)
    reasons = []

    def note_the_reason(*spider_and_reason: Any, **named: Any) -> Any:
        reasons.append(named.get("reason", (*spider_and_reason[1:], "cancelled")[0]))
        return close_engine(*spider_and_reason, **named)

    async def take_the_step(*spider: Any) -> None:
        try:
            await step(reasons[0])
        finally:
            await close_pipelines(*spider)

    async def close_pipelines(*spider: Any) -> None:
        try:
            closing = close_scraper(*spider)
            await (closing if is_async else maybe_deferred_to_future(closing))
        except Exception:
            on_error()
            raise

    def as_a_deferred(*spider: Any) -> Any:
        return deferred_from_coro(take_the_step(*spider))

    setattr(engine, name, note_the_reason)
    setattr(engine.scraper, name, take_the_step if is_async else as_a_deferred)


async def send_and_wait(crawler: Crawler, signal: object, **arguments: object) -> bool:
    """Send *signal*, whose listeners may be coroutines. Return False if one of them has failed."""
    signals: Any = crawler.signals
    if hasattr(signals, "send_catch_log_async"):  # since 2.14
        results = await signals.send_catch_log_async(signal, **arguments)
    else:
        results = await maybe_deferred_to_future(
            signals.send_catch_log_deferred(signal, **arguments)
        )
    return not any(isinstance(result, Exception | Failure) for _, result in results)
