"""Noticing the merging flags that changed no URL of a crawl, since those are likely mistakes."""

import json
import logging

from scrapy import signals
from scrapy.crawler import Crawler

from ..report.reporter import Reporter
from ..urls.flags import Flags, as_written
from ..urls.keys import Step
from ..urls.narrow import split_on_semicolon


class FlagUsage:
    """Names those flags at the end. Only the flags of hosts that the crawl has met count."""

    def __init__(self, crawler: Crawler, reporter: Reporter) -> None:
        self._reporter = reporter
        self._met: dict[int, Flags] = {}
        self._used: set[tuple[str, object]] = set()
        self._has_semicolons = False
        crawler.signals.connect(self._report, signals.spider_closed)

    def note(self, url: str, flags: Flags, steps: list[Step]) -> None:
        self._met[id(flags)] = flags
        for step in steps:
            self._used.add((step.flag, getattr(flags, step.flag)))
        if ";" in url and not flags.split_on_semicolon and split_on_semicolon(url):
            self._has_semicolons = True

    def _report(self) -> None:
        met = {(name, getattr(one, name)) for one in self._met.values() for name, _ in one.edits}
        unused = met - self._used
        if not unused:
            return
        self._reporter.count("linknorm/unused_rules", len(unused))
        names = (n if v is True else f"{n} {json.dumps(as_written(n, v))}" for n, v in unused)
        hint = " Some URLs have ';' between their parameters, which takes split_on_semicolon."
        # A switch is often on just in case, but a rule that was written out is meant to match.
        level = logging.INFO if all(value is True for _, value in unused) else logging.WARNING
        message = "These rules changed no URL of this crawl: %s." + hint * self._has_semicolons
        self._reporter.log(level, message, "; ".join(sorted(names)))
