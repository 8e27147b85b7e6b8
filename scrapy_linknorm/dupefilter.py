"""The dupefilter for one machine: Scrapy's, plus the rule for flags and redirects."""

from types import SimpleNamespace
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter

from .dedupe.filtering import Deduplicating
from .runtime.fingerprints import (
    check_fingerprints,
    fingerprint_lookup,
    own_fingerprint,
    take_fingerprints,
)
from .runtime.refusals import refusing
from .settings import is_enabled
from .state.jobdir import JobDir
from .state.local import InMemory, OnDisk
from .wiring.parts import Parts


class LinkNormDupeFilter(RFPDupeFilter, Deduplicating):
    """Filters duplicates as Scrapy does, and applies the flags that merge URLs."""

    _local: InMemory | OnDisk
    #: The job whose state is in memory until the crawl closes.
    _job: JobDir | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not is_enabled(crawler.settings):
            return super().from_crawler(crawler)
        parts = Parts.of(crawler, "dupefilter", "local store").checked()
        dupefilter = super().from_crawler(crawler)
        with refusing():
            dupefilter._open_store(parts)
        return dupefilter

    @classmethod
    def check_start(cls, crawler: Crawler) -> None:
        check_fingerprints()

    def open(self) -> None:
        if self._job:
            self._job.mark_as_running()

    def request_seen(self, request: Request) -> bool:
        if self._deduplicator is None:
            return super().request_seen(request)
        return self._deduplicator.is_duplicate(request)

    def close(self, reason: str) -> None:
        super().close(reason)
        if self._deduplicator:
            self._reporter.never_released([hold.request for hold in self._local.close(reason)])

    def _open_store(self, parts: Parts) -> None:
        own = own_fingerprint(self)
        fingerprinter: Any = SimpleNamespace(fingerprint=own) if own else self.fingerprinter
        if parts.stores.is_on_disk:
            self._local = parts.stores.on_disk(fingerprinter.fingerprint)
            if parts.stores.job:
                self._local.take_over(take_fingerprints(self))
            if self.file:
                self.file.truncate(0)
        else:
            self._local = parts.stores.in_memory(fingerprint_lookup(self), super().request_seen)
            self._job = parts.stores.job
        deduplicator = parts.deduplicator(fingerprinter, self._local)
        self._join_crawl(deduplicator, parts.reporter, fingerprinter, self._local)
