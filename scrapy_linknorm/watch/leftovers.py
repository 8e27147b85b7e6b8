"""Keeping secrets out of the skipped requests that a finished crawl leaves behind."""

import logging
import re
from contextlib import suppress

from scrapy import Request

from ..core.payload import payload_of
from ..core.plugin import Plugin
from ..core.state.store import Unavailable, is_skipped
from ..core.urls.masking import masked, names_a_secret

_NAME_IN_A_DICT = re.compile(r"'([\w.-]{1,100})': ")


async def forget_skipped_secrets(plugin: Plugin, reason: str) -> None:
    """The others stay, so that a later run without the feature can fetch them."""
    store, count = plugin.holding.store, 0
    if reason != "finished" or not store.end_run():
        return
    with suppress(Unavailable):
        for key in filter(is_skipped, store.keys_with_held()):
            for hold in store.held(key):
                if _may_hold_a_secret(hold.request):
                    store.let_go(hold)
                    count += 1
    # With a history, the next run starts afresh anyway.
    if count and not plugin.storage.restarts:
        message = (
            "Skipped requests that are not kept for a later run, since they may hold a secret: %d. "
            "To fetch those after all, begin the crawl afresh."
        )
        plugin.reporter.log(logging.INFO, message, count)


def _may_hold_a_secret(request: Request) -> bool:
    if request.cookies or "Cookie" in request.headers or payload_of(request):
        return True
    # The plugin's own notes have harmless names such as "key".
    meta = {name: value for name, value in request.meta.items() if "linknorm" not in str(name)}
    names = _NAME_IN_A_DICT.findall(repr([dict(request.headers), meta]))
    text = repr([request.url, dict(request.headers), request.meta])
    return any(map(names_a_secret, names)) or masked(text) != text
