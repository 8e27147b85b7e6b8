"""The end of a crawl with LINKNORM_ADVICE: probing, weighing all evidence, and writing it down."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scrapy import signals

from ..core.plugin import Plugin
from ..core.state.files import replacing
from ..core.urls.flags import MERGING_FLAGS
from ..watch.steps import run_to_the_end
from .evidence.collector import Collector
from .evidence.probes import Prober, probes_for_advice
from .evidence.site import Site
from .report.file import FORMAT, Row, advised_domains, evidence_rows
from .report.log import summary
from .rules.rulebook import Rulebook
from .rules.trust import FOR_ADVICE


class Advisor:
    """Sends the probes when the crawl is idle, and writes the advice when it closes."""

    def __init__(self, plugin: Plugin, path: Path, collector: Collector, prober: Prober) -> None:
        self._crawler, self._reporter = plugin.crawler, plugin.reporter
        self._domains, self._path = plugin.config.domains, path
        self._collector, self._sites, self._prober = collector, collector.sites, prober
        self._has_probed = False
        self._crawler.signals.connect(self._spider_closed, signals.spider_closed)

    def when_idle(self) -> bool:
        if (limit := self._prober.limit) and not self._has_probed:
            self._has_probed = True
            for site in list(self._sites.by_name.values()):
                self._prober.send(site, probes_for_advice(site, limit))
        return self._prober.is_busy

    async def _spider_closed(self, reason: str) -> None:
        await run_to_the_end(self._write(self._path, reason))

    def _write(self, path: Path, reason: str) -> Iterator[None]:
        """A generator, so that the reactor can run between its steps."""
        log, sites = self._reporter.log, self._sites
        books: dict[Site, Rulebook] = {}
        evidence: list[Row] = []
        for site in list(sites.by_name.values()):
            book = books[site] = Rulebook(site, FOR_ADVICE)
            yield from book.consider(list(site.tallies.by_rule))
            # A later rule may have merged the links that stood in the way of an earlier one.
            yield from book.consider(list(book.stranding), at_once=True)
            evidence += evidence_rows(site, book)
            yield
        advice: dict[str, Any] = {
            "format": FORMAT,
            "domains": advised_domains(self._domains, books),
            "evidence": evidence,
            "cut_short": self._cut_short(reason),
        }
        if advice["cut_short"]:
            message = (
                "The crawl was cut short (%s), so the advice speaks for a part of the site only"
            )
            log(logging.INFO, message, advice["cut_short"])
        if skipped := sites.pages_not_watched:
            log(logging.WARNING, "The advice leaves out %d pages, on hosts past its limit", skipped)
        self._name_untested_flags()
        self._warn_of_replays()
        log(logging.INFO, "Advice on flags, in full in %s:\n%s", path, summary(advice))
        with replacing(path) as file:
            json.dump(advice, file, indent=2)
            file.write("\n")

    def _name_untested_flags(self) -> None:
        flags = sorted(self._domains.in_use.intersection(MERGING_FLAGS))
        if flags:
            self._reporter.log(
                logging.INFO,
                "These flags were on, so the crawl did not compare the URLs that they merge: %s. "
                "To test them, turn them off for one crawl.",
                ", ".join(flags),
            )

    def _warn_of_replays(self) -> None:
        if pages := self._collector.replays:
            self._reporter.log(
                logging.WARNING,
                "The advice may be wrong, since it compares old copies from the HTTP cache with "
                "today's pages (replayed: %d). Get it again without the history, "
                "as described under 'Trial runs' in the manual's docs/daily-crawl.md.",
                pages,
            )

    def _cut_short(self, reason: str) -> str | None:
        assert self._crawler.stats
        depth = self._crawler.stats.get_value("request_depth_max", 0)
        if reason != "finished":
            return reason
        return "DEPTH_LIMIT" if 0 < self._crawler.settings.getint("DEPTH_LIMIT") <= depth else None
