"""Holding the item pages that an earlier run has had, until they are due.

Lists are always read: pages that gave no item, and those of a callback that takes several.
A page that gave its item lately is held, unless its request now carries something else.
When the crawl goes idle, a held page is released if a page that is awaited was found through it.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from time import time
from typing import Any

from scrapy import Request, signals
from scrapy.exceptions import DontCloseSpider
from scrapy.utils.defer import deferred_from_coro

from ..dedupe.holding import Cause
from ..history.record import HELD, QUEUED, SKIPPED, Record
from ..history.recorder import Recorder
from ..history.session import Session
from ..history.unmet import want_the_way
from ..observe.values import callback_name
from ..pages.context import Context
from ..runtime.engine import wake_engine
from ..runtime.meta import HISTORY, RECRAWL_AFTER
from ..runtime.steps import run_to_the_end
from ..state.store import Unavailable
from ..urls.masking import mask_passwords, quoted
from ..urls.values import seconds
from .skipper import Asker

_MAX_ALIASES_IN_A_ROW = 5


class Recrawl(Asker):
    name = "history"
    takes_hops = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._recorder = context.shared(Recorder)
        self.session = context.shared(Session)
        #: Told of each request that is held, with the identity of its item.
        self.on_hold: Callable[[Request, str], None] = lambda request, identity: None
        self._has_looked_for_unmet = self._is_looking = False
        self._crawler.signals.connect(self._spider_idle, signals.spider_idle)

    async def open(self) -> None:
        self.session.open()
        spider: Any = self._crawler.spider
        if hasattr(spider, "sitemap_filter"):
            spider.sitemap_filter = partial(self._noting_lastmod, spider.sitemap_filter)

    def skips(self, request: Request) -> bool:
        self._recorder.flush()
        if not (way := self._fresh_way(request)) or way[0][1].outcome != QUEUED:
            return False
        # In groups, so that those of a paused job need not be in memory at once.
        cause, slot = Cause(self.name, way[0][0][:2], "not due"), self._slot(request)
        if not self._holding.skip(request, cause, slot):
            return False
        for key, record in way:
            if not record.is_met_in(self.session.run) or record is way[0][1]:
                record.parent = way[0][1].parent
                record.met_run, record.outcome = self.session.run, HELD
                record.held_as = f"{cause.group} {slot.hex()}"
                self.session.put(key, record)
                self.session.count("held", not record.is_alias)
        self.on_hold(request, way[-1][1].identity)
        return True

    def review(self, cause: Cause) -> None:
        self._holding.review(cause, lambda request: cause if self._fresh_way(request) else None)

    def note_same_page(self, request: Request, url: str) -> None:
        """Learning skips *request* for *url*, which it cannot do in a run that holds that page."""
        key = request.meta.get(HISTORY, {}).get("key", "")
        if record := self.session.get(key):
            record.outcome, record.location = SKIPPED, ""
            target = self._recorder.key_of(request.replace(url=url))
            self.session.note_target(key, record, target, is_alias=True)

    def _fresh_way(self, request: Request) -> list[tuple[str, Record]]:
        """Return the records from *request* to its page, if none of them is due."""
        note, period = request.meta.get(HISTORY, {}), self._period(request)
        # Only a request from a callback has its cargo noted.
        if not period or "cargo" not in note or "key" not in note:
            return []
        way: list[tuple[str, Record]] = []
        key, record = note["key"], self._recorder.find(note["key"], request.url)
        while record and self._is_fresh(record, period) and len(way) <= _MAX_ALIASES_IN_A_ROW:
            way.append((key, record))
            if not record.is_alias:
                is_a_list = record.items != 1 or record.callback in self.session.list_callbacks
                is_alike = (record.callback, record.cargo) == (
                    callback_name(request),
                    note["cargo"],
                )
                return way if is_alike and not is_a_list else []
            key, record = record.target, self.session.get(record.target)
        return []

    def _is_fresh(self, record: Record, period: float) -> bool:
        is_had = record.had_at > 0 and record.had_by not in self.session.unsaved
        is_wanted = record.wanted_run == self.session.run
        return is_had and not is_wanted and 0 <= time() - record.had_at < period

    def _period(self, request: Request) -> float:
        if request.meta.get(RECRAWL_AFTER) is None:
            of_domain = self._config.domains.for_url(request.url).recrawl_after
            return self._config.recrawl_after if of_domain is None else of_domain
        try:
            return seconds(request.meta[RECRAWL_AFTER])
        except ValueError as error:
            if self._reporter.is_new(RECRAWL_AFTER, ""):
                message = "%s is fetched, since its meta key %s %s"
                self._reporter.log(
                    logging.WARNING, message, quoted(request.url), RECRAWL_AFTER, error
                )
            return 0

    def _release(self, record: Record) -> None:
        if record.outcome == HELD and record.is_met_in(self.session.run):
            group, slot = record.held_as.split()
            self._holding.unskip(Cause(self.name, group, "not due"), bytes.fromhex(slot))

    def _noting_lastmod(self, own_filter: Any, entries: Any) -> Iterator[dict[str, Any]]:
        kept: Iterable[dict[str, Any]] = own_filter(entries)
        for entry in kept:
            with suppress(ValueError, TypeError, KeyError, OverflowError):
                for url in (entry["loc"], *entry.get("alternate", ())):
                    self._note_lastmod(Request(url), _end_of(entry["lastmod"]))
            yield entry

    def _note_lastmod(self, request: Request, lastmod: float) -> None:
        self._recorder.flush()
        session, key = self.session, self._recorder.key_of(request)
        record = self._recorder.find(key, request.url) or Record(mask_passwords(request.url))
        has_risen = 0 < record.lastmod < lastmod
        if record.lastmod != lastmod:
            record.lastmod = lastmod
            session.put(key, record)
        with session.guard():
            way = session.store.with_targets(key) if session.store else []
            if has_risen or any(0 < step.had_at < lastmod for _, step in way):
                for step_key, step in way:
                    if step.read_run != session.run:
                        step.had_at = 0
                        session.put(step_key, step)
                        self._release(step)

    def _spider_idle(self) -> None:
        self._recorder.flush()
        engine, store = self._crawler.engine, self._holding.store
        if self._is_looking:
            raise DontCloseSpider
        if self._has_looked_for_unmet or not (engine and store and engine.spider_is_idle()):
            return
        try:
            causes = list(filter(self.owns, self._holding.causes()))
            if causes and not store.others_are_busy():
                self._has_looked_for_unmet = self._is_looking = True
                deferred_from_coro(self._look_for_unmet(causes))
        except Unavailable:
            raise DontCloseSpider from None
        if causes:
            raise DontCloseSpider

    async def _look_for_unmet(self, causes: list[Cause]) -> None:
        session = self.session
        try:
            with session.guard():
                if session.store and not session.has_failed:
                    await run_to_the_end(want_the_way(session.store, session.run, self._release))
            # A history with gaps cannot tell which pages lie behind the held ones.
            for cause in causes if session.has_failed else ():
                self._holding.unskip(cause)
        finally:
            self._is_looking = False
            wake_engine(self._crawler)


def _end_of(lastmod: str) -> float:
    """A date without a time may stand for any moment of that day."""
    moment = datetime.fromisoformat(lastmod.strip())
    if len(lastmod.strip()) <= len("2000-01-01"):
        moment += timedelta(days=1)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
