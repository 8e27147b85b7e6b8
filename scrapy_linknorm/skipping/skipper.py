"""What the gate needs of each part that may want a request skipped."""

from abc import ABC, abstractmethod

from scrapy import Request
from scrapy.crawler import Crawler

from ..dedupe.holding import Cause, Holding
from ..observe.facts import RequestFacts
from ..report.reporter import Reporter
from ..settings import Config


class Skipper(ABC):
    #: Its stats are under this name.
    name: str
    #: Whether it is asked about redirects too, and about start requests that allow it.
    takes_hops_and_starts = False

    def __init__(self, crawler: Crawler, config: Config, reporter: Reporter, holding: Holding):
        self._crawler, self._config, self._reporter = crawler, config, reporter
        self._holding = holding

    @abstractmethod
    def skips(self, facts: RequestFacts) -> bool:
        """Have a GET from a callback held if it is not to be fetched, and say whether it is."""

    @abstractmethod
    def review(self, cause: Cause) -> None:
        """Release what an earlier run has skipped for *cause*, unless this one would too."""

    @abstractmethod
    def when_idle(self) -> bool | None:
        """Release what has turned out to be needed. Return True if the crawl has to wait."""

    def owns(self, cause: Cause) -> bool:
        return cause.skipper == self.name

    def defers(self, request: Request) -> Request | None:
        """Return a request to queue in place of one that had better wait."""
        return None

    async def open(self) -> None:  # noqa: B027
        """Take up the state of an earlier run."""
