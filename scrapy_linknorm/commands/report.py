"""``scrapy linknorm report``: an advice file as one HTML page that needs no other file."""

import json
import sys
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

from ..advice.report import ADVISED, FORMAT, RULED_OUT, Row
from ..files import replacing

_MAX_BARS = 20
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Advice on flags</title>
<style>
:root { color-scheme: light dark; --line: #8885; --soft: #8881; }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }
code, pre { font: 13px/1.5 monospace; overflow-wrap: anywhere; white-space: pre-wrap; }
pre { background: var(--soft); padding: 1rem; border-radius: 6px; }
.chart, .pair { display: grid; grid-template-columns: 1fr 1fr; gap: .5rem 1rem; }
.chart > *, .pair > * { min-width: 0; overflow-wrap: anywhere; }
.bar { height: 1rem; min-width: 2px; border-radius: 2px; background: #888; }
.bar.has-rule { background: #2b7bba; }
.pair { margin: .5rem 0; }
.pair > div { background: var(--soft); padding: .4rem .6rem; border-radius: 4px; }
article { border: 1px solid var(--line); border-left: 5px solid #b8860b; border-radius: 6px;
  padding: .2rem 1rem; margin: 1rem 0; }
article.advised { border-left-color: #2e8b57; } article.ruled-out { border-left-color: #c0392b; }
h3 { font-size: 1rem; } small { display: block; opacity: .8; } mark { padding: 0 .2rem; }
</style>
<h1>Advice on flags</h1>
"""


def run(name: str, output: str | None) -> int:
    source = Path(name)
    try:
        advice = json.loads(source.read_bytes())
        if advice["format"] != FORMAT:
            raise ValueError(f"it has format {advice['format']!r}, which this release cannot read")
        page = _HEAD + "\n".join(_body(advice)) + "\n"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else f"it lacks a part of one ({error})"
        raise ValueError(f"{name} is no advice file: {cause}") from None
    if output == "-":
        # The page says that it is UTF-8, whatever the console is.
        sys.stdout.buffer.write(page.encode())
        return 0
    target = Path(output) if output else source.with_suffix(".html")
    if target.exists() and target.samefile(source):
        raise ValueError(f"the report would replace {name}; name another file with -o")
    with replacing(target) as file:
        file.write(page)
    print(f"Wrote {target}", file=sys.stderr)
    return 0


def _body(advice: dict[str, Any]) -> Iterator[str]:
    if reason := advice.get("cut_short"):
        yield f"<p><mark>The crawl was cut short ({_text(reason)}).</mark>"
    rows = [
        row
        for row in advice["evidence"]
        if row["pairs_for"] or row["pairs_against"] or row.get("difference")
    ]
    rows.sort(key=lambda row: (row["verdict"] != ADVISED, -row["fetches_saved"]))
    yield "<h2>Wasted fetches</h2>"
    yield from _chart(advice["waste"] if "waste" in advice else _waste_by_flag(rows))
    yield "<h2>Flags to use</h2><p>Give this as <code>LINKNORM_DOMAINS</code>. In Python, write"
    yield "<code>True</code> for <code>true</code>. It speaks for the pages that were crawled."
    yield f"<pre>{_text(json.dumps(advice['domains'], indent=2))}</pre>"
    yield "<h2>Evidence</h2>" + ("" if rows else "<p>The crawl met no page under two spellings.")
    for row in rows:
        yield from _evidence(row)


def _waste_by_flag(rows: list[Row]) -> list[Row]:
    """The files of release 0.1 have no shapes."""
    return [
        {"host": row["host"], "shape": "", "fetches": row["fetches_saved"]}
        | {"pages": row["distinct_pages"], "rules": [_rule(row)]}
        for row in rows
        if row["verdict"] == ADVISED
    ]


def _chart(waste: list[Row]) -> Iterator[str]:
    if not waste:
        yield "<p>No fetch was found to bring a page for a second time."
        return
    waste = sorted(waste, key=lambda row: -row["fetches"])[:_MAX_BARS]
    yield "<p>These fetches brought a page that the crawl had anyway. They are grouped by the shape"
    yield "of their URL. A bar is blue if an advised rule saves at least a part of it."
    yield '<div class="chart">'
    for row in waste:
        rules = " ".join(map(json.dumps, row["rules"])) or "No rule is safe."
        yield f"<div><code><b>{_text(row['host'] + row['shape'])}</b></code>"
        yield f"<small><code>{_text(rules)}</code></small></div>"
        width = 100 * row["fetches"] / max(waste[0]["fetches"], 1)
        style = "bar has-rule" if row["rules"] else "bar"
        yield f'<div><div class="{style}" style="width: {width:.1f}%"></div><small>'
        yield f"Fetches: {_text(row['fetches'])}. Pages: {_text(row['pages'])}.</small></div>"
    yield "</div>"


def _evidence(row: Row) -> Iterator[str]:
    style = {ADVISED: "advised", RULED_OUT: "ruled-out"}.get(row["verdict"], "")
    yield f'<article class="{style}"><h3>{_text(row["verdict"].capitalize())} for'
    yield f"{_text(row['host'])}: <code>{_text(json.dumps(_rule(row)))}</code></h3>"
    counts = (row[f"pairs_{side}"] for side in ("for", "against", "unclear"))
    yield "<p>Pairs that agree: {}. Pairs that differ: {}. Unclear: {}.".format(*map(_text, counts))
    if missing := row.get("missing"):
        yield f"It still needs {_text(missing)}."
    if difference := row.get("difference"):
        yield f"<p>These two differ in the {_text(difference['kind'])}:"
        yield _pair(difference["urls"], difference["texts"])
    elif row["examples_against"]:
        yield "<p>These are different pages:" + _pair(row["examples_against"][0])
    if row["examples_for"]:
        yield "<p>These are one page:"
        yield from map(_pair, row["examples_for"][: 1 if row["examples_against"] else None])
    yield "</article>"


def _pair(urls: Iterable[str], texts: Iterable[str] | None = None) -> str:
    shown = (
        ["", ""]
        if texts is None
        else [f"<br><mark>{_text(t or '(nothing)')}</mark>" for t in texts]
    )
    sides = (f"<div><code>{_text(u)}</code>{t}</div>" for u, t in zip(urls, shown, strict=True))
    return f'<div class="pair">{"".join(sides)}</div>'


def _rule(row: Row) -> object:
    return row.get("rule") or {row["flag"]: True if row["param"] is None else [row["param"]]}


def _text(value: object) -> str:
    return escape("".join(c if c.isprintable() or c == "\n" else "\ufffd" for c in str(value)))
