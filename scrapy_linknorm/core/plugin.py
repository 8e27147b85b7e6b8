"""The one object that the plugin's components and features share in a crawl."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from difflib import get_close_matches
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Protocol, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, NotConfigured
from scrapy.http import Response
from scrapy.linkextractors.lxmlhtml import LxmlLinkExtractor
from scrapy.utils.misc import load_object
from scrapy.utils.request import RequestFingerprinterProtocol

from .compat.engine import check_engine, close_spider
from .compat.extractors import check_extractor
from .compat.refusals import refusing
from .compat.requests import check_privates
from .dedupe.candidates import Candidates
from .dedupe.deduplicator import Deduplicator
from .dedupe.filtering import Deduplicating
from .dedupe.holding import Holding
from .dedupe.payloads import Payloads
from .idle import CATCHING_UP, RELEASING, IdleSteps
from .output.breakage import Breakage
from .output.carried import CarriedItems
from .output.inline import InlineDownloads
from .output.items import Items
from .output.lenient import Leniency
from .output.offsite import AllowedDomains
from .output.origins import Origins
from .output.reloads import Reloads
from .output.requests import Requests
from .output.twins import Twins
from .pages.extractor.patch import EXTRACTOR_PATCH
from .pages.registry import Pages
from .report.reporter import Reporter
from .settings import SETTINGS, Config, is_enabled
from .state.storage import Storage
from .state.store import Store
from .urls.flags import MERGING_FLAGS, kind_of_flag

if TYPE_CHECKING:
    from .dedupe.skipping import Skipping

_WHO_APPLIES = {
    "merging": "The dupefilter, {DUPEFILTER_CLASS}, cannot apply them. Set DUPEFILTER_CLASS to "
    "scrapy_linknorm.LinkNormDupeFilter, or under scrapy-redis to "
    "scrapy_linknorm.redis.RedisDupeFilter",
    "splitting": "They need LinkNormFingerprinter, and a dupefilter that uses it",
    "resolving": "They need one of the plugin's middlewares",
    "base": "They need one of the plugin's middlewares",
    "skipping": "The setting that they belong to is not set",
}


class Watcher(Protocol):
    """Is shown each download and all of the spider's output, if a feature needs that."""

    def open(self) -> Awaitable[None]: ...

    def screen(self, request: Request) -> Request | None:
        """Return None if *request* is to be downloaded, or else what takes its place."""

    def second_try(self, request: Request) -> Request | None:
        """Return a request to send in place of one that has failed, or None."""

    def download_failed(self, request: Request, exception: Exception) -> None: ...

    def saw_start(self, request: Request) -> None: ...

    def saw_item(self, response: Response, item: object) -> None: ...

    def saw_request(self, response: Response, request: Request, is_duplicate: bool) -> None: ...

    def saw_end(self, response: Response) -> None: ...


class Plugin:
    """Builds the core of one crawl, and has the places where features plug in."""

    def __init__(self, crawler: Crawler) -> None:
        check_privates()
        self.crawler = crawler
        self.config = config = Config.read(crawler.settings, crawler.spider or crawler.spidercls)
        self.reporter = reporter = Reporter(crawler)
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
        self._payloads = Payloads(crawler, reporter)
        self._deduplicator: Deduplicator | None = None
        self._is_checked = False

        #: Features add their steps: before anything stored is changed, and as the spider opens.
        self.checks: list[Callable[[], None]] = []
        self.openings: list[Callable[[], None]] = []
        self.watcher: Watcher | None = None
        self.idle = IdleSteps(crawler)
        #: The flags and the settings that something acts on. Any other gets a warning.
        self.applied_flags = {"never_prune"}  # It only turns something off.
        self.known_settings = set(SETTINGS)
        #: The changes to Scrapy's classes, which are undone when the spider closes.
        self.patches = ExitStack()
        crawler.signals.connect(self._spider_opened, signals.spider_opened)
        crawler.signals.connect(self._spider_closed, signals.spider_closed)

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        """Return the crawl's plugin, which lives exactly as long as its crawler."""
        if not is_enabled(crawler.settings):
            raise NotConfigured
        if "_linknorm" not in vars(crawler):
            with refusing():
                vars(crawler)["_linknorm"] = cls(crawler)
        plugin: Self = vars(crawler)["_linknorm"]
        return plugin

    @cached_property
    def storage(self) -> Storage:
        return Storage(self.crawler, self.config, self.reporter)

    @cached_property
    def holding(self) -> Holding:
        """Requests can be held even if the dupefilter is none of the plugin's."""
        store = self.storage.in_memory(lambda _: False, lambda _: False)
        self.crawler.signals.connect(store.close, signals.spider_closed)
        return Holding(self.crawler, store)

    @cached_property
    def skipping(self) -> "Skipping":
        from .dedupe.skipping import Skipping

        return Skipping(self.crawler, self.reporter, self.holding)

    def checked(self) -> Self:
        """Refuse the start if need be. A test of one callback must not touch stored state."""
        if self.crawler.crawling and not self._is_checked:
            self._is_checked = True
            with refusing():
                self._check()
            self.storage.prepare()
        return self

    def deduplicator(
        self, fingerprinter: RequestFingerprinterProtocol, store: Store
    ) -> Deduplicator:
        """For the dupefilter, which brings the *store*."""
        self.applied_flags.update(MERGING_FLAGS)
        self.holding = Holding(self.crawler, store)
        candidates = Candidates(self.crawler, self.reporter, fingerprinter, self.config.domains)
        self._deduplicator = Deduplicator(
            self.crawler, self.reporter, self.holding, candidates, self._payloads
        )
        self.idle.add(RELEASING, self._deduplicator.waiting.when_idle)
        return self._deduplicator

    def wrap_extractor(self) -> None:
        if self.config.wraps_extractor:
            self.patches.enter_context(EXTRACTOR_PATCH.in_place())

    def _check(self) -> None:
        if self.config.wraps_extractor:
            check_extractor(LxmlLinkExtractor())
        for check in self.checks:
            check()
        self.storage.check()
        dupefilter = load_object(self.crawler.settings["DUPEFILTER_CLASS"] or object)
        if isinstance(dupefilter, type) and issubclass(dupefilter, Deduplicating):
            dupefilter.check_start(self.crawler)

    def _spider_opened(self) -> Awaitable[None] | None:
        try:
            check_engine(self.crawler)
        except ValueError as error:
            self.reporter.log(logging.ERROR, "The crawl cannot start. %s", error)
            close_spider(self.crawler, "linknorm_unsupported_scrapy")
            return None
        self._warn_of_idle_settings()
        self.wrap_extractor()
        self._inline.watch(self.crawler)
        AllowedDomains(self.reporter).mend(self.crawler)
        if not self._is_checked:
            self.watcher = None
            return None
        if not self._deduplicator:
            self._payloads.watch_signals()
        self.idle.add(CATCHING_UP + 1, lambda: not self.holding.catch_up())
        try:
            for opening in self.openings:
                opening()
        except CloseSpider as closing:
            self.watcher = None
            close_spider(self.crawler, closing.reason)
            return None
        if self.watcher:
            return self.watcher.open()
        is_kept = self._deduplicator and (self.storage.job or not self.holding.store.is_private)
        if is_kept or self.storage.has_held_requests():
            self.skipping.review_earlier_runs(lambda cause: False)
        return None

    def _spider_closed(self) -> None:
        self.patches.close()

    def _warn_of_idle_settings(self) -> None:
        idle = sorted(self.config.domains.in_use - self.applied_flags, key=kind_of_flag)
        for kind, flags in groupby(idle, key=kind_of_flag):
            message = "These flags have NO EFFECT: %s. %s."
            cause = _WHO_APPLIES[kind].format_map(self.crawler.settings)
            self.reporter.log(logging.WARNING, message, ", ".join(flags), cause)
        if self.config.seen_on_disk and not (self._deduplicator and self.holding.store.is_private):
            message = (
                "LINKNORM_SEEN_STORE has no effect unless the dupefilter is LinkNormDupeFilter"
            )
            self.reporter.log(logging.WARNING, message)
        for name in map(str, self.crawler.settings):
            if name.startswith("LINKNORM_") and name not in self.known_settings:
                nearest = get_close_matches(name, self.known_settings, n=1, cutoff=0)[0]
                is_by_hand = self.known_settings == set(SETTINGS)
                hint = "features need the add-on." if is_by_hand else f"did you mean {nearest}?"
                self.reporter.log(
                    logging.WARNING, "Unknown setting %s has no effect; %s", name, hint
                )
