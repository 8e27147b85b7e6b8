"""Writing into the history what becomes of each request of a crawl."""

import re
from collections import Counter
from time import time
from urllib.parse import unquote

from scrapy import Request
from scrapy.http import Headers, Response

from ..observe.facts import RequestFacts
from ..observe.queueing import Queueing
from ..observe.values import IN_BULK, PayloadDigests, Value
from ..observe.visit import Ending, Reader, Visit
from ..observe.visits import Visits
from ..runtime.clock import without_now
from ..runtime.meta import HISTORY, REPLAY, own_chain, permanence
from ..runtime.recent import RecentSet
from ..settings import Config
from ..urls.keys import key_of
from ..urls.masking import mask_keys
from ..urls.whatwg import WEB_PREFIXES
from .callbacks import Callbacks
from .copies import REPLAYED
from .notes import Note, Variants, asked_by, note_of
from .record import HELD, PAGE, QUEUED, SKIPPED, Record
from .result import Result, as_in_release_0_3, difference, result_of
from .session import Session
from .verdict import EMPTIED, FAILED, GONE, UNCHANGED, Evidence, Verdict, verdict

_MAX_URLS_REMEMBERED = 100_000
_ROOT_OF_A_LIST = re.compile(rb"<(urlset|sitemapindex|rss|feed)[\s>]")


class Recorder(Reader):
    waits_for_pipelines = True

    def __init__(
        self,
        config: Config,
        session: Session,
        callbacks: Callbacks,
        queueing: Queueing,
        visits: Visits,
        default_headers: Headers,
    ) -> None:
        self._config, self._session, self._callbacks = config, session, callbacks
        self._visits, self._variants = visits, Variants(default_headers)
        #: Has the last request recorded as queued.
        self.flush = queueing.flush
        self._digests: tuple[Visit | None, PayloadDigests] = None, PayloadDigests()
        self._asked_for = RecentSet(_MAX_URLS_REMEMBERED)
        #: For the summary: how many pages were compared, and on how many each field has changed.
        self.compared = 0
        self.changed_fields: Counter[str] = Counter()
        self.cached_copies = self.missing_copies = 0
        self.doubtful_example: tuple[str, str] | None = None
        queueing.subscribe(self)

    def find(self, key: str, url: str) -> Record | None:
        """Under other flags, the key may have stood for another page."""
        record = self._session.get(key)
        if record is None or record.url == url:
            return record
        flags = self._config.domains.for_url(url)
        is_same = key_of(mask_keys(record.url), flags) == key_of(mask_keys(url), flags)
        return record if is_same else None

    def fetch_began(self, facts: RequestFacts) -> None:
        self.flush()

    def link_found(self, link: RequestFacts, page: Visit | None) -> None:
        parent = note_of(page.meta) if page else {}
        payload = self._digests_for(page).of(link) if link.payload else ""
        note = {"parent": parent.get("key", ""), "cargo": payload, "at": time()}
        if jar := parent.get("jar"):
            note["jar"] = jar
        link.request.meta[HISTORY] = note

    def _digests_for(self, page: Visit | None) -> PayloadDigests:
        if page is None or self._digests[0] is not page:
            self._digests = page, PayloadDigests(ignored=self._config.ignored_fields)
        return self._digests[1]

    def request_scheduled(self, request: Request, is_offsite: bool) -> None:
        meta, url = request.meta, request.url
        if not url.startswith(WEB_PREFIXES):
            meta.pop(HISTORY, None)
        elif url in (note_of(meta).get("url"), note_of(meta).get("via")):
            return
        elif replaced := self._note_of_the_replaced(request):
            meta[HISTORY] = {**replaced, "via": url}
        else:
            # A hop goes on with what its first request was yielded with.
            note = {k: v for k, v in meta.get(HISTORY, {}).items() if k not in ("via", "is_fresh")}
            if "variant" not in note:
                note |= self._variants.of(request, note.get("jar", []))
            meta[HISTORY] = note | {"key": self._session.key_of(request), "url": url}

    def request_decided(self, request: Request, is_accepted: bool) -> None:
        if not (is_accepted and (note := note_of(request.meta))):
            return
        self._asked_for.add(request.url)
        record = self.find(note["key"], note["url"]) or Record("")
        if not record.is_met_in(self._session.run):
            record.met(self._session.run, note.get("parent", ""), self._session.scope)
        elif record.outcome == SKIPPED:
            # Learning has taken back that it is another page's spelling.
            record.unmerged()
        elif record.held_as:
            self._session.count("held", -(not record.is_alias))
        else:
            return
        record.queued(mask_keys(note["url"]))
        self._session.put(note["key"], record)

    def note_same_page(self, request: Request, url: str) -> None:
        """Learning skips *request* for *url*, which it cannot do in a run that holds that page."""
        key = note_of(request.meta).get("key", "")
        if record := self._session.get(key):
            record.merged(self._session.key_of(request.replace(url=url)), self._session.name)
            self._session.put(key, record)

    def visit_ended(self, visit: Visit) -> None:
        # What the page links to has to be on record before the page is.
        self.flush()
        note = note_of(visit.meta)
        if not (note and (record := self._session.get(note["key"]))):
            return
        self._note_unqueued_links(visit)
        if max(len(visit.items), visit.passed) > 1:
            self._callbacks.gave_several_items(visit.facts.callback, note["url"])
        if not record.is_met_in(self._session.run):
            record.met(self._session.run, note.get("parent", ""), self._session.scope)
        if visit.hop:
            self._redirected(record, note, visit, visit.hop)
        elif visit.ending in (Ending.ANSWERED, Ending.FAILED):
            self._answered(record, note, visit)
        elif record.outcome == QUEUED:
            record.skipped()
        else:
            return
        self._session.put(note["key"], record)

    def _note_of_the_replaced(self, request: Request) -> Note | None:
        """A downloader middleware may have sent a request on under another URL."""
        own = request.meta.get(HISTORY)
        if own_chain(request.meta) or (own and "key" not in own):
            return None
        for earlier in self._visits.unanswered():
            note = note_of(earlier.meta)
            if note and (note is own or f"={earlier.url}&" in f"{unquote(request.url)}&"):
                return note
        return None

    def _note_unqueued_links(self, visit: Visit) -> None:
        """A link that a filter drops has still been asked for, so its page is not gone."""
        for request, _, _ in visit.links:
            if self._asked_for.add(request.url) and request.url.startswith(WEB_PREFIXES):
                record = self._session.get(key := self._session.key_of(request))
                if record and not record.is_met_in(self._session.run):
                    record.unreached(self._session.run)
                    self._session.put(key, record)

    def _redirected(self, record: Record, note: Note, visit: Visit, hop: Request) -> None:
        target = self._session.key_of(hop) if hop.url.startswith(WEB_PREFIXES) else note["key"]
        if visit.meta.get(REPLAY, {}).get("is_replayed"):
            record.held("", note.get("variant", ""))
        elif target != note["key"]:
            status = (hop.meta.get("redirect_reasons") or [""])[-1]
            # The cache notes the time of each copy that it has.
            is_cached = "cache_timestamp" in visit.meta and not visit.site_status
            is_permanent = permanence(hop.meta)[-1] and not is_cached
            record.redirected(target, mask_keys(hop.url), status, is_permanent, self._session.name)
            record.asked(asked_by(visit.facts, note), False, _copy_of(visit))

    def _answered(self, record: Record, note: Note, visit: Visit) -> None:
        session, flags = self._session, visit.response.flags if visit.response else []
        page = self._evidence(record, note, visit)
        found = verdict(page)
        if visit.meta.get(REPLAY, {}).get("is_fresh") and REPLAYED not in flags:
            self.missing_copies += 1
        if found.news in (FAILED, GONE):
            session.count(FAILED, record.outcome != FAILED)
            session.count(GONE, found.news == GONE and record.is_present)
            record.failed(
                session.run, page.status if page.status >= 400 else visit.error, found.news
            )
            self._make_the_parent_due(record)
        elif record.read_run == session.run and record.outcome == PAGE:
            # The run has read it before. If that gave something else, it is always read.
            if (record.callback, record.digest) != (visit.facts.callback, page.now.digest):
                record.became_due()
        elif REPLAYED in flags:
            self._replayed(record, note, page)
        elif found == Verdict():
            self.cached_copies += "cached" in flags
            session.count(UNCHANGED, page.status == 304)
            record.unread(page.status, bool(visit.items))
        else:
            self._read(record, note, visit, page, found)

    def _make_the_parent_due(self, record: Record) -> None:
        """Its replayed copy may have an outdated link, or lack the cookie that the page needs."""
        parent = self._session.get(record.parent)
        if parent and parent.outcome == HELD and not record.is_missing:
            parent.became_due()
            self._session.put(record.parent, parent)

    def _replayed(self, record: Record, note: Note, page: Evidence) -> None:
        """The spider may have changed, and the links to the item's files may have expired."""
        record.held("", note.get("variant", ""))
        if not page.has_arrived:
            record.forgotten()
        if page.now.is_bare or not page.now.items:
            record.emptied(self._session.run)
            self.doubtful_example = record.url, EMPTIED
        self._session.count("doubtful" if record.doubt_in(self._session.run) else "replayed")

    def _read(
        self, record: Record, note: Note, visit: Visit, page: Evidence, found: Verdict
    ) -> None:
        session, facts = self._session, visit.facts
        # A retry has dont_filter, whatever its first request had.
        is_unfiltered = facts.dont_filter and "retry_times" not in visit.meta and "via" not in note
        may_be_held = "cargo" in note and not (is_unfiltered and note.get("parent"))
        is_always_fetched = not (may_be_held and (facts.is_ordinary or "via" in note))
        identity = visit.items[0].identity if visit.items else ""
        record.asked(asked_by(facts, note), is_always_fetched, _copy_of(visit))
        record.read(session.run, session.name, page, identity, visit.ended_at)
        record.judged(found)
        session.count(found.news)
        if found.doubt:
            session.count("doubtful")
            self.doubtful_example = record.url, found.doubt
        elif page.before and not page.before.is_from_release_0_3 and page.now.items:
            self.compared += 1
            if change := difference(page.before, page.now):
                # Where rows come and go, all their fields change.
                is_whole = len(change.fields) >= len(page.now.fields) and page.now.items > 1
                names = [name for name, texts in change.fields.items() if None not in texts]
                self.changed_fields.update([] if is_whole else names)

    def _evidence(self, record: Record, note: Note, visit: Visit) -> Evidence:
        before = record.last_reported(self._session.delivered_run)
        if (response := visit.response) is None:
            return Evidence(before=before, has_error=True)
        items = [item.values for item in visit.items]
        if visit.payload:
            # An item that the request has carried may have the time of its list.
            at = note.get("at", 0)
            items = [tuple((path, without_now(text, at)) for path, text in one) for one in items]
        now = result_of(items, note["url"], visit.carried, self._config.ignored_fields)
        if before and before.is_from_release_0_3 and _is_as_before(before, now, items):
            before = now
        is_a_copy = "cached" in response.flags
        return Evidence(
            now,
            before,
            # A cache may answer in place of a site that is down.
            visit.site_status if is_a_copy and visit.site_status >= 400 else response.status,
            has_error=bool(visit.error),
            is_read=visit.is_read
            and not _is_cut_off(response)
            and (not is_a_copy or visit.site_status == 304),
            has_arrived=visit.passed >= len(items) and not (visit.dropped or visit.lacks_files),
            same_doubt=record.doubt_that_stays(now),
        )


def _is_cut_off(response: Response) -> bool:
    """Scrapy reads half a sitemap without an error."""
    root = _ROOT_OF_A_LIST.search(response.body, 0, 1000)
    lacks_its_end = root is not None and response.body.rfind(b"</" + root[1]) < 0
    return lacks_its_end or not {"dataloss", "download_stopped"}.isdisjoint(response.flags)


def _is_as_before(before: Result, now: Result, items: list[tuple[Value, ...]]) -> bool:
    """The digest of release 0.3 also changes with the order of rows and with ignored fields."""
    is_in_bulk = any(text.startswith(IN_BULK) for values in items for _, text in values)
    cannot_tell = before.items == now.items and (now.items > 1 or bool(now.ignored) or is_in_bulk)
    return cannot_tell or before.digest == as_in_release_0_3(items)


def _copy_of(visit: Visit) -> str:
    return str(visit.meta.get(REPLAY, {}).get("stored", ""))
