"""``scrapy linknorm resolve``: repairing links that were already stored."""

import json
import sqlite3
import sys
import time
from argparse import Namespace
from collections import Counter
from contextlib import ExitStack, closing
from hashlib import sha1
from typing import Any, TextIO

from ..settings import Config
from ..urls.masking import quoted
from .formats import FORMATS, guess_format
from .formats.base import Format, Options
from .options import check_base
from .repair import ABSOLUTE, NO_LINK, RESOLVED, BadRow, Repairer
from .streams import Input, is_a_file, open_input, open_output

_PROGRESS_INTERVAL = 0.2


def add_options(group: Any) -> None:
    add = group.add_argument
    add("-o", "--output", metavar="FILE", help="write to FILE, which may be the input")
    add("--format", choices=list(FORMATS), help="format of the input (default: detect)")
    add("--encoding", help="encoding of an input without a byte order mark (default: UTF-8)")
    add("--delimiter", metavar="CHARACTER", help="what separates CSV cells (default: detect)")
    add("--base-field", metavar="NAME", help="the field that holds each row's page URL")
    add("--fields", metavar="PATTERNS", help="link fields, in place of LINKNORM_ITEM_FIELDS")
    add("--list-separator", metavar="TEXT", help="what separates the links in one CSV cell")
    add("--keys", action="store_true", help="add a FIELD_key for each link field")
    add("--unique", action="store_true", help="leave out rows that repeat an earlier one")


def run(name: str, opts: Namespace, config: Config) -> int:
    """Return the exit status: 0, or 1 if there were bad rows."""
    check_base(opts.base)
    repairer = Repairer(config, opts)
    tally = _Tally("standard input" if name == "-" else name)
    # The input is closed first, since on Windows an open file cannot be replaced.
    with (
        ExitStack() as writing,
        open_input(name, opts.encoding) as source,
        closing(_SeenRecords()) as seen,
    ):
        output = writing.enter_context(open_output(opts.output, source, name))
        stream = _stream(source, output, repairer, opts)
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
            except ValueError as error:
                raise ValueError(f"line {row.line}: {error}") from None
            tally.links.update(repaired.outcomes)
            if opts.unique and repaired.has_link and not seen.add(repaired.record):
                tally.duplicates += 1
            else:
                stream.write(row, repaired.value)
        stream.finish()
        if tally.rows and not tally.bad and not repairer.link_fields:
            raise ValueError("no row has a link field; name yours with --fields")
    tally.say(_reading(stream, source, repairer))
    tally.summarize()
    return 1 if tally.bad else 0


def _stream(source: Input, output: TextIO, repairer: Repairer, opts: Namespace) -> Format:
    delimiter = {"tab": "\t", "\\t": "\t"}.get(opts.delimiter, opts.delimiter)
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(f"--delimiter must be one character or 'tab', got {delimiter!r}")
    kind = opts.format or ("csv" if delimiter else None)
    kind = kind or guess_format(source.suffix, source.head, repairer.is_link)
    keeps_positions, keeps_layout = repairer.keeps_positions, is_a_file(opts.output)
    repairer.has_text_cells = kind == "csv"
    # XML has to know which entries of a list to take out.
    repairer.keeps_positions |= kind == "xml"
    options = Options(repairer.is_link, opts.keys, delimiter, keeps_positions, keeps_layout)
    return FORMATS[kind](source, output, options)


def _reading(stream: Format, source: Input, repairer: Repairer) -> str:
    """Say what was taken for what."""
    packing = f", compressed ({source.compression})" if source.compression else ""
    bases = ", ".join(f"{quoted(name)} for {n:,}" for name, n in repairer.bases_used.most_common(5))
    return (
        f"Read as {stream.description}{packing}. "
        f"Link fields: {', '.join(map(quoted, repairer.link_fields)) or 'none'}."
        + (f" Base: {bases} link(s)." if bases else "")
        + (f" {n:,} cell(s) taken as lists with commas." if (n := repairer.lists_guessed) else "")
    )


class _SeenRecords:
    """A set in a temporary file, so that memory stays flat."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("PRAGMA journal_mode = OFF")
        self._database.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY) WITHOUT ROWID")

    def add(self, record: Any) -> bool:
        """Return whether *record* is new."""
        digest = sha1(json.dumps(record, sort_keys=True, default=list).encode()).digest()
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
            self.say(f"{self.rows:,} rows so far", end="")

    def report_bad(self, line: int, problem: str) -> None:
        self.bad += 1
        self.say(f"{self._name}, line {line}: {problem}. The row is kept as it was.")

    def summarize(self) -> None:
        kept, absolute, others = (self.links.pop(k, 0) for k in (RESOLVED, ABSOLUTE, NO_LINK))
        reasons = ", ".join(f"{reason}: {count}" for reason, count in self.links.most_common())
        self.say(
            f"{self.rows:,} rows, {self.bad:,} bad, {self.duplicates:,} left out as duplicates; "
            f"{kept:,} links resolved, {self.links.total():,} dropped"
            + (f" ({reasons})" if reasons else "")
            + f"; {absolute:,} absolute links and {others:,} values that are no links stay"
        )

    def say(self, text: str, end: str = "\n") -> None:
        print(self._clear_line + text, end=end, file=sys.stderr, flush=True)
