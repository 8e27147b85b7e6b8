"""A set that stays within a bound by forgetting what it has not met lately."""

from collections.abc import Hashable

from scrapy.utils.datatypes import LocalCache


class RecentSet:
    """Keeps the hashes of the *size* entries that were added last."""

    def __init__(self, size: int) -> None:
        self._hashes: LocalCache[int, None] = LocalCache(size)

    def __contains__(self, entry: Hashable) -> bool:
        return hash(entry) in self._hashes

    def add(self, entry: Hashable) -> bool:
        """Return whether it is new."""
        digest = hash(entry)
        if digest in self._hashes:
            self._hashes.move_to_end(digest)
            return False
        self._hashes[digest] = None
        return True
