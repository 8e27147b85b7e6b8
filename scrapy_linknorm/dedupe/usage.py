"""Noticing the merging rules that changed no URL of a crawl, since those are likely mistakes."""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace

from scrapy import signals
from scrapy.crawler import Crawler

from ..report.reporter import Reporter
from ..urls.flags import NO_FLAGS, Flags
from ..urls.keys import Step, canonical_form
from ..urls.merging import Edit
from ..urls.narrow import split_on_semicolon


class RuleUsage:
    def __init__(self, crawler: Crawler, reporter: Reporter) -> None:
        self._reporter = reporter
        # Only the flags of hosts that the crawl has met count. They are kept for their ids' sake.
        self._met: dict[int, Flags] = {}
        self._known: set[str] = set()
        self._unfired: dict[str, dict[str, Edit]] = {}
        self._has_semicolons = False
        crawler.signals.connect(self._report, signals.spider_closed)

    def note(self, url: str, flags: Flags, steps: list[Step]) -> None:
        if id(flags) not in self._met:
            self._meet(flags)
        if not self._unfired:
            return
        if ";" in url and not flags.split_on_semicolon and split_on_semicolon(url):
            self._has_semicolons = True
        for number, step in enumerate(steps):
            if rules := self._unfired.get(step.flag):
                before = steps[number - 1].result if number else canonical_form(url, flags)
                for name in list(_fired(rules, before)):
                    del rules[name]
                if not rules:
                    del self._unfired[step.flag]

    def _meet(self, flags: Flags) -> None:
        self._met[id(flags)] = flags
        for flag, _ in flags.edits:
            for value in _single_rules(flag, getattr(flags, flag)):
                name = flag if value is True else f"{flag} {json.dumps(value)[1:-1]}"
                if name not in self._known:
                    self._known.add(name)
                    edit = replace(NO_FLAGS, **{flag: value}).edits[0][1]  # type: ignore[arg-type]
                    self._unfired.setdefault(flag, {})[name] = edit

    def _report(self) -> None:
        names = [name for rules in self._unfired.values() for name in rules]
        if not names:
            return
        self._reporter.count("linknorm/unused_rules", len(names))
        # A switch is often on just in case, but a rule that was written out is meant to match.
        is_written_out = any(" " in name for name in names)
        self._reporter.log(
            logging.WARNING if is_written_out else logging.INFO,
            "These rules changed no URL of this crawl: %s.%s",
            "; ".join(names),
            " Some URLs have ';' between their parameters, which takes the flag split_on_semicolon."
            if self._has_semicolons
            else "",
        )


def _single_rules(flag: str, value: object) -> Iterator[object]:
    if not isinstance(value, tuple) or flag == "keep_only_params":
        yield value
    elif flag == "strip_params_at":
        yield from (((scope, (entry,)),) for scope, entries in value for entry in entries)
    else:
        yield from ((entry,) for entry in value)


def _fired(rules: dict[str, Edit], url: str) -> Iterator[str]:
    for name, edit in rules.items():
        if edited := edit(url):
            yield name
            # One rewrite may work on what another has made.
            url = edited[0] if name.startswith("rewrite_key") else url
