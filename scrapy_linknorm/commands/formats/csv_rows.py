"""CSV. Rows are dicts under tidied column names, and headers are written as they were read."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from types import SimpleNamespace
from typing import Any

from ..streams import check_length
from .base import Format, Row, encoding_problem
from .csv_header import DELIMITERS, column_name, find_header, link_titles

# Cells hold whole pages at times. This is also the most that a stray quote can swallow.
_MAX_CELL = 16 * 1024 * 1024


class Csv(Format):
    """CSV with a header, as Scrapy or a spreadsheet saves it."""

    description = "CSV"
    extensions: tuple[str, ...] = (".csv",)

    def rows(self) -> Iterator[Row]:
        csv.field_size_limit(_MAX_CELL)
        head, options = self._source.head, self._options
        if not any(line.strip() for line in head):
            return
        header = find_header(head, options.is_link, self._source.suffix, options.delimiter)
        if header is None:
            raise ValueError(
                "no column of the CSV header is a link field; name yours with --fields, or use "
                "--format text for plain hrefs"
            )
        above, delimiter, _ = header
        self.description = (
            f"CSV with {delimiter!r} between cells and its header on line {above + 1}"
        )
        if delimiter == "\t":
            self.extensions = (".tsv", ".csv")
        for title in head[:above]:
            if (
                title.strip(f"{DELIMITERS} \r\n")
                or title.startswith("sep=")
                or options.keeps_layout
            ):
                self.write_text(title.rstrip("\r\n"))
        is_all_quoted = re.fullmatch(rf'(?:"[^"]*"{re.escape(delimiter)}?)+\s*', head[above])
        # Only "\r\n" as the terminator makes the writer quote a cell with either character.
        self._writer = csv.writer(
            SimpleNamespace(write=lambda record: self.write_text(record.removesuffix("\r\n"))),
            delimiter=delimiter,
            quoting=csv.QUOTE_ALL if is_all_quoted else csv.QUOTE_MINIMAL,
        )
        # In a file typed as 'a, "b, c"', the quotes only count once the spaces are skipped.
        is_padded = f"{delimiter} " in head[above]
        lines = islice(self._source.lines(), above, None)
        records = _records(lines, delimiter, above + 1, is_padded)
        first = next(records)
        if first.problem and not first.value:
            raise ValueError(f"the header on line {first.line} is {first.problem}")
        self._begin(first.value)
        yield from filter(self._is_data, records)

    def write(self, row: Row, value: Any) -> None:
        self._writer.writerow([value.get(name) or "" for name in self._names])

    def _is_data(self, row: Row) -> bool:
        """Write what is no data. Otherwise put the cells of *row* under their names."""
        cells = row.value
        if row.problem:
            return True
        if not any(cell.strip() for cell in cells):
            if self._options.keeps_layout:
                self.write_text(row.text)
            return False
        if self._is_another_header(row):
            self.description += f", and another on line {row.line}" * (len(self.description) < 200)
            self._begin([cell.lstrip("\ufeff") for cell in cells])
            return False
        if any(cell.strip() for cell in cells[len(self._names) :]):
            row.problem = f"{len(cells)} cells under a header of {len(self._names)}"
        else:
            row.value = dict(zip(self._names, cells, strict=False))
        return True

    def _is_another_header(self, row: Row) -> bool:
        """Exports get joined with their headers, whose columns need not be the same."""
        cells: list[str] = row.value
        if "/" in row.text and not any("/" in name for name in self._names):
            return False
        if not (links := link_titles(cells, self._options.is_link)):
            return False
        names = {column_name(cell) for cell in cells}
        if 2 * len(names.intersection(self._names)) > min(len(names), len(self._names)):
            return True
        is_named_like_code = any(title.islower() and " " not in title for title in links)
        if is_named_like_code and all(re.fullmatch(r"[^\W\d][\w -]*", name) for name in names):
            raise ValueError(
                f"line {row.line} may be data, or the header of another export. If it is a header, "
                "resolve the two parts one by one"
            )
        return False

    def _begin(self, header: list[str]) -> None:
        is_link = self._options.is_link
        self._names: list[str] = []
        for number, title in enumerate(header):
            name = column_name(title)
            if name in self._names and is_link(name):
                raise ValueError(f"the CSV header has the column {title!r} twice")
            self._names.append(f"column {number}" if name in self._names else name)
        self._writer.writerow(header)


def _records(lines: Iterator[str], delimiter: str, number: int, is_padded: bool) -> Iterator[Row]:
    consumed: list[str] = []
    unread: list[str] = []

    def feed() -> Iterator[str]:
        # A quote that stays open into lines which were read in vain would fail there again.
        length = 0
        while not (consumed and unread):
            if not (line := unread.pop() if unread else next(lines, "")):
                return
            length = len(line) + (length if consumed else 0)
            check_length(length, number)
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
            yield Row(number, cells, text, encoding_problem(text))
        number += len(consumed)
        consumed.clear()
