"""What the formats have in common, and the plainest one."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TextIO

from ..streams import Input

_UNDECODED = re.compile("[\udc80-\udcff]")


class BadRow(Exception):
    """The row cannot be repaired, for the reason given."""


@dataclass
class Row:
    """One row of the input."""

    line: int
    #: An href, or an item; None along with a problem if the row could not be read.
    value: Any
    #: The row as it was read, to be written if nothing in it changes.
    text: str
    problem: str | None = None


@dataclass
class Options:
    """What every format needs to know."""

    is_link: Callable[[str], bool]
    delimiter: str | None
    keeps_positions: bool
    #: Whether the output is a file, which keeps the line ends and the empty rows of the input.
    keeps_layout: bool


class Format:
    """Reads the rows of a file, and writes them again in the same order and form."""

    #: What the input was taken for.
    description: str
    #: Those that a file in this format may have, the usual one first.
    extensions: tuple[str, ...]

    def __init__(self, source: Input, output: TextIO, options: Options) -> None:
        self._source = source
        self._output = output
        self._options = options
        self._newline = source.newline if options.keeps_layout else "\n"

    def rows(self) -> Iterator[Row]:
        for number, line in enumerate(self._source.lines(), 1):
            if line.strip():
                yield self._row(number, line.rstrip("\r\n"))

    def write(self, row: Row, value: Any) -> None:
        """Write *row* with the repaired *value*."""
        raise NotImplementedError

    def write_text(self, text: str) -> None:
        """Write a row that is text already."""
        self._output.write(text + self._newline)

    def _row(self, number: int, text: str) -> Row:
        return Row(number, text.strip(), text, encoding_problem(text))


class Text(Format):
    """A list with one href on each line."""

    description = "one href on each line"
    extensions = (".txt",)

    def write(self, row: Row, value: Any) -> None:
        if value is not None:
            self.write_text(value)


def encoding_problem(text: str) -> str | None:
    if text.isascii() or not _UNDECODED.search(text):
        return None
    return "bytes that are not valid in the file's encoding; name it with --encoding, e.g. cp1252"
