"""Holding the item pages that an earlier run has stored, until they are due.

Lists are always read: pages that gave no item, and those of a callback that takes several.
A page that gave its item lately is held, unless it is doubtful or its request has changed.
With HistoryPolicy it is marked instead, and the HTTP cache answers for it.
When the crawl goes idle, a held page is released if a page that is awaited was found through it.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from math import inf
from time import time
from typing import Any

from scrapy import Request
from scrapy.utils.defer import deferred_from_coro

from ..core.compat.steering import wake_engine
from ..core.dedupe.skipping import Cause
from ..core.urls.masking import masked
from ..core.urls.values import seconds
from ..watch.facts import AS_A_START, PARENT, RequestFacts
from ..watch.skipper import Skipper
from ..watch.steps import run_to_the_end
from ..watch.watch import Watch
from .callbacks import Callbacks
from .closing import Closing
from .dates import latest_moment
from .notes import HISTORY, RECRAWL_AFTER, asked_by, note_of
from .record import QUEUED, Asked, PageRecord
from .recorder import Recorder
from .session import Session
from .unmet import want_the_parents

_MAX_ALIASES_IN_A_ROW = 5


class Recrawl(Skipper):
    """Says of each request whether its page is due, and holds it or has it replayed if not."""

    name = "history"

    def __init__(
        self,
        watch: Watch,
        period: float,
        session: Session,
        recorder: Recorder,
        callbacks: Callbacks,
        closing: Closing,
    ) -> None:
        super().__init__(watch)
        self._default_period, self._session, self._recorder = period, session, recorder
        self._callbacks, self._closing, self._replays = callbacks, closing, closing.replays
        self._has_looked_for_unmet = self._is_looking = False
        if period or "recrawl_after" in self._domains.in_use:
            self._closing.note_holding()

    def may_skip(self, facts: RequestFacts, yielded: object) -> bool:
        meta = facts.request.meta
        # Start requests usually have dont_filter, so there it does not speak against skipping.
        if yielded == AS_A_START or (facts.is_hop and PARENT not in meta):
            return RECRAWL_AFTER in meta and facts.is_for_a_page and facts.is_ordinary
        return bool(yielded or facts.is_hop) and facts.may_be_skipped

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
            facts.request.meta[HISTORY] = note | {"is_fresh": True, "page": chain[-1][0]}
            return False
        # In groups, so that those of a paused job need not be in memory at once.
        cause = Cause(self.name, note["key"][:2], "not due")
        if not self._skip(facts.request, cause):
            return False
        held_as = f"{cause.group} {self._skipping.slot_of(facts.request).hex()}"
        for key, record in chain:
            if not record.is_met_in(self._session.run) or record is first:
                record.met(self._session.run, first.parent, self._session.scope)
                record.held(held_as, note.get("variant", ""))
                self._session.put(key, record)
                self._session.count("held", not record.is_alias)
        self._watch.tell("page_known", facts, chain[-1][1].identity)
        return True

    def review(self, cause: Cause) -> None:
        def judge(request: Request) -> Cause | None:
            is_fresh = not self._replays and self._fresh_chain(RequestFacts.of(request))
            return cause if is_fresh else None

        self._skipping.review(cause, judge)

    def _fresh_chain(self, facts: RequestFacts) -> list[tuple[str, PageRecord]]:
        """Return the records from a request to its page, if none of them is due."""
        note, period = note_of(facts.request.meta), self._period(facts.request)
        # Only a request that may be skipped has its payload noted.
        if not period or "cargo" not in note:
            return []
        self._closing.note_holding()
        chain: list[tuple[str, PageRecord]] = []
        key, record = note["key"], self._recorder.find(note["key"], note["url"])
        asked = asked_by(facts, note, self._session.scope)
        while record and self._is_fresh(record, period) and len(chain) <= _MAX_ALIASES_IN_A_ROW:
            chain.append((key, record))
            if not record.is_alias:
                return chain if self._may_hold(record, asked) else []
            # Without a location, the alias is a guess of another skipper's.
            if not (
                record.has_variant(asked.variant) and (record.location or self._watch.merges_pages)
            ):
                break
            key, record = record.target, self._session.get(record.target)
        return []

    def _is_fresh(self, record: PageRecord, period: float) -> bool:
        is_stored = record.stored_at > 0 and record.stored_by in self._session.saved
        is_wanted = record.last.wanted == self._session.run
        return is_stored and not is_wanted and 0 <= time() - record.stored_at < period

    def _may_hold(self, record: PageRecord, asked: Asked) -> bool:
        is_judged = record.last.read <= self._closing.judged_run
        if not (is_judged and record.is_present) or self._callbacks.why_not_held(record):
            return False
        if self._callbacks.is_refuted(record):
            return False
        self._closing.note_holding(has_other_request=not record.is_asked_alike(asked))
        return record.is_asked_alike(asked)

    def _period(self, request: Request) -> float:
        if request.meta.get(RECRAWL_AFTER) is None:
            of_domain = self._domains.for_url(request.url).recrawl_after
            return self._default_period if of_domain is None else of_domain
        try:
            return seconds(request.meta[RECRAWL_AFTER])
        except ValueError as error:
            message = f"%s is fetched, since its meta key {RECRAWL_AFTER} is wrong: %s"
            self._reporter.notice("", "", message, request.url, str(error))
            return 0

    def _release(self, record: PageRecord) -> None:
        if record.held_as and record.is_met_in(self._session.run):
            group, slot = record.held_as.split()
            self._skipping.unskip(Cause(self.name, group, "not due"), bytes.fromhex(slot))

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
        message = "The date %s cannot be read, so %s is due. Later ones are only counted."
        self._reporter.notice(
            "history/unreadable_dates", "", message, entry["lastmod"], entry["loc"]
        )
        return inf

    def _note_lastmod(self, request: Request, lastmod: float) -> None:
        self._recorder.flush()
        session, key = self._session, self._session.key_of(request)
        record = self._recorder.find(key, request.url) or PageRecord(masked(request.url))
        has_risen = 0 < record.lastmod < lastmod
        if lastmod not in (record.lastmod, inf):
            record.lastmod = lastmod
            session.put(key, record)
        chain = session.with_targets(key, record)
        if has_risen or any(0 < step.stored_at < lastmod for _, step in chain):
            for step_key, step in chain:
                if step.last.read != session.run:
                    step.became_due()
                    session.put(step_key, step)
                    self._release(step)

    def when_idle(self) -> bool:
        self._recorder.flush()
        if self._has_looked_for_unmet:
            return self._is_looking
        causes = list(filter(self.owns, self._skipping.causes()))
        if causes:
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
                self._skipping.unskip(cause)
        finally:
            self._is_looking = False
            wake_engine(self._crawler)
