"""``scrapy linknorm compare``: what the plugin changes for one spider."""

import json
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..urls.masking import quoted
from . import trial

_TITLES = {trial.PLAIN: "plain Scrapy", trial.PLUGIN: "with the plugin"}
_MAX_EXAMPLES = 5
_MAX_FIELD_EXAMPLES = 2
_PROGRESS_INTERVAL = 5.0
_MISSING = "(no such field)"


@dataclass
class _Crawl:
    #: The record of each URL that was parsed, by its key without flags.
    pages: dict[str, dict[str, str]] = field(default_factory=dict)
    items: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    stats: dict[str, int] = field(default_factory=dict)
    reason: str | None = None

    def total(self, prefix: str) -> int:
        return sum(count for name, count in self.stats.items() if name.startswith(prefix))

    def distinct(self) -> int:
        return len({page["content"] for page in self.pages.values()})

    def pages_not_in(self, other: "_Crawl") -> list[dict[str, str]]:
        """A flag may skip a URL, as long as the spelling that was fetched has the same content."""
        theirs = {(page["merged"], page["content"]) for page in other.pages.values()}
        return [
            page
            for name, page in self.pages.items()
            if name not in other.pages and (page["merged"], page["content"]) not in theirs
        ]


def run(spider: str, options: list[str]) -> int:
    """Return the exit status: 1 if a page was lost, and otherwise 0."""
    with TemporaryDirectory(prefix="linknorm-compare-") as folder:
        plain, plugin = (_crawl(Path(folder), side, spider, options) for side in _TITLES)
    if not plain.pages and not plugin.pages:
        raise ValueError(f"neither crawl got a page; to see why, run 'scrapy crawl {spider}'")
    rows: dict[str, Callable[[_Crawl], int]] = {
        "distinct pages": _Crawl.distinct,
        "URLs parsed": lambda crawl: len(crawl.pages),
        "fetches": lambda crawl: crawl.stats.get("downloader/request_count", 0),
        "items": lambda crawl: sum(map(len, crawl.items.values())),
        "dropped links": lambda crawl: crawl.total("linknorm/dropped/"),
        "aborted callbacks": lambda crawl: (
            crawl.total("spider_exceptions/") - crawl.total("spider_exceptions/count")
        ),
    }
    print(f"{'':<18}", *(f"{title:>16}" for title in _TITLES.values()))
    for title, measure in rows.items():
        print(f"{title:<18}", *(f"{measure(crawl):>16}" for crawl in (plain, plugin)))
    lost = plain.pages_not_in(plugin)
    for title, pages in {"gained": plugin.pages_not_in(plain), "lost": lost}.items():
        longest_first = sorted(pages, key=lambda page: -len(page["url"]))
        urls = {page["content"]: page["url"] for page in longest_first}.values()
        under = f", under {len(pages)} URLs" if len(pages) > len(urls) else ""
        print(f"\nPages {title}: {len(urls)}{under}")
        for url in sorted(urls)[:_MAX_EXAMPLES]:
            print(f"  {quoted(url)}")
    _print_changed_fields(plain, plugin)
    for title, crawl in zip(_TITLES.values(), (plain, plugin), strict=True):
        if crawl.reason != "finished":
            print(f"\nThe crawl {title} was cut short ({crawl.reason}), so pages may seem lost.")
    return 1 if lost else 0


def _crawl(folder: Path, side: str, spider: str, options: list[str]) -> _Crawl:
    crawl, records = _Crawl(), folder / side
    records.touch()
    on_terminal = sys.stderr.isatty()
    due = 0.0
    with (
        (folder / f"{side}.log").open("a+", errors="replace") as log,
        records.open("rb") as lines,
        subprocess.Popen(trial.command(folder, side, spider, options), stdout=log, stderr=log) as p,
    ):
        while True:
            is_over = p.poll() is not None
            _read(lines, crawl)
            if is_over or on_terminal or time.monotonic() > due:
                due = time.monotonic() + _PROGRESS_INTERVAL
                progress = f"Crawling, {_TITLES[side]}: {len(crawl.pages):,} URLs parsed"
                end = "\r" if on_terminal and not is_over else "\n"
                print(progress, end=end, file=sys.stderr, flush=True)
            if is_over:
                break
            time.sleep(0.1)
        if crawl.reason is None:
            log.seek(0)
            cause = "\n".join(log.read().strip().splitlines()[-5:])
            raise ValueError(f"the crawl ({_TITLES[side]}) did not run to its end:\n{cause}")
    return crawl


def _read(lines: Any, crawl: _Crawl) -> None:
    while line := lines.readline():
        if not line.endswith(b"\n"):
            lines.seek(-len(line), 1)
            return
        record = json.loads(line)
        if "item" in record:
            crawl.items[record["page"]].append(record["item"])
        elif "stats" in record:
            crawl.stats, crawl.reason = record["stats"], record["reason"]
        else:
            crawl.pages[record["page"]] = record


def _print_changed_fields(plain: _Crawl, plugin: _Crawl) -> None:
    changes: dict[str, list[tuple[Any, Any]]] = defaultdict(list)
    for page, items in plain.items.items():
        # Items that both crawls have need no partner; the rest pair up in order.
        others = plugin.items.get(page, [])
        common = {*map(repr, items)} & {*map(repr, others)}
        changed = ([item for item in side if repr(item) not in common] for side in (items, others))
        for before, after in zip(*changed, strict=False):
            for name, old, new in _differences("", before, after):
                changes[name].append((old, new))
    print(f"\nItem fields changed: {len(changes)}")
    for name, pairs in sorted(changes.items()):
        print(f"  {quoted(name)}, {len(pairs)} times")
        examples = {f"    {_shown(old)} -> {_shown(new)}" for old, new in pairs}
        print(*sorted(examples)[:_MAX_FIELD_EXAMPLES], sep="\n")


def _differences(name: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            inner = f"{name}.{key}" if name else key
            yield from _differences(inner, old.get(key, _MISSING), new.get(key, _MISSING))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for pair in zip(old, new, strict=True):
            yield from _differences(name, *pair)
    elif repr(old) != repr(new):
        yield name, old, new


def _shown(value: Any) -> str:
    return "None" if value is None else quoted(value)
