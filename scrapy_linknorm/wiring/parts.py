"""The place that builds the parts of a crawl, and says who is connected to whom.

Scrapy builds the plugin's components one by one, so this goes in four stages:

1. The first component has the parts built that handle links, which need no stored state.
2. The first middleware has the stored state checked, and may refuse the start.
3. The dupefilter brings the store.
4. When the spider opens, those are built who watch the crawl and skip its requests (watchers.py).
"""

import logging
from collections.abc import Coroutine
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.linkextractors.lxmlhtml import LxmlLinkExtractor
from scrapy.utils.misc import load_object
from scrapy.utils.request import RequestFingerprinterProtocol

from ..dedupe.candidates import Candidates
from ..dedupe.deduplicator import Deduplicator
from ..dedupe.filtering import Deduplicating
from ..dedupe.holding import Holding
from ..dedupe.payloads import Payloads
from ..dedupe.usage import RuleUsage
from ..extractors.scrapys_own import EXTRACTOR_PATCH
from ..history.scope import scope_of
from ..observe.queueing import Queueing
from ..observe.visits import Visits
from ..output.breakage import Breakage
from ..output.carried import CarriedItems
from ..output.inline import InlineDownloads
from ..output.items import Items
from ..output.lenient import Leniency
from ..output.offsite import AllowedDomains
from ..output.origins import Origins
from ..output.reloads import Reloads
from ..output.requests import Requests
from ..output.twins import Twins
from ..pages.registry import Pages
from ..report.linklog import LinkLog
from ..report.reporter import Reporter
from ..runtime.engine import check_engine, close_spider
from ..runtime.extractors import check_extractor
from ..runtime.files import check_replaceable
from ..runtime.refusals import refusing
from ..runtime.requests import check_privates
from ..settings import Config
from ..skipping.gate import Gate
from ..skipping.skipper import Skipper
from ..state.run import IdleStep, Run, SharedRun
from ..state.store import Store
from .roles import idle_settings
from .stores import Stores

if TYPE_CHECKING:
    from ..advice.evidence.jobfile import JobFile
    from .watchers import Watchers


class Shared(NamedTuple):
    """What a dupefilter brings that shares its state with other workers."""

    run: SharedRun | None = None
    first_idle_step: IdleStep | None = None
    last_idle_step: IdleStep | None = None


class Parts:
    def __init__(self, crawler: Crawler) -> None:
        check_privates()
        self.crawler = crawler
        self.config = config = Config.read(crawler.settings, crawler.spider or crawler.spidercls)
        #: Those that the plugin's components have taken in this crawl.
        self.roles: set[str] = set()
        self.visits = Visits(crawler, config.item_key, config.ignored_fields)
        self._queueing = Queueing(crawler)
        path = config.link_log
        link_log = LinkLog(path, crawler, config.domains, self._queueing) if path else None
        self.reporter = reporter = Reporter(crawler, config, link_log)
        self.pages = pages = Pages(crawler, config, reporter)
        self._inline = InlineDownloads(pages)
        self.origins = origins = Origins(config, pages, self._inline)
        self.twins = twins = Twins(crawler)
        self.breakage = breakage = Breakage(crawler, config, reporter)
        self.items = Items(crawler, config, reporter, pages, origins, breakage, twins)
        carried = CarriedItems(crawler, pages, self.items)
        self.requests = Requests(
            crawler, config, reporter, pages, origins, breakage, carried, twins
        )
        self.leniency = Leniency(crawler, pages, config.lenient_requests)
        self.reloads = Reloads(crawler, reporter)
        #: None where nothing watches the crawl or skips its requests.
        self.gate: Gate | None = None
        # Before the spider has begun to use its attributes.
        self._scope = scope_of(crawler.spider) if config.history and crawler.spider else ""
        self._payloads = Payloads(crawler, reporter)
        self._is_checked = False
        self._learned: JobFile | None = None
        self._watchers: Watchers | None = None
        self._holding: Holding | None = None
        self._deduplicator: Deduplicator | None = None
        self._shared = Shared()
        self._patches = ExitStack()
        crawler.signals.connect(self._spider_opened, signals.spider_opened)
        crawler.signals.connect(self.unpatch, signals.spider_closed)

    @classmethod
    def of(cls, crawler: Crawler, *roles: str) -> Self:
        """Return the crawl's parts, which live exactly as long as its crawler."""
        if (parts := cls.existing(crawler)) is None:
            with refusing():
                parts = vars(crawler)["_linknorm"] = cls(crawler)
        parts.roles.update(roles)
        return parts

    @classmethod
    def existing(cls, crawler: Crawler) -> Self | None:
        return vars(crawler).get("_linknorm")

    @cached_property
    def stores(self) -> Stores:
        return Stores(self.crawler, self.config, self.reporter)

    def checked(self) -> Self:
        """Refuse the start if need be. A test of one callback must not touch stored state."""
        if self.crawler.crawling and not self._is_checked:
            self._is_checked = True
            with refusing():
                self._check()
            if self.stores.job:
                self.stores.job.prepare()
        return self

    def deduplicator(
        self,
        fingerprinter: RequestFingerprinterProtocol,
        store: Store,
        shared: Shared | None = None,
    ) -> Deduplicator:
        crawler, reporter = self.crawler, self.reporter
        has_depth_limit = crawler.settings.getint("DEPTH_LIMIT") > 0
        usage = RuleUsage(crawler, reporter)
        candidates = Candidates(fingerprinter, self.config.domains, has_depth_limit, usage)
        self._holding = Holding(crawler, reporter, store)
        self._shared = shared or Shared()
        self._deduplicator = Deduplicator(
            crawler, reporter, self._holding, candidates, self._payloads
        )
        return self._deduplicator

    def patch(self) -> None:
        # Without the spider middleware, nothing would resolve the hrefs that Request keeps.
        if "spider middleware" in self.roles:
            self._patches.enter_context(self.leniency.turned_on())
        if self.config.wraps_extractor:
            self._patches.enter_context(EXTRACTOR_PATCH.in_place())

    def unpatch(self) -> None:
        self._patches.close()

    def _check(self) -> None:
        config, job = self.config, self.stores.job
        if config.wraps_extractor:
            check_extractor(LxmlLinkExtractor())
        if config.advice:
            check_replaceable(config.advice, "LINKNORM_ADVICE")
        name = self.crawler.settings["DUPEFILTER_CLASS"]
        if name and isinstance(cls := load_object(name), type) and issubclass(cls, Deduplicating):
            cls.check_start(self.crawler)
        if job and (config.learns or job.learned.path.exists()):
            # Imported here, like the watchers below, so that a default crawl does not load it.
            from ..advice.evidence.jobfile import JobFile

            self._learned = JobFile(job, self.crawler.spider)
        if config.skips or config.advice or self._learned:
            from .watchers import Watchers

            self._watchers = Watchers(self.crawler, config, self.reporter, self.stores, self.visits)

    def _spider_opened(self) -> Coroutine[Any, Any, None] | None:
        try:
            check_engine(self.crawler)
        except ValueError as error:
            self.reporter.log(logging.ERROR, "The crawl cannot start. %s", error)
            close_spider(self.crawler, "linknorm_unsupported_scrapy")
            return None
        for warning in idle_settings(self.roles, self.config, self.crawler.settings):
            self.reporter.log(logging.WARNING, "%s.", warning)
        self.patch()
        self._inline.watch(self.crawler)
        if "downloader middleware" in self.roles:
            AllowedDomains(self.reporter).mend(self.crawler)
        return self._begin_run() if self._is_checked else None

    def _begin_run(self) -> Coroutine[Any, Any, None] | None:
        if not self._deduplicator:
            self._payloads.watch_signals()
            self._holding = self._stand_in_for_the_store()
        holding, link_log = self._holding, self.reporter.link_log
        skippers: list[Skipper] = []
        advisor = None
        if holding and (watchers := self._watchers):
            history = watchers.history(self._run, self._queueing, self._scope)
            has_advisor = "advisor" in self.roles
            skippers = watchers.skippers(holding, history, self._learned, has_advisor)
            advisor = watchers.advisor(holding) if has_advisor and self.config.advice else None
        # What releases requests comes before what judges the whole crawl.
        steps = [
            self._shared.first_idle_step,
            self.visits.finish_ended,
            link_log and link_log.catch_up,
            holding and (lambda: not holding.catch_up()),
            self._deduplicator and self._deduplicator.waiting.when_idle,
            *(skipper.when_idle for skipper in skippers),
            advisor,
            self._shared.last_idle_step,
        ]
        self._run.when_idle([step for step in steps if callable(step)])
        if not holding:
            return None
        gate = Gate(self.reporter, holding, self.visits, skippers)
        self.gate = gate if skippers or self.visits.readers else None
        # A crawl without skippers does not wait for a coroutine as it opens.
        if skippers:
            return gate.open()
        gate.review_earlier_runs()
        return None

    def _stand_in_for_the_store(self) -> Holding | None:
        """Skipped requests need one even if the dupefilter is none of the plugin's."""
        job = self.stores.job
        if not (self._watchers or (job and job.held.path.exists())):
            return None
        store = self.stores.in_memory(lambda _: False, lambda _: False)
        self.crawler.signals.connect(store.close, signals.spider_closed)
        return Holding(self.crawler, self.reporter, store)

    @cached_property
    def _run(self) -> Run:
        return Run(self.crawler, self.stores.job, self._shared.run)
