"""The extension that LINKNORM_PRUNE turns on."""

from scrapy.exceptions import NotConfigured

from ..core.feature import Feature
from ..core.plugin import Plugin
from ..core.settings import read_switch
from ..watch.watch import Watch
from .journal import journal_for
from .pruner import Pruner


class Pruning(Feature):
    """Skips the sorts, filters and other views that bring no item."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        if not read_switch(plugin.crawler.settings, "LINKNORM_PRUNE"):
            raise NotConfigured
        self._watch = Watch.of(plugin)
        plugin.storage.has_events = True

    def open(self) -> None:
        journal = journal_for(self.plugin.holding.store, self.plugin.storage.job)
        pruner = Pruner(self._watch, journal)
        self._watch.add_skipper(pruner)
        self._watch.subscribe(pruner)
