"""Where one crawl keeps its state, as its settings say."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.job import job_dir

from ..report.reporter import Reporter
from ..runtime.engine import close_spider, is_a_tryout
from ..settings import Config
from ..state.disk import Database, check_usable
from ..state.job_files import JobFiles
from ..state.jobdir import JobDir
from ..state.local import InMemory, OnDisk

if TYPE_CHECKING:
    from ..history.stores import Store as HistoryStore


class Stores:
    """Building it checks all stored state, and raises ValueError before anything is changed."""

    def __init__(self, crawler: Crawler, config: Config, reporter: Reporter) -> None:
        self._crawler, self._config, self._reporter = crawler, config, reporter
        self.history: HistoryStore | None = None
        # A few pages must not pass for a whole run.
        if config.history and crawler.crawling and not is_a_tryout(crawler):
            from ..history.session import open_for_a_crawl

            self.history = open_for_a_crawl(
                config.history, (crawler.spider or crawler.spidercls).name
            )
        path = job_dir(crawler.settings)
        self.job = job = JobDir(path, restarts=bool(self.history)) if path else None
        self._files = JobFiles(job, config.domains.signature, crawler.spider) if job else None
        is_resumed = job is not None and not job.is_void
        # Once a job is on disk, its other files are out of date.
        self.is_on_disk = config.seen_on_disk or bool(job and is_resumed and job.database.exists())
        if job and self._files and is_resumed:
            self._files.check()
            if self.is_on_disk:
                check_usable(job.database)

    def in_memory(self, has: Callable[[bytes], bool], add: Callable[[Request], bool]) -> InMemory:
        spare = self._database(None) if self._config.skips else None
        return InMemory(has, add, self._files, spare, self._crawler.spider)

    def on_disk(self, fingerprint: Callable[[Request], bytes]) -> OnDisk:
        return OnDisk(self._database(self.job), fingerprint, self._files, self._crawler.spider)

    def _database(self, job: JobDir | None) -> Database:
        return Database(job, self._config.domains.signature, self._stop)

    def _stop(self, message: str) -> None:
        self._reporter.log(logging.ERROR, "%s. The crawl stops here.", message)
        close_spider(self._crawler, "linknorm_seen_store_failed")
