"""One fetched URL, and what came of it."""

import json
import zlib
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from ...watch.spelling import Spelling, spelling_of
from ...watch.values import Value
from .reading import Snapshot


class End(Enum):
    """How a fetch ended. Job directories store the values."""

    PENDING = "pending"
    PAGE = "page"
    MOVED = "moved"
    TEMPORARILY_MOVED = "detour"
    MISSING = "missing"
    #: Another error status, or refused by robots.txt.
    BROKEN = "broken"
    #: A failure that says nothing about the URL, such as a rate limit.
    TRANSIENT = "transient"


def end_of(status: int) -> End:
    if status < 300:
        return End.PAGE
    if status in (304, 408, 425, 429, 502, 503, 504):
        return End.TRANSIENT
    return End.MISSING if status in (404, 410) else End.BROKEN


class Yields(NamedTuple):
    """All that the spider took from a page."""

    #: Of its items, after a digest of what the page's own request carried.
    values: list[Value]
    #: Each has its URL; its callback and whatever keeps it from being plain; and whether it is new.
    requests: list[tuple[str, tuple[str, str], bool]]

    def packed(self) -> bytes:
        return zlib.compress(json.dumps(self).encode(), 1)

    @classmethod
    def unpacked(cls, packed: bytes) -> "Yields":
        values, requests = json.loads(zlib.decompress(packed))
        return cls(
            list(map(tuple, values)), [(url, tuple(how), is_new) for url, how, is_new in requests]
        )


@dataclass(eq=False, slots=True)
class Fetch:
    """One URL that the crawl has asked for, with all that is needed to compare its page."""

    url: str
    #: The key before any merging flag.
    key: str = ""
    end: End = End.PENDING
    snapshot: Snapshot | None = None
    #: Empty for a probe, which no callback gets.
    packed_yields: bytes = b""
    #: A digest of their values, which is quicker to look at.
    item_digest: str = ""
    #: Where it redirects to.
    target: str | None = None
    #: The URL of the page that linked here.
    parent: str | None = None
    depth: int = 0
    #: With the spider's own headers and cookies. Empty if the dupefilter would never merge it.
    callback: str = ""
    #: What the fingerprinter reads beside the URL, such as a language header.
    variant: str = ""
    is_plain: bool = True
    #: The arguments with which a probe repeats the request, if it can.
    sent_with: dict[str, Any] | None = None
    is_probe: bool = False
    is_refetched: bool = False
    #: Whether it has brought nothing new, and neither has a page that it led to.
    is_barren: bool = False
    #: If it is one more copy of a page whose relative links lead deeper: what those add to its URL.
    growing_links: frozenset[str] = frozenset()

    @property
    def spelling(self) -> Spelling:
        return spelling_of(self.url)

    @property
    def yields(self) -> Yields | None:
        return Yields.unpacked(self.packed_yields) if self.packed_yields else None
