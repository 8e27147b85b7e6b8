"""The changes of the last run as one HTML page."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ..report.html import page, text
from .changes import BROKEN, CHANGED, GONE, MOVED, NEW, Change, Run

_MAX_RUNS = 30
_MAX_ROWS = 1000
_PARTS_OF_A_BAR = ("new", "changed", "unchanged", "held", "failed")
# The title of each table, and its columns besides the URL.
_TABLES = {
    NEW: ("New pages", ["linked_from"]),
    CHANGED: ("Changed pages", []),
    GONE: ("Pages that are gone", ["status"]),
    BROKEN: ("Broken links", ["status", "linked_from"]),
    MOVED: ("Links that redirect", ["status", "redirects_to", "linked_from"]),
}


def history_page(spider: str, runs: list[Run], changes: Iterable[Change]) -> str:
    return page(
        f"Changes found by {text(spider)}", [*_intro(runs), *_chart(runs), *_tables(changes)]
    )


def _intro(runs: list[Run]) -> Iterator[str]:
    if len(runs) > 1:
        yield f"<p>The run of {runs[-1].began}, against that of {runs[-2].began}."
    else:
        yield f"<p>The run of {runs[-1].began} is the first, so every page is new."
    if runs[-1].reason != "finished":
        reason = text(runs[-1].reason or "a process has not closed")
        yield f"<p><mark>This run is not complete ({reason}), so more may have changed.</mark>"


def _chart(runs: list[Run]) -> Iterator[str]:
    shown = runs[-_MAX_RUNS:]
    most = max(sum(run.counts[part] for part in _PARTS_OF_A_BAR) for run in shown)
    yield "<h2>Pages in each run</h2><p>"
    yield from (f'<span class="key {part}"></span> {part} ' for part in _PARTS_OF_A_BAR)
    yield '<div class="runs">'
    for run in reversed(shown):
        counts = {part: run.counts[part] for part in _PARTS_OF_A_BAR if run.counts[part] > 0}
        yield f'<div>{run.began}</div><div><div class="stack">'
        for part, count in counts.items():
            yield f'<div class="{part}" style="width: {100 * count / max(most, 1):.1f}%"></div>'
        words = ", ".join(f"{count:,} {part}" for part, count in counts.items()) or "no page"
        note = "" if run.reason == "finished" else f" ({text(run.reason or 'not closed')})"
        yield f"</div><small>{words}{note}</small></div>"
    yield "</div>"


def _tables(changes: Iterable[Change]) -> Iterator[str]:
    rows: dict[str, list[Change]] = defaultdict(list)
    counts: Counter[str] = Counter()
    for change in changes:
        counts[change.change] += 1
        if counts[change.change] <= _MAX_ROWS:
            rows[change.change].append(change)
    for kind, (title, columns) in _TABLES.items():
        yield f'<section id="{kind}"><h2>{title}: {counts[kind]:,}</h2>'
        if rows[kind]:
            heads = ["URL", *(column.replace("_", " ").capitalize() for column in columns)]
            yield "<table><tr>" + "".join(f"<th>{head}" for head in heads)
            for row in sorted(rows[kind], key=lambda row: row.url):
                cells = [row.url, *(getattr(row, column) for column in columns)]
                yield "<tr>" + "".join(f"<td><code>{text(cell)}</code>" for cell in cells)
            yield "</table>"
        if counts[kind] > _MAX_ROWS:
            yield f"<p>These are {_MAX_ROWS:,} of them. A report as CSV or JSON Lines has all."
        yield "</section>"
