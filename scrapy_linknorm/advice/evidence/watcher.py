"""Turning the downloads of a crawl, and what its spider yields, into fetches."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha1
from typing import Any

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK

from ...dedupe.fingerprinter import LinkNormFingerprinter
from ...observe.values import (
    CargoDigests,
    callback_name,
    carried,
    digest_of,
    own_urls,
    shortened,
    values_of,
)
from ...pages.context import Context
from ...pages.refresh import refresh_of
from ...report.reporter import SAME_KEY
from ...request import is_deliberate
from ...runtime.meta import MANNER, PARENT, PROBE, exemption, own_chain, permanence
from ...runtime.recent import RecentSet
from ...signals import link_merged
from ...urls.masking import quoted
from ...urls.redirects import location_target
from ...urls.whatwg import WEB_PREFIXES, join
from ..pages.fetch import End, Fetch, Yields, end_of
from ..pages.reading import MAX_URL_LENGTH, Snapshot
from ..rules.proposals import Rule
from .probes import arguments_to_repeat
from .site import Site
from .sites import Sites

logger = logging.getLogger(__name__)

_MAX_WITH_THE_SPIDER = 1000
_MAX_UNCOMPARED = 1000
_MAX_URLS_MET = 100_000
#: Past this many, what a page yields is kept as one digest.
_MAX_YIELDS = 10_000


def is_watched(request: Request) -> bool:
    """Whether *request* is a GET for a page, unlike those for robots.txt and media."""
    if request.method != "GET" or request.body or len(request.url) > MAX_URL_LENGTH:
        return False
    is_page = request.callback is not NO_CALLBACK or PROBE in request.meta
    is_web = (join(request.url) or "").startswith(WEB_PREFIXES)
    return is_page and is_web and not exemption(request.meta)


@contextmanager
def harmless(url: str) -> Iterator[None]:
    """The crawl must get its page even if no evidence can be taken from it."""
    try:
        yield
    except Exception:
        logger.exception("No evidence could be taken from %s", quoted(url))


class Watcher:
    def __init__(self, context: Context) -> None:
        self.sites = Sites(context.config.domains)
        #: Told of each fetch as it begins, and once it has been weighed for these rules.
        self.on_begin: Callable[[Site, Fetch], None] = lambda site, fetch: None
        self.on_answer: list[Callable[[Site, Fetch, set[Rule]], None]] = []
        self._crawler = context.crawler
        # The pages whose callbacks have not ended yet.
        self._with_the_spider: dict[Request | None, tuple[Fetch, Yields]] = {}
        self._cargo = CargoDigests(masks_own_url=True)
        self.urls_met = RecentSet(_MAX_URLS_MET)
        context.witnesses.append(self)
        context.crawler.signals.connect(self._request_scheduled, signals.request_scheduled)
        context.crawler.signals.connect(self._spider_error, signals.spider_error)
        context.crawler.signals.connect(self._link_merged, link_merged)

    def describe(self, request: Request) -> Fetch:
        meta = request.meta
        fetch = Fetch(request.url, parent=meta.get(PARENT), depth=meta.get("depth", 0))
        fetch.is_probe, fetch.is_plain = PROBE in meta, not carried(request)
        if fetch.is_probe:
            fetch.callback, fetch.variant = meta[PROBE]
        else:
            is_filtered = not request.dont_filter or "retry_times" in meta
            fetch.callback = callback_name(request) + _manner(request) if is_filtered else ""
            fetch.variant = self._variant(request)
        return fetch

    def begin(self, request: Request) -> None:
        fetch = self.describe(request)
        fetch.sent_with = arguments_to_repeat(request)
        if site := self.sites.begin(fetch):
            self.on_begin(site, fetch)

    def response(self, request: Request, response: Response) -> None:
        if not (found := self.sites.find(request.url)):
            return
        site, fetch = found
        if fetch.end is not End.PENDING:
            if PROBE in request.meta and response.status < 300:
                site.learn_from_second_fetch(fetch, Snapshot.of(response))
        elif target := _redirect_target(response, is_probe=fetch.is_probe):
            self._redirected(request.url, target, response.status in (301, 308))
        elif (end := end_of(response.status)) is not End.PAGE:
            self.answered(fetch, end)
        elif fetch.is_probe:
            fetch.snapshot = Snapshot.of(response)
            self.answered(fetch, End.PAGE)
        else:
            fetch.snapshot = Snapshot.of(response)
            cargo = ("carried", self._cargo.of(request, response))
            self._with_the_spider[request] = fetch, Yields([cargo], [])
            if len(self._with_the_spider) > _MAX_WITH_THE_SPIDER:
                self._give_up_on(next(iter(self._with_the_spider)))

    def failure(self, request: Request, exception: Exception) -> None:
        if found := self.sites.find(request.url):
            # If robots.txt forbids a linked spelling, a rule could merge the allowed one into it.
            is_refused = isinstance(exception, IgnoreRequest) and not found[1].is_probe
            self.answered(found[1], End.BROKEN if is_refused else End.TRANSIENT)

    def saw_item(self, response: Response, item: Any) -> None:
        if found := self._with_the_spider.get(response.request):
            values = found[1].values
            values += [("", "an item"), *values_of(item, own_urls(response))]
            if len(values) > _MAX_YIELDS:
                values[:] = [("", digest_of(values))]

    def saw_request(self, response: Response, request: Request, is_duplicate: bool) -> None:
        url = request.url.partition("#")[0]
        is_new = self.urls_met.add(url) and not is_duplicate
        if found := self._with_the_spider.get(response.request):
            more = self._cargo.of(request, response)
            if is_deliberate(request.method, request.body, request.dont_filter):
                more += _method_and_body(request)
            how = callback_name(request), more
            if url.startswith(WEB_PREFIXES) and len(url) <= MAX_URL_LENGTH:
                found[1].requests.append((url, how, is_new))
            else:
                found[1].values.append(("request", shortened(f"{url} {how}")))

    def saw_end(self, response: Response) -> None:
        if found := self._with_the_spider.pop(response.request, None):
            fetch, yields = found
            fetch.packed_yields, fetch.item_digest = yields.packed(), digest_of(yields.values)
            self.answered(fetch, End.PAGE)

    def give_up_on_the_spider(self) -> None:
        """When the crawl is idle, a callback that has not ended never will."""
        for request in list(self._with_the_spider):
            self._give_up_on(request)

    def answered(self, fetch: Fetch, end: End) -> None:
        found = self.sites.find(fetch.url)
        if found and found[1] is fetch and fetch.end is End.PENDING:
            fetch.end = end
            with harmless(fetch.url):
                rules = found[0].weigh(fetch)
                for listener in self.on_answer:
                    listener(found[0], fetch, rules)
            self.sites.count_bytes(fetch)

    def _give_up_on(self, request: Request | None) -> None:
        if found := self._with_the_spider.pop(request, None):
            self.answered(found[0], End.TRANSIENT)

    def _spider_error(self, response: object) -> None:
        self._give_up_on(getattr(response, "request", None))

    def _variant(self, request: Request) -> str:
        fingerprinter = self._crawler.request_fingerprinter
        if isinstance(fingerprinter, LinkNormFingerprinter) and fingerprinter.hashes_like_scrapy:
            return ""
        assert fingerprinter
        return fingerprinter.fingerprint(request.replace(url="http://variant.invalid/")).hex()

    def _redirected(self, url: str, target: str, is_permanent: bool) -> None:
        found = self.sites.find(url)
        if found and found[1].end is End.PENDING:
            found[1].target = target
            self.answered(found[1], End.MOVED if is_permanent else End.TEMPORARILY_MOVED)

    def _request_scheduled(self, request: Request) -> None:
        if (request.method != "GET" or request.body) and not request.dont_filter:
            site = self.sites.site_of(request.url)
            if site and len(site.uncompared) < _MAX_UNCOMPARED:
                site.uncompared.add((request.url, _method_and_body(request)))
        # Redirects never reach process_response, and the dupefilter may end them.
        if (chain := own_chain(request.meta)) and is_watched(request):
            self._redirected(chain[-1], request.url, permanence(request.meta)[-1])

    def _link_merged(self, request: Request, reason: str) -> None:
        site = self.sites.site_of(request.url) if reason != SAME_KEY else None
        if site and site.has_room_for_merged(reason) and is_watched(request):
            fetch = self.describe(request)
            fetch.sent_with = arguments_to_repeat(request)
            if all(fetch.url != known.url for known in site.merged[reason]):
                site.merged[reason].append(fetch)


def _manner(request: Request) -> str:
    """Taken before Scrapy adds headers of its own, and kept for the retries and redirects."""
    if MANNER not in request.meta:
        headers = {k: v for k, v in request.headers.items() if k not in (b"Referer", b"User-Agent")}
        parts = headers, request.cookies, request.meta.get("cookiejar")
        is_usual = parts in (({}, {}, None), ({}, [], None))
        digest = "" if is_usual else digest_of(values_of(parts))
        request.meta[MANNER] = digest and f", with the headers and cookies {digest}"
    return str(request.meta[MANNER])


def _method_and_body(request: Request) -> str:
    return f"{request.method} {sha1(request.body).hexdigest()}"


def _redirect_target(response: Response, *, is_probe: bool) -> str | None:
    target = None
    if 300 <= response.status < 400 and (header := response.headers.get("Location")):
        target = location_target(header, response.url)
    elif is_probe and isinstance(response, HtmlResponse) and (refresh := refresh_of(response)):
        target = refresh.url
    is_elsewhere = target and target.startswith(WEB_PREFIXES) and target != join(response.url)
    return target if is_elsewhere else None
