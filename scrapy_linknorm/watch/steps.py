"""Running a long job a step at a time, so that downloads go on meanwhile."""

from collections.abc import Iterable, Iterator
from time import monotonic

from ..core.compat.engine import let_others_run

_SECONDS_AT_A_STRETCH = 0.05


def run_for_a_moment(steps: Iterator[None]) -> bool:
    """Return whether the job has ended."""
    deadline = monotonic() + _SECONDS_AT_A_STRETCH
    return not any(monotonic() > deadline for _ in steps)


async def run_to_the_end(steps: Iterable[None]) -> None:
    remaining = iter(steps)
    while not run_for_a_moment(remaining):
        await let_others_run()
