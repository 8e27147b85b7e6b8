"""The files of a job directory, and how the job's last run ended."""

import json
import logging
import shutil
from contextlib import suppress
from pathlib import Path

from .linefile import LineFile

logger = logging.getLogger(__name__)


class JobDir:
    """The folder that Scrapy's setting JOBDIR names."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.database = self.path / "linknorm.seen.sqlite3"
        self._seen = self.path / "requests.seen"
        self._queue = self.path / "requests.queue"
        self._running = self.path / "linknorm.running"
        self.was_killed = self._running.exists()
        #: Whether what the directory has from earlier runs does not count.
        self.is_void = False

    def file(self, name: str) -> LineFile:
        return LineFile(self.path, name)

    def has_fingerprints(self) -> bool:
        # People delete this file to crawl everything again.
        return self._seen.exists() and self._seen.stat().st_size > 0

    def clear(self) -> None:
        """To be called after the last check, and before Scrapy's scheduler opens its files."""
        for path in (*self.path.glob("linknorm.*"), self._seen):
            path.unlink(missing_ok=True)
        shutil.rmtree(self._queue, ignore_errors=True)
        self._queue.mkdir(parents=True, exist_ok=True)
        if self.was_killed:
            logger.warning("The last run of this job did not close, so this one starts afresh")

    def set_queue_aside(self) -> None:
        """Scrapy stalls on a queue that a killed run has taken requests from."""
        aside = self.path / "requests.queue.killed"
        if self._queue.exists():
            shutil.rmtree(aside, ignore_errors=True)
            self._queue.rename(aside)
        logger.warning(
            "The last run of this job did not close, so its queue is not whole, and is set aside "
            "as %s. All that was seen since the job last finished is forgotten, and the crawl "
            "begins again from its start requests.",
            aside,
        )

    def mark_as_running(self) -> None:
        self._running.touch()

    def mark_as_closed(self) -> None:
        self._running.unlink(missing_ok=True)

    def has_queue(self) -> bool:
        """A job whose queue is empty has nothing to resume, whatever has closed it."""
        with suppress(OSError, ValueError):
            return bool(json.loads((self._queue / "active.json").read_bytes()))
        return False
