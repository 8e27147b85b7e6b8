"""Writing into the history what becomes of each request of a crawl."""

from time import time

from scrapy import Request

from ..observe.facts import RequestFacts
from ..observe.queueing import Queueing
from ..observe.values import PayloadDigests, digest_of
from ..observe.visit import Ending, Reader, Visit
from ..runtime.clock import without_now
from ..runtime.meta import HISTORY, permanence
from ..settings import Config
from ..urls.keys import key_of
from ..urls.masking import mask_passwords
from ..urls.whatwg import WEB_PREFIXES
from .record import FAILED, HELD, NOT_THERE, PAGE, QUEUED, SKIPPED, Reading, Record
from .session import Session


class Recorder(Reader):
    def __init__(self, config: Config, session: Session, queueing: Queueing) -> None:
        self._config, self._session = config, session
        #: Has the last request recorded as queued.
        self.flush = queueing.flush
        self._digests: tuple[Visit | None, PayloadDigests] = None, PayloadDigests()
        queueing.subscribe(self)

    def find(self, key: str, url: str) -> Record | None:
        """Under other flags, the key may have stood for another page."""
        record, url = self._session.get(key), mask_passwords(url)
        if record is None or record.url == url:
            return record
        flags = self._config.domains.for_url(url)
        return record if key_of(record.url, flags) == key_of(url, flags) else None

    def link_found(self, link: RequestFacts, page: Visit) -> None:
        if self._digests[0] is not page:
            self._digests = page, PayloadDigests()
        parent = page.meta.get(HISTORY, {}).get("key", "")
        payload = self._digests[1].of(link)
        link.request.meta[HISTORY] = {"parent": parent, "cargo": payload, "at": time()}

    def request_scheduled(self, request: Request, is_offsite: bool) -> None:
        note = request.meta.get(HISTORY, {})
        if not request.url.startswith(WEB_PREFIXES):
            request.meta.pop(HISTORY, None)
        elif note.get("url") != request.url:
            request.meta[HISTORY] = note | {
                "key": self._session.key_of(request),
                "url": request.url,
            }

    def request_decided(self, request: Request, is_accepted: bool) -> None:
        if not (is_accepted and (note := request.meta.get(HISTORY))):
            return
        url, run = mask_passwords(request.url), self._session.run
        record = self.find(note["key"], request.url) or Record(url)
        if record.is_met_in(run):
            if record.outcome not in (HELD, SKIPPED):
                return
            self._session.count("held", -(record.outcome == HELD and not record.is_alias))
        record.queued(run, url, note.get("parent", ""))
        self._session.put(note["key"], record)

    def note_same_page(self, request: Request, url: str) -> None:
        """Learning skips *request* for *url*, which it cannot do in a run that holds that page."""
        key = request.meta.get(HISTORY, {}).get("key", "")
        if record := self._session.get(key):
            record.merged(self._session.key_of(request.replace(url=url)), self._session.name)
            self._session.put(key, record)

    def visit_ended(self, visit: Visit) -> None:
        # What the page links to has to be on record before the page is.
        self.flush()
        note = visit.meta.get(HISTORY, {})
        # An inline download may have a copy of its page's meta.
        if note.get("url") != visit.facts.url or not (record := self._session.get(note["key"])):
            return
        if max(len(visit.items), visit.passed) > 1:
            self._session.note_list_callback(visit.facts.callback, visit.facts.url)
        if visit.hop:
            self._redirected(record, note["key"], visit.hop)
        elif visit.ending in (Ending.IGNORED, Ending.SKIPPED):
            if record.outcome != QUEUED:
                return
            record.skipped()
        elif visit.response and visit.response.status >= 400:
            self._failed(record, visit.response.status)
        elif visit.error:
            self._failed(record, visit.error)
        elif visit.is_read and visit.passed + visit.dropped >= len(visit.items):
            self._read(record, _reading(visit))
        self._session.put(note["key"], record)

    def _redirected(self, record: Record, key: str, hop: Request) -> None:
        if hop.url.startswith(WEB_PREFIXES) and (target := self._session.key_of(hop)) != key:
            status = (hop.meta.get("redirect_reasons") or [""])[-1]
            is_permanent, location = permanence(hop.meta)[-1], mask_passwords(hop.url)
            record.redirected(target, location, status, is_permanent, self._session.name)

    def _failed(self, record: Record, status: int | str) -> None:
        self._session.count("failed", record.outcome != FAILED)
        self._session.count("gone", status in NOT_THERE and record.is_present)
        record.failed(self._session.run, status)

    def _read(self, record: Record, page: Reading) -> None:
        if record.outcome != PAGE:
            self._session.count(record.read(self._session.run, self._session.name, page))
        # The run has read it before. If that gave something else, it is always read.
        elif (record.callback, record.digest) != (page.callback, page.digest):
            record.became_due()


def _reading(visit: Visit) -> Reading:
    assert visit.response
    note, status, digest = visit.meta[HISTORY], visit.response.status, ""
    for item in visit.items:
        # An item that the request has carried may have the time of its list.
        values = [(path, without_now(text, note.get("at", 0))) for path, text in item.values]
        digest = digest_of([("", digest), *values])
    identity = visit.items[0].identity if visit.items else ""
    stored_at = 0 if visit.dropped or status >= 300 else visit.ended_at
    callback, payload = visit.facts.callback, note.get("cargo", "")
    return Reading(status, callback, payload, visit.passed, digest, identity, stored_at)
