"""The changes of the last run as one HTML page."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ..core.report.html import page, text
from .changes import BROKEN, DOUBTFUL, MOVED, Change
from .runs import PastRun, last_delivered
from .verdict import CHANGED, GONE, NEW, NOT_THERE

_MAX_RUNS = 30
_MAX_ROWS = 1000
_PARTS_OF_A_BAR = ("new", "changed", "unchanged", "held", "replayed", "doubtful", "failed")
#: A run is not sound if more than this share of its pages has failed.
_MANY_FAILURES = 0.1
#: Links that were broken before say nothing about this run.
_LONG_DEAD = "long dead"
# The title of each table, and its columns besides the URL.
_TABLES = {
    DOUBTFUL: ("Doubtful pages", ["why"]),
    CHANGED: ("Changed pages", ["what changed"]),
    NEW: ("New pages", ["linked_from"]),
    GONE: ("Pages that are gone", ["status"]),
    BROKEN: ("Broken links", ["status", "linked_from"]),
    MOVED: ("Links that redirect", ["status", "redirects_to", "linked_from"]),
}


def history_page(spider: str, runs: list[PastRun], changes: Iterable[Change]) -> str:
    rows: dict[str, list[Change]] = defaultdict(list)
    counts: Counter[str] = Counter()
    for change in changes:
        counts[change.change] += 1
        if change.status in NOT_THERE:
            counts[_LONG_DEAD] += {BROKEN: 1, GONE: -1}.get(change.change, 0)
        if counts[change.change] <= _MAX_ROWS:
            rows[change.change].append(change)
    body = [*_soundness(runs[-1], counts), *_news(runs, counts), *_tables(rows, counts)]
    return page(f"Changes found by {text(spider)}", [*body, *_chart(runs)])


def _soundness(run: PastRun, counts: Counter[str]) -> Iterator[str]:
    pages, failed = sum(run.counts[part] for part in _PARTS_OF_A_BAR), run.counts["failed"]
    faults = []
    if run.reason != "finished":
        reason = text(run.reason or "a process has not closed")
        faults.append(f"It is not complete ({reason}), so more may have changed.")
    if run.reason and not run.is_delivered:
        faults.append("A feed has failed. The next run fetches these pages again.")
    if counts[DOUBTFUL]:
        faults.append(f"Doubtful pages, which may be block pages or errors: {counts[DOUBTFUL]:,}.")
    if unreached := run.counts["unreached"]:
        faults.append(f"Known item pages that it did not get to: {unreached:,}.")
    if failed - counts[_LONG_DEAD] > _MANY_FAILURES * pages:
        faults.append(f"Pages that failed: {failed:,} of {pages:,}.")
    elif not pages:
        faults.append("It got no page from the site.")
    yield f'<article id="run" class="{"ruled-out" if faults else "advised"}">'
    yield f"<h2>The run of {run.began} {'was not sound' if faults else 'was sound'}</h2>"
    yield from (f"<p>{fault}" for fault in faults)
    if not faults:
        yield f"<p>It finished and delivered its items. Of {pages:,} pages, {failed:,} failed."
    yield "</article>"


def _news(runs: list[PastRun], counts: Counter[str]) -> Iterator[str]:
    news = ", ".join(f"<b>{counts[kind]:,} {kind}</b>" for kind in (CHANGED, NEW, GONE))
    if before := last_delivered(runs, runs[-1].number):
        yield f"<p>Against the run of {before.began}: {news}."
    else:
        yield f"<p>No earlier run has delivered its items, so every page is new: {news}."


def _chart(runs: list[PastRun]) -> Iterator[str]:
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


def _tables(rows: dict[str, list[Change]], counts: Counter[str]) -> Iterator[str]:
    for kind, (title, columns) in _TABLES.items():
        if not counts[kind]:
            continue
        yield f'<section id="{kind}"><h2>{title}: {counts[kind]:,}</h2>'
        heads = ["URL", *(column.replace("_", " ").capitalize() for column in columns)]
        yield "<table><tr>" + "".join(f"<th>{head}" for head in heads)
        for row in sorted(rows[kind], key=lambda row: row.url):
            yield "<tr>" + "".join(f"<td>{_cell(row, column)}" for column in ("url", *columns))
        yield "</table>"
        if counts[kind] > _MAX_ROWS:
            yield f"<p>These are {_MAX_ROWS:,} of them. A report as CSV or JSON Lines has all."
        yield "</section>"


def _cell(row: Change, column: str) -> str:
    if column in Change._fields:
        return f"<code>{text(getattr(row, column))}</code>"
    fields = [
        f"<div><b>{text(name)}</b>: <del>{text(texts['before'] or '(none)')}</del> &rarr; "
        f"<ins>{text(texts['after'] or '(none)')}</ins></div>"
        for name, texts in row.details.get("fields", {}).items()
    ]
    return "".join(fields) or text(" ".join(row.lines()))
