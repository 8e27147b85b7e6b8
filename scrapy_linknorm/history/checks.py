"""Checking a callback's copies against the site, before any of them is replayed.

A copy may belong to another account, currency or day. So a run first downloads a few of the
pages that are not due, and compares what the spider yields with what it yielded last time.
"""

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count

from scrapy import Request

from ..core.compat.engine import is_closing
from ..core.dedupe.skipping import Cause
from ..core.meta import past_the_dupefilter
from ..core.urls.masking import quoted
from ..watch.facts import RequestFacts
from ..watch.skipper import Skipper
from ..watch.visit import Ending, Reader, Visit
from ..watch.watch import Watch
from .callbacks import Callbacks
from .copies import CHECKS, REPLAY
from .notes import HISTORY, note_of
from .result import difference
from .session import Session
from .yields import has_given_all, is_failed_replay, items_of, links_of

#: The first pages may all be of one list that has changed, so a second sample comes from all.
_FIRST_SAMPLE, _SECOND_SAMPLE = 5, 10
_REQUESTS, _ITEMS, _NO_ANSWER = "its requests", "its items", "the site's answer"


class _Stage(Enum):
    CHECKING = auto()
    #: One page is replayed, since a callback may need more than a copy, such as a browser.
    TRYING = auto()
    REPLAYING = auto()
    DOWNLOADING = auto()


@dataclass
class _Sample:
    """How the checks of one callback stand."""

    stage: _Stage = _Stage.CHECKING
    size: int = _FIRST_SAMPLE
    #: The keys of the pages that are on their way as checks, and of the one that is tried.
    underway: set[str] = field(default_factory=set)
    trial: str = ""
    agreed: int = 0
    differed: int = 0
    differences: Counter[str] = field(default_factory=Counter)


class Checks(Skipper, Reader):
    """Has the pages that are to be replayed wait, until a sample of them agrees with the site."""

    name = CHECKS
    compares_links = waits_for_pipelines = True

    def __init__(self, watch: Watch, session: Session, callbacks: Callbacks) -> None:
        super().__init__(watch)
        self._session, self._callbacks = session, callbacks
        self._samples: dict[str, _Sample] = defaultdict(_Sample)

    def may_skip(self, facts: RequestFacts, yielded: object) -> bool:
        return "is_fresh" in note_of(facts.request.meta)

    def skips(self, facts: RequestFacts) -> bool:
        meta, sample = facts.request.meta, self._samples[facts.callback]
        note = meta[HISTORY] = dict(meta[HISTORY])
        page = note.get("page", "")
        if "is_a_check" in note or sample.stage is _Stage.DOWNLOADING:
            del note["is_fresh"]
        elif sample.stage is _Stage.REPLAYING:
            pass
        elif sample.stage is _Stage.TRYING and sample.trial in ("", page):
            sample.trial = page
        elif sample.stage is _Stage.CHECKING and _room_in(sample):
            sample.underway.add(page)
            del note["is_fresh"]
            note["is_a_check"] = page
        elif self._skip(facts.request, self._cause(facts.callback)):
            return True
        else:
            del note["is_fresh"]
        return False

    def visit_ended(self, visit: Visit) -> None:
        """It has to come before the recorder, which replaces what the page gave last time."""
        callback, note = visit.facts.callback, note_of(visit.meta)
        if not (sample := self._samples.get(callback)) or visit.hop:
            return
        if is_failed_replay(visit):
            outcome = f"has failed with {visit.error}" if visit.error else "has given no item"
            self._end_replays(callback, f"the replay of {quoted(visit.facts.url)} {outcome}")
            record = self._session.get(note.get("key", ""))
            if not (record and has_given_all(visit, record)):
                self._download_after_all(visit)
        elif (page := note.get("is_a_check")) in sample.underway:
            sample.underway.remove(page)
            if visit.ending is not Ending.SKIPPED:
                self._weigh(callback, self._differences(page, visit))
        elif sample.stage is _Stage.TRYING and sample.trial == note.get("page"):
            self._go_on(callback, _Stage.REPLAYING)

    def when_idle(self) -> bool:
        """A request can end unseen, as when it redirects to a page that the crawl has had."""
        for callback, sample in self._samples.items():
            while sample.underway:
                sample.underway.pop()
                self._weigh(callback, [_NO_ANSWER])
            if sample.stage is _Stage.TRYING and sample.trial:
                sample.stage = _Stage.REPLAYING
        for cause in filter(self.owns, self._skipping.causes()):
            self._skipping.unskip(cause)
        return False

    def review(self, cause: Cause) -> None:
        """They may have become due while the job was paused."""

        def make_due(request: Request) -> None:
            request.meta[HISTORY].pop("is_fresh", None)

        self._skipping.review(cause, make_due)

    def _cause(self, callback: str) -> Cause:
        return Cause(self.name, f"{self._session.name} {callback}", "waits for checks")

    def _differences(self, page: str, visit: Visit) -> list[str]:
        self._reporter.count("linknorm/replay/checked")
        record = self._session.get(page)
        if not (record and visit.is_read and visit.response and visit.response.status < 300):
            return [_NO_ANSWER]
        found = [_REQUESTS] if links_of(visit) != record.links else []
        if change := difference(record.result, items_of(visit, self._watch.ignored_fields)):
            found += [f"the field {quoted(name)}" for name in change.fields] or [_ITEMS]
        return found

    def _weigh(self, callback: str, differences: list[str]) -> None:
        sample = self._samples[callback]
        if sample.stage is not _Stage.CHECKING:
            return
        sample.agreed += not differences
        sample.differed += bool(differences)
        sample.differences.update(differences)
        waiting = self._skipping.counts[self._cause(callback)]
        if sample.agreed > sample.size / 2:
            self._go_on(callback, _Stage.TRYING, pages=1)
        elif sample.differed > sample.size / 2 and sample.size == _FIRST_SAMPLE:
            sample.size += _SECOND_SAMPLE
            self._go_on(callback, _Stage.CHECKING, pages=min(waiting, _SECOND_SAMPLE))
        elif sample.differed > sample.size / 2:
            self._end_replays(callback, _what_differs(sample))

    def _go_on(self, callback: str, stage: _Stage, pages: int | None = None) -> None:
        """Release so many of the waiting *pages*, evenly spread, or all."""
        self._samples[callback].stage, cause = stage, self._cause(callback)
        if pages is None:
            self._skipping.unskip(cause)
        elif pages:
            step, places = max(self._skipping.counts[cause] // pages, 1), count(1)
            self._skipping.review(cause, lambda _: cause if next(places) % step else None)

    def _end_replays(self, callback: str, reason: str) -> None:
        if self._samples[callback].stage is not _Stage.DOWNLOADING:
            message = "All pages of the callback %s are downloaded in place of replayed, since %s."
            self._reporter.log(logging.WARNING, message, quoted(callback), reason)
            self._callbacks.has_wrong_copies(callback)
            self._go_on(callback, _Stage.DOWNLOADING)

    def _download_after_all(self, visit: Visit) -> None:
        if self._crawler.engine and not is_closing(self._crawler):
            meta = {key: value for key, value in visit.meta.items() if key != REPLAY}
            self._crawler.engine.crawl(past_the_dupefilter(visit.facts.request.replace(meta=meta)))


def _room_in(sample: _Sample) -> bool:
    return sample.agreed + sample.differed + len(sample.underway) < sample.size


def _what_differs(sample: _Sample) -> str:
    names = [name for name, _ in sample.differences.most_common(3)]
    if names == [_NO_ANSWER]:
        return f"{sample.differed} of the pages that were to be checked have failed"
    reason = (
        f"{sample.differed} of {sample.agreed + sample.differed} pages that were checked differ "
        f"from their copies, in {' and '.join(names)}"
    )
    if set(names) - {_REQUESTS, _ITEMS, _NO_ANSWER}:
        reason += (
            ". If a field differs in each download, as a time does, name it in "
            "LINKNORM_ITEM_IGNORE. The checks then no longer see it"
        )
    return reason
