"""Writing into the history what becomes of each request of a crawl."""

from collections import Counter
from time import time
from urllib.parse import unquote

from scrapy import Request
from scrapy.http import Headers

from ..core.meta import own_chain, permanence
from ..core.recent import RecentSet
from ..core.urls.keys import key_of
from ..core.urls.masking import masked, without_digests
from ..core.urls.whatwg import WEB_PREFIXES
from ..watch.facts import RequestFacts
from ..watch.queueing import Queueing
from ..watch.values import PayloadDigests
from ..watch.visit import REPLAYED, Ending, Reader, Visit
from ..watch.watch import Watch
from .callbacks import Callbacks
from .chains import Referrers
from .copies import REPLAY
from .notes import HISTORY, RECRAWL_AFTER, Note, Variants, asked_by, note_of
from .record import HELD, PAGE, QUEUED, SKIPPED, PageRecord
from .result import difference
from .runs import DAYS_AWAITED, DAYS_KEPT, DEAD, MICROSECONDS_A_DAY
from .session import Session
from .verdict import EMPTIED, FAILED, GONE, NOT_THERE, UNCHANGED, Evidence, Verdict, verdict
from .yields import altered_fields, evidence_of, has_given_all, is_failed_replay, links_of

_MAX_URLS_REMEMBERED = 100_000


class Recorder(Reader):
    """Reads each visit, has its page judged, and updates the page's record."""

    waits_for_pipelines = True

    def __init__(self, watch: Watch, session: Session, callbacks: Callbacks) -> None:
        crawler = watch.plugin.crawler
        self._watch, self._session, self._callbacks = watch, session, callbacks
        self._domains = watch.plugin.config.domains
        self._variants = Variants(Headers(crawler.settings.getdict("DEFAULT_REQUEST_HEADERS")))
        #: Has the last request recorded as queued.
        self.flush = Queueing(crawler, self).flush
        self._digests: tuple[Visit | None, PayloadDigests] = None, PayloadDigests()
        self._asked_for = RecentSet(_MAX_URLS_REMEMBERED)
        self.referrers = Referrers()
        #: For the summary: how many pages were compared, and on how many each field has changed.
        self.compared = 0
        self.changed_fields: Counter[str] = Counter()
        #: Of those fields, release 0.4 has kept texts that it should not have.
        self.altered_fields: set[str] = set()
        self.cached_copies = self.missing_copies = 0
        self.doubtful_example: tuple[str, str] | None = None

    def find(self, key: str, url: str) -> PageRecord | None:
        """Under other flags, the key may have stood for another page."""
        record = self._session.get(key)
        if record is None or record.url == url:
            return record
        flags = self._domains.for_url(url)
        known, own = (key_of(without_digests(masked(one)), flags) for one in (record.url, url))
        return record if known == own else None

    def fetch_began(self, facts: RequestFacts) -> None:
        self.flush()

    def download_ended(self, request: Request) -> None:
        # An inline download with a copy of this meta must not be taken for the page.
        for key in (HISTORY, REPLAY):
            request.meta.pop(key, None)

    def link_found(self, link: RequestFacts, page: Visit | None) -> None:
        # A start request may be skipped only if its own meta says for how long.
        if page is None and link.request.meta.get(RECRAWL_AFTER) is None:
            return
        parent = note_of(page.meta) if page else {}
        payload = self._digests_for(page).of(link) if link.payload else ""
        note = {"parent": parent.get("key", ""), "cargo": payload, "at": time()}
        if cookies := parent.get("cookies"):
            note["cookies"] = cookies
        link.request.meta[HISTORY] = note

    def _digests_for(self, page: Visit | None) -> PayloadDigests:
        if page is None or self._digests[0] is not page:
            self._digests = page, PayloadDigests(ignored=self._watch.ignored_fields)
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
                note |= self._variants.of(request, note.get("cookies", []))
            meta[HISTORY] = note | {"key": self._session.key_of(request), "url": url}

    def request_decided(self, request: Request, is_accepted: bool) -> None:
        if not (is_accepted and (note := note_of(request.meta))):
            return
        self._asked_for.add(request.url)
        record = self.find(note["key"], note["url"]) or PageRecord("")
        if not record.is_met_in(self._session.run):
            record.met(self._session.run, note.get("parent", ""), self._session.scope)
        elif record.outcome == SKIPPED:
            # A skipper has taken back that it is another page's spelling.
            if record.is_alias and not record.location:
                record.stored_at, record.target, record.is_alias = 0, "", False
        elif record.held_as:
            self._session.count("held", -(not record.is_alias))
        else:
            return
        record.url, record.outcome, record.held_as = masked(note["url"]), QUEUED, ""
        self._session.put(note["key"], record)

    def same_page(self, request: Request, url: str) -> None:
        """That skipper could not tell so in a run that holds the page at *url*."""
        key = note_of(request.meta).get("key", "")
        if record := self._session.get(key):
            target = self._session.key_of(request.replace(url=url))
            record.redirected(target, "", record.status, True, self._session.name)
            record.outcome = SKIPPED
            self._session.put(key, record)

    def visit_ended(self, visit: Visit) -> None:
        # What the page links to has to be on record before the page is.
        self.flush()
        note = note_of(visit.meta)
        if not (note and (record := self._session.get(note["key"]))):
            return
        self._note_unqueued_links(visit)
        self.referrers.note(visit)
        if max(len(visit.items), visit.passed) > 1:
            self._callbacks.gave_several_items(visit.facts.callback, note["url"])
        if not record.is_met_in(self._session.run):
            record.met(self._session.run, note.get("parent", ""), self._session.scope)
        if is_failed_replay(visit):
            record.forgotten()
            if has_given_all(visit, record):
                record.held("", note.get("variant", ""))
                self._session.count("replayed")
        elif visit.hop:
            self._redirected(record, note, visit, visit.hop)
        elif visit.ending in (Ending.ANSWERED, Ending.FAILED):
            self._answered(record, note, visit)
        elif record.outcome == QUEUED:
            record.outcome = SKIPPED
        else:
            return
        self._session.put(note["key"], record)

    def _note_of_the_replaced(self, request: Request) -> Note | None:
        """A downloader middleware may have sent a request on under another URL."""
        own = request.meta.get(HISTORY)
        if own_chain(request.meta) or (own and "key" not in own):
            return None
        for earlier in self._watch.unanswered():
            note = note_of(earlier.meta)
            if note and (note is own or f"={earlier.url}&" in f"{unquote(request.url)}&"):
                return note
        return None

    def _note_unqueued_links(self, visit: Visit) -> None:
        """A link that a filter drops has still been asked for, so its page is not gone."""
        for request, *_ in visit.links:
            if self._asked_for.add(request.url) and request.url.startswith(WEB_PREFIXES):
                record = self._session.get(key := self._session.key_of(request))
                if record and not record.is_met_in(self._session.run):
                    record.last.unreached = self._session.run
                    self._session.put(key, record)

    def _redirected(self, record: PageRecord, note: Note, visit: Visit, hop: Request) -> None:
        target = self._session.key_of(hop) if hop.url.startswith(WEB_PREFIXES) else note["key"]
        if visit.meta.get(REPLAY, {}).get("is_replayed"):
            record.held("", note.get("variant", ""))
        elif target != note["key"]:
            status = (hop.meta.get("redirect_reasons") or [""])[-1]
            # The cache notes the time of each copy that it has.
            is_cached = "cache_timestamp" in visit.meta and not visit.site_status
            is_permanent = permanence(hop.meta)[-1] and not is_cached
            record.redirected(target, masked(hop.url), status, is_permanent, self._session.name)
            record.asked = asked_by(visit.facts, note, self._session.scope)
            record.copy = _copy_of(visit)

    def _answered(self, record: PageRecord, note: Note, visit: Visit) -> None:
        session, flags = self._session, visit.response.flags if visit.response else []
        if record.result.has_raw_texts:
            self.altered_fields |= altered_fields(visit)
            is_dropped = len(visit.items) == 1 and visit.scraped is None
            record.forget_texts(record.result.texts.keys() if is_dropped else self.altered_fields)
        page = evidence_of(visit, record, session.delivered_run, self._watch.ignored_fields)
        found = verdict(page)
        if visit.meta.get(REPLAY, {}).get("is_fresh") and REPLAYED not in flags:
            self.missing_copies += 1
        if found.news in (FAILED, GONE):
            session.count(FAILED, record.outcome != FAILED)
            is_long_gone = record.last.gone < session.run - DAYS_AWAITED * MICROSECONDS_A_DAY
            is_dead = page.status in NOT_THERE and not record.is_present and is_long_gone
            session.counts[DEAD] += is_dead and record.outcome != FAILED
            session.count(GONE, found.news == GONE and record.is_present)
            if found.news == GONE:
                record.gone(session.run)
            record.failed(page.status if page.status >= 400 else visit.error)
            self._make_the_parent_due(record)
        elif record.last.read == session.run and record.outcome == PAGE:
            # The run has read it before. If that gave something else, it is always read.
            if (record.asked.callback, record.result.digest) != (
                visit.facts.callback,
                page.now.digest,
            ):
                record.became_due()
        elif REPLAYED in flags:
            self._replayed(record, note, page)
        elif found == Verdict():
            self.cached_copies += "cached" in flags
            session.count(UNCHANGED, page.status == 304)
            # It has answered in a manner that says nothing of what the site has now.
            record.outcome, record.status = SKIPPED, record.status or page.status
            record.is_item_page |= bool(visit.items)
        else:
            self._read(record, note, visit, page, found)

    def _make_the_parent_due(self, record: PageRecord) -> None:
        """Its replayed copy may have an outdated link, or lack the cookie that the page needs."""
        parent = self._session.get(record.parent)
        if parent and parent.outcome == HELD and not record.is_missing:
            parent.became_due()
            self._session.put(record.parent, parent)

    def _replayed(self, record: PageRecord, note: Note, page: Evidence) -> None:
        """The spider may have changed, and the links to the item's files may have expired."""
        record.held("", note.get("variant", ""))
        age = time() - record.stored_at if record.stored_at else 0
        self._session.oldest_replay = max(self._session.oldest_replay, age)
        if not page.has_arrived:
            record.forgotten()
        if page.now.is_bare:
            record.emptied(self._session.run)
            self.doubtful_example = record.url, EMPTIED
        self._session.count("doubtful" if record.doubt_in(self._session.run) else "replayed")

    def _read(
        self, record: PageRecord, note: Note, visit: Visit, page: Evidence, found: Verdict
    ) -> None:
        session, facts = self._session, visit.facts
        # A retry has dont_filter, whatever its first request had.
        is_unfiltered = facts.dont_filter and "retry_times" not in visit.meta and "via" not in note
        may_be_held = "cargo" in note and not (is_unfiltered and note.get("parent"))
        record.is_always_fetched = not (may_be_held and (facts.is_ordinary or "via" in note))
        record.identity = visit.items[0].identity if visit.items else ""
        record.asked, record.copy = asked_by(facts, note, session.scope), _copy_of(visit)
        record.links = links_of(visit) if record.copy else ""
        oldest_run = session.run - DAYS_KEPT * MICROSECONDS_A_DAY
        record.about_to_be_read(page.now, oldest_run)
        record.read(session.run, session.name, page, visit.ended_at)
        record.judged(found)
        if page.now.texts:
            # A pipeline that removes a field may be new.
            record.forget_texts(page.now.fields.keys() - page.now.texts.keys())
        session.count(found.news)
        if found.doubt:
            session.count("doubtful")
            self.doubtful_example = record.url, found.doubt
        elif page.before and page.now.items:
            self.compared += 1
            if change := difference(page.before, page.now):
                # Where rows come and go, all their fields change.
                is_whole = len(change.fields) >= len(page.now.fields) and page.now.items > 1
                in_both = page.before.fields.keys() & page.now.fields.keys()
                self.changed_fields.update([] if is_whole else in_both.intersection(change.fields))


def _copy_of(visit: Visit) -> str:
    return str(visit.meta.get(REPLAY, {}).get("stored", ""))
