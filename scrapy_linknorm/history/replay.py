"""Telling HistoryPolicy, through each request's meta, which copy in the HTTP cache it may use."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from ..observe.facts import RequestFacts
from ..observe.visit import Reader
from ..report.reporter import Reporter
from ..runtime.meta import HISTORY, REPLAY
from ..urls.masking import quoted
from .callbacks import Callbacks
from .copies import VALIDATORS, remove_validators
from .notes import note_of
from .recorder import Recorder


class Replay(Reader):
    """The note has the keys ``copy`` and ``is_fresh``. The policy adds what it has done."""

    def __init__(self, recorder: Recorder, callbacks: Callbacks) -> None:
        self._recorder, self._callbacks = recorder, callbacks

    def fetch_began(self, facts: RequestFacts) -> None:
        request, meta = facts.request, facts.request.meta
        # A retry, a hop or an inline download may come with the note of an earlier request.
        remove_validators(request)
        earlier, note = meta.pop(REPLAY, {}), note_of(meta)
        has_own_validators = any(name in request.headers for name in VALIDATORS.values())
        if "cargo" not in note or not facts.is_ordinary or has_own_validators:
            return
        record = self._recorder.find(note["key"], note["url"])
        if record and self._callbacks.is_a_list(record):
            return
        is_usable = record and not record.doubt and record.has_variant(note.get("variant", ""))
        is_sent_on = facts.url == note.get("via") and earlier.keys() == {"copy", "is_fresh"}
        is_fresh = meta[HISTORY].pop("is_fresh", False) or (is_sent_on and earlier["is_fresh"])
        meta[REPLAY] = {"copy": record.copy if record and is_usable else "", "is_fresh": is_fresh}


def make_cache_harmless(cache: Any, reporter: Reporter) -> None:
    """Let an error of the storage cost only a fetch, and one of the site stay an error."""

    def guarded(method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return method(*arguments)
        except Exception as error:  # A damaged pickle can raise anything.
            reporter.count("linknorm/history/cache_errors")
            if reporter.is_new("cache error", ""):
                message = (
                    "The HTTP cache has failed with %s, which only costs fetches. "
                    "If this goes on, delete the folder HTTPCACHE_DIR."
                )
                reporter.log(logging.WARNING, message, quoted(error))
            return None

    for name in ("retrieve_response", "store_response"):
        setattr(cache.storage, name, partial(guarded, getattr(cache.storage, name)))
    # Scrapy would answer these with the old copy, without a retry and without a word.
    cache.DOWNLOAD_EXCEPTIONS = ()


def wants_replay(settings: BaseSettings) -> bool:
    return hasattr(load_object(settings["HTTPCACHE_POLICY"]), "replays")
