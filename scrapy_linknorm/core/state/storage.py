"""Where a crawl on one machine keeps its state.

Files are seldom used, so their modules are imported only by the crawls that need them.
"""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.job import job_dir

from ..compat.engine import close_spider
from ..report.reporter import Reporter
from ..settings import Config
from .local import InMemory

if TYPE_CHECKING:
    from .disk import Database, OnDisk
    from .jobdir import JobDir


class Storage:
    """Checks the job directory, if there is one, and builds the store that the settings ask for."""

    def __init__(self, crawler: Crawler, config: Config, reporter: Reporter) -> None:
        self._crawler, self._config, self._reporter = crawler, config, reporter
        self.job: JobDir | None = None
        self._files = None
        #: Set by features: whether a crawl that has ended starts afresh, and has events to share.
        self.restarts = self.has_events = False
        if path := job_dir(crawler.settings):
            from . import job_files, jobdir

            self.job = jobdir.JobDir(path)
            self._files = job_files.JobFiles(self.job, config.domains.signature, crawler)

    @property
    def is_on_disk(self) -> bool:
        # Once a job is on disk, its other files are out of date.
        was_on_disk = self.job and not self.job.is_void and self.job.database.exists()
        return self._config.seen_on_disk or bool(was_on_disk)

    def check(self) -> None:
        """Raise ValueError if the job cannot be resumed, and change nothing."""
        if self.job and self._files and not self.job.is_void:
            from .disk import check_usable

            self._files.check()
            if self.is_on_disk:
                check_usable(self.job.database)

    def prepare(self) -> None:
        if self.job and self.job.is_void:
            self.job.clear()

    def has_held_requests(self) -> bool:
        return self.job is not None and self.job.file("held").path.exists()

    def in_memory(self, has: Callable[[bytes], bool], add: Callable[[Request], bool]) -> InMemory:
        return InMemory(has, add, self._files, lambda: self._database(None), self._crawler.spider)

    def on_disk(self, fingerprint: Callable[[Request], bytes]) -> "OnDisk":
        from .disk import OnDisk

        return OnDisk(self._database(self.job), fingerprint, self._files, self._crawler.spider)

    def _database(self, job: "JobDir | None") -> "Database":
        from .disk import Database

        return Database(job, self._config.domains.signature, self._stop)

    def _stop(self, message: str) -> None:
        self._reporter.log(logging.ERROR, "%s. The crawl stops here.", message)
        close_spider(self._crawler, "linknorm_seen_store_failed")
