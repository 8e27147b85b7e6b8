"""One fetched URL and what came of it."""

from enum import Enum

from .reading import Snapshot
from .traits import analyze


class End(Enum):
    """How a fetch ended. Job directories store the values."""

    PENDING = "pending"
    PAGE = "page"
    MOVED = "moved"
    #: A temporary redirect.
    DETOUR = "detour"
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


class Visit:
    __slots__ = (
        "_twin",
        "depth",
        "end",
        "extracted",
        "flavor",
        "is_erratic",
        "is_probe",
        "is_read",
        "is_refetched",
        "key",
        "parent",
        "snapshot",
        "spelling",
        "target",
        "url",
        "values_looked_at",
    )

    def __init__(self, url: str, key: str, *, is_probe: bool = False) -> None:
        self.url = url
        #: The key before any merging flag.
        self.key = key
        self.spelling = analyze(url)
        self.is_probe = is_probe
        self.depth = 0
        #: What the fingerprinter reads beside the URL, such as a language header.
        self.flavor = ""
        #: The URL of the page that linked here.
        self.parent: str | None = None
        self.end = End.PENDING
        self.snapshot: Snapshot | None = None
        #: Where it redirects to.
        self.target: str | None = None
        #: What the spider took from the page, as "field: value".
        self.extracted: list[str] = []
        self.values_looked_at = 0
        self.is_refetched = self.is_read = False
        #: Whether a second fetch gave quite another page.
        self.is_erratic = False
        self._twin: Visit | None = None

    @property
    def page(self) -> "Visit":
        """One visit that stands for all that were found to be the same page."""
        root = self
        while root._twin:
            root = root._twin
        if root is not self:
            self._twin = root
        return root

    def join(self, other: "Visit") -> None:
        if self.page is not other.page:
            self.page._twin = other.page
