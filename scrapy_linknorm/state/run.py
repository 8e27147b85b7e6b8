"""How a run stands: which one it is, whether it has work left, and whether it is complete."""

from collections.abc import Callable, Sequence
from time import time
from typing import Protocol

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider

from ..runtime.engine import is_closing
from .jobdir import JobDir
from .store import Unavailable

#: Does what is due in an idle crawl. It returns True if the crawl has to wait for it.
IdleStep = Callable[[], bool | None]


class SharedRun(Protocol):
    """The run of several workers."""

    def begin(self, proposed: int, paused: int) -> int:
        """Return the run that this worker is in: one that is going on, *paused* or *proposed*."""

    def end(self) -> bool:
        """Return whether this worker was the last, and none was killed."""


class Run:
    """With a history, a run has a number, which it keeps over a pause and shares with workers."""

    def __init__(
        self, crawler: Crawler, job: JobDir | None = None, shared: SharedRun | None = None
    ) -> None:
        self._crawler = crawler
        self._job = job
        self._shared = shared
        self._idle_steps: Sequence[IdleStep] = ()
        self.number = 0

    def begin(self, last: int, was_paused: bool) -> None:
        """The number of a new run is the time, or else the next after the history's *last*."""
        self.number = max(int(time() * 1_000_000), last + 1)
        if self._shared:
            self.number = self._shared.begin(self.number, last if was_paused else 0)
        elif self._job and not self._job.is_void:
            self.number = self._job.last_run or self.number
        if self._job:
            self._job.note_run(self.number, is_running=True)

    def end(self) -> bool:
        """Return whether no other process is left that could add to the run."""
        if self._job:
            self._job.note_run(self.number, is_running=False)
        return self._shared.end() if self._shared else True

    def when_idle(self, steps: Sequence[IdleStep]) -> None:
        """Each step is taken only if those before it have left the crawl idle."""
        self._idle_steps = steps
        self._crawler.signals.connect(self._spider_idle, signals.spider_idle)

    def _spider_idle(self) -> None:
        # An older Scrapy may still say that the spider is idle while it closes.
        for step in () if is_closing(self._crawler) else self._idle_steps:
            try:
                has_to_wait = step()
            except Unavailable:
                raise DontCloseSpider from None
            if has_to_wait or not (self._crawler.engine and self._crawler.engine.spider_is_idle()):
                raise DontCloseSpider
