"""Where a request that leaves the queue is shown to those who may want it skipped."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.http.request import NO_CALLBACK

from ..dedupe.dupefilter import StandInStore
from ..dedupe.holding import Holding
from ..history.session import Session
from ..pages.context import Context
from ..runtime.meta import AWAITED, SKIPPABLE, exemption, own_chain
from ..settings import needs_advice_middleware
from ..state.store import Unavailable
from .pruning.preview import PruningPreview
from .pruning.pruning import Pruning
from .recrawl import Recrawl
from .skipper import Asker


def set_up_skipping(context: Context) -> "Gate | None":
    crawler, config = context.crawler, context.config
    # A test of one callback builds a middleware too, and must not touch stored state.
    if not crawler.crawling:
        return None
    job_dir = crawler.settings.get("JOBDIR")
    if config.history:
        # First, so that a history that is refused leaves the job as it is.
        context.shared(Session)
    if config.skips or (job_dir and Path(job_dir, "linknorm.held").exists()):
        context.shared(StandInStore)
    askers: list[Asker] = []
    recrawl = context.shared(Recrawl) if config.history else None
    if recrawl:
        askers.append(recrawl)
    if config.advice:
        PruningPreview(context)
    if config.prunes:
        pruning = Pruning(context)
        askers.append(pruning)
        if recrawl:
            recrawl.on_hold = pruning.note_known_item
    if needs_advice_middleware(crawler.settings):
        # Imported here, so that a crawl without them does not load them.
        from .endless import EndlessSpaces
        from .learning import Learning

        learning = Learning(context)
        askers += [EndlessSpaces(context), learning]
        if recrawl:
            learning.on_skip = recrawl.note_same_page
    return Gate(context, askers)


class Gate:
    def __init__(self, context: Context, askers: Sequence[Asker]) -> None:
        self._reporter = context.reporter
        self._holding = context.shared(Holding)
        self._askers = askers
        if askers:
            context.screen = self._screen
        # A crawl without askers does not wait for a coroutine as it opens.
        on_open = self._open_askers if askers else self._review_earlier_runs
        context.crawler.signals.connect(on_open, signals.spider_opened)

    def _screen(self, request: Request) -> Request | None:
        # Taken off here, so that it is gone from a retry, a hop, or a request that is released.
        is_from_a_callback = request.meta.pop(SKIPPABLE, False)
        is_a_hop = bool(own_chain(request.meta))
        if (is_from_a_callback or is_a_hop) and _is_an_ordinary_get(request):
            for asker in self._askers:
                if is_a_hop and not asker.takes_hops:
                    continue
                if asker.skips(request):
                    # To the spider this is a duplicate, of which it is not told either.
                    request.errback = None
                    request.meta.pop(AWAITED, None)
                    raise IgnoreRequest(f"This request is skipped by {asker.name}")
                if later := asker.defers(request):
                    later.meta[SKIPPABLE] = True
                    return later
        for asker in self._askers:
            asker.note_download(request)
        return None

    async def _open_askers(self) -> None:
        for asker in self._askers:
            await asker.open()
        self._review_earlier_runs()

    def _review_earlier_runs(self) -> None:
        """Have what an earlier run has skipped judged again, unless other workers are at it."""
        store = self._holding.store
        with suppress(Unavailable):
            causes = self._holding.causes()
            if not (store and causes) or store.others_are_busy():
                return
            for cause in causes:
                self._holding.take_over(cause)
            for cause in causes:
                owner = next((asker for asker in self._askers if asker.owns(cause)), None)
                if owner:
                    owner.review(cause)
                else:
                    self._holding.unskip(cause)
                    self._say_that_it_is_off(cause.asker)

    def _say_that_it_is_off(self, name: str) -> None:
        if self._reporter.is_new("asker is off", name):
            message = "The last run skipped requests by %s, which is off now, so they are fetched"
            self._reporter.log(logging.INFO, message, name)


def _is_an_ordinary_get(request: Request) -> bool:
    if request.method != "GET" or request.body or request.dont_filter:
        return False
    return request.callback is not NO_CALLBACK and not exemption(request.meta)
