"""The one place that builds the parts of a crawl, and says who is connected to whom.

Scrapy builds the plugin's components one by one, so this goes in four stages:

1. The first component has the parts built that handle links, which need no stored state.
2. The first middleware has the stored state checked, and may refuse the start.
3. The dupefilter brings the store.
4. When the spider opens, those are built who watch the crawl and skip its requests.
"""

import logging
from collections.abc import Coroutine
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.http import Headers
from scrapy.linkextractors.lxmlhtml import LxmlLinkExtractor
from scrapy.utils.misc import load_object
from scrapy.utils.request import RequestFingerprinterProtocol

from ..dedupe.candidates import Candidates
from ..dedupe.deduplicator import Deduplicator
from ..dedupe.filtering import Deduplicating
from ..dedupe.fingerprints import with_aliases
from ..dedupe.holding import Holding
from ..dedupe.payloads import Payloads
from ..dedupe.usage import RuleUsage
from ..extractors.scrapys_own import EXTRACTOR_PATCH
from ..history.callbacks import Callbacks
from ..history.closing import Closing
from ..history.parts import History
from ..history.recorder import Recorder
from ..history.replay import Replay, make_cache_harmless, wants_replay
from ..history.session import Session, scope_of
from ..history.stores import Store as HistoryStore
from ..observe.queueing import Queueing
from ..observe.visits import Visits
from ..output.breakage import Breakage
from ..output.carried import CarriedItems
from ..output.items import Items
from ..output.lenient import Leniency
from ..output.offsite import AllowedDomains
from ..output.origins import Origins
from ..output.reloads import Reloads
from ..output.requests import Requests
from ..pages.registry import Pages
from ..report.linklog import LinkLog
from ..report.reporter import Reporter
from ..runtime.engine import check_engine, close_spider, middleware_of
from ..runtime.extractors import check_extractor
from ..runtime.files import check_replaceable
from ..runtime.refusals import refusing
from ..runtime.requests import check_privates
from ..settings import Config
from ..skipping.gate import Gate
from ..skipping.pruning.journal import journal_for
from ..skipping.pruning.preview import PruningPreview
from ..skipping.pruning.pruning import Pruning
from ..skipping.recrawl import Recrawl
from ..skipping.skipper import Skipper
from ..state.run import IdleStep, Run, SharedRun
from ..state.store import Store
from .roles import idle_settings
from .stores import Stores

if TYPE_CHECKING:
    from ..advice.evidence.jobfile import JobFile
    from ..advice.evidence.probes import Prober
    from ..advice.evidence.watcher import Watcher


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
        self.pages = pages = Pages(config, reporter)
        self.origins = origins = Origins(config, pages)
        self.breakage = breakage = Breakage(crawler, config, reporter)
        self.items = Items(config, reporter, pages, origins, breakage)
        carried = CarriedItems(crawler, pages, self.items)
        self.requests = Requests(crawler, config, reporter, pages, origins, breakage, carried)
        self.leniency = Leniency(crawler, pages)
        self.reloads = Reloads(crawler, reporter)
        #: None where nothing watches the crawl or skips its requests.
        self.gate: Gate | None = None
        # Before the spider has begun to use its attributes.
        self._scope = scope_of(crawler.spider) if config.history and crawler.spider else ""
        self._payloads = Payloads(crawler, reporter)
        self._is_checked = False
        self._learned: JobFile | None = None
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
        if self.config.lenient_requests and "spider middleware" in self.roles:
            self._patches.enter_context(self.leniency.patch())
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
            # Imported here, like all of the advice, so that other crawls do not load it.
            from ..advice.evidence.jobfile import JobFile

            self._learned = JobFile(job, self.crawler.spider)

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
        if "downloader middleware" in self.roles:
            AllowedDomains(self.reporter).mend(self.crawler)
        return self._begin_run() if self._is_checked else None

    def _begin_run(self) -> Coroutine[Any, Any, None] | None:
        if not self._deduplicator:
            self._payloads.watch_signals()
            self._holding = self._stand_in_for_the_store()
        holding, link_log = self._holding, self.reporter.link_log
        skippers = self._skippers(holding) if holding else []
        advisor = self._advisor(holding) if holding and self.config.advice else None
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
        config, job = self.config, self.stores.job
        if not (config.skips or config.advice or self._learned or (job and job.held.path.exists())):
            return None
        store = self.stores.in_memory(lambda _: False, lambda _: False)
        self.crawler.signals.connect(store.close, signals.spider_closed)
        return Holding(self.crawler, self.reporter, store)

    def _skippers(self, holding: Holding) -> list[Skipper]:
        """Return them in the order in which the gate asks them."""
        crawler, config, reporter = self.crawler, self.config, self.reporter
        history = self._history(self.stores.history) if self.stores.history else None
        session = history.session if history else None
        pruning = recrawl = None
        if config.prunes:
            journal = journal_for(holding.store, self.stores.job)
            pruning = Pruning(crawler, config, reporter, holding, journal, session)
            self.visits.subscribe(pruning)
        if history:
            on_hold = pruning.note_known_item if pruning else None
            recrawl = Recrawl(crawler, config, reporter, holding, history, on_hold)
        skippers: list[Skipper] = [one for one in (recrawl, pruning) if one]
        if self._learned or ("advisor" in self.roles and (config.learns or config.advice)):
            from ..skipping.endless import EndlessSpaces
            from ..skipping.learning import Learning

            watcher, prober = self._evidence
            on_skip = history.recorder.note_same_page if history else None
            endless = EndlessSpaces(crawler, config, reporter, holding, watcher)
            self.visits.subscribe(endless)
            skippers += [
                endless,
                Learning(
                    crawler,
                    config,
                    reporter,
                    holding,
                    watcher,
                    prober,
                    self._learned,
                    session,
                    on_skip,
                ),
            ]
        return skippers

    def _history(self, store: HistoryStore) -> History:
        crawler, config, reporter = self.crawler, self.config, self.reporter
        assert crawler.request_fingerprinter
        key_of = with_aliases(crawler.request_fingerprinter, config.domains).page_key
        session = Session(crawler, reporter, store, self._run, key_of, self._scope)
        callbacks = Callbacks(session, reporter)
        headers = Headers(crawler.settings.getdict("DEFAULT_REQUEST_HEADERS"))
        recorder = Recorder(config, session, callbacks, self._queueing, self.visits, headers)
        self.visits.subscribe(recorder)
        replays = self._set_up_replay(recorder, callbacks)
        closing = Closing(crawler, reporter, session, recorder, callbacks, replays)
        return History(session, recorder, callbacks, closing, replays)

    def _set_up_replay(self, recorder: Recorder, callbacks: Callbacks) -> bool:
        """With the policy set, no page is held: whoever chose it counts on a whole feed."""
        if not wants_replay(self.crawler.settings):
            return False
        if cache := middleware_of(self.crawler, HttpCacheMiddleware):
            make_cache_harmless(cache, self.reporter)
            self.visits.subscribe(Replay(recorder, callbacks))
        else:
            message = (
                "HistoryPolicy has no effect without HTTPCACHE_ENABLED, so every page is fetched"
            )
            self.reporter.log(logging.WARNING, message)
        return True

    def _advisor(self, holding: Holding) -> IdleStep | None:
        from ..advice.advisor import Advisor

        if "advisor" not in self.roles:
            return None
        preview = PruningPreview(self.config, holding)
        self.visits.subscribe(preview)
        advisor = Advisor(self.crawler, self.config, self.reporter, *self._evidence, preview.add_to)
        return advisor.when_idle

    @cached_property
    def _run(self) -> Run:
        return Run(self.crawler, self.stores.job, self._shared.run)

    @cached_property
    def _evidence(self) -> "tuple[Watcher, Prober]":
        from ..advice.evidence.probes import Prober
        from ..advice.evidence.watcher import Watcher

        watcher = Watcher(self.crawler, self.config.domains)
        self.visits.subscribe(watcher)
        return watcher, Prober(self.crawler, self.reporter)
