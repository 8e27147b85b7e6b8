"""Which run a process is in. A run keeps its number over a pause, and workers share it."""

import logging
from contextlib import suppress
from time import time

from ..core.state.files import replacing
from ..core.state.jobdir import JobDir
from ..core.state.store import Store, UnfinishedRun
from .runs import PastRun

logger = logging.getLogger(__name__)


def _unfinished(runs: list[PastRun], name: str) -> UnfinishedRun:
    if not runs or runs[-1].is_finished or runs[-1].has_another_name(name):
        return UnfinishedRun()
    return UnfinishedRun(runs[-1].number, runs[-1].was_stopped, runs[-1].has_waiting)


def resume_only_a_pause(job: JobDir, runs: list[PastRun], name: str) -> None:
    """Have a job start afresh if its last run has finished or was killed."""
    if state := _state_of(job):
        job.was_killed = state[0] == "running"
    is_for_another_run = bool(runs) and runs[-1].has_another_name(name)
    has_more = job.has_queue() or _unfinished(runs, name).has_waiting
    job.is_void = job.was_killed or is_for_another_run or not has_more


def forget_the_run(job: JobDir | None) -> None:
    """A run without the history may take pages from the queue, which would later seem gone."""
    if job:
        job.file("run").path.unlink(missing_ok=True)


def begin_run(store: Store, job: JobDir | None, runs: list[PastRun], name: str) -> int:
    """Return the run's number. That of a new one is the time, or the next after the last."""
    proposed = max(int(time() * 1_000_000), runs[-1].number + 1 if runs else 0)
    number = store.begin_run(proposed, _unfinished(runs, name))
    if number == proposed and not store.is_private:
        logger.info("No other worker is at this crawl, so this one begins a new run")
    if job and store.is_private and (state := _state_of(job)):
        number = state[1]
    _note(job, f"running {number}")
    return number


def note_closed(job: JobDir | None, number: int) -> None:
    _note(job, f"closed {number}")


def _state_of(job: JobDir) -> tuple[str, int] | None:
    with suppress(OSError, ValueError):
        state, number = job.file("run").path.read_text().split()
        return state, int(number)
    return None


def _note(job: JobDir | None, line: str) -> None:
    if job:
        with replacing(job.file("run").path) as file:
            file.write(f"{line}\n")
