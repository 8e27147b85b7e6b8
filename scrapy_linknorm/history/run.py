"""Which run a process is in. A run keeps its number over a pause, and workers share it."""

from contextlib import suppress
from time import time

from ..core.state.files import replacing
from ..core.state.jobdir import JobDir
from ..core.state.store import Store


def resume_only_a_pause(job: JobDir) -> None:
    """Have a job start afresh if its last run has finished or was killed."""
    if state := _state_of(job):
        job.was_killed = state[0] == "running"
    job.is_void = job.was_killed or not job.has_queue()


def forget_the_run(job: JobDir | None) -> None:
    """A run without the history may take pages from the queue, which would later seem gone."""
    if job:
        job.file("run").path.unlink(missing_ok=True)


def begin_run(store: Store, job: JobDir | None, last: int, was_paused: bool) -> int:
    """Return the run's number. That of a new one is the time, or the next after the *last*."""
    number = store.begin_run(max(int(time() * 1_000_000), last + 1), last if was_paused else 0)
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
