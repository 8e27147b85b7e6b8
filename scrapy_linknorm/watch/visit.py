"""What one fetch gave, and who is told of it."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from scrapy import Request
from scrapy.http import Response

from .facts import RequestFacts
from .values import ItemFacts, Value

#: In the flags of a response that is a stored copy, for which the site was not asked.
REPLAYED = "replayed"


class Ending(Enum):
    """How a request that left the queue has ended."""

    #: A response came, of any status.
    ANSWERED = auto()
    #: Scrapy is following a redirect or a refresh.
    REDIRECTED = auto()
    #: The download failed, and is not tried again.
    FAILED = auto()
    #: A middleware refused it, as for robots.txt.
    IGNORED = auto()
    #: The plugin held it back.
    SKIPPED = auto()


class YieldedLink(NamedTuple):
    """A request that the callback yielded."""

    request: Request
    #: One that is not known to be a duplicate may still turn out to be one.
    is_duplicate: bool
    #: Its callback, and a digest of whatever keeps it from being a plain GET.
    purpose: tuple[str, str]
    #: Its headers and cookies as they were yielded, if it has any.
    credentials: str


class Visit(NamedTuple):
    """All that one fetch gave: its answer, its links and its items."""

    facts: RequestFacts
    ending: Ending
    #: The request's, before the callback could change it.
    meta: Mapping[str, Any]
    ended_at: float
    response: Response | None = None
    #: The status from the site, which is not that of a cached response. 0 if it was not asked.
    site_status: int = 0
    #: A digest of what the request carried, less the page's own URL, and the texts in that.
    payload: str = ""
    carried: frozenset[str] = frozenset()
    #: The request that follows the redirect.
    hop: Request | None = None
    #: Whether the callback has run to its end.
    is_read: bool = False
    #: The name of the first error in the download, the callback or a pipeline.
    error: str = ""
    links: tuple[YieldedLink, ...] = ()
    items: tuple[ItemFacts, ...] = ()
    #: How many items have passed the pipelines, and how many those have dropped.
    passed: int = 0
    dropped: int = 0
    #: If there is one item: its values and the names of its fields, as it has left the pipelines.
    scraped: tuple[list[Value], list[Any]] | None = None
    #: Whether a media pipeline has passed an item on without all of its files.
    lacks_files: bool = False


class Reader:
    """Subscribes to :class:`Visits`. Only :meth:`visit_ended` says what a fetch gave."""

    #: Whether it needs the purpose of each link, which takes time.
    compares_links = False
    #: Otherwise it gets a page's visit as the callback ends, without what the pipelines make of it.
    waits_for_pipelines = False

    def fetch_began(self, facts: RequestFacts) -> None:
        """A request goes on to the downloader. Each retry does so again."""

    def second_try(self, request: Request) -> Request | None:
        """Return a request to send in place of one that has failed for good."""
        return None

    def link_found(self, link: RequestFacts, page: Visit | None) -> None:
        """A request is on its way to the queue, and can be given a note. A start has no page."""

    def download_ended(self, request: Request) -> None:
        """The visit has a copy of its meta, so notes can be taken off before the spider sees it."""

    def page_known(self, facts: RequestFacts, identity: str) -> None:
        """A skipper knows, without a fetch, that the page has the item with this *identity*."""

    def same_page(self, request: Request, url: str) -> None:
        """A skipper has taken *request* for another spelling of *url*."""

    def visit_ended(self, visit: Visit) -> None: ...
