"""Noticing that items have not reached their feed."""

import logging

from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter

_SIGNAL_LOG = logging.getLogger("scrapy.utils.signal")


class FeedErrors:
    """Scrapy counts a feed that it cannot store. Any other error it only logs, as a listener's."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._has_logged_one = False
        if crawler.settings.getdict("FEEDS"):
            _SIGNAL_LOG.addFilter(self._look_at)

    def close(self) -> bool:
        """Return whether there was an error."""
        _SIGNAL_LOG.removeFilter(self._look_at)
        assert self._crawler.stats
        stats = self._crawler.stats.get_stats()
        return self._has_logged_one or any(name.startswith("feedexport/failed") for name in stats)

    def _look_at(self, record: logging.LogRecord) -> bool:
        receiver = record.args.get("receiver") if isinstance(record.args, dict) else None
        owner = getattr(receiver, "__self__", None)
        if isinstance(owner, FeedExporter) and owner.crawler is self._crawler:
            self._has_logged_one = True
        return True
