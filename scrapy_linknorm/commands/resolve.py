"""``scrapy linknorm resolve``: repairing links that were already stored."""

import csv
import sqlite3
import sys
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from hashlib import sha1
from itertools import chain, islice
from typing import Any, TextIO

from ..settings import Config
from . import rows
from .options import check_base
from .repair import BadRow, Repairer
from .streams import open_input, open_output

_PROGRESS_INTERVAL = 0.2
_LINES_TO_GUESS_FORMAT = 50
# Cells hold whole pages at times. This is also the most that a stray quote can swallow.
_MAX_CSV_CELL = 16 * 1024 * 1024


def add_options(group: Any) -> None:
    add = group.add_argument
    add("-o", "--output", metavar="FILE", help="write to FILE, which may be the input")
    add("--format", choices=rows.FORMATS, help="format of the input (default: detect)")
    add("--encoding", help="encoding of an input without a byte order mark (default: UTF-8)")
    add("--base-field", metavar="NAME", help="the field that holds each row's page URL")
    add("--fields", metavar="PATTERNS", help="link fields, in place of LINKNORM_ITEM_FIELDS")
    add("--list-separator", metavar="TEXT", help="what separates the links in one CSV cell")
    add("--keys", action="store_true", help="add a FIELD_key for each link field")
    add("--unique", action="store_true", help="leave out rows whose links repeat an earlier row's")


def run(name: str, opts: Namespace, config: Config) -> int:
    """Return the exit status: 0, or 1 if there were bad rows."""
    check_base(opts.base)
    csv.field_size_limit(_MAX_CSV_CELL)
    repairer = Repairer(config, opts)
    tally = _Tally("standard input" if name == "-" else name)
    with (
        open_output(opts.output) as output,
        open_input(name, opts.encoding) as lines,
        closing(_SeenKeys()) as seen,
    ):
        stream = _stream(name, lines, output, repairer, opts)
        repairer.has_text_cells = isinstance(stream, rows.Csv)
        for row in stream.rows():
            tally.count_row()
            try:
                if row.problem:
                    raise BadRow(row.problem)
                repaired = repairer.repair(row.value)
            except BadRow as problem:
                tally.report_bad(row.line, str(problem))
                stream.write_unchanged(row)
                continue
            tally.links.update(repaired.outcomes)
            if opts.unique and repaired.keys and not seen.add(repaired.keys):
                tally.duplicates += 1
            else:
                stream.write(repaired.value)
        stream.finish()
        if tally.rows and not tally.bad and not repairer.found_link_field:
            raise ValueError("no row has a link field; name yours with --fields")
    tally.summarize()
    return 1 if tally.bad else 0


def _stream(
    name: str, lines: Iterator[str], output: TextIO, repairer: Repairer, opts: Namespace
) -> rows.Format:
    head = list(islice(lines, _LINES_TO_GUESS_FORMAT))
    kind = opts.format or rows.guess_format(name, head, repairer.is_link)
    lines = chain(head, lines)
    if kind == "csv":
        return rows.Csv(lines, output, repairer.is_link, opts.keys)
    return {"jsonl": rows.JsonLines, "json": rows.Json, "text": rows.Text}[kind](lines, output)


class _SeenKeys:
    """A set in a temporary file, so that memory stays flat."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("PRAGMA journal_mode = OFF")
        self._database.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY) WITHOUT ROWID")

    def add(self, keys: list[tuple[str, str]]) -> bool:
        """Return whether *keys* is new."""
        digest = sha1(ascii(sorted(keys)).encode()).digest()
        return bool(
            self._database.execute("INSERT OR IGNORE INTO seen VALUES (?)", [digest]).rowcount
        )

    def close(self) -> None:
        self._database.close()


class _Tally:
    def __init__(self, name: str) -> None:
        self.rows = self.bad = self.duplicates = 0
        self.links: Counter[str] = Counter()
        self._name = name
        self._clear_line = "\r\x1b[K" if sys.stderr.isatty() else ""
        self._next_progress = 0.0

    def count_row(self) -> None:
        self.rows += 1
        if self._clear_line and self.rows % 1000 == 0 and time.monotonic() > self._next_progress:
            self._next_progress = time.monotonic() + _PROGRESS_INTERVAL
            self._say(f"{self.rows:,} rows so far", end="")

    def report_bad(self, line: int, problem: str) -> None:
        self.bad += 1
        self._say(f"{self._name}, line {line}: {problem}. The row is kept as it was.")

    def summarize(self) -> None:
        kept = self.links.pop("kept", 0)
        reasons = ", ".join(f"{reason}: {count}" for reason, count in self.links.most_common())
        self._say(
            f"{self.rows:,} rows, {self.bad:,} bad, {self.duplicates:,} left out as duplicates; "
            f"{kept:,} links resolved, {self.links.total():,} dropped"
            + (f" ({reasons})" if reasons else "")
        )

    def _say(self, text: str, end: str = "\n") -> None:
        print(self._clear_line + text, end=end, file=sys.stderr, flush=True)
