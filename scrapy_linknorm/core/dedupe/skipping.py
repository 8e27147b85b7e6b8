"""The requests that features skip. They are held, so that each can still be fetched."""

import json
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler

from ..meta import LINK
from ..report.reporter import Reporter
from ..state.store import SKIPPED, CannotHold, Hold, Unavailable, is_skipped
from .holding import Holding


class Cause(NamedTuple):
    """Why a request is skipped that the dupefilter had let through."""

    #: The name of the feature.
    skipper: str
    #: The skipper groups its requests as it likes, such as by host.
    group: str
    reason: str

    @property
    def key(self) -> bytes:
        return SKIPPED + json.dumps(self).encode()


class Skipping:
    """Holds and releases them by their causes, and counts them."""

    def __init__(self, crawler: Crawler, reporter: Reporter, holding: Holding) -> None:
        self._crawler, self._reporter, self._holding = crawler, reporter, holding
        #: How many requests this process has skipped and not released.
        self.counts: Counter[Cause] = Counter()
        self._inherited: set[Cause] = set()

    def slot_of(self, request: Request) -> bytes:
        assert self._crawler.request_fingerprinter
        return self._crawler.request_fingerprinter.fingerprint(request)

    def skip(self, request: Request, cause: Cause, source: str | None) -> bool:
        """Hold *request*, or return False if it could not be brought back and has to be fetched."""
        copy = request.copy()
        if self._reporter.listeners:
            copy.meta[LINK] = [source, request.url]
        try:
            self._holding.put(Hold(cause.key, self.slot_of(request), copy))
        except (CannotHold, Unavailable):
            message = (
                f"Some requests are fetched that {cause.skipper} would skip, because they cannot "
                "be stored. Their errback may be no method of the spider, or Redis may be away."
            )
            self._reporter.notice("", "", message)
            return False
        self._count(cause, 1)
        for listener in self._reporter.listeners:
            listener.link_settled(source, request.url, request.url, "skipped", cause.reason)
        self._reporter.held(request)
        return True

    def unskip(self, cause: Cause, slot: bytes | None = None) -> None:
        """Release one of the requests that are skipped for *cause*, or all of them."""
        self._holding.later(partial(self._review, cause, slot, lambda request: None))
        self._holding.catch_up()

    def review(self, cause: Cause, judge: Callable[[Request], Cause | None]) -> None:
        """Release each request for which *judge* gives no cause any more."""
        self._holding.later(partial(self._review, cause, None, judge))
        self._holding.catch_up()

    def causes(self) -> list[Cause]:
        """Return those of all workers and of earlier runs. This may raise Unavailable."""
        keys = filter(is_skipped, self._holding.store.keys_with_held())
        return [Cause(*json.loads(key.removeprefix(SKIPPED))) for key in sorted(keys)]

    def review_earlier_runs(self, review: Callable[[Cause], bool]) -> None:
        """Release what an earlier run has skipped, unless *review* says that it has judged that."""
        with suppress(Unavailable):
            causes = self.causes()
            for cause in () if not causes or self._holding.store.others_are_busy() else causes:
                # It counts as skipped by this run, when it is next reviewed.
                self._inherited.add(cause)
                if not review(cause):
                    self.unskip(cause)
                    message = (
                        "The last run skipped requests by %s, which is off now, so they are fetched"
                    )
                    self._reporter.notice(
                        "", cause.skipper, message, cause.skipper, level=logging.INFO
                    )

    def _review(
        self, cause: Cause, slot: bytes | None, judge: Callable[[Request], Cause | None]
    ) -> None:
        holds = self._holding.store.held(cause.key, slot)
        if slot is None and cause in self._inherited:
            self._inherited.remove(cause)
            self._count(cause, len(holds) - self.counts[cause])
        for hold in holds:
            new_cause = judge(hold.request)
            if new_cause is None and self._holding.release(hold):
                self._count(cause, -1)
                self._reporter.count(f"linknorm/{cause.skipper}/released")
                self._reporter.released(hold.request)
            elif new_cause and new_cause != cause:
                self._holding.put(hold._replace(key=new_cause.key))
                self._holding.store.let_go(hold)
                self._count(cause, -1)
                self._count(new_cause, 1)

    def _count(self, cause: Cause, number: int) -> None:
        self.counts[cause] += number
        self._reporter.count(f"linknorm/{cause.skipper}/skipped", number)
