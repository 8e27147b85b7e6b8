"""Opening the input as people save it, and writing the output whole or not at all."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TextIO

from ..files import replacing

# UTF-32 first, as its little-endian mark starts with that of UTF-16.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a ZIP archive or a spreadsheet; save it as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
    b"\x1f\x8b": "compressed with gzip; unpack it into standard input",
}
# Bytes that cannot be decoded pass through unchanged, in a row that is reported.
_KEEP_BYTES = "surrogateescape"


@contextmanager
def open_input(name: str, encoding: str | None) -> Iterator[TextIO]:
    source = sys.stdin.fileno() if name == "-" else name
    with open(source, "rb", closefd=name != "-") as raw:
        head = raw.peek(1024)[:1024]
        for signature, what in _NOT_TEXT.items():
            if head.startswith(signature):
                raise ValueError(f"{name} is {what}")
        try:
            text = io.TextIOWrapper(raw, _encoding(head, encoding), _KEEP_BYTES, newline="")
        except LookupError:
            raise ValueError(f"--encoding: there is no text encoding {encoding!r}") from None
        try:
            yield text
        except UnicodeDecodeError as error:
            raise ValueError(f"{name} is not valid {error.encoding}: {error.reason}") from None


def _encoding(head: bytes, given: str | None) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    if given:
        return given
    # UTF-16 without a mark gives itself away by the zero half of each ASCII character.
    for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high_bytes.count(0) > len(high_bytes) / 2:
            return encoding
    return "utf-8"


def open_output(name: str | None) -> AbstractContextManager[TextIO]:
    if name is None or name == "-":
        return _writer(sys.stdout.fileno())
    if Path(name).exists() and not Path(name).is_file():
        return _writer(name)
    if Path(name).parent.is_dir():
        return replacing(Path(name), _KEEP_BYTES)
    raise ValueError(f"cannot write {name}: there is no folder {Path(name).parent}")


def _writer(target: int | str) -> AbstractContextManager[TextIO]:
    is_ours = isinstance(target, str)
    return open(target, "w", encoding="utf-8", errors=_KEEP_BYTES, newline="", closefd=is_ours)
