"""The extension that LINKNORM_HISTORY turns on."""

import logging
import os
import re
from datetime import date

from scrapy import signals
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.settings import BaseSettings

from ..core.compat.engine import dupefilter_of
from ..core.compat.steering import is_a_tryout
from ..core.dedupe.filtering import Deduplicating
from ..core.feature import Feature
from ..core.plugin import Plugin
from ..core.settings import expecting
from ..core.urls.masking import quoted
from ..core.urls.values import seconds
from ..watch.watch import Watch
from .callbacks import Callbacks
from .checks import Checks
from .closing import Closing
from .recorder import Recorder
from .recrawl import Recrawl
from .replay import Replay, make_cache_harmless, wants_replay
from .run import forget_the_run, resume_only_a_pause
from .runs import finished_run, runs_of
from .scope import scope_of
from .session import Session, open_for_a_crawl
from .stores import HistoryStore


def history_place(settings: BaseSettings) -> str:
    """Return the path or the URL of the history, which is empty if there is none."""
    with expecting(settings, "LINKNORM_HISTORY", "the path of a file or a redis:// URL") as value:
        place: str = os.fspath(value or "")
        if re.match(r"(?!rediss?:)\w\w+://", place):
            raise ValueError
        return place


class History(Feature):
    """Records each page from run to run, and spares the downloads of those that are not due."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        settings = plugin.crawler.settings
        self._place = history_place(settings)
        with expecting(
            settings, "LINKNORM_RECRAWL_AFTER", "a number of seconds, 0 or more"
        ) as value:
            self._period = seconds(float(value) if isinstance(value, str) else value or 0)
        with expecting(settings, "LINKNORM_RUN", "a text, a number or a date") as value:
            if isinstance(value, bool) or not isinstance(value, str | int | date | None):
                raise TypeError
            self._run_name = "" if value is None else str(value)
        self._store: HistoryStore | None = None
        if settings.get("LINKNORM_HISTORY") is not None:
            plugin.applied_flags.add("recrawl_after")
        elif self._period or self._run_name:
            name = "LINKNORM_RUN" if self._run_name else "LINKNORM_RECRAWL_AFTER"
            plugin.reporter.log(logging.WARNING, "%s has no effect without LINKNORM_HISTORY.", name)

    def check(self) -> None:
        crawler, storage = self.plugin.crawler, self.plugin.storage
        # A few pages must not pass for a whole run.
        if not self._place or is_a_tryout(crawler):
            return
        assert crawler.spider
        self._store = open_for_a_crawl(self._place, crawler.spider.name)
        self._watch = Watch.of(self.plugin)
        # Before the spider has begun to use its attributes.
        self._scope = scope_of(crawler.spider)
        storage.restarts = True
        if storage.job:
            runs = runs_of(self._store)
            if not finished_run(runs, self._run_name):
                resume_only_a_pause(storage.job, runs, self._run_name)

    def open(self) -> None:
        crawler, reporter = self.plugin.crawler, self.plugin.reporter
        if self._store is None:
            forget_the_run(self.plugin.storage.job)
            return
        is_ours = isinstance(dupefilter_of(crawler), Deduplicating)
        if crawler.settings.getbool("SCHEDULER_PERSIST") and not is_ours:
            message = "A finished job cannot start afresh, unless the dupefilter is RedisDupeFilter"
            reporter.log(logging.WARNING, message)
        watch = self._watch
        session = Session(self.plugin, self._store, self._scope, self._run_name)
        if session.too_late_for:
            self._fetch_nothing(session)
            raise CloseSpider("linknorm_run_finished")
        watch.memory = session
        callbacks = Callbacks(session, reporter)
        recorder = Recorder(watch, session, callbacks)
        # With the policy set, no page is held: whoever chose it counts on a whole feed.
        replays = wants_replay(crawler.settings)
        closing = Closing(watch, session, recorder, callbacks, replays)
        watch.add_skipper(Recrawl(watch, self._period, session, recorder, callbacks, closing))
        has_a_cache = replays and make_cache_harmless(crawler, reporter)
        # The checks read a record before the recorder replaces it, and Replay after it is queued.
        if has_a_cache:
            checks = Checks(watch, session, callbacks)
            watch.add_skipper(checks)
            watch.subscribe(checks)
        watch.subscribe(recorder)
        if has_a_cache:
            watch.subscribe(Replay(session, recorder, callbacks))

    def _fetch_nothing(self, session: Session) -> None:
        crawler = self.plugin.crawler
        assert crawler.engine
        message = (
            "The run %s has finished, so nothing is fetched. To crawl again, give LINKNORM_RUN "
            "another name."
        )
        if session.too_late_for and session.too_late_for.faults():
            message += " That run was not sound, unless it is still closing; see `report --check`."
        self.plugin.reporter.log(logging.WARNING, message, quoted(self._run_name))
        session.feeds.leave_as_they_are()
        crawler.signals.connect(_refuse, signals.request_scheduled)
        crawler.engine.pause()


def _refuse() -> None:
    raise IgnoreRequest
