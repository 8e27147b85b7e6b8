"""The two stores of a crawl that runs in one process."""

from collections.abc import Callable, Iterable

from scrapy import Request, Spider

from .disk import Database, DiskShelf
from .job_files import JobFiles
from .memory import LocalStore, MemoryShelf, PackedTable
from .store import Hold, is_skipped


class InMemory(LocalStore):
    """A job directory gets its records and held requests when it is closed."""

    def __init__(
        self,
        has: Callable[[bytes], bool],
        add: Callable[[Request], bool],
        files: JobFiles | None,
        spare: Database | None,
        spider: Spider | None,
    ) -> None:
        """Skipped requests can be most of a crawl, so they wait in a *spare* file."""
        self._table = PackedTable()
        shelf = DiskShelf(spare, spider, is_lasting=bool(files)) if spare else MemoryShelf()
        super().__init__(has, add, self._table, shelf)
        self._files, self._spare = files, spare
        if files:
            files.load(self._table.put, shelf.put)

    def close(self, reason: str) -> list[Hold]:
        """Return the held requests that will not outlast the crawl."""
        files = self._files
        lost = files.save(self._table.items, self._shelf) if files else _held_by_flags(self)
        if self._spare:
            self._spare.close(is_finished=True)
        return lost


class OnDisk(LocalStore):
    def __init__(
        self,
        database: Database,
        fingerprint: Callable[[Request], bytes],
        files: JobFiles | None,
        spider: Spider | None,
    ) -> None:
        self._database, self._files = database, files
        self._on_disk = DiskShelf(database, spider, is_lasting=bool(files))
        super().__init__(
            database.has, lambda r: database.add(fingerprint(r)), database, self._on_disk
        )

    def take_over(self, fingerprints: Iterable[bytes]) -> None:
        """For a job that was begun in memory. Its files go only once all is stored."""
        assert self._files
        self._files.load(self._database.put, self._shelf.put)
        for fingerprint in fingerprints:
            self._database.add(fingerprint)
        self._database.commit()
        if self._database.has_failed:
            raise ValueError("LINKNORM_SEEN_STORE: the job could not be moved to disk")
        self._files.save(list, ())

    def close(self, reason: str) -> list[Hold]:
        lost = list(self._on_disk.in_memory) if self._files else _held_by_flags(self)
        self._database.close(is_finished=reason == "finished")
        return lost


def _held_by_flags(store: LocalStore) -> list[Hold]:
    keys = (key for key in store.keys_with_held() if not is_skipped(key))
    return [hold for key in keys for hold in store.held(key)]
