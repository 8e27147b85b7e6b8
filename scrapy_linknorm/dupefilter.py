"""The dupefilter for one machine: Scrapy's, plus aliases on hosts with merging flags."""

from collections.abc import Callable
from typing import Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.utils.job import job_dir

from . import compat
from .aliasfile import AliasFile
from .context import Context
from .duplicates import Alias, DuplicateRule
from .fingerprinter import LinkNormFingerprinter
from .settings import is_enabled


class _Lookup:
    """A store that answers as :class:`_Memory` would, but records nothing."""

    def __init__(self, dupefilter: RFPDupeFilter, aliases: dict[bytes, str]) -> None:
        self._fingerprinter = dupefilter.fingerprinter
        self._holds = compat.fingerprint_lookup(dupefilter)
        self._aliases = aliases

    def claim(self, request: Request, alias: Alias | None) -> bool | str:
        if alias is None:
            return self._holds(self._fingerprinter.fingerprint(request))
        first = self._aliases.get(alias.fingerprint) if alias.decides else None
        if first is None:
            return False
        return first == alias.spelling or self.claim(request, None) or first


class _Memory:
    def __init__(
        self, lookup: _Lookup, aliases: dict[bytes, str], exact_check: Callable[[Request], bool]
    ) -> None:
        self._lookup = lookup
        self._aliases = aliases
        self._exact_check = exact_check

    def claim(self, request: Request, alias: Alias | None) -> bool | str:
        if alias:
            if (known := self._lookup.claim(request, alias)) is not False:
                return known
            self._aliases.setdefault(alias.fingerprint, alias.spelling)
        return self._exact_check(request)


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
        self._aliases = self._alias_file.load() if self._alias_file else {}
        self._rule = DuplicateRule(context, self.fingerprinter)
        self._lookup = _Lookup(self, self._aliases)
        self._memory = _Memory(self._lookup, self._aliases, super().request_seen)
        # Other fingerprinters may read headers and meta that later middlewares add.
        self._can_tell_early = (
            type(self.fingerprinter) is LinkNormFingerprinter
            and self.fingerprinter.hashes_like_scrapy
        )

    def request_seen(self, request: Request) -> bool:
        if self._rule is None:
            return super().request_seen(request)
        return self._rule.is_duplicate(request, self._memory)

    def discard_if_seen(self, request: Request, spider: Spider) -> bool:
        """Do for a sure duplicate what the scheduler would, and nothing for any other request."""
        if self._rule and self._can_tell_early and self._rule.is_duplicate(request, self._lookup):
            self.log(request, spider)
            return True
        return False

    def close(self, reason: str) -> None:
        super().close(reason)
        if self._alias_file:
            self._alias_file.save(self._aliases)
