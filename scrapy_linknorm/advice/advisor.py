"""The end of a crawl with LINKNORM_ADVICE: probing, weighing all evidence, and writing it down."""

import json
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler

from ..report.reporter import Reporter
from ..runtime.files import replacing
from ..runtime.steps import run_to_the_end
from ..settings import Config
from ..urls.flags import MERGING_FLAGS
from ..urls.keys import key_with_steps, merging_flags, trace_of
from ..urls.masking import quoted
from .evidence.probes import Prober, probes_for_advice
from .evidence.site import Site
from .evidence.watcher import Watcher
from .report.file import FORMAT, Row, advised_domains, evidence_rows, waste_rows
from .report.log import pruning_summary, summary
from .rules.rulebook import Rulebook
from .rules.trust import FOR_ADVICE


class Advisor:
    def __init__(
        self,
        crawler: Crawler,
        config: Config,
        reporter: Reporter,
        watcher: Watcher,
        prober: Prober,
        add_more: Callable[[dict[str, Any]], Iterator[None]],
    ) -> None:
        """*add_more* adds keys to the advice, a step at a time."""
        self._crawler, self._config, self._reporter = crawler, config, reporter
        self._sites, self._prober, self._add_more = watcher.sites, prober, add_more
        self._has_probed = False
        crawler.signals.connect(self._spider_closed, signals.spider_closed)

    def when_idle(self) -> bool:
        if (limit := self._config.advice_probes) and not self._has_probed:
            self._has_probed = True
            for site in list(self._sites.by_name.values()):
                self._prober.send(site, probes_for_advice(site, limit))
        return self._prober.is_busy

    async def _spider_closed(self, reason: str) -> None:
        assert self._config.advice
        await run_to_the_end(self._write(self._config.advice, reason))

    def _write(self, path: Path, reason: str) -> Iterator[None]:
        """A generator, so that the reactor can run between its steps."""
        log, sites = self._reporter.log, self._sites
        books: dict[Site, Rulebook] = {}
        evidence: list[Row] = []
        waste: list[Row] = []
        for site in list(sites.by_name.values()):
            book = books[site] = Rulebook(site, FOR_ADVICE)
            yield from book.consider(list(site.tallies.by_rule))
            # A later rule may have merged the links that stood in the way of an earlier one.
            yield from book.consider(list(book.stranding), at_once=True)
            evidence += evidence_rows(site, book)
            yield
            waste += waste_rows(site, book)
            self._warn_of_losses(site)
            yield
        advice: dict[str, Any] = {
            "format": FORMAT,
            "domains": advised_domains(self._config.domains, books),
            "evidence": evidence,
            "waste": waste,
            "cut_short": self._cut_short(reason),
        }
        yield from self._add_more(advice)
        if advice["cut_short"]:
            message = (
                "The crawl was cut short (%s), so the advice speaks for a part of the site only"
            )
            log(logging.INFO, message, advice["cut_short"])
        if skipped := sites.pages_not_watched:
            log(logging.WARNING, "The advice leaves out %d pages, on hosts past its limit", skipped)
        self._name_untested_flags()
        self._warn_of_replays()
        log(logging.INFO, "%s", pruning_summary(advice))
        log(logging.INFO, "Advice on flags, in full in %s:\n%s", path, summary(advice))
        with replacing(path) as file:
            json.dump(advice, file, indent=2)
            file.write("\n")

    def _name_untested_flags(self) -> None:
        flags = sorted(self._config.domains.in_use.intersection(MERGING_FLAGS))
        if flags and not self._config.advice_probes:
            self._reporter.log(
                logging.INFO,
                "These flags were on, so the crawl did not compare the URLs that they merge: %s. "
                "To test them, turn them off for one crawl, or set LINKNORM_ADVICE_PROBES.",
                ", ".join(flags),
            )

    def _warn_of_replays(self) -> None:
        assert self._crawler.stats
        if pages := self._crawler.stats.get_value("linknorm/history/replayed"):
            self._reporter.log(
                logging.WARNING,
                "The advice may be wrong, since it compares old copies from the HTTP cache with "
                "today's pages (replayed: %d). Get it again without the history and the cache, "
                "as described under 'Trial runs' in the manual's docs/daily-crawl.md.",
                pages,
            )

    def _cut_short(self, reason: str) -> str | None:
        assert self._crawler.stats
        depth = self._crawler.stats.get_value("request_depth_max", 0)
        if reason != "finished":
            return reason
        return "DEPTH_LIMIT" if 0 < self._crawler.settings.getint("DEPTH_LIMIT") <= depth else None

    def _warn_of_losses(self, site: Site) -> None:
        examples: dict[str, tuple[str, str]] = {}
        for pair in site.losses():
            traces = (trace_of(key_with_steps(url, site.flags)[1]) for url in pair.urls)
            examples = dict.fromkeys(merging_flags(*traces), pair.urls) | examples
        for flag, urls in examples.items():
            self._reporter.log(
                logging.WARNING,
                "%s is on for %s and loses pages: %s and %s are not the same page",
                flag,
                site.name,
                *map(quoted, urls),
            )
