"""Opening the input as people save it, and writing the output whole or not at all."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from ..runtime.encoding import encoding_of
from ..runtime.files import replacing_bytes, spooled

_COMPRESSIONS: dict[str, tuple[bytes, Any]] = {
    ".gz": (rb"\x1f\x8b", gzip),
    ".bz2": (rb"BZh[1-9](?:1AY&SY|\x17rE8P)", bz2),
    ".xz": (rb"\xfd7zXZ\x00|\x5d\x00\x00", lzma),
}
_NOT_TEXT = {
    rb"PK\x03\x04": "a ZIP archive or a spreadsheet; save it as CSV",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
    rb"\x80[\x02-\x05]": "a pickle, which cannot be read safely; export the items as JSON Lines",
    rb"%PDF-": "a PDF document",
}
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a]")
# Bytes that cannot be decoded pass through unchanged, in a row that is reported.
_KEEP_BYTES = "surrogateescape"
_CHUNK = 1 << 18
_HEAD_LINES = 50


class Input:
    """A text that is read once, by lines or by chunks, and whose start can be looked at before."""

    def __init__(self, name: str, text: TextIO, compression: str) -> None:
        self._text = text
        self.compression = compression
        self.has_bom = text.encoding == "utf-8-sig"
        unpacked_name = re.sub(r"\.(?:gz|bz2|xz|lzma)\Z", "", name.lower())
        self.suffix = Path(unpacked_name).suffix
        self._start = text.read(_CHUNK)
        self.head = io.StringIO(self._start, newline="").readlines()[:_HEAD_LINES]
        self.newline = "\r\n" if self.head and self.head[0].endswith("\r\n") else "\n"
        sample = self._start[:1000]
        if (
            sample.count("\0", 0, 100) > 2
            or len(_CONTROL_CHARACTER.findall(sample)) > len(sample) / 20
        ):
            raise ValueError(f"{name} is binary data, and not a feed in a text format")

    def chunks(self) -> Iterator[str]:
        return chain([self._start], iter(partial(self._text.read, _CHUNK), ""))

    def lines(self) -> Iterator[str]:
        return chain(io.StringIO(self._start + self._text.readline(), newline=""), self._text)


@contextmanager
def open_input(name: str, encoding: str | None) -> Iterator[Input]:
    source = sys.stdin.fileno() if name == "-" else name
    with open(source, "rb", closefd=name != "-") as file:
        try:
            head, raw = _peeked(file)
            compression = next(
                (s for s, (mark, _) in _COMPRESSIONS.items() if re.match(mark, head)), ""
            )
            if compression:
                head, raw = _peeked(_COMPRESSIONS[compression][1].open(raw))
            for signature, what in _NOT_TEXT.items():
                if re.match(signature, head):
                    raise ValueError(f"{name} is {what}")
            yield Input(name, _decoded(raw, encoding_of(head, encoding)), compression)
        except UnicodeDecodeError as error:
            raise ValueError(f"{name} is not valid {error.encoding}: {error.reason}") from None
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
            raise ValueError(f"{name} cannot be unpacked: {error}") from None


class _Resumed(io.RawIOBase):
    """A stream with its first bytes put back. A pipe may give too few of them to peek at."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _peeked(stream: BinaryIO) -> tuple[bytes, BinaryIO]:
    head = stream.read(1024)
    return head, io.BufferedReader(_Resumed(head, stream))


def _decoded(raw: BinaryIO, encoding: str) -> TextIO:
    try:
        return io.TextIOWrapper(raw, encoding, _KEEP_BYTES, newline="")
    except LookupError:
        raise ValueError(f"there is no text encoding {encoding!r}; see --encoding") from None


def without_compression(name: str) -> str:
    stem, dot, extension = name.rpartition(".")
    return stem if (dot + extension).lower() in _COMPRESSIONS else name


def is_a_file(output: str | None) -> bool:
    return output not in (None, "-")


@contextmanager
def open_output(name: str | None, source: Input, input_name: str) -> Iterator[TextIO]:
    """A file is compressed as its extension says, or as it was if it is the input."""
    with ExitStack() as stack:
        if name is None or name == "-":
            raw = stack.enter_context(spooled(_standard_output))
        else:
            path = Path(name)
            if path.is_dir() or not path.parent.is_dir():
                cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
                raise ValueError(f"cannot write {name}: {cause}")
            raw = stack.enter_context(replacing_bytes(path))
            is_input = input_name != "-" and path.exists() and path.samefile(input_name)
            if packing := _COMPRESSIONS.get(
                source.compression if is_input else path.suffix.lower()
            ):
                raw = stack.enter_context(packing[1].open(raw, "wb"))
        text = io.TextIOWrapper(raw, "utf-8", _KEEP_BYTES, newline="")
        text.write("\ufeff" * (source.has_bom and is_a_file(name)))
        yield text
        text.detach()


def _standard_output() -> BinaryIO:
    return open(sys.stdout.fileno(), "wb", closefd=False)
