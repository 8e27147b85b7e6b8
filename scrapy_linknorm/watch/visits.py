"""Following each fetch from the queue to its last item and pipeline."""

import logging
from dataclasses import dataclass, field
from hashlib import sha1
from itertools import count
from time import time
from types import MappingProxyType
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from ..core.compat.engine import requests_in_progress
from ..core.compat.items import field_names_of, is_item
from ..core.meta import note_key, own_chain
from ..core.payload import callback_name, is_deliberate, payload_of
from ..core.settings import read_names
from .facts import AS_A_START, BY_A_CALLBACK, PARENT, YIELDED, RequestFacts
from .media import Media
from .values import ItemFacts, PayloadDigests, Value, digest_of, own_urls, values_of
from .visit import Ending, Reader, Visit, YieldedLink

logger = logging.getLogger(__name__)

#: Once the items of one page have this many values, each further item is kept as a digest.
_MAX_VALUES = 10_000
_NO_PURPOSE = ("", "")
#: The number of the visit, while the request is being downloaded.
_VISIT = note_key("visit")


@dataclass(slots=True)
class _Draft:
    """A visit that is still being put together."""

    facts: RequestFacts
    number: int = -1
    #: Without what the callback gives. None while the download goes on.
    visit: Visit | None = None
    digests: PayloadDigests | None = None
    links: list[YieldedLink] = field(default_factory=list)
    items: list[ItemFacts] = field(default_factory=list)
    values: int = 0
    passed: int = 0
    dropped: int = 0
    scraped: tuple[list[Value], list[Any]] | None = None
    is_read: bool = False
    error: str = ""
    site_status: int = 0
    lacks_files: bool = False


class Visits:
    """Puts a :class:`Visit` together for each fetch, and hands that to its readers."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.item_key = read_names(crawler.settings, "LINKNORM_ITEM_KEY")
        self.ignored_fields = frozenset(read_names(crawler.settings, "LINKNORM_ITEM_IGNORE"))
        self._media = Media(crawler)
        self.readers: list[Reader] = []
        self._compares_links = self._waits_for_pipelines = False
        self._drafts: dict[Request, _Draft] = {}
        self._numbers = count()
        # A middleware may tie a response to another request than the engine's.
        self._stands_for: WeakKeyDictionary[Request, Request] = WeakKeyDictionary()
        for receiver, signal in (
            (self._request_scheduled, signals.request_scheduled),
            (self._response_downloaded, signals.response_downloaded),
            (self._response_received, signals.response_received),
            (self._item_scraped, signals.item_scraped),
            (self._item_dropped, signals.item_dropped),
            (self._error, signals.item_error),
            (self._error, signals.spider_error),
            # Before the readers' own handlers.
            (self.finish_ended, signals.spider_closed),
        ):
            crawler.signals.connect(receiver, signal)

    def subscribe(self, reader: Reader) -> None:
        self.readers.append(reader)
        self._compares_links |= reader.compares_links
        self._waits_for_pipelines |= reader.waits_for_pipelines

    def finish_ended(self) -> None:
        """Hand out the visits that Scrapy is done with. No signal says when that is."""
        in_progress = requests_in_progress(self._crawler) if self._drafts else ()
        for request in [request for request in self._drafts if request not in in_progress]:
            self._finish(request)

    def unanswered(self) -> list[Request]:
        """Return the requests that have left the queue, and have no answer yet."""
        return [request for request, draft in self._drafts.items() if draft.visit is None]

    # The downloader middleware calls these.

    def began(self, facts: RequestFacts) -> None:
        self._finish(facts.request)
        number = facts.request.meta[_VISIT] = next(self._numbers)
        self._drafts[facts.request] = _Draft(facts, number)
        self.tell("fetch_began", facts)

    def skipped(self, facts: RequestFacts) -> None:
        self.tell("visit_ended", _visit(facts, Ending.SKIPPED))

    def second_try(self, request: Request) -> Request | None:
        return next(filter(None, (reader.second_try(request) for reader in self.readers)), None)

    def download_failed(self, request: Request, exception: Exception) -> None:
        draft = self._take_draft(request)
        is_ignored = isinstance(exception, IgnoreRequest)
        draft.visit = _visit(draft.facts, Ending.IGNORED if is_ignored else Ending.FAILED)
        draft.error = type(exception).__name__
        self.tell("download_ended", request)
        self._finish(request)

    # The spider middleware calls these, with the links of the output resolved.

    def saw_item(self, response: Response, item: Any) -> None:
        if draft := self._draft_of(response):
            facts = ItemFacts.of(item, response, self.item_key, self.ignored_fields)
            if draft.values > _MAX_VALUES:
                facts = facts._replace(values=(("", digest_of(facts.values)),))
            draft.values += len(facts.values)
            draft.items.append(facts)

    def saw_request(self, response: Response, request: Request, is_duplicate: bool) -> None:
        if not ((draft := self._draft_of(response)) and draft.visit):
            return
        purpose, credentials = _NO_PURPOSE, ""
        if self._compares_links and draft.digests:
            purpose = _purpose(request, draft.digests)
            if request.headers or request.cookies:
                credentials = repr((request.headers, request.cookies))
        draft.links.append(YieldedLink(request, is_duplicate, purpose, credentials))
        if not is_duplicate:
            request.meta.update({PARENT: response.url, YIELDED: BY_A_CALLBACK})
            self.tell("link_found", RequestFacts.of(request), draft.visit)

    def saw_start(self, request: Request) -> None:
        request.meta[YIELDED] = AS_A_START
        self.tell("link_found", RequestFacts.of(request), None)

    def saw_end(self, response: Response) -> None:
        if (draft := self._draft_of(response)) and draft.visit and not draft.is_read:
            draft.is_read = True
            if prompt := [reader for reader in self.readers if not reader.waits_for_pipelines]:
                self.tell("visit_ended", self._visit_so_far(draft), to=prompt)

    def _take_draft(self, request: Request) -> _Draft:
        """For a request that has its answer. An earlier middleware may have given that."""
        draft = self._underway(request) or self._drafts.get(request)
        return draft or self._drafts.setdefault(request, _Draft(RequestFacts.of(request)))

    def _underway(self, request: Request) -> _Draft | None:
        """Return the unanswered draft that *request* is for, or is a copy of the request of."""
        if (number := request.meta.pop(_VISIT, None)) is None:
            return None
        drafts = [own] if (own := self._drafts.get(request)) else self._drafts.values()
        return next((d for d in drafts if d.number == number and d.visit is None), None)

    def _draft_of(self, response: object) -> _Draft | None:
        if not isinstance(response, Response) or (request := response.request) is None:
            return None
        return self._drafts.get(request) or self._drafts.get(self._stands_for.get(request, request))

    def _request_scheduled(self, request: Request) -> None:
        """A redirect never reaches the plugin's middleware as a response."""
        if not (draft := self._underway(request)):
            return
        if len(own_chain(request.meta)) > len(own_chain(draft.facts.request.meta)):
            draft.visit = _visit(draft.facts, Ending.REDIRECTED, hop=request)

    def _response_received(self, request: Request, response: Response) -> None:
        draft = self._take_draft(request)
        if request is not draft.facts.request:
            self._stands_for[request] = draft.facts.request
        payload = draft.facts.payload
        if payload or self._compares_links:
            draft.digests = PayloadDigests(own_urls(response, request), self.ignored_fields)
        draft.visit = _visit(draft.facts, Ending.ANSWERED, response=response)
        if payload and draft.digests:
            texts = frozenset(text for _, text in values_of([value for _, value in payload]))
            draft.visit = draft.visit._replace(payload=draft.digests.of(draft.facts), carried=texts)
        self.tell("download_ended", request)
        if request.callback is NO_CALLBACK:
            self._finish(draft.facts.request)

    def _response_downloaded(self, request: Request, response: Response) -> None:
        if draft := self._drafts.get(request):
            draft.site_status = response.status

    def _item_scraped(self, item: object, response: Response) -> None:
        if draft := self._draft_of(response):
            draft.passed += 1
            if self._waits_for_pipelines and draft.passed == len(draft.items) == 1:
                own = own_urls(response, response.request)
                names = field_names_of(item) if is_item(item) else []
                draft.scraped = values_of(item, own, self.ignored_fields), names
            draft.lacks_files |= self._media.lacks_results(item)

    def _file_failed(self) -> None:
        """A pipeline may build the URL itself. Then any item in the pipelines may lack it."""
        waiting = [d for d in self._drafts.values() if len(d.items) > d.passed + d.dropped]
        if not any(self._media.names_a_failure(draft.items) for draft in waiting):
            for draft in waiting:
                draft.lacks_files = True

    def _item_dropped(self, response: object) -> None:
        if draft := self._draft_of(response):
            draft.dropped += 1

    def _error(self, response: object, failure: Any) -> None:
        if draft := self._draft_of(response):
            draft.error = draft.error or type(failure.value).__name__

    def _finish(self, request: Request) -> None:
        # A request that another has taken the place of, such as its retry, has no visit.
        if (draft := self._drafts.pop(request, None)) and draft.visit:
            visit = self._visit_so_far(draft)
            if request.callback is NO_CALLBACK and self._media.note(visit):
                self._file_failed()
            waiting = [r for r in self.readers if r.waits_for_pipelines or not draft.is_read]
            self.tell("visit_ended", visit, to=waiting)

    def _visit_so_far(self, draft: _Draft) -> Visit:
        assert draft.visit
        return draft.visit._replace(
            is_read=draft.is_read,
            error=draft.error,
            links=tuple(draft.links),
            items=tuple(draft.items),
            passed=draft.passed,
            dropped=draft.dropped,
            scraped=draft.scraped,
            site_status=draft.site_status,
            lacks_files=draft.lacks_files or self._media.names_a_failure(draft.items),
        )

    def tell(self, event: str, *arguments: object, to: list[Reader] | None = None) -> None:
        for reader in self.readers if to is None else to:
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
