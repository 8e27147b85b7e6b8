"""Keeping secrets out of the skipped requests that a finished crawl leaves behind."""

import logging
from contextlib import suppress

from scrapy import Request

from ..core.plugin import Plugin
from ..core.state.store import Unavailable, is_skipped
from ..core.urls.masking import masked, names_a_secret


async def forget_skipped_secrets(plugin: Plugin, reason: str) -> None:
    """The others stay, so that a later run without the feature can fetch them."""
    store, count = plugin.holding.store, 0
    if reason != "finished" or not store.end_run():
        return
    with suppress(Unavailable):
        for key in filter(is_skipped, store.keys_with_held()):
            for hold in store.held(key):
                if _has_a_secret(hold.request):
                    store.let_go(hold)
                    count += 1
    # With a history, the next run starts afresh anyway.
    if count and not plugin.storage.restarts:
        message = (
            "Skipped requests that are not kept for a later run, since they hold a secret: %d. "
            "To fetch those after all, begin the crawl afresh."
        )
        plugin.reporter.log(logging.INFO, message, count)


def _has_a_secret(request: Request) -> bool:
    names = [*(name.decode("latin-1") for name in request.headers), *request.cb_kwargs]
    if request.cookies or "Cookie" in request.headers or any(map(names_a_secret, names)):
        return True
    text = repr([request.url, dict(request.headers), request.meta, request.cb_kwargs])
    return masked(text) != text
