"""What the rule asks of the place where a crawl remembers its requests."""

from typing import NamedTuple, Protocol

from scrapy import Request


class Alias(NamedTuple):
    fingerprint: bytes
    #: What the flags removed from this request's URL. Kept only to name the flag behind a merge.
    trace: str
    #: Whether a known alias makes this request a duplicate.
    decides: bool


class Known(NamedTuple):
    """Why a request is a duplicate."""

    #: The trace of the first spelling, or None if this very fingerprint is known.
    first_trace: str | None = None


class Store(Protocol):
    def claim(self, request: Request, alias: Alias | None) -> Known | None:
        """In one atomic step, stop at a known alias that decides, or else record both."""
