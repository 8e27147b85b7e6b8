"""Counting in batches, since Scrapy's ``inc_value`` takes longer than resolving a link."""

from collections import defaultdict

from scrapy.statscollectors import StatsCollector


class BatchedStats:
    """Adds to Scrapy's stats, at once or at the end of a block."""

    def __init__(self, collector: StatsCollector) -> None:
        self._collector = collector
        self._pending: dict[str, int] = defaultdict(int)
        self._open_batches = 0

    def count(self, name: str, number: int = 1) -> None:
        if self._open_batches:
            self._pending[name] += number
        else:
            self._collector.inc_value(name, number)

    def __enter__(self) -> None:
        """Put off counting until this block ends, or another one that overlaps it."""
        self._open_batches += 1

    def __exit__(self, *error: object) -> None:
        self._open_batches -= 1
        self.flush()

    def flush(self) -> None:
        while self._pending:
            self._collector.inc_value(*self._pending.popitem())
