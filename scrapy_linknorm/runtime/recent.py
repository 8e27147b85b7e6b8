"""A set that stays within a bound by forgetting what it has not met lately."""

from collections.abc import Hashable


class RecentSet:
    """Keeps the hashes of at least the last *size* entries, and of at most twice as many."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._newer: set[int] = set()
        self._older: set[int] = set()

    def __contains__(self, entry: Hashable) -> bool:
        digest = hash(entry)
        return digest in self._newer or digest in self._older

    def add(self, entry: Hashable) -> bool:
        """Return whether it is new."""
        digest = hash(entry)
        if digest in self._newer:
            return False
        is_new = digest not in self._older
        if len(self._newer) >= self._size:
            self._newer, self._older = set(), self._newer
        self._newer.add(digest)
        return is_new
