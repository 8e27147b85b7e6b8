"""Whether every item has reached its feeds, by what Scrapy's signals and stats say."""

from collections import Counter
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.extensions.feedexport import FeedExporter, ItemFilter


class Feeds:
    """Counts the items of each feed, since Scrapy only logs one that it cannot export."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.are_wanted = bool(crawler.settings["FEEDS"] or crawler.settings["FEED_URI"])
        # One unknown format or scheme turns the whole exporter off.
        extensions = crawler.extensions.middlewares if crawler.extensions else ()
        self._exporters = [one for one in extensions if isinstance(one, FeedExporter)]
        # A filter of the user's may have a memory, and must not be asked twice.
        self._filters = {
            uri: one
            for exporter in self._exporters
            for uri, one in exporter.filters.items()
            if type(one) is ItemFilter
        }
        self._missing: Counter[str] = Counter()
        self._are_closed = False
        if self.are_wanted:
            crawler.signals.connect(self._item_scraped, signals.item_scraped)
            crawler.signals.connect(self._slot_closed, signals.feed_slot_closed)
            crawler.signals.connect(self._exporter_closed, signals.feed_exporter_closed)

    def have_failed_already(self) -> bool:
        """Before they are closed. An earlier batch may still be on its way to its storage."""
        slots = (slot for exporter in self._exporters for slot in exporter.slots)
        return any(s.batch_id == 1 and s.itemcount < self._missing[s.uri_template] for s in slots)

    def leave_as_they_are(self) -> None:
        """Scrapy would write an empty feed over that of an earlier process."""
        for exporter in self._exporters:
            for options in exporter.feeds.values():
                options["store_empty"] = False
            for slot in exporter.slots:
                slot.store_empty = False

    def are_written(self) -> bool:
        assert self._crawler.stats
        has_failed = any(n.startswith("feedexport/failed") for n in self._crawler.stats.get_stats())
        return not self.are_wanted or (self._are_closed and not has_failed and not +self._missing)

    def _item_scraped(self, item: object) -> None:
        self._missing.update(uri for uri, one in self._filters.items() if one.accepts(item))

    def _slot_closed(self, slot: Any) -> None:
        self._missing[slot.uri_template] -= slot.itemcount

    def _exporter_closed(self) -> None:
        self._are_closed = True
