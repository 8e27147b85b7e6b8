"""Opening the input, and writing the output whole or not at all."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from w3lib.encoding import html_body_declared_encoding, read_bom

from ..core.state.files import replacing_bytes, spooled

_COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
# Bytes that cannot be decoded pass through unchanged, in a row that is reported.
_KEEP_BYTES = "surrogateescape"
_CHUNK = 1 << 18
MAX_ROW = 64_000_000
_HEAD_LINES = 50
_LINE = re.compile(r"[^\r\n]*+(?:\r\n|\r|\n)|[^\r\n]++")
_DECLARATION = 100
#: The extensions that promise a format to whoever opens the file.
_EXTENSIONS_OF_FORMATS = frozenset(
    """.csv .tsv .json .jsonl .jl .ndjson .jsonlines .xml .html .htm .md .pdf .yaml .yml .toml .xls
    .xlsx .ods .doc .docx .parquet .pickle .pkl .marshal .db .sqlite .sqlite3 .sql .png .svg .zip
    .tar .7z .zst .lzma .gz .bz2 .xz""".split()
)


class Input:
    """A text that is read once, by lines or by chunks, and whose start can be looked at before."""

    def __init__(self, name: str, text: TextIO, has_bom: bool) -> None:
        self._text = text
        self.has_bom = has_bom
        self.suffix = Path(without_compression(name)).suffix.lower()
        self._start = text.read(_CHUNK)
        self.head = io.StringIO(self._start, newline="").readlines()[:_HEAD_LINES]
        self.newline = "\r\n" if self.head and self.head[0].endswith("\r\n") else "\n"
        if re.search(r"[\x00-\x04]", self._start[:100]):
            raise ValueError(
                f"{name} is no text. Save a spreadsheet as CSV, give a compressed file the "
                "extension .gz, .bz2 or .xz or unpack it, or name another encoding with --encoding"
            )

    def chunks(self) -> Iterator[str]:
        return chain([self._start], iter(partial(self._text.read, _CHUNK), ""))

    def lines(self) -> Iterator[str]:
        rest = iter(partial(self._text.readline, MAX_ROW + 1), "")
        start = _LINE.findall(self._start + next(rest, ""))
        for number, line in enumerate(chain(start, rest), 1):
            check_length(len(line), number)
            yield line


def check_length(characters: int, line: int) -> None:
    if characters > MAX_ROW:
        raise ValueError(f"line {line}: a row has more than the limit of {MAX_ROW:,} characters")


@contextmanager
def open_input(name: str, encoding: str | None) -> Iterator[Input]:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise ValueError(f"there is no text encoding {encoding!r}; see --encoding") from None
    opener = _COMPRESSIONS.get(Path(name).suffix.lower(), io).open
    file: Any
    with sys.stdin.buffer if name == "-" else opener(name, "rb") as file:
        try:
            head = _first_bytes(name, file)
            marked, mark = read_bom(head)
            if head.startswith(b"<?xml"):
                encoding = encoding or html_body_declared_encoding(head)
            file.read(len(mark or b""))
            text = io.TextIOWrapper(file, marked or encoding or "utf-8", _KEEP_BYTES, newline="")
            yield Input(name, text, has_bom=marked == "utf-8")
        except UnicodeDecodeError as error:
            raise ValueError(f"{name} is not valid {error.encoding}: {error.reason}") from None
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
            raise ValueError(f"{name} cannot be unpacked: {error}") from None


def _first_bytes(name: str, file: io.BufferedReader) -> bytes:
    try:
        return file.peek(_DECLARATION)[:_DECLARATION]
    except OSError as error:
        raise ValueError(f"{name} cannot be unpacked or read: {error}") from None


def without_compression(name: str) -> str:
    stem, dot, extension = name.rpartition(".")
    return stem if (dot + extension).lower() in _COMPRESSIONS else name


def is_a_file(output: str | None) -> bool:
    return output not in (None, "-")


@contextmanager
def open_output(name: str | None, errors: str = _KEEP_BYTES) -> Iterator[TextIO]:
    """A file is compressed as its extension says."""
    with ExitStack() as stack:
        if name is None or name == "-":
            raw = stack.enter_context(spooled(_standard_output))
        else:
            path = Path(name)
            if path.is_dir() or not path.parent.is_dir():
                cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
                raise ValueError(f"cannot write {name}: {cause}")
            raw = stack.enter_context(replacing_bytes(path))
            if compression := _COMPRESSIONS.get(path.suffix.lower()):
                raw = stack.enter_context(compression.open(raw, "wb"))
        text = io.TextIOWrapper(raw, "utf-8", errors, newline="")
        yield text
        text.detach()


def _standard_output() -> BinaryIO:
    return open(sys.stdout.fileno(), "wb", closefd=False)


@contextmanager
def open_report(source: Path, name: str | None, extensions: Collection[str]) -> Iterator[TextIO]:
    """Without a *name*, the report is an HTML page beside its *source*."""
    name = name or str(source.with_suffix(".html"))
    if source.exists() and Path(name).exists() and source.samefile(name):
        raise ValueError(f"the report would replace {source}; name another file with -o")
    check_extension(name, "a report", extensions)
    with open_output(name, errors="backslashreplace") as file:
        yield file
    if name != "-":
        print(f"Wrote {name}", file=sys.stderr)


def check_extension(name: str, content: str, fitting: Collection[str]) -> None:
    """Refuse to write *content* under a name that stands for another format."""
    extension = Path(name).suffix.lower()
    if extension in _EXTENSIONS_OF_FORMATS and extension not in fitting:
        raise ValueError(
            f"the output is {content}, and cannot be written as {extension}; "
            f"give -o a name that ends in {' or '.join(fitting)}"
        )
