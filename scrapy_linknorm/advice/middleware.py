"""The downloader middleware behind LINKNORM_ADVICE and LINKNORM_LEARN."""

from typing import Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from ..pages.context import Context
from ..runtime.files import check_replaceable
from ..runtime.meta import leave_the_queue
from ..runtime.refusals import refusing
from ..runtime.steps import run_to_the_end
from ..settings import is_enabled, needs_advice_middleware
from .evidence.probes import Prober, probes_for_advice
from .evidence.watcher import Watcher, harmless, is_watched
from .report.writer import write_advice


class AdviceMiddleware:
    """Enabled by the add-on. It gathers the evidence, and changes no request or response."""

    def __init__(self, crawler: Crawler) -> None:
        if not is_enabled(crawler.settings) or not needs_advice_middleware(crawler.settings):
            raise NotConfigured
        self._context = Context.of(crawler, "advisor")
        self._path = self._context.config.advice
        self._watcher = self._context.shared(Watcher)
        self._prober = self._context.shared(Prober)
        self._has_opened = self._has_probed = False
        if self._path:
            with refusing():
                check_replaceable(self._path, "LINKNORM_ADVICE")
        crawler.signals.connect(self._spider_opened, signals.spider_opened)
        crawler.signals.connect(self._spider_idle, signals.spider_idle)
        crawler.signals.connect(self._spider_closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request, spider: Spider | None = None) -> Request | None:
        if "downloader middleware" not in self._context.reporter.roles:
            leave_the_queue(request)
            if later := self._context.screen(request):
                return later
        if is_watched(request):
            self._watcher.begin(request)
        return None

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        if is_watched(request):
            with harmless(request.url):
                self._watcher.response(request, response)
        return response

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> None:
        if is_watched(request):
            self._watcher.failure(request, exception)

    def _spider_opened(self) -> None:
        self._has_opened = True

    def _spider_idle(self) -> None:
        self._watcher.give_up_on_the_spider()
        engine, limit = self._context.crawler.engine, self._context.config.advice_probes
        if self._path and limit and not self._has_probed and engine and engine.spider_is_idle():
            self._has_probed = True
            for site in list(self._watcher.sites.by_name.values()):
                self._prober.send(site, probes_for_advice(site, limit))
            self._prober.keep_open()

    async def _spider_closed(self, reason: str) -> None:
        # If another component has refused to start, the file of the last run has to stay.
        if self._path and self._has_opened:
            sites = self._watcher.sites
            await run_to_the_end(write_advice(self._context, sites, self._path, reason))
