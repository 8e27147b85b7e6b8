"""Judging a run when it is over, and saying in the log how it stands."""

import logging
from collections import Counter
from collections.abc import Iterator

from ..core.compat.closing import before_pipelines_close
from ..core.urls.masking import quoted
from ..watch.steps import run_to_the_end
from ..watch.watch import Watch
from .callbacks import Callbacks
from .changes import send_changes
from .notes import RECRAWL_AFTER
from .record import PageRecord
from .recorder import Recorder
from .runs import COUNTS, OTHER_COUNTS
from .session import Session
from .stores import HistoryStore
from .survey import Survey
from .unmet import Losses
from .verdict import Verdict

_JUDGED = "judged"
_HAS_FAILED = "The history could not be used for all of it."
_ALWAYS_FETCHED = (
    "only GETs from a callback and without dont_filter are held, or start requests "
    f"with the meta key {RECRAWL_AFTER}"
)
#: A field is named if it has changed on this share of the pages, of at least so many.
_NEARLY_ALL, _ENOUGH_PAGES = 0.8, 5


class Closing:
    """Judges the pages of a run together, and sums the run up in the log."""

    def __init__(
        self,
        watch: Watch,
        session: Session,
        recorder: Recorder,
        callbacks: Callbacks,
        replays: bool,
    ) -> None:
        crawler, reporter = watch.plugin.crawler, watch.plugin.reporter
        self.replays = replays
        self._crawler, self._reporter, self._session = crawler, reporter, session
        self._watch = watch
        self._recorder, self._callbacks = recorder, callbacks
        #: The last run whose pages have been judged together. Later ones may be block pages.
        self.judged_run = min(session.recall(_JUDGED).get("run", 0), session.run - 1)
        session.remember(_JUDGED, "run", self.judged_run)
        self._is_holding = False
        self._has_output = session.feeds.are_wanted or bool(crawler.settings["ITEM_PIPELINES"])
        self._other_requests = 0
        self._can_hold = False
        self._late_doubts = 0
        self._obstacles: Counter[str] = Counter()
        self._example: tuple[str, str] | None = None
        before_pipelines_close(crawler, self._close, session.fail_to_deliver)

    def note_holding(self, has_other_request: bool = False) -> None:
        """Holding is on, and a page may be fresh but for its request, which has changed."""
        self._is_holding = True
        self._other_requests += has_other_request

    async def catch_up(self) -> None:
        """The last run may have been killed before it was judged, or have known no chains."""
        is_behind = self.judged_run < self._session.last_run or self._session.is_upgraded
        if self._session.store and self._session.last_run and is_behind:
            with self._session.guard():
                survey = await self._survey(self._session.last_run)
                await run_to_the_end(None for _ in self._judged_pages(survey))

    async def _survey(self, run: int) -> Survey:
        assert self._session.store
        survey = Survey(self._session.store, self.judged_run, run, self._recorder.referrers)
        await run_to_the_end(survey.gather())
        self._callbacks.gave_one_item(survey.item_pages)
        return survey

    def _judged_pages(self, survey: Survey) -> Iterator[tuple[str, PageRecord]]:
        """Judge each page and pass it on, so that finding the losses takes no further scan."""
        assert self._session.store
        for key, record in self._session.store.pages():
            if record.result.has_raw_texts and self._recorder.altered_fields:
                record.forget_texts(self._recorder.altered_fields)
                self._session.store.put(key, record)
            yield key, survey.judge(key, record, self._note_verdict)
        self.judged_run = survey.run
        self._session.remember(_JUDGED, "run", survey.run)

    def _note_verdict(self, record: PageRecord, first: Verdict, second: Verdict) -> None:
        if record.last.read != self._session.run:
            return
        if first != second:
            self._session.count(first.news, -1)
            self._session.count(second.news)
            self._session.count("doubtful")
            self._example = record.url, second.doubt
            self._late_doubts += 1
        if record.is_always_fetched:
            self._obstacles[_ALWAYS_FETCHED] += 1
        elif obstacle := self._callbacks.why_not_held(record):
            self._obstacles[obstacle] += 1
        else:
            self._can_hold = True

    async def _close(self, reason: str) -> None:
        session = self._session
        self._watch.finish_ended()
        self._recorder.flush()
        for name in (*COUNTS, *OTHER_COUNTS):
            self._reporter.count(f"linknorm/history/{name}", 0)
        if session.store is None:
            session.declare([_HAS_FAILED])
            return
        is_last = session.end(reason)
        self._sum_up(await self._judge_the_run(session.store, reason) if is_last else [])
        faults = session.standing(of_all_workers=is_last).faults()
        session.declare([*faults, _HAS_FAILED] if session.has_failed else faults)
        # Only now, so that a listener can know whether the run was sound.
        if is_last:
            with session.guard():
                if not await send_changes(self._crawler, session.store, session.delivered_run):
                    session.fail_to_deliver()

    async def _judge_the_run(self, store: HistoryStore, reason: str) -> list[str]:
        """Return remarks for the summary."""
        session, remarks = self._session, []
        with session.guard():
            survey = await self._survey(session.run)
            losses, pages = Losses(session, store, survey), self._judged_pages(survey)
            await run_to_the_end(losses.mark(pages, is_complete=reason == "finished"))
            session.count("unreached", losses.unreached)
            self._example = losses.doubtful_example or self._example
            remarks += self._on_holding(survey)
            if losses.out_of_scope:
                remarks.append(
                    f"{losses.out_of_scope} pages were not asked for, but are not taken for "
                    "gone, since the spider may have had other arguments when it found them"
                )
        return remarks

    def _sum_up(self, remarks: list[str]) -> None:
        session = self._session
        if example := self._example or self._recorder.doubtful_example:
            doubts = session.counts["doubtful"]
            self._reporter.log(
                logging.WARNING,
                "%s doubtful, such as %s: %s. It may be a block page or an error. Doubtful pages "
                "are fetched again in the next run, and count as changed only if that run agrees.",
                "1 page is" if doubts == 1 else f"{doubts} pages are",
                quoted(example[0]),
                example[1],
            )
        names = [*COUNTS, *(name for name in OTHER_COUNTS if session.counts[name])]
        # The last worker takes back what other workers have counted.
        counts = ", ".join(f"{max(session.counts[name], 0)} {name}" for name in names)
        summary = ". ".join(
            [counts, *remarks, *self._on_copies(), *self._on_fields(), *self._on_output()]
        )
        self._reporter.log(logging.INFO, "Pages against the history: %s", summary)

    def _on_holding(self, survey: Survey) -> list[str]:
        counts = self._session.counts
        if not self._is_holding or counts["held"] or counts["replayed"]:
            return []
        verb = "replayed" if self.replays else "held"
        if self._other_requests:
            return [
                f"Nothing was {verb}, since the spider has other arguments or attributes than last "
                "time, or the requests have other callbacks, cb_kwargs, meta, headers or cookies"
            ]
        is_cut_short = survey.item_pages and not (self._obstacles or self._recorder.cached_copies)
        if self._can_hold or is_cut_short:
            return []
        cached = "the HTTP cache has answered in place of the site"
        without_items = cached if self._recorder.cached_copies else "no page has given an item"
        reason = max(self._obstacles, key=self._obstacles.__getitem__, default=without_items)
        return [f"Nothing can be {verb}, since {reason}"]

    def _on_copies(self) -> list[str]:
        if not (pages := self._recorder.missing_copies):
            return []
        return [
            f"Pages that the site was asked for although they were not due: {pages}. The HTTP "
            "cache has no usable copy under their URL, as when it was deleted, another worker has "
            "the copy, or the URL differs from run to run"
        ]

    def _on_output(self) -> list[str]:
        if self._has_output or not self._can_hold or not self._is_holding or self.replays:
            return []
        return [
            "The run has no feed and no pipeline, yet the next one holds its pages. If it was a "
            "trial, make them due with `scrapy linknorm forget`"
        ]

    def _on_fields(self) -> list[str]:
        pages = self._recorder.compared
        return [
            f"The field {quoted(name)} has changed on {count} of {pages} pages; if it is not to "
            "count, name it in LINKNORM_ITEM_IGNORE"
            for name, count in self._recorder.changed_fields.most_common(3)
            if count - self._late_doubts >= max(_NEARLY_ALL * pages, _ENOUGH_PAGES)
        ]
