"""The files of a job directory, and how the job's last run ended."""

import json
import logging
import shutil
from contextlib import suppress
from pathlib import Path

from ..runtime.files import replacing
from .linefile import LineFile

logger = logging.getLogger(__name__)


class JobDir:
    """If the job *restarts*, as with a history, it resumes only after a pause."""

    def __init__(self, path: str, restarts: bool = False) -> None:
        self.path = Path(path)
        self.aliases, self.held, self.learned, self.pruning = (
            LineFile(self.path, name) for name in ("aliases", "held", "learned", "pruning")
        )
        self.database = self.path / "linknorm.seen.sqlite3"
        self._seen = self.path / "requests.seen"
        self._queue = self.path / "requests.queue"
        self._running = self.path / "linknorm.running"
        self._run = self.path / "linknorm.run"
        self._restarts = restarts
        #: The number of the last run with a history, or 0.
        self.last_run, self.was_killed = 0, self._running.exists()
        with suppress(OSError, ValueError):
            state, number = self._run.read_text().split()
            self.last_run, self.was_killed = int(number), state == "running"
        #: Whether what the directory has from earlier runs does not count.
        self.is_void = restarts and (self.was_killed or not self._has_queue())

    def has_fingerprints(self) -> bool:
        # People delete this file to crawl everything again.
        return self._seen.exists() and self._seen.stat().st_size > 0

    def prepare(self) -> None:
        """To be called after the last check, and before Scrapy's scheduler opens its files."""
        if not self._restarts:
            self._run.unlink(missing_ok=True)
        if not self.is_void:
            return
        line_files = (file.path for file in (self.aliases, self.held, self.learned, self.pruning))
        journal = self.database.with_name(f"{self.database.name}-journal")
        for path in (*line_files, self._seen, self._running, self.database, journal):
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

    def note_run(self, number: int, is_running: bool) -> None:
        with replacing(self._run) as file:
            file.write(f"{'running' if is_running else 'closed'} {number}\n")

    def _has_queue(self) -> bool:
        """A job whose queue is empty has nothing to resume, whatever has closed it."""
        with suppress(OSError, ValueError):
            return bool(json.loads((self._queue / "active.json").read_bytes()))
        return False
