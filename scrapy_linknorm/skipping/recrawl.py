"""Holding the item pages that an earlier run has stored, until they are due.

Lists are always read: pages that gave no item, and those of a callback that takes several.
A page that gave its item lately is held, unless it is doubtful or its request has changed.
With HistoryPolicy it is marked instead, and the HTTP cache answers for it.
When the crawl goes idle, a held page is released if a page that is awaited was found through it.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from math import inf
from time import time
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.defer import deferred_from_coro

from ..dedupe.holding import Cause, Holding
from ..history.dates import latest_moment
from ..history.notes import asked_by, note_of
from ..history.parts import History
from ..history.record import QUEUED, Asked, Record
from ..history.unmet import want_the_parents
from ..observe.facts import RequestFacts
from ..report.reporter import Reporter
from ..runtime.engine import wake_engine
from ..runtime.meta import HISTORY, RECRAWL_AFTER
from ..runtime.steps import run_to_the_end
from ..settings import Config
from ..urls.masking import mask_keys, quoted
from ..urls.values import seconds
from .skipper import Skipper

_MAX_ALIASES_IN_A_ROW = 5


class Recrawl(Skipper):
    name = "history"
    takes_hops_and_starts = True

    def __init__(
        self,
        crawler: Crawler,
        config: Config,
        reporter: Reporter,
        holding: Holding,
        history: History,
        on_hold: Callable[[RequestFacts, str], None] | None,
    ) -> None:
        """*on_hold* is told of each request that is held, with the identity of its item."""
        super().__init__(crawler, config, reporter, holding)
        self._session, self._recorder, self._callbacks, self._closing, self._replays = history
        self._on_hold = on_hold
        self._has_looked_for_unmet = self._is_looking = False
        if config.recrawl_after or "recrawl_after" in config.domains.in_use:
            self._closing.note_holding()

    async def open(self) -> None:
        spider: Any = self._crawler.spider
        if hasattr(spider, "sitemap_filter"):
            spider.sitemap_filter = partial(self._noting_lastmod, spider.sitemap_filter)
        await self._closing.catch_up()

    def skips(self, facts: RequestFacts) -> bool:
        self._recorder.flush()
        if not (chain := self._fresh_chain(facts)) or chain[0][1].outcome != QUEUED:
            return False
        note, first = facts.request.meta[HISTORY], chain[0][1]
        if self._replays:
            facts.request.meta[HISTORY] = note | {"is_fresh": True}
            return False
        # In groups, so that those of a paused job need not be in memory at once.
        cause = Cause(self.name, note["key"][:2], "not due")
        if not self._holding.skip(facts.request, cause):
            return False
        held_as = f"{cause.group} {self._holding.slot_of(facts.request).hex()}"
        for key, record in chain:
            if not record.is_met_in(self._session.run) or record is first:
                record.met(self._session.run, first.parent, self._session.scope)
                record.held(held_as, note.get("variant", ""))
                self._session.put(key, record)
                self._session.count("held", not record.is_alias)
        if self._on_hold:
            self._on_hold(facts, chain[-1][1].identity)
        return True

    def review(self, cause: Cause) -> None:
        def judge(request: Request) -> Cause | None:
            is_fresh = not self._replays and self._fresh_chain(RequestFacts.of(request))
            return cause if is_fresh else None

        self._holding.review(cause, judge)

    def _fresh_chain(self, facts: RequestFacts) -> list[tuple[str, Record]]:
        """Return the records from a request to its page, if none of them is due."""
        note, period = note_of(facts.request.meta), self._period(facts.request)
        # Only a request that may be skipped has its payload noted.
        if not period or "cargo" not in note:
            return []
        self._closing.note_holding()
        chain: list[tuple[str, Record]] = []
        key, record = note["key"], self._recorder.find(note["key"], note["url"])
        asked = asked_by(facts, note)
        while record and self._is_fresh(record, period) and len(chain) <= _MAX_ALIASES_IN_A_ROW:
            chain.append((key, record))
            if not record.is_alias:
                return chain if self._may_hold(record, asked) else []
            # Without a location, the alias is a guess of learning's.
            if not (record.has_variant(asked.variant) and (record.location or self._config.learns)):
                break
            key, record = record.target, self._session.get(record.target)
        return []

    def _is_fresh(self, record: Record, period: float) -> bool:
        is_stored = record.stored_at > 0 and record.stored_by in self._session.saved
        is_wanted = record.wanted_run == self._session.run
        return is_stored and not is_wanted and 0 <= time() - record.stored_at < period

    def _may_hold(self, record: Record, asked: Asked) -> bool:
        is_judged = record.read_run <= self._closing.judged_run
        if not (is_judged and record.is_present) or self._callbacks.why_not_held(record):
            return False
        self._closing.note_holding(has_other_request=not record.is_asked_alike(asked))
        return record.is_asked_alike(asked)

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
        if record.held_as and record.is_met_in(self._session.run):
            group, slot = record.held_as.split()
            self._holding.unskip(Cause(self.name, group, "not due"), bytes.fromhex(slot))

    def _noting_lastmod(self, own_filter: Any, entries: Any) -> Iterator[dict[str, Any]]:
        kept: Iterable[dict[str, Any]] = own_filter(entries)
        for entry in kept:
            # These are the spider's entries, which may hold anything.
            with suppress(Exception):
                if entry.get("lastmod") not in (None, ""):
                    lastmod = self._read_date(entry)
                    for url in (entry["loc"], *entry.get("alternate", ())):
                        self._note_lastmod(Request(url), lastmod)
            yield entry

    def _read_date(self, entry: dict[str, Any]) -> float:
        if (lastmod := latest_moment(entry["lastmod"])) is not None:
            return lastmod
        self._reporter.count("linknorm/history/unreadable_dates")
        if self._reporter.is_new("unreadable date", ""):
            message = "The date %s cannot be read, so %s is due. Later ones are only counted."
            self._reporter.log(
                logging.WARNING, message, quoted(entry["lastmod"]), quoted(entry["loc"])
            )
        return inf

    def _note_lastmod(self, request: Request, lastmod: float) -> None:
        self._recorder.flush()
        session, key = self._session, self._session.key_of(request)
        record = self._recorder.find(key, request.url) or Record(mask_keys(request.url))
        has_risen = 0 < record.lastmod < lastmod
        if lastmod not in (record.lastmod, inf):
            record.dated(lastmod)
            session.put(key, record)
        chain = session.with_targets(key, record)
        if has_risen or any(0 < step.stored_at < lastmod for _, step in chain):
            for step_key, step in chain:
                if step.read_run != session.run:
                    step.became_due()
                    session.put(step_key, step)
                    self._release(step)

    def when_idle(self) -> bool:
        self._recorder.flush()
        if self._has_looked_for_unmet:
            return self._is_looking
        causes = list(filter(self.owns, self._holding.causes()))
        if causes and not self._holding.store.others_are_busy():
            self._has_looked_for_unmet = self._is_looking = True
            deferred_from_coro(self._look_for_unmet(causes))
        return bool(causes)

    async def _look_for_unmet(self, causes: list[Cause]) -> None:
        session = self._session
        try:
            with session.guard():
                if session.store and not session.has_failed:
                    await run_to_the_end(
                        want_the_parents(session.store, session.run, self._release)
                    )
            # A history with gaps cannot tell which pages lie behind the held ones.
            for cause in causes if session.has_failed else ():
                self._holding.unskip(cause)
        finally:
            self._is_looking = False
            wake_engine(self._crawler)
