"""The advice as one HTML page."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ...core.report.html import page, text
from .file import ADVISED, RULED_OUT, Row
from .log import rows_to_show


def advice_page(advice: dict[str, Any]) -> str:
    return page("Advice on flags", _body(advice))


def _body(advice: dict[str, Any]) -> Iterator[str]:
    if reason := advice.get("cut_short"):
        yield f"<p><mark>The crawl was cut short ({text(reason)}).</mark>"
    rows = rows_to_show(advice)
    yield "<h2>Flags to use</h2><p>Give this as <code>LINKNORM_DOMAINS</code>. In Python, write"
    yield "<code>True</code> for <code>true</code>. It speaks for the pages that were crawled."
    yield f"<pre>{text(json.dumps(advice['domains'], indent=2))}</pre>"
    yield "<h2>Evidence</h2>" + ("" if rows else "<p>The crawl met no page under two spellings.")
    for row in rows:
        yield from _evidence(row)


def _evidence(row: Row) -> Iterator[str]:
    style = {ADVISED: "advised", RULED_OUT: "ruled-out"}.get(row["verdict"], "")
    yield f'<article class="{style}"><h3>{text(row["verdict"].capitalize())} for'
    yield f"{text(row['host'])}: <code>{text(json.dumps(_rule(row)))}</code></h3>"
    counts = (row[f"pairs_{side}"] for side in ("for", "against", "unclear"))
    yield "<p>Pairs that agree: {}. Pairs that differ: {}. Unclear: {}.".format(*map(text, counts))
    if row["verdict"] == ADVISED:
        yield f"Fetches that it saves: {text(row['fetches_saved'])}."
    if missing := row.get("missing"):
        yield f"It still needs {text(missing)}."
    if gaps := row.get("not_covered"):
        yield f"The evidence does not cover {text(gaps)}."
    if difference := row.get("difference"):
        yield f"<p>These two differ in the {text(difference['kind'])}:"
        yield _pair(difference["urls"], difference["texts"])
    elif row["examples_against"]:
        yield "<p>These are different pages:" + _pair(row["examples_against"][0])
    if row["examples_for"]:
        yield "<p>These are one page:"
        yield from map(_pair, row["examples_for"][: 1 if row["examples_against"] else None])
    yield "</article>"


def _pair(urls: Iterable[str], texts: Iterable[str] | None = None) -> str:
    shown = (
        ["", ""] if texts is None else [f"<br><mark>{text(t or '(nothing)')}</mark>" for t in texts]
    )
    sides = (f"<div><code>{text(u)}</code>{t}</div>" for u, t in zip(urls, shown, strict=True))
    return f'<div class="pair">{"".join(sides)}</div>'


def _rule(row: Row) -> object:
    return row.get("rule") or {row["flag"]: True if row["param"] is None else [row["param"]]}
