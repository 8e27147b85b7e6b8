"""The place where features meet: each request is shown to them as it leaves the queue."""

import logging
from functools import partial
from typing import Any

from scrapy import Request

from ..core.compat.closing import before_pipelines_close
from ..core.compat.engine import middleware_of
from ..core.dedupe.skipping import Cause
from ..core.idle import CATCHING_UP, RELEASING
from ..core.middlewares import LinkNormDownloaderMiddleware, LinkNormSpiderMiddleware
from ..core.plugin import Plugin
from ..request import PLACEHOLDER
from .facts import YIELDED, RequestFacts
from .leftovers import forget_skipped_secrets
from .skipper import Skipper
from .visits import Visits


class Memory:
    """What features keep from one crawl to the next. This one keeps nothing."""

    def recall(self, topic: str) -> dict[str, Any]:
        return {}

    def remember(self, topic: str, name: str, value: object) -> None:
        """None forgets it."""


class Watch(Visits):
    """Tells its readers what each fetch gave, and asks its skippers before each download."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin.crawler)
        self.plugin = plugin
        #: A feature may put a lasting one here, before the others open.
        self.memory = Memory()
        #: Whether a skipper takes requests for other spellings of a page, and says so.
        self.merges_pages = False
        self._skippers: list[Skipper] = []
        plugin.idle.add(CATCHING_UP, self.finish_ended)
        # As the first to open, it is the last to close, when the history has ended its run.
        plugin.openings.insert(0, self._watch_the_close)

    @classmethod
    def of(cls, plugin: Plugin) -> "Watch":
        if not isinstance(plugin.watcher, cls):
            plugin.watcher = cls(plugin)
        return plugin.watcher

    def add_skipper(self, skipper: Skipper) -> None:
        self._skippers.append(skipper)
        self.plugin.idle.add(RELEASING + len(self._skippers), skipper.when_idle)

    async def open(self) -> None:
        for cls in (LinkNormDownloaderMiddleware, LinkNormSpiderMiddleware):
            if not middleware_of(self._crawler, cls):
                message = "The plugin's features do not work without %s"
                self.plugin.reporter.log(logging.WARNING, message, cls.__name__)
        for skipper in self._skippers:
            await skipper.open()
        self.plugin.skipping.review_earlier_runs(self._review)

    def screen(self, request: Request) -> Request | None:
        """Return None if *request* is to be downloaded, or else what takes its place."""
        self.finish_ended()
        # Taken off here, so that it is gone from a retry, a hop, or a request that is released.
        yielded = request.meta.pop(YIELDED, False)
        facts = RequestFacts.of(request)
        for skipper in self._skippers:
            if not skipper.may_skip(facts, yielded):
                continue
            if skipper.skips(facts):
                self.skipped(facts)
                # It is dropped on its way to the queue. An exception would pass for a failure.
                return Request(PLACEHOLDER, dont_filter=True)
            if later := skipper.defers(request):
                later.meta[YIELDED] = yielded
                return later
        self.began(facts)
        return None

    def _watch_the_close(self) -> None:
        if self.plugin.storage.job or not self.plugin.holding.store.is_private:
            before_pipelines_close(self._crawler, partial(forget_skipped_secrets, self.plugin))

    def _review(self, cause: Cause) -> bool:
        owner = next((skipper for skipper in self._skippers if skipper.owns(cause)), None)
        if owner:
            owner.review(cause)
        return owner is not None
