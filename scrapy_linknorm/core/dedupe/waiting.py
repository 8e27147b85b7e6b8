"""Watching how requests end, and letting go or releasing those that were held for them."""

from collections.abc import Callable
from functools import partial
from uuid import uuid4

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..meta import AWAITED, LINK, own_chain, permanence
from ..pages.refresh import may_be_a_stub
from ..report.reporter import Reporter
from ..state.store import (
    ARRIVED,
    FAILED,
    OPEN,
    UNDERWAY,
    Decision,
    Hold,
    Known,
    Outcome,
    Question,
    is_skipped,
)
from .candidates import Candidates
from .holding import Holding
from .rule import Candidate, judge

#: Sent by the downloader middleware, since Scrapy has no signal for it. With: request.
download_failed = object()


class WaitingRoom:
    """Looks after the spellings and hops that wait to see how another request ends."""

    def __init__(
        self,
        crawler: Crawler,
        reporter: Reporter,
        holding: Holding,
        candidates: Candidates,
        report_duplicate: Callable[[Candidate, Decision], None],
    ) -> None:
        self._reporter = reporter
        self._store = holding.store
        self._candidates = candidates
        self._report_duplicate = report_duplicate
        self._holding = holding
        self._signals, self._is_listening = crawler.signals, False
        # A queue that outlasts the process may have requests for which others are waiting.
        if crawler.settings["JOBDIR"] or not self._store.is_private:
            self._listen()

    def _listen(self) -> None:
        """It costs each response some time, so it begins with the first request that is awaited."""
        if not self._is_listening:
            self._is_listening = True
            self._signals.connect(self._response_received, signals.response_received)
            self._signals.connect(self._download_failed, download_failed)

    def await_outcome(self, candidate: Candidate) -> None:
        """Note on an accepted request which records its end will settle."""
        self._listen()
        meta = candidate.request.meta
        meta.pop(LINK, None)
        if candidate.url_key:
            hops = len(own_chain(meta))
            keys = filter(None, (candidate.alias, candidate.url_key))
            meta[AWAITED] = [*meta.get(AWAITED, ()), *([key.hex(), hops] for key in keys)]
        elif candidate.alias:
            meta[AWAITED] = [[candidate.alias.hex(), 0]]
        if candidate.is_released:
            self._reporter.released(candidate.request)

    def schedule_soon(self, request: Request) -> None:
        """Hold *request* for nothing, which keeps it safe until the scheduler can take it."""
        hold = Hold(uuid4().bytes, b"", request)
        self._holding.put(hold)
        self._reporter.postponed()
        self._reporter.held(request)
        self.look_again(hold.key)

    def look_again(self, key: bytes) -> None:
        self._listen()
        self._holding.later(partial(self._look_again, key))

    def settle(self, request: Request, has_page: bool, last_alias: bytes = b"") -> None:
        """Record how the chain of *request* has ended."""
        if not (awaited := request.meta.pop(AWAITED, None)):
            return
        is_permanent = permanence(request.meta)
        at_the_end = {key for key, hops in awaited if hops == len(is_permanent)}
        at_the_end.add(last_alias.hex())
        depth = self._candidates.depth_of(request)
        for key, hops in dict(awaited).items():
            # A temporary redirect to another page, such as a login, does not bring this one.
            has_arrived = has_page and (key in at_the_end or all(is_permanent[hops:]))
            change = partial(_arrive, depth) if has_arrived else partial(_give_up, FAILED)
            self._holding.later(partial(self._change, bytes.fromhex(key), change, request.url))

    def _response_received(self, response: Response, request: Request) -> None:
        # The spider may go on to follow a redirect that it has asked to see.
        is_redirect = 300 <= response.status < 400 and "Location" in response.headers
        if AWAITED in request.meta and not is_redirect:
            self.settle(request, has_page=response.status < 400 and not may_be_a_stub(response))
        self._holding.catch_up()

    def _download_failed(self, request: Request) -> None:
        self.settle(request, has_page=False)
        self._holding.catch_up()

    def when_idle(self) -> bool:
        """The backstop: no hook sees an off-site hop, a killed worker or a dropped request."""
        keys = [key for key in self._store.keys_with_held() if not is_skipped(key)]
        for key in keys:
            self._holding.later(partial(self._change, key, partial(_give_up, OPEN)))
        return not self._holding.catch_up()

    def _change(
        self, key: bytes, change: Callable[[bytes, Known], Decision], url: str | None = None
    ) -> None:
        page = self._store.claim(Question((key,)), partial(change, key)).page
        is_out_of_turns = self._look_again(key)
        if page and page.state == OPEN and page.is_over_limit and is_out_of_turns and url:
            self._reporter.too_many_spellings(url, page.spellings)

    def _look_again(self, key: bytes) -> bool:
        """Judge the requests under *key* anew. Return whether none was left to be tried."""
        is_out_of_turns = True
        for hold in self._store.held(key):
            request = hold.request
            candidate = self._candidates.of(request, self._candidates.fingerprint(request))
            candidate = candidate._replace(is_released=True)
            decision = judge(candidate, self._store.ask(candidate.question()))
            if decision.outcome is Outcome.DUPLICATE:
                self._report_duplicate(candidate, decision)
                self._store.let_go(hold)
                continue
            is_out_of_turns = False
            if not (decision.hold and decision.hold.key == key):
                self._holding.release(hold)
        return is_out_of_turns


def _arrive(depth: int, key: bytes, known: Known) -> Decision:
    record = known.records.get(key)
    if record is None:
        return Decision()
    if not record.is_page:
        return Decision(records={key: record._replace(state=ARRIVED)})
    # A spelling from nearer the start has arrived, or is still to come.
    if record.state != OPEN and record.depth < depth:
        return Decision()
    return Decision(records={key: record._replace(state=ARRIVED, depth=depth, spellings=0)})


def _give_up(state_of_a_url: str, key: bytes, known: Known) -> Decision:
    record = known.records.get(key)
    if record is None or record.state != UNDERWAY:
        return Decision()
    record = record._replace(state=OPEN if record.is_page else state_of_a_url)
    return Decision(records={key: record}, page=record)
