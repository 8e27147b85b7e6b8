"""Making an entry of ``allowed_domains`` work that can match no URL as it is written."""

import re
from collections.abc import Collection
from functools import partial
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware

from ..compat.engine import middleware_of, spider_middlewares
from ..report.reporter import Reporter
from ..urls.hosts import meant_host


class AllowedDomains:
    """Shows Scrapy's off-site filter the hosts that the spider has meant."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter

    def mend(self, crawler: Crawler) -> None:
        """Has to come before Scrapy's off-site middleware reads them, as the spider opens."""
        # An older Scrapy has a spider middleware for this too.
        found: list[Any] = [middleware_of(crawler, OffsiteMiddleware)]
        for offsite in found + spider_middlewares(crawler):
            if hasattr(offsite, "get_host_regex"):
                offsite.get_host_regex = partial(self._host_regex, offsite.get_host_regex)

    def _host_regex(self, original: Any, spider: Spider) -> re.Pattern[str]:
        written = getattr(spider, "allowed_domains", None)
        entries = [written] if written and isinstance(written, str) else written
        if isinstance(entries, Collection):
            hosts = [self._mended(part) for entry in entries for part in _parts(entry)]
            if hosts != list(written or ()):
                spider = _WithDomains(spider, hosts)  # type: ignore[assignment]
        regex: re.Pattern[str] = original(spider)
        return regex

    def _mended(self, entry: object) -> object:
        host = meant_host(entry) if isinstance(entry, str) else None
        # The filter sees an IPv6 address without its brackets.
        host = host and host.strip("[]")
        # "1.2" is the end of an address, although the URL parser would complete it.
        if not host or host == entry or re.fullmatch(r"[\d.]+", str(entry)):
            return entry
        message = "The entry %s of allowed_domains can match no URL, and is taken as %s"
        self._reporter.notice("", str(entry), message, entry, host, limit=20)
        return host


def _parts(entry: object) -> list[Any]:
    return entry.split(",") if isinstance(entry, str) else [entry]


class _WithDomains:
    """The spider's own list stays as it is, since its code may build URLs from it."""

    def __init__(self, spider: Spider, allowed_domains: list[object]) -> None:
        self._spider = spider
        self.allowed_domains = allowed_domains

    def __getattr__(self, name: str) -> Any:
        return getattr(self._spider, name)
