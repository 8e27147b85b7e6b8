"""``scrapy linknorm resolve``: repairing links that were already stored."""

import json
import sys
from argparse import Namespace
from collections import Counter
from contextlib import ExitStack, closing
from hashlib import sha1
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from ..core.settings import Config
from ..core.state.sqlite import open_database
from ..core.urls.masking import quoted
from .formats import FORMATS, guess_format
from .formats.base import BadRow, Format, Options
from .formats.json_rows import JsonLines
from .options import check_base
from .repair import ABSOLUTE, NO_LINK, RESOLVED, Columns, Left, Repairer
from .streams import Input, check_extension, is_a_file, open_input, open_output, without_compression

_MAX_REMEDIES = 50


def run(name: str, opts: Namespace, config: Config) -> int:
    """Return the exit status: 0, or 1 if there were bad rows."""
    check_base(opts.base)
    tally = _Tally("standard input" if name == "-" else name)
    # The input is closed first, since on Windows an open file cannot be replaced.
    with (
        ExitStack() as writing,
        open_input(name, opts.encoding) as source,
        closing(_SeenRecords()) as seen,
    ):
        output = writing.enter_context(open_output(opts.output))
        output.write("\ufeff" * (source.has_bom and is_a_file(opts.output)))
        stream, repairer = _stream(source, output, config, opts)
        rows = stream.rows()
        # Only the first row shows which delimiter a CSV file has.
        first = list(islice(rows, 1))
        if is_a_file(opts.output) and Path(opts.output).name != Path(name).name:
            # One object on one line is JSON as well as JSON Lines, so the input's word counts.
            is_json = isinstance(stream, JsonLines) and source.suffix == ".json"
            fitting = [*stream.extensions, *[".json"] * is_json]
            check_extension(without_compression(opts.output), "in the format of the input", fitting)
        for row in chain(first, rows):
            tally.rows += 1
            try:
                if row.problem:
                    raise BadRow(row.problem)
                repaired = repairer.repair(row.value)
            except BadRow as problem:
                tally.report_bad(row.line, str(problem))
                stream.write_text(row.text)
                continue
            except ValueError as error:
                raise ValueError(f"line {row.line}: {error}") from None
            tally.links.update(repaired.outcomes)
            tally.note_left(row.line, repaired.left)
            is_compared = opts.unique and repaired.has_link
            if is_compared and not seen.add(repairer.repair(row.value, as_keys=True).value):
                tally.duplicates += 1
            else:
                stream.write(row, repaired.value)
        if tally.rows and not tally.bad and not repairer.link_fields:
            raise ValueError("no row has a link field; name yours with --fields")
    tally.say(_reading(stream, repairer))
    tally.summarize()
    return 1 if tally.bad else 0


def _stream(
    source: Input, output: TextIO, config: Config, opts: Namespace
) -> tuple[Format, Repairer]:
    delimiter = {"tab": "\t", "\\t": "\t"}.get(opts.delimiter, opts.delimiter)
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(f"--delimiter must be one character or 'tab', got {delimiter!r}")
    kind = opts.format or ("csv" if delimiter else None)
    fields = Columns(config, opts.fields)
    kind = kind or guess_format(source.suffix, source.head, fields.__contains__)
    keeps_positions, keeps_layout = config.keep_item_positions, is_a_file(opts.output)
    options = Options(fields.__contains__, delimiter, keeps_positions, keeps_layout)
    return FORMATS[kind](source, output, options), Repairer(config, opts, fields, kind)


def _reading(stream: Format, repairer: Repairer) -> str:
    """Say what was taken for what."""
    bases = ", ".join(f"{quoted(name)} for {n:,}" for name, n in repairer.bases_used.most_common(5))
    return (
        f"Read as {stream.description}. "
        f"Link fields: {', '.join(map(quoted, repairer.link_fields)) or 'none'} "
        "(--fields names others)." + (f" Base: {bases} link(s)." if bases else "")
    )


class _SeenRecords:
    """A set in a temporary file, so that memory stays flat."""

    def __init__(self) -> None:
        schema = "CREATE TABLE seen (digest BLOB PRIMARY KEY) WITHOUT ROWID"
        self._database = open_database(None, schema)
        self._database.execute("PRAGMA journal_mode = OFF")
        self._database.execute("BEGIN")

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
        # For each field and remedy: the line and the value of the first case, and how many.
        self._first_left: dict[tuple[str, str], tuple[int, str]] = {}
        self._left: Counter[tuple[str, str]] = Counter()

    def report_bad(self, line: int, problem: str) -> None:
        self.bad += 1
        self.say(f"{self._name}, line {line}: {problem}. The row is kept as it was.")

    def note_left(self, line: int, values: list[Left]) -> None:
        for field, value, remedy in values:
            if (field, remedy) in self._left or len(self._left) < _MAX_REMEDIES:
                self._first_left.setdefault((field, remedy), (line, value))
                self._left[field, remedy] += 1

    def summarize(self) -> None:
        for (field, remedy), (line, value) in self._first_left.items():
            more = (
                f", like {n:,} more of this field" if (n := self._left[field, remedy] - 1) else ""
            )
            place = f"{self._name}, line {line}"
            self.say(f"{place}: {quoted(value)} in {quoted(field)} stays as it is{more}. {remedy}.")
        kept, absolute, others = (self.links.pop(k, 0) for k in (RESOLVED, ABSOLUTE, NO_LINK))
        reasons = ", ".join(f"{reason}: {count}" for reason, count in self.links.most_common())
        self.say(
            f"{self.rows:,} rows, {self.bad:,} bad, {self.duplicates:,} left out as duplicates; "
            f"{kept:,} links resolved, {self.links.total():,} dropped"
            + (f" ({reasons})" if reasons else "")
            + f"; {absolute:,} absolute links and {others:,} other values stay"
        )

    def say(self, text: str) -> None:
        print(text, file=sys.stderr)
