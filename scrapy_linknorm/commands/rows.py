"""Reading and writing rows in each format of ``scrapy linknorm resolve``."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import PurePath
from typing import Any, TextIO
from uuid import uuid4

FORMATS = ("jsonl", "json", "csv", "text")

_DELIMITERS = ",;\t|"
_LINES_TO_FIND_HEADER = 50
_UNDECODED = re.compile("[\udc80-\udcff]")
_JSON_GAP = re.compile(r"[ \t\r\n]*")
_NUMBER_MARK = uuid4().hex
_MARKED_NUMBER = re.compile(f'"{_NUMBER_MARK}([^"]*)"')


@dataclass
class Row:
    line: int
    #: An href, or an item; None along with a problem if the row could not be read.
    value: Any
    #: The row as it was read, to be written if it cannot be repaired.
    text: str
    problem: str | None = None


class Format:
    """A format writes the rows that it has read, in order."""

    def __init__(self, lines: Iterable[str], output: TextIO) -> None:
        self._lines = lines
        self._output = output

    def rows(self) -> Iterator[Row]:
        for number, line in enumerate(self._lines, 1):
            if line.strip():
                yield self._row(number, line.rstrip("\r\n"))

    def write(self, value: Any) -> None:
        raise NotImplementedError

    def write_unchanged(self, row: Row) -> None:
        self._output.write(f"{row.text}\n")

    def finish(self) -> None:
        pass

    def _row(self, number: int, text: str) -> Row:
        return Row(number, text.strip(), text, _encoding_problem(text))


class Text(Format):
    def write(self, value: Any) -> None:
        if value is not None:
            self._output.write(
                ("\t".join(value.values()) if isinstance(value, dict) else value) + "\n"
            )


class JsonLines(Format):
    def write(self, value: Any) -> None:
        self._output.write(f"{_dump(value)}\n")

    def _row(self, number: int, text: str) -> Row:
        try:
            # Files that were joined with "cat" have a byte order mark at each seam.
            value = _DECODER.decode(text.strip().removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            return Row(number, None, text, f"not valid JSON ({getattr(error, 'msg', error)})")
        return Row(number, value, text, _encoding_problem(text))


class Json(Format):
    _is_array = True
    _written = 0

    def rows(self) -> Iterator[Row]:
        text = "".join(self._lines).replace("\r\n", "\n").replace("\r", "\n")
        try:
            document = _DECODER.decode(text)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the input is not valid JSON: {error}") from None
        self._is_array = isinstance(document, list)
        if not self._is_array:
            yield Row(1, document, text.strip(), _encoding_problem(text))
            return
        line, counted, end = 1, 0, text.index("[")
        for value in document:
            start = _skip_gap(text, end + 1)
            end = _skip_gap(text, _DECODER.raw_decode(text, start)[1])
            line, counted = line + text.count("\n", counted, start), start
            source = text[start:end].rstrip()
            yield Row(line, value, source, _encoding_problem(source))

    def write(self, value: Any) -> None:
        self._write(_dump(value))

    def write_unchanged(self, row: Row) -> None:
        self._write(row.text)

    def finish(self) -> None:
        self._output.write(("\n]\n" if self._written else "[]\n") if self._is_array else "\n")

    def _write(self, text: str) -> None:
        separator = ",\n" if self._written else "[\n"
        self._output.write(separator + text if self._is_array else text)
        self._written += 1


class Csv(Format):
    """Rows are dicts under tidied column names; the header is written as it was read."""

    def __init__(
        self, lines: Iterable[str], output: TextIO, is_link: Callable[[str], bool], keys: bool
    ) -> None:
        super().__init__(lines, output)
        self._is_link = is_link
        self._adds_keys = keys

    def rows(self) -> Iterator[Row]:
        lines = iter(self._lines)
        head = list(islice(lines, _LINES_TO_FIND_HEADER))
        if not any(line.strip() for line in head):
            return
        found = find_header(head, self._is_link)
        if found is None:
            raise ValueError(
                "no column of the CSV header is a link field; name yours with --fields, or use "
                "--format text for plain hrefs"
            )
        start, delimiter = found
        for title in head[:start]:
            if title.strip(f"{_DELIMITERS} \r\n") or title.startswith("sep="):
                self._output.write(title.rstrip("\r\n") + "\n")
        # Only "\r\n" as the terminator makes the writer quote a cell with either character.
        self._writer = csv.writer(_WithLineFeeds(self._output), delimiter=delimiter)
        # In a file typed as 'a, "b, c"', the quotes only count once the spaces are skipped.
        is_padded = f"{delimiter} " in head[start]
        records = _csv_records(chain(head[start:], lines), delimiter, start + 1, is_padded)
        names = self._start(next(records).value)
        for row in records:
            if not row.problem and any(cell.strip() for cell in row.value[len(names) :]):
                row.problem = f"{len(row.value)} cells under a header of {len(names)}"
            if not row.problem:
                if not any(cell.strip() for cell in row.value):
                    continue
                row.value = dict(zip(names, row.value, strict=False))
            yield row

    def write(self, value: Any) -> None:
        self._writer.writerow([value.get(name) or "" for name in self._columns])

    def _start(self, header: list[str]) -> list[str]:
        names: list[str] = []
        for number, title in enumerate(header):
            name = column_name(title)
            if name in names and self._is_link(name):
                raise ValueError(f"the CSV header has the column {title!r} twice")
            names.append(f"column {number}" if name in names else name)
        keys = [f"{name}_key" for name in names if self._adds_keys and self._is_link(name)]
        added = [key for key in keys if key not in names]
        self._columns = names + added
        self._writer.writerow(header + added)
        return names


class _WithLineFeeds:
    def __init__(self, output: TextIO) -> None:
        self._output = output

    def write(self, record: str) -> None:
        self._output.write(record.removesuffix("\r\n") + "\n")


def column_name(title: str) -> str:
    """Let ``Image URL`` and ``image-url`` count as ``image_url``."""
    return re.sub(r"[\s-]+", "_", title.strip().lower())


def find_header(head: list[str], is_link: Callable[[str], bool]) -> tuple[int, str] | None:
    """Return the index of the first line that names a link column, and its delimiter."""
    for index, line in enumerate(head):
        splits = {d: next(csv.reader([line.strip("\r\n")], delimiter=d), []) for d in _DELIMITERS}
        delimiter = max(splits, key=lambda d: len(splits[d]))
        titles = splits[delimiter]
        if not any("/" not in t and is_link(column_name(t)) for t in titles):
            continue
        # A title such as "Our links" has one cell, above rows that have more.
        may_be_title = sum(map(bool, titles)) == 1 and " " in line.strip()
        if not may_be_title or find_header(head[index + 1 :][:5], is_link) is None:
            return index, delimiter
    return None


def guess_format(name: str, head: list[str], is_link: Callable[[str], bool]) -> str:
    """Go by the file's extension where that settles it, or else by its first lines."""
    suffix = PurePath(name).suffix.lower()
    lines = [line.strip() for line in head if line.strip()]
    first = lines[0] if lines else ""
    if suffix in {".csv", ".tsv"}:
        return "csv"
    if re.match(r'\[\s*(?:[\[\]{"]|$)', first):
        return "json"
    if suffix in {".jsonl", ".jl", ".ndjson"} or not lines:
        return "jsonl"
    if re.match(r'\{\s*(?:["}]|$)', first):
        is_spread_over_lines = not first.endswith("}") and not any(
            line.startswith('{"') and line.rstrip().endswith("}") for line in head
        )
        return "json" if is_spread_over_lines else "jsonl"
    if suffix == ".json":
        return "json"
    header = find_header(head, is_link)
    if header and (head[header[0]].strip() == first or header[1] in head[header[0]]):
        # Alone on its line, "links" may as well be an href.
        return "text" if suffix == ".txt" and header[1] not in head[header[0]] else "csv"
    if len(lines) > 1 and re.fullmatch(r'[\w" -]+(?:[,;\t|][\w" -]*)+', first):
        return "csv"
    return "text"


def _csv_records(
    lines: Iterator[str], delimiter: str, number: int, is_padded: bool
) -> Iterator[Row]:
    consumed: list[str] = []
    unread: list[str] = []

    def feed() -> Iterator[str]:
        while line := unread.pop() if unread else next(lines, ""):
            consumed.append(line)
            yield line

    reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=is_padded, strict=True)
    while True:
        try:
            cells = next(reader, None)
        except csv.Error as error:
            # A stray quote swallows the lines after it; they get another reading.
            unread.extend(reversed(consumed[1:]))
            del consumed[1:]
            reader = csv.reader(feed(), reader.dialect)
            yield Row(number, [], consumed[0].rstrip("\r\n"), f"not valid CSV ({error})")
        else:
            if cells is None:
                return
            text = "".join(consumed).rstrip("\r\n")
            yield Row(number, cells, text, _encoding_problem(text))
        number += len(consumed)
        consumed.clear()


def _encoding_problem(text: str) -> str | None:
    if text.isascii() or not _UNDECODED.search(text):
        return None
    return "bytes that are not valid in the file's encoding; name it with --encoding, e.g. cp1252"


def _skip_gap(text: str, position: int) -> int:
    gap = _JSON_GAP.match(text, position)
    return gap.end() if gap else position


class _Number:
    """A JSON number that a float would change, such as ``1.10``."""

    def __init__(self, text: str) -> None:
        self.text = text


def _parse_float(text: str) -> float | _Number:
    return float(text) if repr(float(text)) == text else _Number(text)


_DECODER = json.JSONDecoder(parse_float=_parse_float)
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=lambda number: _NUMBER_MARK + number.text)


def _dump(value: Any) -> str:
    text = _ENCODER.encode(value)
    if _NUMBER_MARK in text:
        text = _MARKED_NUMBER.sub(r"\1", text)
    # A lone surrogate can only be written as an escape.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
