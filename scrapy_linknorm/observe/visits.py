"""Following each fetch from the queue to its last item and pipeline."""

import logging
from dataclasses import dataclass, field
from hashlib import sha1
from time import time
from types import MappingProxyType
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from ..runtime.engine import requests_in_progress
from ..runtime.meta import PARENT, SKIPPABLE, own_chain
from .facts import RequestFacts, callback_name, is_deliberate, payload_of
from .values import ItemFacts, PayloadDigests, digest_of, own_urls
from .visit import Ending, Link, Reader, Visit

logger = logging.getLogger(__name__)

#: Once the items of one page have this many values, each further item is kept as a digest.
_MAX_VALUES = 10_000
_NO_PURPOSE = ("", "")


@dataclass
class _Draft:
    facts: RequestFacts
    #: Without what the callback gives. None while the download goes on.
    visit: Visit | None = None
    digests: PayloadDigests = field(default_factory=PayloadDigests)
    links: list[Link] = field(default_factory=list)
    items: list[ItemFacts] = field(default_factory=list)
    values: int = 0
    passed: int = 0
    dropped: int = 0
    is_read: bool = False
    error: str = ""


class Visits:
    """The middlewares call it only if it has readers, so that other crawls pay nothing."""

    def __init__(self, crawler: Crawler, item_key: tuple[str, ...]) -> None:
        self._crawler = crawler
        self._item_key = item_key
        self.readers: list[Reader] = []
        self._compares_links = False
        self._drafts: dict[Request, _Draft] = {}
        # A middleware may tie a response to another request than the engine's.
        self._stands_for: WeakKeyDictionary[Request, Request] = WeakKeyDictionary()
        # Before the readers' own handlers.
        crawler.signals.connect(self.finish_ended, signals.spider_closed)

    def subscribe(self, reader: Reader) -> None:
        if not self.readers:
            for receiver, signal in (
                (self._request_scheduled, signals.request_scheduled),
                (self._item_scraped, signals.item_scraped),
                (self._item_dropped, signals.item_dropped),
                (self._error, signals.item_error),
                (self._error, signals.spider_error),
            ):
                self._crawler.signals.connect(receiver, signal)
        self.readers.append(reader)
        self._compares_links |= reader.compares_links

    def finish_ended(self) -> None:
        """Hand out the visits that Scrapy is done with. No signal says when that is."""
        in_progress = requests_in_progress(self._crawler) if self._drafts else ()
        for request in [request for request in self._drafts if request not in in_progress]:
            self._finish(request)

    # The downloader middleware calls these.

    def began(self, facts: RequestFacts) -> None:
        self._finish(facts.request)
        self._drafts[facts.request] = _Draft(facts)
        self._tell("fetch_began", facts)

    def skipped(self, facts: RequestFacts) -> None:
        self._tell("visit_ended", _visit(facts, Ending.SKIPPED))

    def answered(self, request: Request, response: Response) -> None:
        draft = self._draft_for(request)
        if response.request not in (None, request):
            self._stands_for[response.request] = request
        draft.digests = PayloadDigests(own_urls(response, request))
        payload = draft.digests.of(draft.facts)
        draft.visit = _visit(draft.facts, Ending.ANSWERED, response=response, payload=payload)
        if request.callback is NO_CALLBACK:
            self._finish(request)

    def failed(self, request: Request, exception: Exception) -> None:
        draft = self._draft_for(request)
        is_ignored = isinstance(exception, IgnoreRequest)
        draft.visit = _visit(draft.facts, Ending.IGNORED if is_ignored else Ending.FAILED)
        draft.error = type(exception).__name__
        self._finish(request)

    # The spider middleware calls these, with the links of the output resolved.

    def saw_item(self, response: Response, item: Any) -> None:
        if draft := self._draft_of(response):
            facts = ItemFacts.of(item, response, self._item_key)
            if draft.values > _MAX_VALUES:
                facts = facts._replace(values=(("", digest_of(facts.values)),))
            draft.values += len(facts.values)
            draft.items.append(facts)

    def saw_request(self, response: Response, request: Request, is_duplicate: bool) -> None:
        if not ((draft := self._draft_of(response)) and draft.visit):
            return
        purpose = _purpose(request, draft.digests) if self._compares_links else _NO_PURPOSE
        draft.links.append(Link(request, is_duplicate, purpose))
        if not is_duplicate:
            request.meta.update({PARENT: response.url, SKIPPABLE: True})
            self._tell("link_found", RequestFacts.of(request), draft.visit)

    def saw_end(self, response: Response) -> None:
        if draft := self._draft_of(response):
            draft.is_read = True
            # No pipeline is to be waited for, and its links are about to leave the queue.
            if not draft.items:
                self._finish(draft.facts.request)

    def _draft_for(self, request: Request) -> _Draft:
        """An earlier middleware may have answered before the plugin's saw the request."""
        if request not in self._drafts:
            self._drafts[request] = _Draft(RequestFacts.of(request))
        return self._drafts[request]

    def _draft_of(self, response: object) -> _Draft | None:
        if not isinstance(response, Response) or (request := response.request) is None:
            return None
        return self._drafts.get(request) or self._drafts.get(self._stands_for.get(request, request))

    def _request_scheduled(self, request: Request) -> None:
        """A redirect never reaches the plugin's middleware as a response."""
        if chain := own_chain(request.meta):
            for draft in self._drafts.values():
                if draft.visit is None and draft.facts.url == chain[-1]:
                    draft.visit = _visit(draft.facts, Ending.REDIRECTED, hop=request)
                    return

    def _item_scraped(self, response: object) -> None:
        if draft := self._draft_of(response):
            draft.passed += 1

    def _item_dropped(self, response: object) -> None:
        if draft := self._draft_of(response):
            draft.dropped += 1

    def _error(self, response: object, failure: Any) -> None:
        if draft := self._draft_of(response):
            draft.error = draft.error or type(failure.value).__name__

    def _finish(self, request: Request) -> None:
        # A request that another has taken the place of, such as its retry, has no visit.
        if (draft := self._drafts.pop(request, None)) and draft.visit:
            visit = draft.visit._replace(
                is_read=draft.is_read,
                error=draft.error,
                links=tuple(draft.links),
                items=tuple(draft.items),
                passed=draft.passed,
                dropped=draft.dropped,
            )
            self._tell("visit_ended", visit)

    def _tell(self, event: str, *arguments: object) -> None:
        for reader in self.readers:
            try:
                getattr(reader, event)(*arguments)
            except Exception:  # The crawl must get its page all the same.
                logger.exception("%s has failed in %s", type(reader).__name__, event)


def method_and_body(request: Request) -> str:
    return f"{request.method} {sha1(request.body).hexdigest()}"


def _visit(facts: RequestFacts, ending: Ending, **more: Any) -> Visit:
    return Visit(facts, ending, MappingProxyType(dict(facts.request.meta)), time(), **more)


def _purpose(request: Request, digests: PayloadDigests) -> tuple[str, str]:
    digest = digests.of(RequestFacts.of(request)) if payload_of(request) else ""
    if is_deliberate(request.method, request.body, request.dont_filter):
        digest += method_and_body(request)
    return callback_name(request), digest
