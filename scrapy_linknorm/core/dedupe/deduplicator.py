"""Applying the rule to each request that is scheduled, for every kind of dupefilter."""

from collections import deque
from zlib import crc32

from scrapy import Request
from scrapy.crawler import Crawler

from ..meta import AWAITED, SEND_AS, is_opted_out, own_chain, permanence
from ..report.reporter import Reporter
from ..state.store import ARRIVED, OPEN, Decision, Known, Outcome, PageState, Question
from ..urls.keys import merging_flags
from ..urls.redirects import is_loop
from .candidates import Candidates
from .holding import Holding
from .payloads import Payloads
from .rule import Candidate, judge
from .waiting import WaitingRoom

_MAX_RECENT_HOPS = 1000


class Deduplicator:
    """Says of each request whether to schedule it, and records that in the store."""

    def __init__(
        self,
        crawler: Crawler,
        reporter: Reporter,
        holding: Holding,
        candidates: Candidates,
        payloads: Payloads,
    ) -> None:
        self._reporter = reporter
        self._store = store = holding.store
        self._holding = holding
        self._payloads = payloads
        self._candidates = candidates
        self.waiting = WaitingRoom(crawler, reporter, holding, candidates, self._report_duplicate)
        self._has_quick_repeats = store.is_private and not self._candidates.minds_depth
        # Hops to a URL that was linked directly, of which it is not known whether it has answered.
        self._recent_hops: deque[Candidate] = deque(maxlen=_MAX_RECENT_HOPS)

    def is_duplicate(self, request: Request) -> bool:
        """Claim *request*, and return whether it is not to be scheduled now."""
        meta, candidates = request.meta, self._candidates
        if meta and own_chain(meta) and not is_opted_out(meta):
            return self._is_duplicate_hop(request)
        fingerprint = candidates.fingerprint(request)
        if not candidates.merges:
            if is_known := self._store.add(request):
                self._report_repeat(request, fingerprint)
            else:
                self._payloads.accepted(request, fingerprint)
            return is_known
        if meta:
            meta.pop(AWAITED, None)
        # Most links are plain repeats, which need no alias.
        if self._has_quick_repeats and self._store.has(fingerprint):
            self._report_repeat(request, fingerprint)
            return True
        return self._claim(candidates.of(request, fingerprint)).outcome is not Outcome.NEW

    def is_sure_duplicate(self, request: Request, depth: int | None) -> bool:
        """Only look. If this is true, :meth:`is_duplicate` would have done no more than report."""
        meta, candidates = request.meta, self._candidates
        fingerprint = candidates.fingerprint(request)
        is_known = not candidates.minds_depth and self._store.has(fingerprint)
        if (not is_known and not candidates.merges) or (meta and own_chain(meta)):
            return False
        if is_known:
            self._report_repeat(request, fingerprint)
            return True
        candidate = candidates.of(request, fingerprint, depth)
        known = self._store.look(candidate.question())
        if not known.records and not known.is_seen:
            return False
        decision = judge(candidate, known)
        if decision.outcome is not Outcome.DUPLICATE or decision.records:
            return False
        self._report_duplicate(candidate, decision)
        return True

    def accept(self, request: Request) -> None:
        """The store has claimed it without an answer. Other spellings may be waiting for it."""
        if self._candidates.merges:
            fingerprint = self._candidates.fingerprint(request)
            self.waiting.await_outcome(self._candidates.of(request, fingerprint))

    def _claim(self, candidate: Candidate) -> Decision:
        request = candidate.request
        if request is self._holding.releasing:
            candidate = candidate._replace(is_released=True)

        def decide(known: Known) -> Decision:
            decision = judge(candidate, known)
            if decision.hold:
                self._reporter.before_storing(request)
            return decision

        decision = self._store.claim(candidate.question(), decide)
        if decision.outcome is Outcome.NEW:
            self.waiting.await_outcome(candidate)
            for key in filter(None, {candidate.fingerprint, candidate.alias}):
                self._payloads.accepted(request, key)
        elif decision.hold:
            self._reporter.postponed()
            if candidate.is_released:
                self._holding.note_held_again(decision.hold)
            else:
                self._reporter.held(request)
        else:
            self._report_duplicate(candidate, decision)
        return decision

    def _is_duplicate_hop(self, request: Request) -> bool:
        chain, is_permanent = own_chain(request.meta), permanence(request.meta)
        if is_loop([*chain, request.meta.get(SEND_AS, request.url)]):
            self._reporter.redirect_loop(chain[0], request.url)
            self.waiting.settle(request, has_page=False)
            return True
        candidate = self._candidates.of(request, self._candidates.fingerprint(request))
        if not is_permanent[-1]:
            # Each URL since the last temporary redirect leads here only for now.
            earlier = [hop for hop, stays in enumerate(is_permanent[:-1]) if not stays]
            for url in chain[earlier[-1] + 1 if earlier else 0 :]:
                self._mark_checkpoint(self._candidates.url_key(url), _checksum(candidate.url_key))
            if earlier and self._is_sent_to_anothers_page(candidate):
                self.waiting.schedule_soon(request.replace(url=chain[0]))
                return True
        decision = self._claim(candidate)
        if decision.outcome is Outcome.DUPLICATE and not all(is_permanent):
            self._recent_hops.append(candidate)
        return decision.outcome is not Outcome.NEW

    def _mark_checkpoint(self, key: bytes, leads_to: str) -> None:
        """Note that a URL redirects only for now, and let the hops to it go on after all."""

        def reopen(known: Known) -> Decision:
            # Once a URL has brought a page, hops to it are duplicates for good.
            if (record := known.records.get(key)) and record.state in (ARRIVED, OPEN):
                return Decision()
            return Decision(records={key: PageState(leads_to, OPEN, is_page=False)})

        if self._store.claim(Question((key,)), reopen).records:
            self.waiting.look_again(key)
            for hop in [hop for hop in self._recent_hops if hop.url_key == key]:
                self._recent_hops.remove(hop)
                self.waiting.schedule_soon(hop.request)

    def _is_sent_to_anothers_page(self, hop: Candidate) -> bool:
        """A checkpoint that keeps one return address sends everybody to the last visitor's page."""
        chain = own_chain(hop.request.meta)
        is_same_origin = chain[0].split("/")[:3] == hop.request.url.split("/")[:3]
        if hop.is_revisit or chain.count(chain[0]) > 1 or not is_same_origin:
            return False
        target = self._store.ask(Question((hop.url_key,))).records.get(hop.url_key)
        return target is not None and target.note == _checksum(self._candidates.url_key(chain[1]))

    def _report_repeat(self, request: Request, fingerprint: bytes) -> None:
        self._reporter.duplicate(request, [])
        self._payloads.dropped(request, fingerprint)

    def _report_duplicate(self, candidate: Candidate, decision: Decision) -> None:
        request, page = candidate.request, decision.page
        self._payloads.dropped(request, candidate.alias or candidate.fingerprint)
        if candidate.url_key:
            self._reporter.count("linknorm/duplicate_redirects")
            self.waiting.settle(request, page is None or page.state == ARRIVED, candidate.alias)
            return
        self._reporter.duplicate(
            request, merging_flags(page.note, candidate.removals) if page else []
        )
        if page and page.state == OPEN:
            self._reporter.too_many_spellings(request.url, page.spellings)


def _checksum(key: bytes) -> str:
    return f"{crc32(key):x}"
