"""What a feature provides that may want a request skipped."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from scrapy import Request

from ..core.dedupe.skipping import Cause
from .facts import BY_A_CALLBACK, PARENT, RequestFacts

if TYPE_CHECKING:
    from .watch import Watch


class Skipper(ABC):
    """Is asked about each request as that leaves the queue, when the most is known."""

    #: Its stats are under this name.
    name: str

    def __init__(self, watch: "Watch") -> None:
        self._watch, self._crawler = watch, watch.plugin.crawler
        self._domains, self._reporter = watch.plugin.config.domains, watch.plugin.reporter
        self._skipping = watch.plugin.skipping

    def may_skip(self, facts: RequestFacts, yielded: object) -> bool:
        return yielded == BY_A_CALLBACK and facts.may_be_skipped and not facts.is_hop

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

    def _skip(self, request: Request, cause: Cause) -> bool:
        return self._skipping.skip(request, cause, request.meta.get(PARENT))
