"""The way to hear of every link, with more to go by than the signals give."""

from typing import Protocol

from scrapy import Request
from scrapy.http import Response


class LinkListener(Protocol):
    """Follows each link from its page to the scheduler. It is listed in ``Reporter.listeners``."""

    def link_settled(
        self,
        source: str | None,
        href: object,
        url: str | None,
        outcome: str,
        reason: str | None,
        field: str | None = None,
    ) -> None:
        """The fate of a link is known, and no request stands for it."""

    def request_yielded(self, request: Request, response: Response, href: object) -> None: ...

    def request_settled(self, request: Request, outcome: str, reason: str) -> None:
        """It is a duplicate, or is dropped after it has been held."""

    def request_stored(self, request: Request) -> None:
        """It may be about to wait in a store, from which another process can take it."""

    def request_postponed(self) -> None:
        """The request that is in the scheduler waits, and will come there again."""

    def page_ended(self, response: Response) -> None: ...
