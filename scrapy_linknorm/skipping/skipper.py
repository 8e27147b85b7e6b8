"""What the gate needs of each part that may want a request skipped."""

from abc import ABC, abstractmethod

from scrapy import Request

from ..dedupe.holding import Cause, Holding
from ..history.session import Session
from ..pages.context import Context


class Asker(ABC):
    #: Its stats are under this name.
    name: str
    #: Whether it is asked about redirects too.
    takes_hops = False

    def __init__(self, context: Context) -> None:
        self._crawler = context.crawler
        self._config = context.config
        self._reporter = context.reporter
        self._holding = context.shared(Holding)
        #: Keeps what is found from one run to the next.
        self._history = context.shared(Session) if context.config.history else None

    @abstractmethod
    def skips(self, request: Request) -> bool:
        """Have a GET from a callback held if it is not to be fetched, and say whether it is."""

    @abstractmethod
    def review(self, cause: Cause) -> None:
        """Release what an earlier run has skipped for *cause*, unless this one would too."""

    def owns(self, cause: Cause) -> bool:
        return cause.asker == self.name

    def defers(self, request: Request) -> Request | None:
        """Return a request to queue in place of one that had better wait."""
        return None

    def note_download(self, request: Request) -> None:  # noqa: B027
        """Called for every request that goes on to the downloader."""

    async def open(self) -> None:  # noqa: B027
        """Take up the state of an earlier run."""

    def _slot(self, request: Request) -> bytes:
        assert self._crawler.request_fingerprinter
        return self._crawler.request_fingerprinter.fingerprint(request)
