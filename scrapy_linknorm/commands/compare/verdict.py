"""The last lines of ``compare``."""

from collections.abc import Iterable

from ...core.output.breakage import undoing_setting
from ...core.output.fields import ABSOLUTE
from ...core.urls.masking import quoted
from ...core.urls.resolving import SAME_PAGE
from .findings import Findings
from .records import PLAIN, PLUGIN, TITLES


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def verdict(findings: Findings) -> list[str]:
    """Return what was found, and on a second line what to do about it."""
    crawls = ((TITLES[PLAIN], findings.plain), (TITLES[PLUGIN], findings.plugin))
    early = [f"{title}: {quoted(c.reason)}" for title, c in crawls if c.reason != "finished"]
    cut_short = f"A crawl was cut short ({', '.join(early)})"
    if not findings.has_harm:
        found, *advice = _verdict_without_harm(findings)
        return [f"{found} {cut_short}." if early else found, *advice]
    harm = " and ".join(_harms(findings))
    if early and not (findings.failures or findings.glued or findings.lost_urls):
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
    if counts := [counted(count, name) for name, count in lost.items() if count]:
        yield f"the crawl loses {' and '.join(counts)}"
    if lost_urls := findings.lost_urls:
        yield f"items lose {counted(len(lost_urls), 'absolute URL')}"
    if findings.failures:
        yield "your code fails"
    if findings.glued:
        yield "your code adds a prefix to a link that is absolute already"


def _remedy(findings: Findings) -> str:
    plugin = findings.plugin
    at_fault = [*plugin.suspects, *(c for c in plugin.changes if c.field in findings.glued)]
    if findings.lost_urls:
        return _remedy_for_urls(findings, {change.field for change in at_fault})
    if not at_fault and findings.lost_pages and plugin.total("linknorm/merged/"):
        return (
            "A flag may merge pages that differ. Check a lost URL with 'scrapy linknorm explain'. "
            "If no item is lost, the pages may differ only in a text that changes with each fetch."
        )
    if not at_fault and findings.pruned_pages and (findings.lost_items or findings.lost_files):
        return (
            "Pruning may have skipped the only way there. Name that parameter in the flag "
            "never_prune, or set LINKNORM_ITEM_KEY if the lost items only repeat others."
        )
    if not at_fault and findings.flags_for_the_base:
        flags = " or ".join(findings.flags_for_the_base)
        return f"The flag {flags} changes where relative requests go. Compare again without it."
    same_page = sum(plugin.total(f"linknorm/dropped/{reason}") for reason in SAME_PAGE)
    lost_urls = [page.url for page in findings.lost_pages]
    lost_urls += [item.url for item in findings.lost_items]
    if not at_fault and same_page and (plugin.total("linknorm/base") or "#" in "".join(lost_urls)):
        return (
            "An empty or anchor-only link has led to something new, and is dropped. Give its "
            "request dont_filter=True, or set the flag keep_fragments for routes such as '#/a'."
        )
    if at_fault or (plugin.changes and not findings.lost_pages):
        setting = undoing_setting(at_fault or plugin.changes, findings.config)
        remedy = f"Set {setting}, and compare again."
    else:
        remedy = (
            "If your code catches ValueError from Request, set LINKNORM_LENIENT_REQUESTS = False. "
            "docs/turning-it-on.md lists the other changes, and how to undo each."
        )
    if plugin.failures or any(item.failure for item in findings.lost_items):
        remedy += " If that changes nothing, a kept pipeline may refuse what it has stored once."
    return remedy


def _remedy_for_urls(findings: Findings, fields_at_fault: set[str]) -> str:
    fields = fields_at_fault.union(*(lost.fields for lost in findings.lost_urls))
    steps = [f"Set {findings.setting_for(fields)}"] if fields else []
    steps += sorted({lost.remedy for lost in findings.lost_urls if lost.remedy})
    return f"{'. '.join(steps)}, and compare again."


def _verdict_without_harm(findings: Findings) -> list[str]:
    gained = len({page.content for page in findings.gained_pages})
    result = "No page or item is lost"
    if findings.pruned_pages:
        result = f"No item is lost, pruning leaves out {counted(len(findings.pruned_pages), 'URL')}"
    result += f", and the crawl gains {counted(gained, 'page')}." if gained else "."
    has_items = any(not item.failure for item in findings.plugin.items)
    if findings.plugin.errors and not has_items:
        return [
            "undecided. Neither crawl got an item, and there were errors; see above.",
            "If the spider needs a component that was off, leave it on with --keep NAME.",
        ]
    if at_risk := _fields_that_own_code_builds_on(findings):
        fields = ", ".join(map(quoted, at_risk))
        return [
            f"check your code first. {result} But it builds other values from {fields}.",
            f"Set {findings.setting_for(at_risk)}, or mend the lines that are named above.",
        ]
    if doubt := _untried_pipelines(findings, result):
        return doubt
    if findings.plugin.errors:
        return [f"probably safe to turn on. {result}", "Look at the errors above to be sure."]
    if not has_items:
        return [f"probably safe to turn on. {result}", "But the spider yielded no item at all."]
    return [f"safe to turn on. {result}"]


def _fields_that_own_code_builds_on(findings: Findings) -> list[str]:
    prefixed = {
        field
        for field, mentions in findings.mentions.items()
        if ABSOLUTE in findings.changes[field] and any(one.adds_prefix for one in mentions)
    }
    return sorted(findings.sources | prefixed)


def _untried_pipelines(findings: Findings, result: str) -> list[str] | None:
    off = [c for c in findings.plan.components if c.kind == "pipeline" and not c.is_on]
    untried = [pipeline.name for pipeline in off if not pipeline.path.startswith("scrapy.")]
    changed = {change.field for change in findings.plugin.changes}
    if not (untried and changed):
        return None
    keep = " ".join(f"--keep {name}" for name in untried)
    keep += " (they then run twice, and store for real)"
    at_risk = [f for f in sorted(changed) if any(m.is_untried for m in findings.mentions[f])]
    if not at_risk:
        return [
            f"probably safe to turn on. {result}",
            f"The files of the pipelines that were off name no changed field. To try, add {keep}.",
        ]
    fields = ", ".join(map(quoted, at_risk))
    return [
        f"check your pipelines first. {result} But they did not run, and use {fields}.",
        f"Set {findings.setting_for(at_risk)}, or try them with {keep}.",
    ]
