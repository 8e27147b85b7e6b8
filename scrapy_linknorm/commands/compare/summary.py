"""What ``compare`` prints."""

import json
import os
import sys
from collections.abc import Callable, Iterable

from ...output.breakage import undoing_setting
from ...urls.masking import quoted
from .findings import GLUED, JOINED, Findings
from .records import TITLES, Crawl, Page, Plan
from .sources import Mention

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
        False: "Turned off (--keep NAME leaves a pipeline or extension on):",
        True: "Left on, and run twice like the spider itself (--skip NAME turns one off):",
    }
    for is_on, title in titles.items():
        lines = [f"\n  {c.kind} {c.path}" for c in plan.components if c.is_on == is_on]
        if lines:
            print(title + "".join(lines), file=sys.stderr)
    print("The project's data folder is a temporary one.", file=sys.stderr, flush=True)


def print_summary(findings: Findings) -> None:
    crawls = (findings.plain, findings.plugin)
    print(f"{'':<18}", *(f"{title:>16}" for title in TITLES.values()))
    for title, measure in _ROWS.items():
        print(f"{title:<18}", *(f"{measure(crawl):>16}" for crawl in crawls))
    _print_pages("gained", findings.gained_pages)
    _print_pages("lost", findings.lost_pages)
    _print_lost_items(findings)
    if findings.lost_files:
        _print_list(f"Files lost: {len(findings.lost_files)}", map(quoted, findings.lost_files))
    if findings.failures:
        _print_list("Failures only with the plugin:", map(quoted, findings.failures))
    print(f"\nItem fields changed: {len(findings.changes)}")
    for field in sorted(findings.changes):
        _print_field(findings, field)
    print("\nVerdict: " + "\n".join(_verdict(findings)))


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
    repeats = f" ({spared} more only repeat another, from a second fetch)" if spared else ""
    _print_list(f"Items lost: {len(lines)}{repeats}", lines)


def _print_field(findings: Findings, field: str) -> None:
    kinds, mentions = findings.changes[field], findings.mentions[field]
    print(f"  {quoted(field)}")
    for kind, changes in kinds.items():
        print(f"    {kind}, {_counted(len(changes), 'time')}")
        examples = {f"{quoted(c.old)} -> {quoted(c.new) if c.new else None}" for c in changes}
        for example in sorted(examples)[:_MAX_FIELD_EXAMPLES]:
            print(f"      {example}")
    for mention in mentions[:_MAX_MENTIONS]:
        label = "a risk, as this pipeline code did not run" if mention.is_untried else "named"
        print(f"    {label}: {_place(mention)}: {mention.line[:120]}")
    if len(mentions) > _MAX_MENTIONS:
        print(f"    named in {_counted(len(mentions) - _MAX_MENTIONS, 'more line')}")
    if JOINED in kinds:
        print('    to join as Scrapy does: meta={"linknorm": False} on the request for the page')
    if GLUED in kinds and field not in findings.glued:
        print(f"    to leave it alone: {_setting(findings, findings.glued)}")
    elif kinds.keys() - {JOINED, GLUED}:
        print(f"    to leave it alone: {_setting(findings, [field])}")


def _setting(findings: Findings, fields: Iterable[str]) -> str:
    names = set(fields)
    changes = [change for change in findings.plugin.changes if change.field in names]
    return undoing_setting(changes, findings.config)


def _verdict(findings: Findings) -> list[str]:
    crawls = zip(TITLES.values(), (findings.plain, findings.plugin), strict=True)
    early = [f"{title}: {quoted(c.reason)}" for title, c in crawls if c.reason != "finished"]
    cut_short = f"A crawl was cut short ({', '.join(early)})"
    if not findings.has_harm:
        verdict = _verdict_without_harm(findings)
        return [f"{verdict[0]} {cut_short}." if early else verdict[0], *verdict[1:]]
    harm = " and ".join(_harms(findings))
    if early and not (findings.failures or findings.glued):
        return [
            f"undecided. With the plugin, {harm}, but the two may just have stopped elsewhere.",
            f"{cut_short}. Compare again without that limit, and with -s DEPTH_LIMIT=2.",
        ]
    return [f"do not turn it on as it is. With the plugin, {harm}.", _remedy(findings)]


def _harms(findings: Findings) -> Iterable[str]:
    lost = {
        "page": len({page.content for page in findings.lost_pages}),
        "item": len(findings.lost_items),
        "file": len(findings.lost_files),
    }
    if counts := [_counted(count, name) for name, count in lost.items() if count]:
        yield f"the crawl loses {' and '.join(counts)}"
    if findings.failures:
        yield "your code fails"
    if findings.glued:
        yield "your code adds a prefix to a link that is absolute already"


def _remedy(findings: Findings) -> str:
    plugin = findings.plugin
    at_fault = [*plugin.suspects, *(c for c in plugin.changes if c.field in findings.glued)]
    if not at_fault and findings.lost_pages and plugin.total("linknorm/merged/"):
        return (
            "A flag may merge pages that differ. Check a lost URL with 'scrapy linknorm explain'."
        )
    if at_fault or (plugin.changes and not findings.lost_pages):
        setting = undoing_setting(at_fault or plugin.changes, findings.config)
        return f"Set {setting}, and compare again."
    return (
        "To see what became of the links, run the spider with the add-on and "
        "-s LINKNORM_LINK_LOG=links.jsonl."
    )


def _verdict_without_harm(findings: Findings) -> list[str]:
    gained = len({page.content for page in findings.gained_pages})
    result = "No page or item is lost"
    result += f", and the crawl gains {_counted(gained, 'page')}." if gained else "."
    off = [c for c in findings.plan.components if c.kind == "pipeline" and not c.is_on]
    untried = [pipeline.name for pipeline in off if not pipeline.path.startswith("scrapy.")]
    changed = {change.field for change in findings.plugin.changes}
    if not (untried and changed):
        return [f"safe to turn on. {result}"]
    keep = " ".join(f"--keep {name}" for name in untried)
    at_risk = [f for f in sorted(changed) if any(m.is_untried for m in findings.mentions[f])]
    if not at_risk:
        return [
            f"probably safe to turn on. {result}",
            f"Your pipelines did not run, and name no changed field. To try them too, add {keep}.",
        ]
    fields = ", ".join(map(quoted, at_risk))
    return [
        f"check your pipelines first. {result} But they did not run, and use {fields}.",
        f"Set {_setting(findings, at_risk)}, or try them with {keep}.",
    ]


def _place(mention: Mention) -> str:
    is_near = mention.path.is_relative_to(os.path.abspath(os.pardir))  # noqa: PTH100
    return f"{os.path.relpath(mention.path) if is_near else mention.path}:{mention.number}"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
