"""The downloader middleware behind LINKNORM_ADVICE and LINKNORM_LEARN."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider, IgnoreRequest, NotConfigured
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.defer import deferred_from_coro

from .. import compat
from ..context import Context
from ..files import check_replaceable
from ..refusals import refusing
from ..settings import is_enabled, needs_advice_middleware
from ..urls.masking import quoted
from ..urls.whatwg import host_of
from .advisor import write_advice
from .jobfile import JobFile
from .learner import Learner
from .ledger import FOR_LEARNING
from .probes import Prober, worth_a_second_fetch
from .rules import Rule
from .shelf import ENDLESS, Held, Shelf
from .site import Site
from .trails import MAX_BARREN_PAGES, Trail
from .visit import Visit
from .watcher import PROBE, Watcher, is_watched

logger = logging.getLogger(__name__)

_SITES_PROBED_AT_ONCE = 16
_SECOND_FETCHES_WHILE_LEARNING = 5
_SECOND_FETCHES_IN_VAIN = 2
_SECONDS_AT_A_STRETCH = 0.05


class AdviceMiddleware:
    """Enabled by the add-on. It changes no request or response unless the crawl is learning."""

    def __init__(self, crawler: Crawler) -> None:
        if not is_enabled(crawler.settings) or not needs_advice_middleware(crawler.settings):
            raise NotConfigured
        self._crawler = crawler
        self._context = Context.of(crawler, "advisor")
        self._config, self._reporter = self._context.config, self._context.reporter
        self._watcher = Watcher(self._context, self._answered)
        self._sites = self._watcher.sites
        self._sites.on_forget = self._forget
        self._shelf = Shelf(self._context)
        self._learner = Learner(self._context, self._shelf) if self._config.learns else None
        self._job = JobFile(folder) if (folder := crawler.settings.get("JOBDIR")) else None
        with refusing():
            if self._config.advice:
                check_replaceable(self._config.advice, "LINKNORM_ADVICE")
            if self._job:
                self._job.load(crawler.spider)
        self._has_opened = False
        # Weighing that is still to be done, a step at a time.
        self._to_consider: dict[Site, set[Rule]] = {}
        self._steps: Iterator[None] | None = None
        self._has_probed = False
        self._tasks = 0
        crawler.signals.connect(self._spider_opened, signals.spider_opened)
        crawler.signals.connect(self._spider_idle, signals.spider_idle)
        crawler.signals.connect(self._spider_closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request, spider: Spider | None = None) -> Request | None:
        if not is_watched(request):
            return None
        learner, site = self._learner, self._sites.site_of(request.url)
        if learner and site and learner.may_skip(request):
            self._work()
            if learner.holds(site, request, self._watcher.flavor_of(request)):
                # To the spider this is a duplicate, of which it is not told either.
                request.errback = None
                raise IgnoreRequest("Learning has skipped this request")
            if later := learner.deferred(site, request):
                return later
        if (found := self._watcher.begin(request)) and learner:
            learner.book(found[0]).note_start(found[1])
        return None

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        if is_watched(request):
            with _harmless(request.url):
                self._watcher.response(request, response)
        return response

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> None:
        if is_watched(request):
            self._watcher.failure(request, exception)

    def _answered(self, site: Site, visit: Visit) -> None:
        if site.visits.get(visit.key) is not visit:
            return
        with _harmless(visit.url):
            rules = site.weigh(visit)
            trail = site.trails.note(site.find, visit)
            if trail and trail.is_endless and not trail.is_reported:
                self._warn_of(trail, visit)
            if self._learner:
                self._learner.note(site, visit, trail)
                self._to_consider.setdefault(site, set()).update(rules)
                self._fetch_again_if_useful(site, rules)
                self._work()

    def _forget(self, site: Site, visit: Visit) -> None:
        if self._learner:
            self._learner.forget(site, visit)

    def _work(self) -> None:
        deadline = monotonic() + _SECONDS_AT_A_STRETCH
        while self._learner and (self._steps or self._to_consider) and monotonic() < deadline:
            if not self._steps:
                self._steps = self._learner.consider(*self._to_consider.popitem())
            if next(self._steps, True):
                self._steps = None

    def _warn_of(self, trail: Trail, visit: Visit) -> None:
        trail.is_reported = True
        self._reporter.count("linknorm/endless_spaces")
        if self._reporter.is_new("endless", host_of(visit.url) + visit.spelling.shape, limit=20):
            self._reporter.log(
                logging.WARNING,
                "The links from %s seem to go on without end: the last %d pages, such as %s, have "
                "brought nothing new. %s",
                quoted(trail.start),
                MAX_BARREN_PAGES,
                quoted(visit.url),
                "They are not followed further."
                if self._learner
                else "LINKNORM_LEARN would end them.",
            )

    def _fetch_again_if_useful(self, site: Site, rules: set[Rule]) -> None:
        if site.steady_second_fetches >= _SECOND_FETCHES_IN_VAIN:
            return
        visit = worth_a_second_fetch(site, rules, FOR_LEARNING.narrow // 2, share=0.5)
        if not visit or site.is_being_refetched or compat.is_closing(self._crawler):
            return
        if site.book_probe(visit.key, self._config.advice_probes or _SECOND_FETCHES_WHILE_LEARNING):
            visit.is_refetched = site.is_being_refetched = True
            self._start_probing(deque([(site, iter([visit.url]))]))

    async def _spider_opened(self) -> None:
        self._has_opened = True
        if not self._job:
            return
        if self._learner:
            await _in_steps(self._replay(self._job))
        for request in self._job.requests:
            site, flavor = self._sites.site_of(request.url), self._watcher.flavor_of(request)
            if not (
                self._learner
                and site
                and self._learner.holds(site, request, flavor, spot_checks=False)
            ):
                self._shelf.schedule(Held(request, ""))
        self._job.requests = []

    def _replay(self, job: JobFile) -> Iterator[None]:
        for site, visit in job.replay(self._sites):
            self._answered(site, visit)
            yield
        while self._steps or self._to_consider:
            self._work()
            yield

    def _spider_idle(self) -> None:
        self._watcher.finish_all()
        assert self._crawler.engine
        if self._shelf.release_at_idle() or not self._crawler.engine.spider_is_idle():
            raise DontCloseSpider
        if self._config.advice and self._config.advice_probes and not self._has_probed:
            self._has_probed = True
            limit = self._config.advice_probes
            plans = deque((s, Prober(s, limit).urls()) for s in self._sites.by_name.values())
            for _ in range(_SITES_PROBED_AT_ONCE):
                self._start_probing(plans)
        if self._tasks:
            raise DontCloseSpider

    def _start_probing(self, plans: deque[tuple[Site, Iterator[str]]]) -> None:
        self._tasks += 1
        deferred_from_coro(self._probe_sites(plans))

    async def _probe_sites(self, plans: deque[tuple[Site, Iterator[str]]]) -> None:
        try:
            while plans:
                site, urls = plans.popleft()
                for url in urls:
                    if compat.is_closing(self._crawler):
                        return
                    await self._probe(url)
                site.is_being_refetched = False
        except Exception:
            logger.exception("Probing failed; the advice rests on the evidence so far")
        finally:
            self._tasks -= 1
            compat.wake_engine(self._crawler)

    async def _probe(self, url: str) -> None:
        self._reporter.count("linknorm/advice/probes")
        # Without redirects and retries, a probe is one GET. From a cache it would show no noise.
        meta = {PROBE: True, "dont_redirect": True, "dont_retry": True}
        meta["dont_cache"] = self._sites.find(url) is not None
        try:
            await compat.download(self._crawler, Request(url, NO_CALLBACK, meta=meta))
        except Exception as error:
            logger.debug("The probe of %s failed: %r", quoted(url), error)

    async def _spider_closed(self, spider: Spider, reason: str) -> None:
        # Another component has refused to start, and the files of the last run are all there is.
        if not self._has_opened:
            return
        self._watcher.finish_all()
        requests = [held.request for held in self._shelf]
        if self._job and (self._learner or requests):
            self._job.save(self._sites, requests, spider)
        elif self._job:
            self._job.path.unlink(missing_ok=True)
        if self._learner:
            self._summarize_learning(len(requests))
        if self._config.advice:
            await _in_steps(write_advice(self._context, self._sites, self._config.advice, reason))

    def _summarize_learning(self, count: int) -> None:
        lines = [
            f"\n  {n} on {host}: {'an endless space' if reason == ENDLESS else reason}"
            for (host, reason), n in self._shelf.reasons().most_common(30)
        ]
        self._reporter.log(logging.INFO, "Learning skipped %d requests.%s", count, "".join(lines))


async def _in_steps(steps: Iterable[None]) -> None:
    deadline = monotonic() + _SECONDS_AT_A_STRETCH
    for _ in steps:
        if monotonic() > deadline:
            await compat.let_others_run()
            deadline = monotonic() + _SECONDS_AT_A_STRETCH


@contextmanager
def _harmless(url: str) -> Iterator[None]:
    """The crawl must get its page even if the advice cannot read it."""
    try:
        yield
    except Exception:
        logger.exception("No evidence could be taken from %s", quoted(url))
