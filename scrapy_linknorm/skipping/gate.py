"""Where a request that leaves the queue is shown to those who may want it skipped."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from scrapy import Request

from ..dedupe.holding import Holding
from ..observe.facts import RequestFacts
from ..observe.visits import Visits
from ..report.reporter import Reporter
from ..request import PLACEHOLDER
from ..runtime.meta import AS_A_START, PARENT, RECRAWL_AFTER, SKIPPABLE
from ..state.store import Unavailable
from .skipper import Skipper


class Gate:
    def __init__(
        self, reporter: Reporter, holding: Holding, visits: Visits, skippers: Sequence[Skipper]
    ) -> None:
        self._reporter, self._holding, self._visits = reporter, holding, visits
        self._skippers = skippers

    def screen(self, request: Request) -> Request | None:
        """Return None if *request* is to be downloaded, or else what takes its place."""
        self._visits.finish_ended()
        # Taken off here, so that it is gone from a retry, a hop, or a request that is released.
        origin = request.meta.pop(SKIPPABLE, False)
        facts = RequestFacts.of(request)
        for skipper in self._who_may_skip(facts, origin):
            if skipper.skips(facts):
                self._visits.skipped(facts)
                # It is dropped on its way to the queue. An exception would pass for a failure.
                return Request(PLACEHOLDER, dont_filter=True)
            if later := skipper.defers(request):
                later.meta[SKIPPABLE] = True
                return later
        self._visits.began(facts)
        return None

    def _who_may_skip(self, facts: RequestFacts, origin: object) -> Sequence[Skipper]:
        # Start requests usually have dont_filter, so there it does not speak against skipping.
        meta = facts.request.meta
        is_a_starts_hop = facts.is_hop and RECRAWL_AFTER in meta and PARENT not in meta
        is_a_start = origin == AS_A_START or is_a_starts_hop
        is_a_start = is_a_start and facts.is_for_a_page and facts.is_ordinary
        if is_a_start or (facts.is_hop and facts.may_be_skipped):
            return [skipper for skipper in self._skippers if skipper.takes_hops_and_starts]
        return self._skippers if origin and facts.may_be_skipped else ()

    async def open(self) -> None:
        for skipper in self._skippers:
            await skipper.open()
        self.review_earlier_runs()

    def review_earlier_runs(self) -> None:
        """Have what an earlier run has skipped judged again, unless other workers are at it."""
        with suppress(Unavailable):
            causes = self._holding.causes()
            if not causes or self._holding.store.others_are_busy():
                return
            for cause in causes:
                self._holding.take_over(cause)
                if owner := next((one for one in self._skippers if one.owns(cause)), None):
                    owner.review(cause)
                else:
                    self._holding.unskip(cause)
                    self._say_that_it_is_off(cause.skipper)

    def _say_that_it_is_off(self, name: str) -> None:
        if self._reporter.is_new("skipper is off", name):
            message = "The last run skipped requests by %s, which is off now, so they are fetched"
            self._reporter.log(logging.INFO, message, name)
