"""Telling HistoryPolicy, through each request's meta, which copy in the HTTP cache it may use."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from ..core.compat.engine import middleware_of
from ..core.meta import past_the_dupefilter
from ..core.report.reporter import Reporter
from ..watch.facts import RequestFacts
from ..watch.visit import Reader
from .callbacks import Callbacks
from .copies import DOWNLOADED_AT, REPLAY, VALIDATORS, remove_validators
from .notes import HISTORY, Note, note_of
from .record import PageRecord
from .recorder import Recorder
from .session import Session

_BEFORE_THE_CACHE = {"copy", "stored_at", "is_fresh"}


class Replay(Reader):
    """Notes ``copy`` and ``is_fresh`` on each request. The policy adds what it has done."""

    def __init__(self, session: Session, recorder: Recorder, callbacks: Callbacks) -> None:
        self._session, self._recorder, self._callbacks = session, recorder, callbacks

    def fetch_began(self, facts: RequestFacts) -> None:
        request, meta = facts.request, facts.request.meta
        # A retry, a hop or an inline download may come with the note of an earlier request.
        remove_validators(request)
        meta.pop(DOWNLOADED_AT, None)
        earlier, note = meta.pop(REPLAY, {}), note_of(meta)
        has_own_validators = any(name in request.headers for name in VALIDATORS.values())
        if "cargo" not in note or not facts.is_ordinary or has_own_validators:
            return
        record = self._recorder.find(note["key"], note["url"])
        if record and self._callbacks.is_a_list(record):
            return
        if earlier.get("asked_to_confirm") == request.url:
            note = meta[HISTORY] = {**note, "is_unconditional": True}
        is_sent_on = facts.url == note.get("via") and earlier.keys() == _BEFORE_THE_CACHE
        is_fresh = meta[HISTORY].pop("is_fresh", False) or (is_sent_on and earlier["is_fresh"])
        meta[REPLAY] = {
            "copy": record.copy if record and self._is_usable(record, note) else "",
            "stored_at": record.stored_at if record else 0,
            "is_fresh": is_fresh,
        }

    def second_try(self, request: Request) -> Request | None:
        """A site or a download handler may not cope with validators."""
        if request.meta.get(REPLAY, {}).get("asked_to_confirm") != request.url:
            return None
        return past_the_dupefilter(request)

    def _is_usable(self, record: PageRecord, note: Note) -> bool:
        """A site may confirm a copy that it would not send again, as by its date alone."""
        if record.doubt or "is_a_check" in note or "is_unconditional" in note:
            return False
        is_for_this_run = record.asked.scope == self._session.scope
        is_asked_alike = is_for_this_run and record.has_variant(note.get("variant", ""))
        return is_asked_alike and not self._callbacks.is_refuted(record)


def make_cache_harmless(crawler: Crawler, reporter: Reporter) -> bool:
    """Let an error of the storage cost only a fetch, and one of the site stay an error.

    Return False if the crawl has no cache.
    """
    cache: Any = middleware_of(crawler, HttpCacheMiddleware)
    if cache is None:
        cause = "without HTTPCACHE_ENABLED"
        if crawler.settings.getbool("HTTPCACHE_ENABLED"):
            cause = (
                "while Scrapy's cache middleware is disabled (as under Scrapyd, if HTTPCACHE_DIR "
                "is no absolute path)"
            )
        reporter.log(
            logging.WARNING, "HistoryPolicy has no effect %s, so every page is fetched", cause
        )
        return False

    def guarded(method: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return method(*arguments)
        except Exception as error:  # A damaged pickle can raise anything.
            message = (
                "The HTTP cache has failed with %s, which only costs fetches. If this goes on, "
                "delete the folder HTTPCACHE_DIR."
            )
            reporter.notice("history/cache_errors", "", message, error)
            return None

    for name in ("retrieve_response", "store_response"):
        setattr(cache.storage, name, partial(guarded, getattr(cache.storage, name)))
    # Scrapy would answer these with the old copy, without a retry and without a word.
    cache.DOWNLOAD_EXCEPTIONS = ()
    return True


def wants_replay(settings: BaseSettings) -> bool:
    return hasattr(load_object(settings["HTTPCACHE_POLICY"]), "replays")
