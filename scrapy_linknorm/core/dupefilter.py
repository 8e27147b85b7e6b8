"""The dupefilter for one machine: Scrapy's, plus the rule for flags and redirects."""

from types import SimpleNamespace
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter

from .compat.fingerprints import (
    check_fingerprints,
    fingerprint_lookup,
    own_fingerprint,
    take_fingerprints,
)
from .compat.refusals import refusing
from .dedupe.filtering import Deduplicating
from .plugin import Plugin
from .settings import is_enabled
from .state.local import LocalStore


class LinkNormDupeFilter(RFPDupeFilter, Deduplicating):
    """Filters duplicates as Scrapy does, and applies the flags that merge URLs."""

    _local: LocalStore

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not is_enabled(crawler.settings):
            return super().from_crawler(crawler)
        plugin = Plugin.of(crawler).checked()
        dupefilter = super().from_crawler(crawler)
        with refusing():
            dupefilter._open_store(plugin)
        return dupefilter

    @classmethod
    def check_start(cls, crawler: Crawler) -> None:
        check_fingerprints()

    def open(self) -> None:
        if self._deduplicator:
            self._local.open()

    def request_seen(self, request: Request) -> bool:
        if self._deduplicator is None:
            return super().request_seen(request)
        return self._deduplicator.is_duplicate(request)

    def close(self, reason: str) -> None:
        super().close(reason)
        for hold in self._local.close(reason) if self._deduplicator else ():
            self._reporter.never_released(hold.request)

    def _open_store(self, plugin: Plugin) -> None:
        own = own_fingerprint(self)
        fingerprinter: Any = SimpleNamespace(fingerprint=own) if own else self.fingerprinter
        if plugin.storage.is_on_disk:
            self._local = on_disk = plugin.storage.on_disk(fingerprinter.fingerprint)
            if plugin.storage.job:
                on_disk.take_over(take_fingerprints(self))
            if self.file:
                self.file.truncate(0)
        else:
            self._local = plugin.storage.in_memory(fingerprint_lookup(self), super().request_seen)
        deduplicator = plugin.deduplicator(fingerprinter, self._local)
        self._join_crawl(deduplicator, plugin.reporter, fingerprinter, self._local)
