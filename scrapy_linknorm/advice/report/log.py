"""The advice as text for the log. Whatever came from a page is quoted."""

import json
from typing import Any

from ...core.urls.masking import as_text, quoted
from .file import ADVISED, RULED_OUT, Row

_MAX_LINES = 12


def rows_to_show(advice: dict[str, Any]) -> list[Row]:
    fields = ("pairs_for", "pairs_against", "difference")
    rows = [row for row in advice["evidence"] if any(map(row.get, fields))]
    return sorted(rows, key=lambda row: (row["verdict"] != ADVISED, -row["fetches_saved"]))


def summary(advice: dict[str, Any]) -> str:
    rows = rows_to_show(advice)
    if not rows:
        return "The crawl met no page under two spellings: not enough evidence for any flag."
    parts = (
        _table(rows),
        _capped([_reason(row) for row in rows if row["verdict"] == ADVISED]),
        _capped([_reason(row) for row in rows if row["verdict"] != ADVISED]),
    )
    return "\n".join(line for part in parts for line in part)


def _described(difference: Row) -> str:
    urls, texts = map(quoted, difference["urls"]), map(quoted, difference["texts"])
    return "{} and {} differ in the {}: {} against {}".format(*urls, difference["kind"], *texts)


def _name(row: Row) -> str:
    value = row["rule"][row["flag"]]
    if row["param"] is not None:
        return f"{row['flag']} {as_text(row['param'], 30)!r}"
    return str(row["flag"]) + ("" if value is True else f" {json.dumps(value)}")


def _reason(row: Row) -> str:
    if row["verdict"] == ADVISED:
        return f"  The evidence for {_name(row)} does not cover {row['not_covered']}."
    if row["verdict"] == RULED_OUT:
        return f"  {_name(row)} is ruled out: {_described(row['difference'])}"
    example = f" ({_described(row['difference'])})" if row["difference"] else ""
    hint = " LINKNORM_ADVICE_PROBES allows such fetches." if row["difference"] else ""
    return f"  {_name(row)} still needs {row['missing']}{example}.{hint}"


def _table(rows: list[Row]) -> list[str]:
    lines = [("host", "flag", "verdict", "for", "against", "fetches saved")]
    for row in rows[: 2 * _MAX_LINES]:
        # What a flag that is ruled out would "save" is lost pages.
        saved = "-" if row["pairs_against"] else str(row["fetches_saved"])
        counts = (str(row["pairs_for"]), str(row["pairs_against"]), saved)
        lines.append((row["host"], _name(row), row["verdict"], *counts))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return text + _more(len(rows) - 2 * _MAX_LINES)


def _capped(lines: list[str]) -> list[str]:
    return lines[:_MAX_LINES] + _more(len(lines) - _MAX_LINES)


def _more(count: int) -> list[str]:
    return [f"  ... and {count} more in the file"] if count > 0 else []
