"""The end of a crawl with LINKNORM_ADVICE: weighing all the evidence, and writing it down."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...pages.context import Context
from ...runtime.files import replacing
from ...urls.keys import key_with_steps, merging_flags, trace_of
from ...urls.masking import quoted
from ..evidence.site import Site
from ..evidence.sites import Sites
from ..rules.rulebook import Rulebook
from ..rules.trust import FOR_ADVICE
from .file import FORMAT, Row, advised_domains, evidence_rows, waste_rows
from .log import pruning_summary, summary


def write_advice(context: Context, sites: Sites, path: Path, reason: str) -> Iterator[None]:
    """A generator, so that the reactor can run between its steps."""
    log = context.reporter.log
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
        _warn_of_losses(context, site)
        yield
    advice: dict[str, Any] = {
        "format": FORMAT,
        "domains": advised_domains(context.config.domains, books),
        "evidence": evidence,
        "waste": waste,
        "cut_short": _cut_short(context, reason),
    }
    for part in context.advice_parts:
        yield from part(advice)
    if advice["cut_short"]:
        message = "The crawl was cut short (%s), so the advice speaks for a part of the site only"
        log(logging.INFO, message, advice["cut_short"])
    if skipped := sites.pages_not_watched:
        log(logging.WARNING, "The advice leaves out %d pages, on hosts past its limit", skipped)
    if "pruning" in advice:
        log(logging.INFO, "%s", pruning_summary(advice))
    log(logging.INFO, "Advice on flags, in full in %s:\n%s", path, summary(advice))
    with replacing(path) as file:
        json.dump(advice, file, indent=2)
        file.write("\n")


def _cut_short(context: Context, reason: str) -> str | None:
    assert context.crawler.stats
    depth = context.crawler.stats.get_value("request_depth_max", 0)
    if reason == "finished":
        return (
            "DEPTH_LIMIT" if 0 < context.crawler.settings.getint("DEPTH_LIMIT") <= depth else None
        )
    return reason


def _warn_of_losses(context: Context, site: Site) -> None:
    examples: dict[str, tuple[str, str]] = {}
    for pair in site.losses():
        traces = (trace_of(key_with_steps(url, site.flags)[1]) for url in pair.urls)
        examples = dict.fromkeys(merging_flags(*traces), pair.urls) | examples
    for flag, urls in examples.items():
        context.reporter.log(
            logging.WARNING,
            "%s is on for %s and loses pages: %s and %s are not the same page",
            flag,
            site.name,
            *map(quoted, urls),
        )
