"""What the scheduler makes of each request. Scrapy signals a refusal, but no acceptance."""

from functools import cached_property
from typing import Protocol

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware

from ..core.compat.engine import middleware_of
from ..core.compat.steering import is_offsite


class QueueListener(Protocol):
    """Hears what the scheduler makes of each request."""

    def request_scheduled(self, request: Request, is_offsite: bool) -> None: ...

    def request_decided(self, request: Request, is_accepted: bool) -> None:
        """Comes before the next request is scheduled, unless this one is off-site."""


class Queueing:
    """Tells one listener of each request that comes to the scheduler, and of the decision."""

    def __init__(self, crawler: Crawler, listener: QueueListener) -> None:
        self._crawler = crawler
        self._listener = listener
        #: The last request. It is accepted unless Scrapy says otherwise at once.
        self.undecided: Request | None = None
        crawler.signals.connect(self._request_scheduled, signals.request_scheduled)
        crawler.signals.connect(self._request_dropped, signals.request_dropped)
        crawler.signals.connect(self.flush, signals.spider_closed)

    def flush(self, is_accepted: bool = True) -> None:
        """To be called from outside the scheduler, by whoever needs to be up to date."""
        request, self.undecided = self.undecided, None
        if request:
            self._listener.request_decided(request, is_accepted)

    @cached_property
    def _offsite(self) -> OffsiteMiddleware | None:
        return middleware_of(self._crawler, OffsiteMiddleware)

    def _request_scheduled(self, request: Request) -> None:
        self.flush()
        is_elsewhere = is_offsite(self._offsite, request, self._crawler.spider)
        self._listener.request_scheduled(request, is_elsewhere)
        self.undecided = None if is_elsewhere else request

    def _request_dropped(self, request: Request) -> None:
        self.flush(is_accepted=request is not self.undecided)
