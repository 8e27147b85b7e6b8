"""What the plugin's dupefilters share."""

from collections.abc import Callable
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter

from ..report.reporter import Reporter
from ..state.store import Question, Store, Unavailable
from .deduplicator import Deduplicator


class Deduplicating(BaseDupeFilter):
    """The base of the plugin's dupefilters, which can also judge a request before the queue."""

    _deduplicator: Deduplicator | None = None
    _can_tell_early = _has_logged = False

    @classmethod
    def check_start(cls, crawler: Crawler) -> None:
        """Raise ValueError if it cannot work. Scrapy builds it too late to do so itself."""

    def _join_crawl(
        self, deduplicator: Deduplicator, reporter: Reporter, fingerprinter: Any, store: Store
    ) -> None:
        self._deduplicator, self._reporter, self._store = deduplicator, reporter, store
        self._fingerprint_of: Callable[[Request], bytes] = fingerprinter.fingerprint
        # Other fingerprinters may read headers and meta that later middlewares add.
        self._can_tell_early = getattr(fingerprinter, "hashes_like_scrapy", False)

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
            self._reporter.count("dupefilter/filtered")
        elif is_duplicate:
            # Scrapy logs the first duplicate, and only counts the others.
            self._has_logged = True
            self.log(request, spider)
        return is_duplicate
