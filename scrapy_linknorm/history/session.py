"""One process's use of the history, from the opening of the spider to the closing summary."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic, time
from typing import Any
from uuid import uuid4

from scrapy import Request, signals
from scrapy.crawler import Crawler

from ..report.reporter import Reporter
from ..runtime.engine import close_spider
from ..runtime.steps import run_to_the_end
from ..state.run import Run
from ..urls.masking import quoted
from .feeds import FeedErrors
from .record import Record
from .stores import VERSION, HistoryError, Store, open_store
from .unmet import DAYS_KEPT, mark_the_gone

#: The topics of a history's notes.
SESSIONS, LISTS = "session", "list"
COUNTS = ("new", "changed", "unchanged", "held", "failed", "gone")
_MAX_SESSIONS = 1000
_SECONDS_BETWEEN_TRIES = 5


def sessions_in(store: Store) -> dict[str, Any]:
    sessions = store.notes(SESSIONS)
    fields = {"run", "at", "reason", "is_unsaved", *COUNTS}
    if not all(isinstance(one, dict) and fields <= one.keys() for one in sessions.values()):
        raise HistoryError(f"cannot use the history {store.place}: it is damaged")
    return sessions


def open_for_a_crawl(place: str, spider: str) -> Store:
    """It is locked only when the spider opens, since the crawl may yet be refused."""
    try:
        store = open_store(place, spider, create=True)
        sessions_in(store)
    except HistoryError as error:
        raise HistoryError(f"LINKNORM_HISTORY: {error}") from None
    return store


class Session:
    """While the store fails, nothing is known of any page, so that every page is fetched."""

    def __init__(
        self,
        crawler: Crawler,
        reporter: Reporter,
        store: Store,
        run: Run,
        key_of: Callable[[Request], str],
    ) -> None:
        self._crawler, self._reporter, self._run = crawler, reporter, run
        self.key_of = key_of
        self.name = uuid4().hex[:8]
        self.store: Store | None = None
        self.has_failed = False
        #: The callbacks that take several items from one page.
        self.list_callbacks: set[str] = set()
        #: The processes whose items may not have reached their feeds.
        self.unsaved: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._reason: str | None = None
        self._next_try = 0.0
        self._feed_errors = FeedErrors(crawler)
        crawler.signals.connect(self._spider_closed, signals.spider_closed)
        crawler.signals.connect(self._engine_stopped, signals.engine_stopped)
        self._begin(store)

    @property
    def run(self) -> int:
        return self._run.number

    def _begin(self, store: Store) -> None:
        try:
            store.lock()
            store.note("format", "version", VERSION)
            sessions = sessions_in(store)
            self._run.begin(after=max((s["run"] for s in sessions.values()), default=0))
            self.store = store
        except HistoryError as error:
            self._reporter.log(logging.ERROR, "The crawl cannot start: %s", error)
            close_spider(self._crawler, "linknorm_history_failed")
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

    def note_list_callback(self, callback: str, url: str) -> None:
        self.list_callbacks.add(callback)
        if self._reporter.is_new("list callback", callback):
            self._reporter.log(
                logging.INFO,
                "The callback %s has taken several items from %s, so the history takes all its "
                "pages for lists, and holds none of them",
                quoted(callback),
                quoted(url),
            )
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
        if self._run.end(reason) and not self.has_failed:
            with self.guard():
                count = partial(self.count, "gone")
                await run_to_the_end(mark_the_gone(self.store, self.run, self.key_of, count))
        counts = ", ".join(f"{self._counts[name]} {name}" for name in COUNTS)
        self._reporter.log(logging.INFO, "Pages against the history: %s", counts)

    def _engine_stopped(self) -> None:
        """Only now are the feeds stored."""
        has_lost_items = self._feed_errors.close()
        if self.store:
            self._write_down(is_unsaved=has_lost_items)
            if has_lost_items:
                message = "A feed has failed, so the next run fetches this run's pages again"
                self._reporter.log(logging.WARNING, message)
            with suppress(HistoryError):
                self.store.close()
            self.store = None
