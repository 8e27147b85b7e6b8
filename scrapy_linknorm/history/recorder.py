"""Writing into the history what becomes of each request of a crawl."""

from dataclasses import dataclass
from time import time
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from ..dedupe.fingerprinter import LinkNormFingerprinter
from ..dedupe.waiting import download_failed
from ..observe.values import (
    CargoDigests,
    callback_name,
    digest_of,
    identity_of,
    own_urls,
    values_of,
)
from ..pages.context import Context
from ..runtime.clock import without_now
from ..runtime.engine import is_offsite, middleware_of
from ..runtime.meta import HISTORY, exemption, own_chain, permanence
from ..urls.keys import key_of
from ..urls.masking import mask_passwords
from ..urls.whatwg import WEB_PREFIXES
from .record import FAILED, HELD, NOT_THERE, PAGE, QUEUED, REDIRECT, SKIPPED, Record
from .session import Session


@dataclass
class _Visit:
    """A page whose callback or items are still underway."""

    key: str
    url: str
    callback: str
    cargo: str
    asked_at: float
    arrived_at: float
    status: int
    digest: str = ""
    identity: str = ""
    yielded: int = 0
    passed: int = 0
    dropped: int = 0
    has_ended: bool = False
    has_failed: bool = False
    is_written: bool = False


class Recorder:
    def __init__(self, context: Context) -> None:
        self._crawler = crawler = context.crawler
        self._config = context.config
        self._session = context.shared(Session)
        fingerprinter: Any = crawler.request_fingerprinter
        if not isinstance(fingerprinter, LinkNormFingerprinter):
            fingerprinter = LinkNormFingerprinter(fingerprinter, self._config.domains)
        self._fingerprinter: LinkNormFingerprinter = fingerprinter
        self._cargo = CargoDigests(masks_own_url=False)
        self._visits: WeakKeyDictionary[Request, _Visit] = WeakKeyDictionary()
        # Scrapy signals a refused request but not an accepted one, so the last one waits here.
        self._scheduled: Request | None = None
        self._offsite: OffsiteMiddleware | None = None
        self._session.key_of = lambda url: self.key_of(Request(url))
        context.witnesses.append(self)
        for receiver, signal in (
            (self._spider_opened, signals.spider_opened),
            (self._request_scheduled, signals.request_scheduled),
            (self._request_dropped, signals.request_dropped),
            (self._response_received, signals.response_received),
            (self._download_failed, download_failed),
            (self._item_scraped, signals.item_scraped),
            (self._item_dropped, signals.item_dropped),
            (self._error, signals.item_error),
            (self._error, signals.spider_error),
            (self.flush, signals.spider_closed),
        ):
            crawler.signals.connect(receiver, signal)

    def key_of(self, request: Request) -> str:
        if exemption(request.meta):
            return self._fingerprinter.fingerprint(request).hex()
        return self._fingerprinter.alias(request, self._config.domains.for_url(request.url))[
            0
        ].hex()

    def find(self, key: str, url: str) -> Record | None:
        """Under other flags, the key may have stood for another page."""
        record, url = self._session.get(key), mask_passwords(url)
        if record is None or record.url == url:
            return record
        flags = self._config.domains.for_url(url)
        return record if key_of(record.url, flags) == key_of(url, flags) else None

    def flush(self) -> None:
        """Record that the last request is in the queue."""
        request, self._scheduled = self._scheduled, None
        if request is None or HISTORY not in request.meta:
            return
        note, run = request.meta[HISTORY], self._session.run
        record = self.find(note["key"], request.url) or Record(mask_passwords(request.url))
        if not record.is_met_in(run):
            record.url, record.parent = mask_passwords(request.url), note.get("parent", "")
        elif record.outcome not in (HELD, SKIPPED):
            return
        elif record.outcome == SKIPPED:
            # Learning has taken back that it is another page's spelling.
            record.had_at, record.target, record.is_alias = 0, "", False
        elif record.outcome == HELD and not record.is_alias:
            self._session.count("held", -1)
        record.met_run, record.outcome, record.held_as = run, QUEUED, ""
        self._session.put(note["key"], record)

    def saw_request(self, response: Response, request: Request, is_duplicate: bool) -> None:
        if not is_duplicate:
            visit = self._visit_of(response)
            cargo = self._cargo.of(request, response)
            request.meta[HISTORY] = {
                "parent": visit.key if visit else "",
                "cargo": cargo,
                "at": time(),
            }

    def saw_item(self, response: Response, item: Any) -> None:
        if visit := self._visit_of(response):
            visit.yielded += 1
            # An item that the request has carried may have the time of its list.
            values = values_of(item, own_urls(response))
            values = [(path, without_now(text, visit.asked_at)) for path, text in values]
            visit.digest = digest_of([("", visit.digest), *values])
            visit.identity = visit.identity or identity_of(item, response, self._config.item_key)

    def saw_end(self, response: Response) -> None:
        if visit := self._visit_of(response):
            visit.has_ended = True
            self._write_if_done(visit)

    def _visit_of(self, response: object) -> _Visit | None:
        request = getattr(response, "request", None)
        return self._visits.get(request) if request is not None else None

    def _spider_opened(self) -> None:
        self._offsite = middleware_of(self._crawler, OffsiteMiddleware)

    def _request_scheduled(self, request: Request) -> None:
        self.flush()
        note = request.meta.get(HISTORY, {})
        if not request.url.startswith(WEB_PREFIXES):
            request.meta.pop(HISTORY, None)
            return
        if note.get("url") != request.url:
            key = self.key_of(request)
            if own_chain(request.meta) and note.get("key", key) != key:
                self._redirected(note["key"], request, key)
            request.meta[HISTORY] = note | {"key": key, "url": request.url}
        if not is_offsite(self._offsite, request, self._crawler.spider):
            self._scheduled = request

    def _request_dropped(self, request: Request) -> None:
        if request is self._scheduled:
            self._scheduled = None

    def _redirected(self, key: str, hop: Request, target: str) -> None:
        if record := self._session.get(key):
            is_permanent = permanence(hop.meta)[-1]
            record.outcome, record.location = REDIRECT, mask_passwords(hop.url)
            record.status = (hop.meta.get("redirect_reasons") or [""])[-1]
            self._session.note_target(key, record, target, is_permanent)

    def _response_received(self, response: Response, request: Request) -> None:
        self.flush()
        # Taken off, so that an inline download with a copy of this meta is not taken for the page.
        note = request.meta.pop(HISTORY, None)
        if not note or "key" not in note:
            return
        key = note["key"]
        cargo, asked_at = note.get("cargo", ""), note.get("at", 0)
        visit = _Visit(
            key, request.url, callback_name(request), cargo, asked_at, time(), response.status
        )
        self._visits[request] = visit
        if response.status >= 400:
            visit.has_failed = True
            self._fail(key, response.status)

    def _download_failed(self, request: Request, exception: Exception) -> None:
        self.flush()
        key = request.meta.pop(HISTORY, {}).get("key", "")
        if not isinstance(exception, IgnoreRequest):
            self._fail(key, type(exception).__name__)
        elif (record := self._session.get(key)) and record.outcome == QUEUED:
            record.outcome = SKIPPED
            self._session.put(key, record)

    def _item_scraped(self, response: object) -> None:
        if visit := self._visit_of(response):
            visit.passed += 1
            self._write_if_done(visit)

    def _item_dropped(self, response: object) -> None:
        if visit := self._visit_of(response):
            visit.dropped += 1
            self._write_if_done(visit)

    def _error(self, response: object, failure: Any) -> None:
        if (visit := self._visit_of(response)) and not visit.has_failed:
            visit.has_failed = True
            self._fail(visit.key, type(failure.value).__name__)

    def _fail(self, key: str, status: int | str) -> None:
        if (record := self._session.get(key)) is None:
            return
        self._session.count("failed", record.outcome != FAILED)
        if status in NOT_THERE and record.is_present:
            record.gone_run = self._session.run
            self._session.count("gone")
        record.outcome, record.status, record.had_at = FAILED, status, 0
        record.location, record.target, record.is_alias = "", "", False
        self._session.put(key, record)

    def _write_if_done(self, visit: _Visit) -> None:
        if max(visit.yielded, visit.passed) > 1:
            self._session.note_list_callback(visit.callback, visit.url)
        is_done = visit.has_ended and visit.passed + visit.dropped >= visit.yielded
        if not is_done or visit.has_failed or visit.is_written:
            return
        visit.is_written = True
        # What the page links to has to be on record before the page is.
        self.flush()
        if (record := self._session.get(visit.key)) is None:
            return
        if record.outcome == PAGE:
            # The run has read it before. If that gave something else, it is always read.
            if (record.callback, record.digest) != (visit.callback, visit.digest):
                record.had_at = 0
        else:
            self._note_change(record, visit.digest)
            record.outcome, record.status = PAGE, visit.status
            record.items, record.digest, record.identity = (
                visit.passed,
                visit.digest,
                visit.identity,
            )
            record.callback, record.cargo = visit.callback, visit.cargo
            record.had_at = 0 if visit.dropped or visit.status >= 300 else visit.arrived_at
            record.had_by, record.read_run = self._session.name, self._session.run
            record.location, record.target, record.is_alias = "", "", False
            record.is_item_page |= visit.yielded > 0
        self._session.put(visit.key, record)

    def _note_change(self, record: Record, digest: str) -> None:
        if not record.is_present:
            record.new_run, record.gone_run = self._session.run, 0
            self._session.count("new")
        elif record.digest != digest:
            record.changed_run = self._session.run
            self._session.count("changed")
        else:
            self._session.count("unchanged")
