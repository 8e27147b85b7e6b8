"""The extension that LINKNORM_ADVICE and LINKNORM_LEARN turn on."""

from scrapy.exceptions import NotConfigured

from ..core.feature import Feature, read_path
from ..core.idle import JUDGING
from ..core.plugin import Plugin
from ..core.settings import expecting, read_switch
from ..core.state.files import check_replaceable
from ..core.urls.values import count
from ..watch.watch import Watch
from .advisor import Advisor
from .evidence.collector import Collector
from .evidence.jobfile import JobFile
from .evidence.probes import Prober
from .learning.endless import EndlessSpaces
from .learning.learner import Learner


class Advice(Feature):
    """Gathers evidence on which URLs are one page, to advise flags or to apply them at once."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        settings, job = plugin.crawler.settings, plugin.storage.job
        self._path = read_path(settings, "LINKNORM_ADVICE")
        self._learns = read_switch(settings, "LINKNORM_LEARN")
        with expecting(settings, "LINKNORM_ADVICE_PROBES", "a whole number, 0 or more") as value:
            #: None leaves learning a few second fetches.
            self._probes = None if value in (None, "") else count(int(str(value or 0)))
        # With learning off, what it has stored is still to be cleared away.
        has_learned = job is not None and job.file("learned").path.exists()
        if not (self._path or self._learns or has_learned):
            raise NotConfigured
        self._watch = Watch.of(plugin)
        self._watch.merges_pages = self._learns
        self._job = job if self._learns or has_learned else None
        self._file: JobFile | None = None

    def check(self) -> None:
        if self._path:
            check_replaceable(self._path, "LINKNORM_ADVICE")
        if self._job:
            self._file = JobFile(self._job, self.plugin.crawler.spider)

    def open(self) -> None:
        plugin, watch = self.plugin, self._watch
        collector = Collector(plugin.crawler, plugin.config.domains)
        prober = Prober(plugin.crawler, plugin.reporter, self._probes)
        endless = EndlessSpaces(watch, collector, self._learns)
        watch.subscribe(collector)
        watch.subscribe(endless)
        watch.add_skipper(endless)
        watch.add_skipper(Learner(watch, collector, self._learns, prober, self._file))
        if self._path:
            plugin.idle.add(JUDGING, Advisor(plugin, self._path, collector, prober).when_idle)
