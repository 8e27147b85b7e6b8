"""Building the opt-in parts, which watch a crawl and skip its requests."""

import logging
from functools import cached_property
from typing import TYPE_CHECKING

from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.http import Headers

from ..dedupe.fingerprints import with_aliases
from ..dedupe.holding import Holding
from ..history.callbacks import Callbacks
from ..history.closing import Closing
from ..history.parts import History
from ..history.recorder import Recorder
from ..history.replay import Replay, make_cache_harmless, wants_replay
from ..history.session import Session
from ..observe.queueing import Queueing
from ..observe.visits import Visits
from ..report.reporter import Reporter
from ..runtime.engine import middleware_of
from ..settings import Config
from ..skipping.pruning.journal import journal_for
from ..skipping.pruning.preview import PruningPreview
from ..skipping.pruning.pruning import Pruning
from ..skipping.recrawl import Recrawl
from ..skipping.skipper import Skipper
from ..state.run import IdleStep, Run
from .stores import Stores

# The advice is large, and is imported only by the crawls that use it.
if TYPE_CHECKING:
    from ..advice.evidence.jobfile import JobFile
    from ..advice.evidence.probes import Prober
    from ..advice.evidence.watcher import Watcher


class Watchers:
    def __init__(
        self,
        crawler: Crawler,
        config: Config,
        reporter: Reporter,
        stores: Stores,
        visits: Visits,
    ) -> None:
        self._crawler, self._config, self._reporter = crawler, config, reporter
        self._stores, self._visits = stores, visits

    def history(self, run: Run, queueing: Queueing, scope: str) -> History | None:
        if (store := self._stores.history) is None:
            return None
        crawler, config, reporter = self._crawler, self._config, self._reporter
        assert crawler.request_fingerprinter
        key_of = with_aliases(crawler.request_fingerprinter, config.domains).page_key
        session = Session(crawler, reporter, store, run, key_of, scope)
        callbacks = Callbacks(session, reporter)
        headers = Headers(crawler.settings.getdict("DEFAULT_REQUEST_HEADERS"))
        recorder = Recorder(config, session, callbacks, queueing, self._visits, headers)
        self._visits.subscribe(recorder)
        replays = self._set_up_replay(recorder, callbacks)
        closing = Closing(crawler, reporter, session, recorder, callbacks, replays)
        return History(session, recorder, callbacks, closing, replays)

    def skippers(
        self,
        holding: Holding,
        history: History | None,
        learned: "JobFile | None",
        has_advisor: bool,
    ) -> list[Skipper]:
        """Return them in the order in which the gate asks them."""
        config = self._config
        basics = self._crawler, config, self._reporter, holding
        session = history.session if history else None
        pruning = recrawl = None
        if config.prunes:
            pruning = Pruning(*basics, journal_for(holding.store, self._stores.job), session)
            self._visits.subscribe(pruning)
        if history:
            recrawl = Recrawl(*basics, history, pruning.note_known_item if pruning else None)
        skippers: list[Skipper] = [one for one in (recrawl, pruning) if one]
        if learned or (has_advisor and (config.learns or config.advice)):
            from ..skipping.endless import EndlessSpaces
            from ..skipping.learning import Learning

            watcher, prober = self._evidence
            on_skip = history.recorder.note_same_page if history else None
            endless = EndlessSpaces(*basics, watcher)
            self._visits.subscribe(endless)
            skippers += [endless, Learning(*basics, watcher, prober, learned, session, on_skip)]
        return skippers

    def advisor(self, holding: Holding) -> IdleStep:
        from ..advice.advisor import Advisor

        preview = PruningPreview(self._config, holding)
        self._visits.subscribe(preview)
        return Advisor(
            self._crawler, self._config, self._reporter, *self._evidence, preview.add_to
        ).when_idle

    def _set_up_replay(self, recorder: Recorder, callbacks: Callbacks) -> bool:
        """With the policy set, no page is held: whoever chose it counts on a whole feed."""
        if not wants_replay(self._crawler.settings):
            return False
        if cache := middleware_of(self._crawler, HttpCacheMiddleware):
            make_cache_harmless(cache, self._reporter)
            self._visits.subscribe(Replay(recorder, callbacks))
        else:
            cause = "without HTTPCACHE_ENABLED"
            if self._crawler.settings.getbool("HTTPCACHE_ENABLED"):
                cause = (
                    "while Scrapy's cache middleware is disabled (as under Scrapyd, if "
                    "HTTPCACHE_DIR is no absolute path)"
                )
            message = "HistoryPolicy has no effect %s, so every page is fetched"
            self._reporter.log(logging.WARNING, message, cause)
        return True

    @cached_property
    def _evidence(self) -> "tuple[Watcher, Prober]":
        from ..advice.evidence.probes import Prober
        from ..advice.evidence.watcher import Watcher

        watcher = Watcher(self._crawler, self._config.domains)
        self._visits.subscribe(watcher)
        return watcher, Prober(self._crawler, self._reporter)
