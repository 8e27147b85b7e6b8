"""Turning the downloads of a crawl, and what its spider yields, into fetches."""

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from ...core.meta import note_key, permanence
from ...core.pages.refresh import refresh_of
from ...core.recent import RecentSet
from ...core.urls.domains import Domains
from ...core.urls.redirects import location_target
from ...core.urls.whatwg import WEB_PREFIXES, join
from ...watch.facts import PARENT, PROBE, RequestFacts
from ...watch.values import digest_of, shortened, values_of
from ...watch.visit import REPLAYED, Ending, Reader, Visit
from ...watch.visits import method_and_body
from ..pages.fetch import End, Fetch, Yields, end_of
from ..pages.reading import MAX_URL_LENGTH, Snapshot
from ..rules.proposals import Rule
from .probes import arguments_to_repeat
from .site import Site
from .sites import Sites

_MAX_UNCOMPARED = 1000
_MAX_URLS_MET = 100_000
#: A digest of the headers and cookies that the spider gave the request.
_MANNER = note_key("manner")


class Listener:
    """Is told of each fetch as it begins, when it has been weighed, and before it is forgotten."""

    def fetch_started(self, site: Site, fetch: Fetch) -> None: ...

    def fetch_weighed(self, site: Site, fetch: Fetch, rules: set[Rule]) -> None: ...

    def fetch_forgotten(self, site: Site, fetch: Fetch) -> None: ...


class Collector(Reader):
    """Makes a :class:`Fetch` of each visit, and has its site weigh that."""

    compares_links = True

    def __init__(self, crawler: Crawler, domains: Domains) -> None:
        self._crawler = crawler
        self._listeners: list[Listener] = []
        self.sites = Sites(domains, self._forget)
        #: How many pages were old copies, which may differ from today's.
        self.replays = 0
        self.urls_met = RecentSet(_MAX_URLS_MET)
        crawler.signals.connect(self._request_scheduled, signals.request_scheduled)

    def subscribe(self, listener: Listener) -> None:
        self._listeners.append(listener)

    def describe(self, facts: RequestFacts) -> Fetch:
        request, meta = facts.request, facts.request.meta
        fetch = Fetch(facts.url, parent=meta.get(PARENT), depth=meta.get("depth", 0))
        fetch.is_probe, fetch.is_plain = PROBE in meta, not facts.payload
        if fetch.is_probe:
            fetch.callback, fetch.variant = meta[PROBE]
        else:
            is_filtered = not facts.dont_filter or "retry_times" in meta
            fetch.callback = facts.callback + _manner(request) if is_filtered else ""
            fetch.variant = self._variant(request)
        fetch.sent_with = arguments_to_repeat(request)
        return fetch

    def fetch_began(self, facts: RequestFacts) -> None:
        if _is_watched(facts) and (site := self.sites.begin(fetch := self.describe(facts))):
            for listener in self._listeners:
                listener.fetch_started(site, fetch)

    def visit_ended(self, visit: Visit) -> None:
        yields, response = self._yields(visit), visit.response
        self.replays += response is not None and REPLAYED in response.flags
        is_fetched = visit.ending is not Ending.SKIPPED and _is_watched(visit.facts)
        if not (found := is_fetched and self.sites.find(visit.facts.url)):
            return
        site, fetch = found
        if fetch.end is not End.PENDING:
            if PROBE in visit.meta and response and response.status < 300:
                site.learn_from_second_fetch(fetch, Snapshot.of(response, visit.ended_at))
            return
        end, fetch.target = _end_of(visit, fetch.is_probe)
        if end is End.PAGE and response:
            fetch.snapshot = Snapshot.of(response, visit.ended_at)
            if not fetch.is_probe:
                fetch.packed_yields, fetch.item_digest = yields.packed(), digest_of(yields.values)
        self.weigh(site, fetch, end)

    def weigh(self, site: Site, fetch: Fetch, end: End) -> None:
        fetch.end = end
        rules = site.weigh(fetch)
        for listener in self._listeners:
            listener.fetch_weighed(site, fetch, rules)
        self.sites.count_bytes(fetch)

    def _forget(self, site: Site, fetch: Fetch) -> None:
        for listener in self._listeners:
            listener.fetch_forgotten(site, fetch)

    def _yields(self, visit: Visit) -> Yields:
        yields = Yields([("carried", visit.payload)], [])
        for item in visit.items:
            yields.values.extend([("", "an item"), *item.values])
        for request, is_duplicate, purpose, _ in visit.links:
            url = request.url.partition("#")[0]
            is_new = not is_duplicate and self.urls_met.add(url)
            if url.startswith(WEB_PREFIXES) and len(url) <= MAX_URL_LENGTH:
                yields.requests.append((url, purpose, is_new))
            else:
                yields.values.append(("request", shortened(f"{url} {purpose}")))
        return yields

    def _variant(self, request: Request) -> str:
        fingerprinter = self._crawler.request_fingerprinter
        if getattr(fingerprinter, "hashes_like_scrapy", False):
            return ""
        assert fingerprinter
        return fingerprinter.fingerprint(request.replace(url="http://variant.invalid/")).hex()

    def _request_scheduled(self, request: Request) -> None:
        if (request.method != "GET" or request.body) and not request.dont_filter:
            site = self.sites.site_of(request.url)
            if site and len(site.uncompared) < _MAX_UNCOMPARED:
                site.uncompared.add((request.url, method_and_body(request)))


def _is_watched(facts: RequestFacts) -> bool:
    is_a_page = facts.is_for_a_page or PROBE in facts.request.meta
    is_usable = len(facts.url) <= MAX_URL_LENGTH and join(facts.url) is not None
    return is_a_page and facts.is_ordinary and is_usable


def _end_of(visit: Visit, is_probe: bool) -> tuple[End, str | None]:
    """Return how the fetch has ended, and where it redirects to."""
    if (hop := visit.hop) and hop.url.startswith(WEB_PREFIXES):
        return End.MOVED if permanence(hop.meta)[-1] else End.TEMPORARILY_MOVED, hop.url
    if (response := visit.response) is None:
        # If robots.txt forbids a linked spelling, a rule could merge the allowed one into it.
        is_refused = visit.ending is Ending.IGNORED and not is_probe
        return End.BROKEN if is_refused else End.TRANSIENT, None
    if target := _redirect_target(response, is_probe=is_probe):
        return End.MOVED if response.status in (301, 308) else End.TEMPORARILY_MOVED, target
    end = end_of(response.status)
    return End.TRANSIENT if end is End.PAGE and not (visit.is_read or is_probe) else end, None


def _manner(request: Request) -> str:
    """Taken before Scrapy adds headers of its own, and kept for the retries and redirects."""
    if _MANNER not in request.meta:
        headers = {k: v for k, v in request.headers.items() if k not in (b"Referer", b"User-Agent")}
        parts = headers, request.cookies, request.meta.get("cookiejar")
        is_usual = parts in (({}, {}, None), ({}, [], None))
        digest = "" if is_usual else digest_of(values_of(parts))
        request.meta[_MANNER] = digest and f", with the headers and cookies {digest}"
    return str(request.meta[_MANNER])


def _redirect_target(response: Response, *, is_probe: bool) -> str | None:
    target = None
    if 300 <= response.status < 400 and (header := response.headers.get("Location")):
        target = location_target(header, response.url)
    elif is_probe and isinstance(response, HtmlResponse) and (refresh := refresh_of(response)):
        target = refresh.url
    is_elsewhere = target and target.startswith(WEB_PREFIXES) and target != join(response.url)
    return target if is_elsewhere else None
