"""The requests that learning has skipped. They are kept, in case it turns out to be wrong."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from scrapy import Request

from .. import compat, signals
from ..context import Context
from ..dedupe.stores.job_directory import pickled
from ..meta import AWAITED, FILTERED, LEARNED, PARENT
from .site import Site
from .trails import Trail
from .traits import bare_host
from .visit import End, Visit

MAX_HELD = 50_000
ENDLESS = "endless"
#: Between the rules of a reason.
AND = " and "
# What meta[LEARNED] says of a request.
DEFERRED, RELEASED = "deferred", "released"


class Held(NamedTuple):
    request: Request
    #: The rules that skip it, or ENDLESS.
    reason: str


def again(request: Request, state: str) -> Request:
    """Return a copy that gets past the dupefilter, which has seen it. Its redirects will not."""
    meta = request.meta | {LEARNED: state, FILTERED: True}
    return request.replace(dont_filter=True, meta=meta)


class Shelf:
    def __init__(self, context: Context) -> None:
        self._crawler = context.crawler
        self._reporter = context.reporter
        self._must_be_storable = bool(context.crawler.settings.get("JOBDIR"))
        #: By the visit that stands for them, or the trail that they would go on.
        self._held: dict[Visit | Trail, list[Held]] = {}
        self._count = 0
        self._is_full = False
        self._last_of: dict[tuple[str, str], tuple[Visit | Trail, Held]] = {}
        self._had_last_check: set[tuple[str, str]] = set()
        #: Released while the crawl was closing, and so not scheduled.
        self._left_over: list[Held] = []

    def __iter__(self) -> Iterator[Held]:
        yield from self._left_over
        for entries in self._held.values():
            yield from entries

    def hold(self, request: Request, owner: Visit | Trail, reason: str) -> bool:
        """Return False if *request* could not be brought back, so that it has to be fetched."""
        if self._count >= MAX_HELD:
            if not self._is_full:
                message = "Learning holds %d requests, which is its limit, and skips no more"
                self._reporter.log(logging.WARNING, message, MAX_HELD)
            self._is_full = True
            return False
        if self._must_be_storable and pickled(request, self._crawler.spider) is None:
            return False
        held = Held(request.copy(), reason)
        held.request.meta.pop(AWAITED, None)
        self._held.setdefault(owner, []).append(held)
        self._count += 1
        if reason != ENDLESS:
            self._last_of[bare_host(request.url), reason.partition(AND)[0]] = owner, held
        self._reporter.count("linknorm/learning/skipped")
        self._log(request, "skipped", reason)
        self._send(signals.link_held, held.request)
        return True

    def release(self, owner: Visit | Trail, which: Callable[[Held], bool] = bool) -> None:
        entries = self._held.pop(owner, [])
        if kept := [held for held in entries if not which(held)]:
            self._held[owner] = kept
        for held in filter(which, entries):
            self._count -= 1
            self._reporter.count("linknorm/learning/skipped", -1)
            self.schedule(held)

    def release_rule(self, site: Site, rule: str) -> None:
        host = min(site.hosts).removeprefix("www.")
        for owner in list(self._held):
            self.release(
                owner, lambda held: rule in held.reason and bare_host(held.request.url) == host
            )

    def release_at_idle(self) -> bool:
        """Release what waits for a page that never came, and check each rule a last time."""
        count = self._count
        for owner in list(self._held):
            if isinstance(owner, Visit) and owner.end is not End.PAGE:
                self.release(owner)
        for key in self._last_of.keys() - self._had_last_check:
            self._had_last_check.add(key)
            self._reporter.count("linknorm/learning/spot_checks")
            owner, last = self._last_of[key]
            self.release(owner, lambda held, last=last: held is last)  # type: ignore[misc]
        return self._count < count

    def schedule(self, held: Held) -> None:
        if compat.is_closing(self._crawler):
            self._left_over.append(held)
            return
        assert self._crawler.engine
        self._reporter.count("linknorm/learning/released")
        self._log(held.request, "kept", "released")
        self._send(signals.link_released, held.request)
        self._crawler.engine.crawl(again(held.request, RELEASED))

    def reasons(self) -> Counter[tuple[str, str]]:
        """Count the requests by host and reason."""
        return Counter((bare_host(held.request.url), held.reason) for held in self)

    def _log(self, request: Request, outcome: str, reason: str) -> None:
        if link_log := self._reporter.link_log:
            link_log.write(request.meta.get(PARENT), request.url, request.url, outcome, reason)

    def _send(self, signal: object, request: Request) -> None:
        self._crawler.signals.send_catch_log(signal, request=request, spider=self._crawler.spider)
