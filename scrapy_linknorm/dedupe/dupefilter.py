"""The dupefilter for one machine: Scrapy's, plus the rule for flags and redirects."""

import logging
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter, RFPDupeFilter
from scrapy.utils.job import job_dir
from scrapy.utils.misc import load_object

from ..pages.context import Context
from ..runtime.engine import close_spider
from ..runtime.fingerprints import (
    check_fingerprints,
    fingerprint_lookup,
    own_fingerprint,
    take_fingerprints,
)
from ..runtime.refusals import refusing
from ..settings import is_enabled
from ..state.disk import FILE_NAME, Database, DiskShelf, check_usable
from ..state.job_files import JobFiles
from ..state.memory import LocalStore, MemoryShelf, PackedTable, Shelf
from ..state.run import Runs
from ..state.store import Hold, Question, Store, Unavailable, is_skipped
from .deduplicator import Deduplicator
from .fingerprinter import LinkNormFingerprinter
from .holding import Holding


class Deduplicating(BaseDupeFilter):
    """What the plugin's dupefilters share."""

    _deduplicator: Deduplicator | None = None
    _can_tell_early = _has_logged = False

    @classmethod
    def check_start(cls, context: Context) -> None:
        """Raise ValueError if the stored state cannot be used, and leave it as it is."""

    def _join_crawl(self, context: Context, fingerprinter: Any, store: Store) -> None:
        self._fingerprint_of: Callable[[Request], bytes] = fingerprinter.fingerprint
        self._context = context
        self._store = store
        self._deduplicator = Deduplicator(context, fingerprinter, store)
        # Other fingerprinters may read headers and meta that later middlewares add.
        self._can_tell_early = (
            type(fingerprinter) is LinkNormFingerprinter and fingerprinter.hashes_like_scrapy
        )

    def begin_page(self) -> None:
        if self._can_tell_early:
            self._store.begin_page()

    def has_seen(self, request: Request) -> bool:
        """Whether the fingerprint of *request* is known for sure. Nothing is recorded."""
        try:
            return self._store.ask(Question((), request, self._fingerprint_of(request))).is_seen
        except Unavailable:
            return False

    def discard_if_seen(self, request: Request, spider: Spider, depth: int | None = None) -> bool:
        """Do for a sure duplicate what the scheduler would, and nothing for any other request."""
        if not (self._deduplicator and self._can_tell_early):
            return False
        try:
            is_duplicate = self._deduplicator.is_sure_duplicate(request, depth)
        except Unavailable:
            return False
        if is_duplicate and self._has_logged:
            self._context.reporter.count("dupefilter/filtered")
        elif is_duplicate:
            # Scrapy logs the first duplicate, and only counts the others.
            self._has_logged = True
            self.log(request, spider)
        return is_duplicate


def _own_dupefilter(context: Context) -> type[Deduplicating] | None:
    name = context.crawler.settings["DUPEFILTER_CLASS"]
    cls = load_object(name) if name else None
    return cls if isinstance(cls, type) and issubclass(cls, Deduplicating) else None


def check_stored_state(context: Context) -> None:
    """Refuse the start if need be. Scrapy builds a dupefilter too late for it to do so itself."""
    cls = _own_dupefilter(context)
    # A test of one callback builds a middleware too, and must not need Redis for that.
    if context.crawler.crawling and cls:
        with refusing():
            cls.check_start(context)


def _is_on_disk(context: Context, directory: str | None) -> bool:
    # Once a job is on disk, its other files are out of date.
    return context.config.seen_on_disk or bool(directory and Path(directory, FILE_NAME).exists())


def _database(context: Context, path: Path | None) -> Database:
    def stop(message: str) -> None:
        context.reporter.log(logging.ERROR, "%s. The crawl stops here.", message)
        close_spider(context.crawler, "linknorm_seen_store_failed")

    return Database(path, context.config.domains.signature, stop)


def _held_by_flags(shelf: Shelf) -> list[Hold]:
    keys = shelf.keys()
    return [hold for key in keys if not is_skipped(key) for hold in shelf.get(key)]


class _InMemory:
    """The records and held requests of a crawl, which a job directory gets at its close."""

    def __init__(self, context: Context, directory: str | None) -> None:
        spider = context.crawler.spider
        self.records = PackedTable()
        self.shelf: Shelf = MemoryShelf()
        self.files: JobFiles | None = None
        # Skipped requests can be most of a crawl, so they wait in a temporary file.
        self._spare = _database(context, None) if context.config.skips else None
        if self._spare:
            self.shelf = DiskShelf(self._spare, spider, is_lasting=bool(directory))
        if directory:
            self.files = JobFiles(directory, context.config.domains.signature, spider)
            self.files.load(self.records.put, self.shelf.put)

    def save(self, reason: str) -> list[Hold]:
        """Return the held requests that will not outlast the crawl."""
        if self.files:
            lost = self.files.save(self.records.items, self.shelf)
        else:
            lost = _held_by_flags(self.shelf)
        if self._spare:
            self._spare.close(is_finished=True)
        return lost


class StandInStore:
    """Gives skipped requests a store where the dupefilter is none of the plugin's."""

    def __init__(self, context: Context) -> None:
        crawler = context.crawler
        if _own_dupefilter(context) is None:
            context.shared(Runs).clear_job()
            with refusing():
                self._state = state = _InMemory(context, job_dir(crawler.settings))
            store = LocalStore(lambda _: False, lambda _: False, state.records, state.shelf)
            context.shared(Holding).store = store
            crawler.signals.connect(self._spider_closed, signals.spider_closed)

    def _spider_closed(self, reason: str) -> None:
        self._state.save(reason)


class LinkNormDupeFilter(RFPDupeFilter, Deduplicating):
    """Filters duplicates as Scrapy does, and applies the flags that merge URLs."""

    #: Stores what is to outlast the crawl, and returns the held requests that will not.
    _save: Callable[[str], list[Hold]]
    _files: JobFiles | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not is_enabled(crawler.settings):
            return super().from_crawler(crawler)
        context = Context.of(crawler, "dupefilter")
        context.reporter.roles.add("local store")
        context.shared(check_stored_state)
        context.shared(Runs).clear_job()
        directory = job_dir(crawler.settings)
        dupefilter = super().from_crawler(crawler)
        with refusing():
            if _is_on_disk(context, directory):
                dupefilter._keep_on_disk(context, directory)
            else:
                dupefilter._keep_in_memory(context, directory)
        return dupefilter

    @classmethod
    def check_start(cls, context: Context) -> None:
        check_fingerprints()
        directory = job_dir(context.crawler.settings)
        if directory and not context.shared(Runs).is_afresh:
            JobFiles(directory, context.config.domains.signature, context.crawler.spider).check()
            if _is_on_disk(context, directory):
                check_usable(Path(directory, FILE_NAME))

    def open(self) -> None:
        if self._files:
            self._files.mark_as_running()

    def request_seen(self, request: Request) -> bool:
        if self._deduplicator is None:
            return super().request_seen(request)
        return self._deduplicator.is_duplicate(request)

    def close(self, reason: str) -> None:
        super().close(reason)
        if self._deduplicator:
            self._context.reporter.never_released([hold.request for hold in self._save(reason)])

    def _own_fingerprinter(self) -> Any:
        own = own_fingerprint(self)
        return SimpleNamespace(fingerprint=own) if own else self.fingerprinter

    def _keep_in_memory(self, context: Context, directory: str | None) -> None:
        state = _InMemory(context, directory)
        self._files, self._save = state.files, state.save
        lookup = fingerprint_lookup(self)
        store = LocalStore(lookup, super().request_seen, state.records, state.shelf)
        self._join_crawl(context, self._own_fingerprinter(), store)

    def _keep_on_disk(self, context: Context, directory: str | None) -> None:
        crawler, signature = context.crawler, context.config.domains.signature

        database = _database(context, Path(directory, FILE_NAME) if directory else None)
        shelf = DiskShelf(database, crawler.spider, is_lasting=bool(directory))
        if directory:
            self._move_to_disk(JobFiles(directory, signature, crawler.spider), database, shelf)

        def save(reason: str) -> list[Hold]:
            lost = list(shelf.in_memory) if directory else _held_by_flags(shelf)
            database.close(is_finished=reason == "finished")
            return lost

        fingerprinter = self._own_fingerprinter()
        self._save = save
        store = LocalStore(
            database.has, lambda r: database.add(fingerprinter.fingerprint(r)), database, shelf
        )
        self._join_crawl(context, fingerprinter, store)

    def _move_to_disk(self, files: JobFiles, database: Database, shelf: DiskShelf) -> None:
        """Take over a job that was begun in memory. Its files go only once all is stored."""
        files.load(database.put, shelf.put)
        for fingerprint in take_fingerprints(self):
            database.add(fingerprint)
        database.commit()
        if database.has_failed:
            raise ValueError("LINKNORM_SEEN_STORE: the job could not be moved to disk")
        files.save(list, ())
        if self.file:
            self.file.truncate(0)
