"""One process's use of the history, from its check at start-up to the closing summary."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from time import monotonic, time
from typing import Any
from uuid import uuid4

from scrapy import signals

from .. import compat
from ..context import Context
from ..dedupe.runs import Runs
from ..refusals import refusing
from ..steps import run_to_the_end
from .record import Record
from .stores import VERSION, HistoryError, Store, open_store
from .unmet import DAYS_KEPT, mark_the_gone

#: The topics of a history's notes.
SESSIONS, LISTS = "session", "list"
COUNTS = ("new", "changed", "unchanged", "held", "failed", "gone")
_MAX_SESSIONS = 1000
_SECONDS_BETWEEN_TRIES = 5


class Session:
    """While the store fails, nothing is known of any page, so that every page is fetched."""

    def __init__(self, context: Context) -> None:
        self._crawler = context.crawler
        self._reporter = context.reporter
        self._runs = context.shared(Runs)
        self._place = str(context.config.history)
        self._spider = (self._crawler.spider or self._crawler.spidercls).name
        self.name = uuid4().hex[:8]
        self.run = 0
        self.store: Store | None = None
        self.has_failed = False
        #: The callbacks that take several items from one page.
        self.list_callbacks: set[str] = set()
        #: The processes whose items may not have reached their feeds.
        self.unsaved: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._reason: str | None = None
        self._next_try = 0.0
        with refusing():
            try:
                with closing(open_store(self._place, self._spider, create=True)) as store:
                    store.notes(SESSIONS)
            except HistoryError as error:
                raise HistoryError(f"LINKNORM_HISTORY: {error}") from None
        self._crawler.signals.connect(self._spider_closed, signals.spider_closed)
        self._crawler.signals.connect(self._engine_stopped, signals.engine_stopped)

    def open(self) -> None:
        try:
            store = open_store(self._place, self._spider, create=True)
            store.note("format", "version", VERSION)
            sessions = store.notes(SESSIONS)
            self.run = self._runs.begin(after=max((s["run"] for s in sessions.values()), default=0))
            self.store = store
        except HistoryError as error:
            self._reporter.log(logging.ERROR, "The crawl cannot start: %s", error)
            compat.close_spider(self._crawler, "linknorm_history_failed")
            return
        self.unsaved = {name for name, session in sessions.items() if session["is_unsaved"]}
        self.list_callbacks = set(self.recall(LISTS))
        saved = sorted(sessions.keys() - self.unsaved, key=lambda name: sessions[name]["run"])
        for name in saved[:-_MAX_SESSIONS]:
            self._note(SESSIONS, name, None)
        self._write_down(is_unsaved=bool(self._crawler.settings.getdict("FEEDS")))

    def get(self, key: str) -> Record | None:
        with self.guard():
            return self.store.get(key) if self._is_up() and self.store else None
        return None

    def put(self, key: str, record: Record) -> None:
        with self.guard():
            if self._is_up() and self.store:
                self.store.put(key, record)

    def make_alias(self, key: str, record: Record, target: str) -> None:
        """Note that a URL gives no page of its own. With a *target*, it is that page for good."""
        record.same_as, record.had_at, record.had_by = target, time() if target else 0, self.name
        record.items = 0
        self.put(key, record)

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

    def note_list_callback(self, callback: str) -> None:
        self.list_callbacks.add(callback)
        if self._reporter.is_new("list callback", callback):
            self.remember(LISTS, callback, True)

    def count(self, name: str, number: int = 1) -> None:
        if number:
            self._counts[name] += number
            self._reporter.count(f"linknorm/history/{name}", int(number))

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except HistoryError as error:
            if not self.has_failed:
                message = "Pages are fetched and not recorded for as long as this lasts: %s"
                self._reporter.log(logging.ERROR, message, error)
            self.has_failed, self._next_try = True, monotonic() + _SECONDS_BETWEEN_TRIES

    def _is_up(self) -> bool:
        return not self.has_failed or monotonic() > self._next_try

    def _note(self, topic: str, name: str, value: object) -> None:
        with self.guard():
            if self.store:
                self.store.note(topic, name, value)

    def _write_down(self, is_unsaved: bool) -> None:
        entry = {"run": self.run, "at": time(), "reason": self._reason, "is_unsaved": is_unsaved}
        self._note(SESSIONS, self.name, entry | {name: self._counts[name] for name in COUNTS})
        with self.guard():
            if self.store:
                self.store.commit()

    async def _spider_closed(self, reason: str) -> None:
        if self.store is None:
            return
        self._reason = reason
        if self._runs.end(reason) and not self.has_failed:
            with self.guard():
                await run_to_the_end(
                    mark_the_gone(self.store, self.run, lambda: self.count("gone"))
                )
        counts = ", ".join(f"{self._counts[name]} {name}" for name in COUNTS)
        self._reporter.log(logging.INFO, "Pages against the history: %s", counts)

    def _engine_stopped(self) -> None:
        """Only now are the feeds stored."""
        if self.store:
            assert self._crawler.stats
            stats = self._crawler.stats.get_stats()
            self._write_down(is_unsaved=any(s.startswith("feedexport/failed") for s in stats))
            with suppress(HistoryError):
                self.store.close()
            self.store = None
