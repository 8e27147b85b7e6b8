"""The one way to hold a request back and to release it, whoever asks for that."""

import json
import logging
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler

from ..compat.engine import is_closing
from ..meta import LINK, past_the_dupefilter
from ..report.reporter import Reporter
from ..state.store import (
    SKIPPED,
    CannotHold,
    Decision,
    Hold,
    Question,
    Store,
    Unavailable,
    is_skipped,
)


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


class Holding:
    """Keeps held requests in the dupefilter's store, so that they last as long as its state."""

    def __init__(self, crawler: Crawler, reporter: Reporter, store: Store) -> None:
        self._crawler = crawler
        self._reporter = reporter
        self.store = store
        #: How many requests this process has skipped and not released.
        self.counts: Counter[Cause] = Counter()
        #: The request that is being scheduled.
        self.releasing: Request | None = None
        self._held_again: Hold | None = None
        # Work that cannot be done from within the scheduler, or while the store is away.
        self._due: deque[Callable[[], object]] = deque()
        self._inherited: set[Cause] = set()

    def put(self, hold: Hold) -> None:
        self.store.claim(Question(()), lambda _: Decision(hold=hold))

    def release(self, hold: Hold) -> bool:
        """Schedule a held request. In a crawl that is closing it stays held, for the next run."""
        if is_closing(self._crawler):
            return False
        assert self._crawler.engine
        request = past_the_dupefilter(hold.request) if is_skipped(hold.key) else hold.request
        self.releasing, self._held_again = request, None
        try:
            self._crawler.engine.crawl(request)
        finally:
            self.releasing = None
        # Only now, so that a kill in between costs a fetch and not a page.
        if not (self._held_again and self._held_again[:2] == hold[:2]):
            self.store.let_go(hold)
        return True

    def note_held_again(self, hold: Hold) -> None:
        """The request that is being released has gone there."""
        self._held_again = hold

    def slot_of(self, request: Request) -> bytes:
        assert self._crawler.request_fingerprinter
        return self._crawler.request_fingerprinter.fingerprint(request)

    def skip(self, request: Request, cause: Cause, source: str | None) -> bool:
        """Hold *request*, or return False if it could not be brought back and has to be fetched."""
        copy = request.copy()
        if self._reporter.listeners:
            copy.meta[LINK] = [source, request.url]
        try:
            self.put(Hold(cause.key, self.slot_of(request), copy))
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
        self.later(partial(self._review, cause, slot, lambda request: None))
        self.catch_up()

    def review(self, cause: Cause, judge: Callable[[Request], Cause | None]) -> None:
        """Release each request for which *judge* gives no cause any more."""
        self.later(partial(self._review, cause, None, judge))
        self.catch_up()

    def causes(self) -> list[Cause]:
        """Return those of all workers and of earlier runs. This may raise Unavailable."""
        keys = filter(is_skipped, self.store.keys_with_held())
        return [Cause(*json.loads(key.removeprefix(SKIPPED))) for key in sorted(keys)]

    def review_earlier_runs(self, review: Callable[[Cause], bool]) -> None:
        """Release what an earlier run has skipped, unless *review* says that it has judged that."""
        with suppress(Unavailable):
            causes = self.causes()
            for cause in () if not causes or self.store.others_are_busy() else causes:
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

    def later(self, work: Callable[[], object]) -> None:
        self._due.append(work)

    def catch_up(self) -> bool:
        """Do the work that is due, and return whether all of it could be done."""
        while self._due:
            work = self._due.popleft()
            try:
                work()
            except Unavailable:
                self._due.appendleft(work)
                return False
        return True

    def _review(
        self, cause: Cause, slot: bytes | None, judge: Callable[[Request], Cause | None]
    ) -> None:
        holds = self.store.held(cause.key, slot)
        if slot is None and cause in self._inherited:
            self._inherited.remove(cause)
            self._count(cause, len(holds) - self.counts[cause])
        for hold in holds:
            new_cause = judge(hold.request)
            if new_cause is None and self.release(hold):
                self._count(cause, -1)
                self._reporter.count(f"linknorm/{cause.skipper}/released")
                self._reporter.released(hold.request)
            elif new_cause and new_cause != cause:
                self.put(hold._replace(key=new_cause.key))
                self.store.let_go(hold)
                self._count(cause, -1)
                self._count(new_cause, 1)

    def _count(self, cause: Cause, number: int) -> None:
        self.counts[cause] += number
        self._reporter.count(f"linknorm/{cause.skipper}/skipped", number)
