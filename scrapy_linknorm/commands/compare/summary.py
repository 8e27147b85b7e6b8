"""What ``compare`` prints."""

import json
import os
import sys
from collections.abc import Callable, Iterable

from ...core.output.fields import ABSOLUTE
from ...core.urls.masking import as_text, quoted
from .findings import DERIVED, GLUED, Findings
from .records import PLAIN, PLUGIN, TITLES, Crawl, Page, Plan
from .sources import Mention
from .verdict import counted, verdict

_MAX_EXAMPLES = 5
_MAX_FIELD_EXAMPLES = 2
_MAX_MENTIONS = 8
_ROWS: dict[str, Callable[[Crawl], int]] = {
    "distinct pages": lambda crawl: len({page.content for page in crawl.pages.values()}),
    "URLs parsed": lambda crawl: len(crawl.pages),
    "fetches": lambda crawl: crawl.stats.get("downloader/request_count", 0),
    "items": lambda crawl: sum(not item.failure for item in crawl.items),
    "dropped links": lambda crawl: crawl.total("linknorm/dropped/"),
    "aborted callbacks": lambda crawl: (
        crawl.total("spider_exceptions/") - crawl.total("spider_exceptions/count")
    ),
}


def print_plan(plan: Plan) -> None:
    titles = {
        False: "Turned off (--keep NAME leaves a component on):",
        True: "Left on, and run twice like the spider itself (--skip NAME turns a middleware off):",
    }
    for is_on, title in titles.items():
        lines = [f"\n  {c.kind} {c.path}" for c in plan.components if c.is_on == is_on]
        if lines:
            print(title + "".join(lines), file=sys.stderr)
    print("The project's data folder is a temporary one.", file=sys.stderr, flush=True)


def print_summary(findings: Findings) -> None:
    crawls = (findings.plain, findings.plugin)
    print(f"{'':<18}", *(f"{title:>16}" for title in (TITLES[PLAIN], TITLES[PLUGIN])))
    for title, measure in _ROWS.items():
        print(f"{title:<18}", *(f"{measure(crawl):>16}" for crawl in crawls))
    _print_pages("gained", findings.gained_pages)
    if findings.pruned_pages:
        _print_pages("left out under pruning", findings.pruned_pages)
    _print_pages("lost", findings.lost_pages)
    _print_lost_items(findings)
    if findings.lost_files:
        _print_list(f"Files lost: {len(findings.lost_files)}", map(quoted, findings.lost_files))
    if lost := findings.lost_urls:
        lines = (f"{quoted(u.field)}: {quoted(u.old)} -> {u.new and quoted(u.new)}" for u in lost)
        _print_list(f"Absolute URLs in items that differ: {len(lost)}", set(lines))
    if findings.failures:
        _print_list("Failures only with the plugin:", map(quoted, findings.failures))
    if errors := findings.plugin.errors:
        lines = (f"{quoted(error)}, {counted(n, 'time')}" for error, n in errors.most_common(3))
        counts = f"{findings.plain.errors.total()} without the plugin, {errors.total()} with it"
        _print_list(f"Errors logged: {counts}", lines)
    if sent := findings.plugin.sent:
        title = f"New requests that the second crawl sent to the site, GET aside: {len(sent)}"
        _print_list(title, map(quoted, sent))
    print(f"\nItem fields changed: {len(findings.changes)}")
    for field in sorted(findings.changes):
        _print_field(findings, field)
    if len(fields := {change.field for change in findings.plugin.changes}) > 1:
        print(f"  To leave them all alone: {findings.setting_for(fields)}")
    if left := findings.plugin.stats.get("linknorm/item_links_unresolved"):
        print(f"\nLinks in items that stay as written, since their base is not known: {left}")
        print("  The log of a crawl with the plugin says how to have them resolved.")
    print("\nVerdict: " + "\n".join(verdict(findings)))


def _print_list(title: str, lines: Iterable[str]) -> None:
    print(f"\n{title}")
    for line in sorted(lines)[:_MAX_EXAMPLES]:
        print(f"  {line}")


def _print_pages(title: str, pages: list[Page]) -> None:
    longest_first = sorted(pages, key=lambda page: -len(page.url))
    urls = {page.content: page.url for page in longest_first}.values()
    under = f", under {len(pages)} URLs" if len(pages) > len(urls) else ""
    _print_list(f"Pages {title}: {len(urls)}{under}", map(quoted, urls))


def _print_lost_items(findings: Findings) -> None:
    lines = [
        f"{quoted(json.dumps(item.fields, ensure_ascii=False))} from {quoted(item.url)}"
        + (f", at {quoted(item.failure)}" if item.failure else "")
        for item in findings.lost_items
    ]
    spared = len(findings.spared_items)
    repeats = f" ({spared} more only repeat another)" if spared else ""
    _print_list(f"Items lost: {len(lines)}{repeats}", lines)


def _print_field(findings: Findings, field: str) -> None:
    kinds, mentions = findings.changes[field], findings.mentions[field]
    print(f"  {quoted(field)}")
    for kind, changes in kinds.items():
        print(f"    {kind}, {counted(len(changes), 'time')}")
        examples = {f"{quoted(c.old)} -> {quoted(c.new) if c.new else None}" for c in changes}
        for example in sorted(examples)[:_MAX_FIELD_EXAMPLES]:
            print(f"      {example}")
    for mention in mentions[:_MAX_MENTIONS]:
        label = "a risk, as this pipeline code did not run" if mention.is_untried else "named"
        if mention.adds_prefix and ABSOLUTE in kinds:
            label = "a risk, as this adds a prefix"
        print(f"    {label}: {_place(mention)}: {as_text(mention.line, 120)}")
    if len(mentions) > _MAX_MENTIONS:
        print(f"    named in {counted(len(mentions) - _MAX_MENTIONS, 'more line')}")
    if kinds.keys() - {GLUED, DERIVED}:
        print(f"    to leave it alone: {findings.setting_for([field])}")
    else:
        print(f"    to leave it alone: {findings.setting_for(findings.glued | findings.sources)}")


def _place(mention: Mention) -> str:
    is_near = mention.path.is_relative_to(os.path.abspath(os.pardir))  # noqa: PTH100
    return f"{os.path.relpath(mention.path) if is_near else mention.path}:{mention.number}"
