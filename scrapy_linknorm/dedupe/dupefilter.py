"""The dupefilter for one machine: Scrapy's, plus aliases on hosts with merging flags."""

from types import SimpleNamespace
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.utils.job import job_dir

from .. import compat
from ..context import Context
from ..settings import is_enabled
from .aliasfile import AliasFile
from .fingerprinter import LinkNormFingerprinter
from .memory import MemoryStore
from .rule import DuplicateRule


class LinkNormDupeFilter(RFPDupeFilter):
    """Filters duplicates as Scrapy does, and applies the flags that merge URLs."""

    _rule: DuplicateRule | None = None
    _alias_file: AliasFile | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        dupefilter = super().from_crawler(crawler)
        if is_enabled(crawler.settings):
            dupefilter._join_crawl(Context.of(crawler, "dupefilter"))
        return dupefilter

    def _join_crawl(self, context: Context) -> None:
        if directory := job_dir(context.crawler.settings):
            self._alias_file = AliasFile(directory, context.config.domains.signature)
        aliases = self._alias_file.load() if self._alias_file else {}
        own = compat.own_fingerprint(self)
        fingerprinter: Any = SimpleNamespace(fingerprint=own) if own else self.fingerprinter
        self._rule = DuplicateRule(context, fingerprinter)
        self._store = MemoryStore(self, super().request_seen, aliases)
        # Other fingerprinters may read headers and meta that later middlewares add.
        self._can_tell_early = (
            type(self.fingerprinter) is LinkNormFingerprinter
            and self.fingerprinter.hashes_like_scrapy
        )

    def request_seen(self, request: Request) -> bool:
        if self._rule is None:
            return super().request_seen(request)
        return self._rule.is_duplicate(request, self._store.claim)

    def discard_if_seen(self, request: Request, spider: Spider) -> bool:
        """Do for a sure duplicate what the scheduler would, and nothing for any other request."""
        if (
            self._rule
            and self._can_tell_early
            and self._rule.is_duplicate(request, self._store.look)
        ):
            self.log(request, spider)
            return True
        return False

    def close(self, reason: str) -> None:
        super().close(reason)
        if self._alias_file:
            self._alias_file.save(self._store.aliases)
