"""With a history, a job that was paused resumes, and any other starts afresh."""

import json
import logging
import shutil
from contextlib import suppress
from pathlib import Path
from time import time
from typing import Protocol

from ..pages.context import Context
from ..runtime.files import replacing

_FILE = "linknorm.run"
_RUNNING, _CLOSED, _PAUSED = "running", "closed", "paused"
_STATE_OF_A_RUN = (
    "requests.seen linknorm.aliases linknorm.held linknorm.learned linknorm.pruning "
    "linknorm.running linknorm.seen.sqlite3 linknorm.seen.sqlite3-journal"
).split()


class SharedRun(Protocol):
    """The run of several workers."""

    def begin(self, proposed: int) -> int:
        """Return the run that this worker is in, which is *proposed* if it has begun a new one."""

    def end(self) -> bool:
        """Return whether this worker was the last, and none was killed."""


class Runs:
    def __init__(self, context: Context) -> None:
        self._reporter = context.reporter
        self._is_on = bool(context.config.history)
        job_dir = context.crawler.settings.get("JOBDIR")
        self._folder = Path(job_dir) if job_dir and self._is_on else None
        self.shared: SharedRun | None = None
        self._run, self._state = self._last_run()
        #: Whether what a job directory has from earlier runs is void.
        self.is_afresh = self._folder is not None and self._state != _PAUSED
        if job_dir and not self._is_on and context.crawler.crawling:
            self._outdated: Path | None = Path(job_dir, _FILE)
        else:
            self._outdated = None

    def clear_job(self) -> None:
        """To be called before the dupefilter and the queue open their files."""
        if self._outdated:
            self._outdated.unlink(missing_ok=True)
        if not (self._folder and self.is_afresh):
            return
        for name in _STATE_OF_A_RUN:
            (self._folder / name).unlink(missing_ok=True)
        shutil.rmtree(self._folder / "requests.queue", ignore_errors=True)
        (self._folder / "requests.queue").mkdir(parents=True, exist_ok=True)
        if self._state == _RUNNING:
            message = "The last run of this job did not close, so this one starts afresh"
            self._reporter.log(logging.WARNING, message)

    def begin(self, after: int) -> int:
        """Return the run's number. That of a new one is the time, or else the next *after*."""
        new = max(int(time() * 1_000_000), after + 1)
        if self.shared:
            self._run = self.shared.begin(new)
        elif self.is_afresh or not self._run:
            self._run = new
        self._write(_RUNNING)
        return self._run

    def end(self, reason: str) -> bool:
        """Return whether the run is complete."""
        self._write(_CLOSED)
        is_last = self.shared.end() if self.shared else True
        return is_last and reason == "finished"

    def _last_run(self) -> tuple[int, str]:
        """A job whose queue is empty has nothing to resume, whatever has closed it."""
        if self._folder is None:
            return 0, _CLOSED
        run, state = 0, _RUNNING if (self._folder / "linknorm.running").exists() else _CLOSED
        with suppress(OSError, ValueError):
            stored_state, number = (self._folder / _FILE).read_text().split()
            run, state = int(number), stored_state
        with suppress(OSError, ValueError):
            queues = json.loads((self._folder / "requests.queue/active.json").read_bytes())
            if queues and state == _CLOSED:
                return run, _PAUSED
        return run, state

    def _write(self, state: str) -> None:
        if self._folder:
            with replacing(self._folder / _FILE) as file:
                file.write(f"{state} {self._run}\n")
