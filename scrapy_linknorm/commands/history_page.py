"""The changes that a history has found, as one HTML page."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ..core.report.html import page, text
from ..core.urls.whatwg import WEB_PREFIXES
from ..history.changes import BROKEN, DOUBTFUL, MOVED, Change
from ..history.runs import OUTCOMES, PastRun, date_of, last_delivered
from ..history.verdict import CHANGED, GONE, NEW

_MAX_RUNS = 30
_MAX_ROWS = 1000
# The title of each table, and its columns besides the URL.
_TABLES = {
    DOUBTFUL: ("Doubtful pages", ["why"]),
    CHANGED: ("Changed pages", ["what changed"]),
    NEW: ("New pages", ["item", "linked_from"]),
    GONE: ("Pages that are gone", ["item", "status"]),
    BROKEN: ("Broken links", ["status", "linked_from"]),
    MOVED: ("Links that redirect", ["status", "redirects_to", "linked_from"]),
}


def history_page(
    spider: str, runs: list[PastRun], changes: Iterable[Change], since: int | None
) -> str:
    rows: dict[str, list[Change]] = defaultdict(list)
    counts: Counter[str] = Counter()
    for change in changes:
        counts[change.change] += 1
        if counts[change.change] <= _MAX_ROWS:
            rows[change.change].append(change)
    tables = _tables(rows, counts, first_columns=["url"] if since is None else ["url", "date"])
    body = [*_soundness(runs[-1]), _news(runs, counts, since), *tables, *_chart(runs)]
    return page(f"Changes found by {text(spider)}", body)


def details_in_words(row: Change) -> list[str]:
    if items := row.details.get("items"):
        return [f"Items: {items['came']} came, {items['went']} went"]
    lines = [row.details["reason"]] if "reason" in row.details else []
    lines += [f"{name}: {value}" for name, value in row.details.get("item", {}).items()]
    for name, texts in row.details.get("fields", {}).items():
        lines.append(f"{name}: {texts['before'] or '(none)'} -> {texts['after'] or '(none)'}")
    return lines


def _soundness(run: PastRun) -> Iterator[str]:
    faults, failed = run.faults(), run.counts["failed"]
    yield f'<article id="run" class="{"ruled-out" if faults else "advised"}">'
    yield f"<h2>The run of {date_of(run.number)} {'was not sound' if faults else 'was sound'}</h2>"
    yield from (f"<p>{text(fault)}" for fault in faults)
    if not faults:
        yield f"<p>It finished and delivered its items. Of {run.pages:,} pages, {failed:,} failed."
    if replayed := run.counts["replayed"]:
        hours = run.oldest_replay / (60 * 60)
        age = f"{hours:.1f} hours" if hours < 24 else f"{hours / 24:.1f} days"
        yield f"<p>Replayed pages: {replayed:,}. The oldest of them was {age} old."
    yield "</article>"


def _news(runs: list[PastRun], counts: Counter[str], since: int | None) -> str:
    news = ", ".join(f"<b>{counts[kind]:,} {kind}</b>" for kind in (CHANGED, NEW, GONE))
    if since is not None:
        return f"<p>In all runs since {date_of(since)}: {news}."
    if before := last_delivered(runs, runs[-1].number):
        return f"<p>Against the run of {date_of(before.number)}: {news}."
    return f"<p>No earlier run has delivered its items, so every page is new: {news}."


def _chart(runs: list[PastRun]) -> Iterator[str]:
    shown = runs[-_MAX_RUNS:]
    most = max(run.pages for run in shown)
    yield "<h2>Pages in each run</h2><p>"
    yield from (f'<span class="key {part}"></span> {part} ' for part in OUTCOMES)
    yield '<div class="runs">'
    for run in reversed(shown):
        counts = {part: run.counts[part] for part in OUTCOMES if run.counts[part] > 0}
        yield f'<div>{date_of(run.number)}</div><div><div class="stack">'
        for part, count in counts.items():
            yield f'<div class="{part}" style="width: {100 * count / max(most, 1):.1f}%"></div>'
        words = ", ".join(f"{count:,} {part}" for part, count in counts.items()) or "no page"
        note = "" if run.reason == "finished" else f" ({text(run.reason or 'not closed')})"
        yield f"</div><small>{words}{note}</small></div>"
    yield "</div>"


def _tables(
    rows: dict[str, list[Change]], counts: Counter[str], first_columns: list[str]
) -> Iterator[str]:
    for kind, (title, own_columns) in _TABLES.items():
        if not counts[kind]:
            continue
        yield f'<section id="{kind}"><h2>{title}: {counts[kind]:,}</h2>'
        columns = [*first_columns, *own_columns]
        heads = ["URL", *(column.replace("_", " ").capitalize() for column in columns[1:])]
        yield "<table><tr>" + "".join(f"<th>{head}" for head in heads)
        for row in sorted(rows[kind], key=lambda row: row.url):
            yield "<tr>" + "".join(f"<td>{_cell(row, column)}" for column in columns)
        yield "</table>"
        if counts[kind] > _MAX_ROWS:
            yield f"<p>These are {_MAX_ROWS:,} of them. A report as CSV or JSON Lines has all."
        yield "</section>"


def _cell(row: Change, column: str) -> str:
    if column == "date":
        return date_of(row.run)
    if column in Change._fields:
        value = text(getattr(row, column))
        if value.startswith(WEB_PREFIXES):
            value = f'<a href="{value}" rel="noreferrer">{value}</a>'
        return f"<code>{value}</code>"
    fields = [
        f"<div><b>{text(name)}</b>: <del>{text(texts['before'] or '(none)')}</del> &rarr; "
        f"<ins>{text(texts['after'] or '(none)')}</ins></div>"
        for name, texts in row.details.get("fields", {}).items()
    ]
    return "".join(fields) or "".join(f"<div>{text(line)}</div>" for line in details_in_words(row))
