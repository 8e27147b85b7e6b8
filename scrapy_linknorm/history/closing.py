"""Judging a run when it is over, and saying in the log how it stands."""

import logging
from collections import Counter

from scrapy import signals
from scrapy.crawler import Crawler

from ..history.session import Session
from ..report.reporter import Reporter
from ..runtime.meta import RECRAWL_AFTER
from ..runtime.steps import run_to_the_end
from ..urls.masking import quoted
from .callbacks import Callbacks
from .record import Record
from .recorder import Recorder
from .runs import COUNTS, OTHER_COUNTS
from .survey import Survey
from .unmet import Losses
from .verdict import Verdict

_JUDGED = "judged"
#: A field is named if it has changed on this share of the pages, of at least so many.
_NEARLY_ALL, _ENOUGH_PAGES = 0.8, 5


class Closing:
    def __init__(
        self,
        crawler: Crawler,
        reporter: Reporter,
        session: Session,
        recorder: Recorder,
        callbacks: Callbacks,
    ) -> None:
        self._reporter, self._session = reporter, session
        self._recorder, self._callbacks = recorder, callbacks
        #: The last run whose pages have been judged together. Later ones may be block pages.
        self.judged_run = min(session.recall(_JUDGED).get("run", 0), session.run - 1)
        session.remember(_JUDGED, "run", self.judged_run)
        self._is_holding = False
        self._other_requests = 0
        self._obstacles: Counter[str] = Counter()
        self._example: tuple[str, str] | None = None
        crawler.signals.connect(self._spider_closed, signals.spider_closed)

    def note_holding(self, has_other_request: bool = False) -> None:
        """Holding is on, and a page may be fresh but for its request, which has changed."""
        self._is_holding = True
        self._other_requests += has_other_request

    async def catch_up(self) -> None:
        """The last run may have been killed before it was judged."""
        if self.judged_run < self._session.last_run:
            with self._session.guard():
                await self._judge(self._session.last_run)

    async def _judge(self, run: int) -> Survey:
        assert self._session.store
        survey = Survey(self._session.store, run)
        await run_to_the_end(survey.gather())
        self._callbacks.gave_one_item(survey.item_pages)
        await run_to_the_end(survey.judge(self.judged_run, self._note_verdict))
        self.judged_run = run
        self._session.remember(_JUDGED, "run", run)
        return survey

    def _note_verdict(self, record: Record, first: Verdict, second: Verdict) -> None:
        if record.read_run != self._session.run:
            return
        if first != second:
            self._session.count(first.news, -1)
            self._session.count(second.news)
            self._session.count("doubtful")
            self._example = record.url, second.doubt
        always = "only GETs from a callback and without dont_filter are held, or start requests "
        always += f"with the meta key {RECRAWL_AFTER}"
        self._obstacles[
            always if record.is_always_fetched else self._callbacks.why_not_held(record)
        ] += 1

    async def _spider_closed(self, reason: str) -> None:
        session, remarks = self._session, []
        if (store := session.store) is None:
            return
        if session.end(reason):
            with session.guard():
                losses = Losses(session, store, await self._judge(session.run))
                await run_to_the_end(losses.mark(is_complete=reason == "finished"))
                self._example = losses.doubtful_example or self._example
                remarks += self._on_holding()
                if losses.out_of_scope:
                    remarks.append(
                        f"{losses.out_of_scope} pages were not asked for, but are not taken for "
                        "gone, since the spider had other arguments when it found them"
                    )
        if example := self._example or self._recorder.doubtful_example:
            self._reporter.log(
                logging.WARNING,
                "%d pages are doubtful, and may be block pages or errors. One is %s: %s. They are "
                "fetched again in the next run, and count as changed only if that run agrees.",
                session.counts["doubtful"],
                quoted(example[0]),
                example[1],
            )
        names = [*COUNTS, *(name for name in OTHER_COUNTS if session.counts[name])]
        counts = ", ".join(f"{session.counts[name]} {name}" for name in names)
        summary = ". ".join([counts, *remarks, *self._on_fields()])
        self._reporter.log(logging.INFO, "Pages against the history: %s", summary)

    def _on_holding(self) -> list[str]:
        counts = self._session.counts
        if not self._is_holding or counts["held"] or counts["replayed"]:
            return []
        if self._other_requests:
            return [
                "Nothing was held, since the requests have other callbacks, cb_kwargs, meta, "
                "headers or cookies than last time"
            ]
        if self._obstacles[""]:
            return []
        cached = "the HTTP cache has answered in place of the site"
        without_items = cached if self._recorder.cached_copies else "no page has given an item"
        reason = max(self._obstacles, key=self._obstacles.__getitem__, default=without_items)
        return [f"Nothing can be held, since {reason}"]

    def _on_fields(self) -> list[str]:
        pages = self._recorder.compared
        return [
            f"The field {quoted(name)} has changed on {count} of {pages} pages; if it is not to "
            "count, name it in LINKNORM_ITEM_IGNORE"
            for name, count in self._recorder.changed_fields.most_common(3)
            if count >= max(_NEARLY_ALL * pages, _ENOUGH_PAGES)
        ]
