"""The downloader middleware that watches a crawl, probes, and writes the advice."""

import json
import logging
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider, IgnoreRequest, NotConfigured
from scrapy.http import HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.response import get_meta_refresh

from .. import compat
from ..context import Context
from ..files import check_replaceable, replacing
from ..meta import exemption, own_chain
from ..pages.page import Page
from ..report.reporter import SAME_KEY
from ..settings import is_enabled
from ..signals import link_merged
from ..urls.masking import quoted
from ..urls.whatwg import WEB_PREFIXES, join
from . import report
from .content import Content, Kind, summarize
from .ledger import Findings
from .probes import Prober
from .sites import Site, Sites

logger = logging.getLogger(__name__)

_PROBE = "linknorm_probe"
_MAX_URL_LENGTH = 2083
_SITES_PROBED_AT_ONCE = 16


class AdviceMiddleware:
    """Enabled by the add-on when ``LINKNORM_ADVICE`` is set. It changes no request or response."""

    def __init__(self, crawler: Crawler) -> None:
        if not is_enabled(crawler.settings):
            raise NotConfigured
        self._crawler = crawler
        self._config = Context.of(crawler, "advisor").config
        if self._config.advice is None:
            raise NotConfigured
        self._path = self._config.advice
        check_replaceable(self._path, "LINKNORM_ADVICE")
        self._sites = Sites(self._config.domains)
        self._to_probe: list[Site] | None = None
        self._sites_being_probed = 0
        crawler.signals.connect(self._request_scheduled, signals.request_scheduled)
        crawler.signals.connect(self._link_merged, link_merged)
        crawler.signals.connect(self._write_advice, signals.spider_closed)
        if self._config.advice_probes:
            crawler.signals.connect(self._spider_idle, signals.spider_idle)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        if _is_watched(request):
            self._sites.begin_visit(request.url, is_probe=_PROBE in request.meta)

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        if _is_watched(request):
            try:
                self._observe(request, response)
            except Exception:
                # The crawl must get its page even if the advice cannot read it.
                logger.exception("No evidence could be taken from %s", quoted(request.url))
        return response

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> None:
        visit = self._sites.find(request.url) if _is_watched(request) else None
        is_refused = isinstance(exception, IgnoreRequest)
        # If robots.txt forbids a linked spelling, a flag could merge the allowed one into it.
        if visit and not visit.is_answered and not (is_refused and visit.is_probe):
            visit.content = Content(Kind.BROKEN if is_refused else Kind.TRANSIENT)

    def _observe(self, request: Request, response: Response) -> None:
        visit = self._sites.find(request.url)
        if visit is None or (visit.content and visit.content.kind is Kind.PAGE):
            return
        if target := _redirect_target(response, is_probe=visit.is_probe):
            self._sites.note_redirect(request.url, target)
            return
        visit.content, links = summarize(response, Page(response, self._config, None).resolver)
        if site := self._sites.site_of(visit.key):
            for traits in links:
                site.ledgers[visit.host].note_link(traits)

    def _request_scheduled(self, request: Request) -> None:
        # Redirects never reach process_response, and the dupefilter may end them.
        if _is_watched(request) and (chain := own_chain(request.meta)):
            self._sites.note_redirect(chain[-1], request.url)

    def _link_merged(self, request: Request, reason: str) -> None:
        site = self._sites.site_of(request.url) if reason != SAME_KEY else None
        if site and _is_watched(request):
            site.note_merged(request.url, reason)

    def _spider_idle(self) -> None:
        if self._to_probe is None:
            self._to_probe = list(self._sites.by_name.values())
            self._sites_being_probed = _SITES_PROBED_AT_ONCE
            for _ in range(_SITES_PROBED_AT_ONCE):
                deferred_from_coro(self._probe_sites(self._to_probe))
        if self._sites_being_probed:
            raise DontCloseSpider

    async def _probe_sites(self, sites: list[Site]) -> None:
        try:
            while sites:
                prober = Prober(sites.pop(), self._config.domains, self._config.advice_probes)
                while urls := prober.next_round():
                    for url in urls:
                        if compat.is_closing(self._crawler):
                            return
                        await self._probe(url)
        except Exception:
            logger.exception("Probing failed; the advice rests on the evidence so far")
        finally:
            self._sites_being_probed -= 1
            compat.wake_engine(self._crawler)

    async def _probe(self, url: str) -> None:
        assert self._crawler.stats
        self._crawler.stats.inc_value("linknorm/advice/probes")
        # Without redirects and retries, a probe is one GET.
        meta = {_PROBE: True, "dont_redirect": True, "dont_retry": True}
        try:
            await compat.download(self._crawler, Request(url, NO_CALLBACK, meta=meta))
        except Exception as error:
            logger.debug("The probe of %s failed: %r", quoted(url), error)

    def _write_advice(self, spider: Spider) -> None:
        rows: list[dict[str, Any]] = []
        verdicts: dict[str, Findings] = {}
        for site in self._sites.by_name.values():
            weighing = site.weigh()
            verdicts |= weighing.verdicts
            for host, ledger in weighing.ledgers.items():
                rows += report.evidence_rows(host, ledger, verdicts[host])
        log = logging.LoggerAdapter(logger, {"spider": spider})
        for host, found in verdicts.items():
            for flag, pairs in report.losses(self._config.domains.for_host(host), found):
                log.warning(
                    "%s is on for %s and loses pages: %s and %s are not the same page",
                    flag,
                    host,
                    *map(quoted, pairs.examples[0]),
                )
        log.info("Advice on flags, in full in %s:\n%s", self._path, report.table_for_log(rows))
        if skipped := self._sites.pages_not_watched:
            log.warning("The advice leaves out %d pages, on hosts past its limit", skipped)
        domains = report.advised_domains(self._config.domains, verdicts)
        with replacing(self._path) as file:
            json.dump(
                {"format": report.FORMAT, "domains": domains, "evidence": rows}, file, indent=2
            )
            file.write("\n")


def _is_watched(request: Request) -> bool:
    """Whether *request* is a plain GET for a page, unlike those for robots.txt and media."""
    if request.method != "GET" or request.body or len(request.url) > _MAX_URL_LENGTH:
        return False
    if exemption(request.meta):
        return False
    is_page = request.callback is not NO_CALLBACK or _PROBE in request.meta
    return is_page and (join(request.url) or "").startswith(WEB_PREFIXES)


def _redirect_target(response: Response, *, is_probe: bool) -> str | None:
    location = None
    if 300 <= response.status < 400 and (header := response.headers.get("Location")):
        location = header.decode(errors="replace")
    elif is_probe and isinstance(response, HtmlResponse):
        location = get_meta_refresh(response)[1]
    target = location and join(location, join(response.url))
    is_elsewhere = target and target.startswith(WEB_PREFIXES) and target != join(response.url)
    return target if is_elsewhere else None
