"""One process's use of the history, from the opening of the spider to the end of its feeds."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic, time
from typing import Any
from uuid import uuid4

from scrapy import signals

from ..core.compat.engine import close_spider
from ..core.dedupe.fingerprints import with_aliases
from ..core.plugin import Plugin
from ..core.urls.masking import quoted
from ..watch.watch import Memory
from .copies import CHECKS
from .feeds import Feeds
from .record import PageRecord
from .run import begin_run, note_closed
from .runs import (
    COUNTS,
    DAYS_KEPT,
    DEAD,
    DIVERTED,
    OTHER_COUNTS,
    SESSIONS,
    UNDELIVERED,
    PastRun,
    finished_run,
    last_delivered,
    run_of,
    runs_of,
    sessions_in,
)
from .stores import VERSION, HistoryError, HistoryStore, open_store

_MAX_SESSIONS = 1000
_SECONDS_BETWEEN_TRIES = 5


def open_for_a_crawl(place: str, spider: str) -> HistoryStore:
    """It is locked only when the spider opens, since the crawl may yet be refused."""
    try:
        store = open_store(place, spider, create=True)
        sessions_in(store)
    except HistoryError as error:
        raise HistoryError(f"LINKNORM_HISTORY: {error}") from None
    return store


class Session(Memory):
    """Reads and writes the history. While that fails, nothing is known, and all is fetched."""

    def __init__(self, plugin: Plugin, store: HistoryStore, scope: str, run_name: str) -> None:
        crawler, reporter = plugin.crawler, plugin.reporter
        assert crawler.request_fingerprinter
        self._reporter, self._shared, self._job = reporter, plugin.holding.store, plugin.storage.job
        self.key_of = with_aliases(crawler.request_fingerprinter, plugin.config.domains).page_key
        self.name = uuid4().hex[:8]
        self.scope, self._run_name = scope, run_name
        #: The run of that name, if it has finished. This process then takes no part in it.
        self.too_late_for: PastRun | None = None
        self._held = plugin.skipping.counts
        self.store: HistoryStore | None = None
        self.has_failed = False
        #: The processes whose items are known to have arrived.
        self.saved: set[str] = set()
        #: The numbers of this run, of the one before it, and of the last that delivered.
        self.run = self.last_run = self.delivered_run = 0
        self.counts: Counter[str] = Counter()
        self.oldest_replay = 0.0
        #: Whether an earlier release was the last to use the history.
        self.is_upgraded = False
        self.feeds = Feeds(crawler)
        self._is_undelivered = False
        self._stats, self._is_resumed = crawler.stats, False
        self._reason: str | None = None
        self._next_try = 0.0
        crawler.signals.connect(self._spider_closed, signals.spider_closed)
        crawler.signals.connect(self._engine_stopped, signals.engine_stopped)
        try:
            self._begin(store)
        except HistoryError as error:
            reporter.log(logging.ERROR, "The crawl cannot start: %s", error)
            close_spider(crawler, "linknorm_history_failed")

    def get(self, key: str) -> PageRecord | None:
        try:
            return self.store.get(key) if self._is_up() and self.store else None
        except HistoryError as error:
            self._failed(error)
            return None

    def put(self, key: str, record: PageRecord) -> None:
        try:
            if self._is_up() and self.store:
                self.store.put(key, record)
        except HistoryError as error:
            self._failed(error)

    def with_targets(self, key: str, record: PageRecord) -> list[tuple[str, PageRecord]]:
        with self.guard():
            if record.target and self._is_up() and self.store:
                return [(key, record), *self.store.with_targets(record.target)]
        return [(key, record)]

    def recall(self, topic: str) -> dict[str, Any]:
        """Return what earlier runs have found, and remove what none has confirmed for long."""
        found = {}
        with self.guard():
            for name, (noted_at, value) in (self.store.notes(topic) if self.store else {}).items():
                if time() - noted_at < DAYS_KEPT * 24 * 60 * 60:
                    found[name] = value
                else:
                    self._note(topic, name, None)
        return found

    def remember(self, topic: str, name: str, value: object) -> None:
        """None forgets it."""
        self._note(topic, name, None if value is None else [time(), value])

    def count(self, name: str, number: int = 1) -> None:
        if number and name:
            self.counts[name] += number
            self._reporter.count(f"linknorm/history/{name}", int(number))

    def end(self, reason: str) -> bool:
        """Return whether this is the last process of its run, with all its findings on record."""
        self._reason = reason
        with self.guard():
            if self.store and self.name not in sessions_in(self.store):
                raise HistoryError(f"the history {self.store.place} has lost what this run stored")
        # The last worker needs the counts of all.
        self._write_down(is_unsaved=True)
        return self._shared.end_run() and not self.has_failed

    def standing(self, of_all_workers: bool) -> PastRun:
        """Return how the run stands, if nothing more goes wrong with its feeds."""
        sessions = {}
        with self.guard():
            sessions = sessions_in(self.store) if self.store and of_all_workers else {}
        sessions[self.name] = self._entry(is_unsaved=False)
        run = run_of([session for session in sessions.values() if session["run"] == self.run])
        if self._shared.has_lost_a_worker():
            run = run._replace(reason=None)
        self._is_undelivered |= self.feeds.have_failed_already()
        return run._replace(is_delivered=not self._is_undelivered)

    def declare(self, faults: list[str]) -> None:
        """Say in the stats and in the log whether the run was sound."""
        assert self._stats
        self._stats.set_value("linknorm/history/sound", int(not faults))
        if faults:
            self._reporter.log(logging.WARNING, "The run was not sound. %s", " ".join(faults))

    def fail_to_deliver(self) -> None:
        """The next run is to give this run's items and changes again."""
        if not self._is_undelivered:
            self._is_undelivered = True
            self.declare([UNDELIVERED])

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except HistoryError as error:
            self._failed(error)

    def _failed(self, error: HistoryError) -> None:
        if not self.has_failed:
            message = "Pages are fetched and not recorded for as long as this lasts: %s"
            self._reporter.log(logging.ERROR, message, error)
        self.has_failed, self._next_try = True, monotonic() + _SECONDS_BETWEEN_TRIES

    def _begin(self, store: HistoryStore) -> None:
        store.lock()
        self.is_upgraded = store.notes("format").get("version") != VERSION
        store.upgrade()
        runs = runs_of(store)
        if not finished_run(runs, self._run_name):
            self.run = begin_run(self._shared, self._job, runs, self._run_name)
        if self._run_name:
            # Read again, since the last worker may have finished just now.
            self.too_late_for = finished_run(runs_of(store), self._run_name)
        if self.too_late_for:
            store.close()
            return
        self.store, sessions = store, sessions_in(store)
        if runs and self.run == runs[-1].number:
            self._join(runs[-1])
        self.last_run = max((run.number for run in runs if run.number < self.run), default=0)
        self.delivered_run = run.number if (run := last_delivered(runs, self.run)) else 0
        self.saved = {name for name, session in sessions.items() if not session["is_unsaved"]}
        for name in sorted(sessions, key=lambda name: sessions[name]["run"])[:-_MAX_SESSIONS]:
            self._note(SESSIONS, name, None)
        self._write_down(is_unsaved=self.feeds.are_wanted)

    def _join(self, run: PastRun) -> None:
        self._is_resumed = run.reason not in (None, "finished")
        if run.has_another_name(self._run_name):
            message = (
                "The run %s does not begin, since an earlier one goes on. This worker joins that."
            )
            self._reporter.log(logging.WARNING, message, quoted(self._run_name))
        self._run_name = run.name or self._run_name

    def _is_up(self) -> bool:
        return not self.has_failed or monotonic() > self._next_try

    def _note(self, topic: str, name: str, value: object) -> None:
        with self.guard():
            if self.store:
                self.store.note(topic, name, value)

    def _entry(self, is_unsaved: bool) -> dict[str, Any]:
        return {
            "run": self.run,
            "at": time(),
            "reason": self._reason,
            "is_unsaved": is_unsaved,
            "is_resumed": self._is_resumed,
            "name": self._run_name,
            "has_waiting": any(cause.skipper == CHECKS for cause in +self._held),
            "oldest_replay": self.oldest_replay,
            **{name: self.counts[name] for name in (*COUNTS, *OTHER_COUNTS, DEAD, DIVERTED)},
        }

    def _write_down(self, is_unsaved: bool) -> None:
        self._note(SESSIONS, self.name, self._entry(is_unsaved))
        with self.guard():
            if self.store:
                self.store.commit()

    def _spider_closed(self) -> None:
        """Only now is the job's queue on disk."""
        if self.store:
            note_closed(self._job, self.run)

    def _engine_stopped(self) -> None:
        """Only now are the feeds stored."""
        if self.store:
            if not self.feeds.are_written():
                self.fail_to_deliver()
            self._write_down(is_unsaved=self._is_undelivered)
            with suppress(HistoryError):
                self.store.close()
            self.store = None
