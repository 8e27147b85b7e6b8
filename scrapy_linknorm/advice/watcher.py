"""Turning the downloads and the items of a crawl into visits."""

from collections.abc import Callable
from typing import Any

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.response import get_meta_refresh

from ..context import Context
from ..dedupe.fingerprinter import LinkNormFingerprinter
from ..meta import PARENT, exemption, own_chain, permanence
from ..report.reporter import SAME_KEY
from ..signals import link_merged
from ..urls.redirects import location_target
from ..urls.whatwg import WEB_PREFIXES, join
from .extracted import note_item, note_request
from .reading import Snapshot
from .site import Site
from .sites import Sites
from .visit import End, Visit, end_of

PROBE = "linknorm_probe"
_MAX_URL_LENGTH = 2083
_MAX_WITH_THE_SPIDER = 200


def is_watched(request: Request) -> bool:
    """Whether *request* is a plain GET for a page, unlike those for robots.txt and media."""
    if request.method != "GET" or request.body or len(request.url) > _MAX_URL_LENGTH:
        return False
    if exemption(request.meta):
        return False
    is_page = request.callback is not NO_CALLBACK or PROBE in request.meta
    return is_page and (join(request.url) or "").startswith(WEB_PREFIXES)


class Watcher:
    def __init__(self, context: Context, answered: Callable[[Site, Visit], None]) -> None:
        self.sites = Sites(context.config.domains)
        self._crawler = context.crawler
        self._answered = answered
        # Pages whose items are still to come.
        self._with_the_spider: dict[str, tuple[Site, Visit]] = {}
        context.witness = self
        context.crawler.signals.connect(self._request_scheduled, signals.request_scheduled)
        context.crawler.signals.connect(self._link_merged, link_merged)

    def flavor_of(self, request: Request) -> str:
        fingerprinter = self._crawler.request_fingerprinter
        if isinstance(fingerprinter, LinkNormFingerprinter) and fingerprinter.hashes_like_scrapy:
            return ""
        assert fingerprinter
        return fingerprinter.fingerprint(request.replace(url="http://flavor.invalid/")).hex()

    def begin(self, request: Request) -> tuple[Site, Visit] | None:
        is_probe = PROBE in request.meta
        if found := self.sites.begin_visit(request.url, is_probe=is_probe):
            site, visit = found
            visit.depth, visit.parent = request.meta.get("depth", 0), request.meta.get(PARENT)
            visit.flavor = (
                next(iter(site.visits.values())).flavor if is_probe else self.flavor_of(request)
            )
        return found

    def response(self, request: Request, response: Response) -> None:
        if not (found := self.sites.find(request.url)):
            return
        site, visit = found
        if visit.end is not End.PENDING:
            if PROBE in request.meta and response.status < 300:
                site.compare_second_fetch(visit, Snapshot.of(response))
        elif target := _redirect_target(response, is_probe=visit.is_probe):
            self._redirected(request.url, target, response.status in (301, 308))
        else:
            visit.end = end_of(response.status)
            if visit.end is End.PAGE:
                self.sites.keep(visit, Snapshot.of(response))
            if visit.end is End.PAGE and not visit.is_probe:
                self._with_the_spider[response.url] = found
                if len(self._with_the_spider) > _MAX_WITH_THE_SPIDER:
                    self._finish(next(iter(self._with_the_spider)))
            else:
                self._answered(site, visit)

    def failure(self, request: Request, exception: Exception) -> None:
        found = self.sites.find(request.url)
        if found and found[1].end is End.PENDING:
            # If robots.txt forbids a linked spelling, a rule could merge the allowed one into it.
            is_refused = isinstance(exception, IgnoreRequest) and not found[1].is_probe
            found[1].end = End.BROKEN if is_refused else End.TRANSIENT
            self._answered(*found)

    def saw_output(self, response: Response, output: Any) -> None:
        found = self._with_the_spider.get(response.url)
        if isinstance(output, Request):
            output.meta[PARENT] = response.url
            if found and output.url.startswith(WEB_PREFIXES):
                note_request(found[1], response, output)
        elif found:
            note_item(found[1], response, output)

    def saw_end(self, response: Response) -> None:
        self._finish(response.url)

    def finish_all(self) -> None:
        for url in list(self._with_the_spider):
            self._finish(url)

    def _finish(self, url: str) -> None:
        if found := self._with_the_spider.pop(url, None):
            self._answered(*found)

    def _redirected(self, url: str, target: str, is_permanent: bool) -> None:
        found = self.sites.find(url)
        if found and found[1].end is End.PENDING:
            found[1].end, found[1].target = End.MOVED if is_permanent else End.DETOUR, target
            self._answered(*found)

    def _request_scheduled(self, request: Request) -> None:
        # Redirects never reach process_response, and the dupefilter may end them.
        if (chain := own_chain(request.meta)) and is_watched(request):
            self._redirected(chain[-1], request.url, permanence(request.meta)[-1])

    def _link_merged(self, request: Request, reason: str) -> None:
        site = self.sites.site_of(request.url) if reason != SAME_KEY else None
        if site and is_watched(request):
            site.note_merged(request.url, reason)


def _redirect_target(response: Response, *, is_probe: bool) -> str | None:
    target = None
    if 300 <= response.status < 400 and (header := response.headers.get("Location")):
        target = location_target(header, response.url)
    elif is_probe and isinstance(response, HtmlResponse):
        target = get_meta_refresh(response)[1]
    is_elsewhere = target and target.startswith(WEB_PREFIXES) and target != join(response.url)
    return target if is_elsewhere else None
