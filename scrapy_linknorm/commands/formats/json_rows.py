"""JSON and JSON Lines. Only the strings that change are written anew."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ...core.flag_files import without_repeats
from ..streams import MAX_ROW, check_length
from .base import Format, Row, encoding_problem

_GAP = re.compile(r"[ \t\r\n]*")


# Numbers stay text, so that 1.10 and 1.1 are not one record.
_DECODER = json.JSONDecoder(
    parse_float=str.encode, parse_int=str.encode, object_pairs_hook=without_repeats
)


def is_json(text: str) -> bool:
    try:
        _DECODER.decode(text)
    except (ValueError, RecursionError):
        return False
    return True


class JsonLines(Format):
    """One JSON value on each line."""

    description = "JSON Lines"
    extensions = (".jsonl", ".jl", ".ndjson", ".jsonlines")

    def write(self, row: Row, value: Any) -> None:
        self.write_text(_patched(row.text, row.value, value))

    def _row(self, number: int, text: str) -> Row:
        # Files that were joined with "cat" have a byte order mark at each seam.
        source = text.strip().removeprefix("\ufeff")
        try:
            return Row(number, _DECODER.decode(source), source, encoding_problem(text))
        except (ValueError, RecursionError) as error:
            return Row(number, None, text, f"not valid JSON ({getattr(error, 'msg', error)})")


class Json(Format):
    """One JSON document. An array is read one member at a time, and anything else is one row."""

    description = "JSON"
    extensions = (".json",)
    _gap = ""
    _has_written = False

    def rows(self) -> Iterator[Row]:
        reader = _Reader(self._source.chunks())
        start = reader.gap()
        self._output.write(self._laid_out(start if self._options.keeps_layout else ""))
        if reader.take("["):
            yield from self._members(reader)
        elif (row := self._next_row(reader)).value:
            yield row
        else:
            self._output.write(row.text)
        end = reader.gap()
        reader.expect_the_end()
        self._output.write(end if self._options.keeps_layout else "\n")

    def _members(self, reader: "_Reader") -> Iterator[Row]:
        self._output.write(self._laid_out(f"[{reader.gap()}"))
        gap, is_first = "", True
        while not reader.take("]"):
            if not is_first:
                reader.expect(",")
                self._gap = self._laid_out(f"{gap},{reader.gap()}")
            yield self._next_row(reader)
            gap, is_first = reader.gap(), False
        self._output.write(self._laid_out(f"{gap}]"))

    def _next_row(self, reader: "_Reader") -> Row:
        line = reader.line
        value, text = reader.value()
        return Row(line, value, self._laid_out(text), encoding_problem(text))

    def _laid_out(self, text: str) -> str:
        return text if self._options.keeps_layout else re.sub("\r\n?", "\n", text)

    def write(self, row: Row, value: Any) -> None:
        self.write_text(_patched(row.text, row.value, value))

    def write_text(self, text: str) -> None:
        self._output.write(self._gap + text if self._has_written else text)
        self._has_written = True


class _Reader:
    """Takes the parts of a JSON document from its chunks, with little more than one in memory."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._text, self._position, self.line = "", 0, 1

    def gap(self) -> str:
        while (end := _skip_gap(self._text, self._position)) == len(self._text):
            if not self._read_more():
                break
        return self._advance_to(end)

    def take(self, sign: str) -> bool:
        """For the sign after a gap."""
        is_there = self._text.startswith(sign, self._position)
        self._position += is_there
        return is_there

    def expect(self, sign: str) -> None:
        if not self.take(sign):
            raise self._refusal(f"Expecting {sign!r} delimiter", self._position)

    def expect_the_end(self) -> None:
        if self._position < len(self._text):
            raise self._refusal("Extra data", self._position)

    def value(self) -> tuple[Any, str]:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or self._is_near_the_end(error.pos)
                if not (may_go_on and self._read_more()):
                    raise self._refusal(error.msg, error.pos) from None
            except (ValueError, RecursionError) as error:
                raise self._refusal(str(error), self._position) from None
            else:
                check_length(end - self._position, self.line)
                # A number may go on.
                if not (self._is_near_the_end(end) and self._read_more()):
                    return value, self._advance_to(end)

    def _is_near_the_end(self, position: int) -> bool:
        return position + len("-Infinity") >= len(self._text)

    def _read_more(self) -> bool:
        """It doubles what is unread, so that a long value is not parsed for each chunk."""
        unread = self._text[self._position :]
        check_length(len(unread), self.line)
        more, size = [], 0
        while size <= min(len(unread), MAX_ROW - len(unread)) and (chunk := next(self._chunks, "")):
            more.append(chunk)
            size += len(chunk)
        if more:
            self._text, self._position = "".join([unread, *more]), 0
        return bool(more)

    def _advance_to(self, end: int) -> str:
        text, self._position = self._text[self._position : end], end
        self.line += text.count("\n")
        return text

    def _refusal(self, cause: str, position: int) -> ValueError:
        line = self.line + self._text.count("\n", self._position, position)
        return ValueError(f"the input is not valid JSON: {cause}: line {line}")


def _patched(text: str, old: Any, new: Any) -> str:
    """Return *text*, which is the JSON of *old*, changed as little as it takes to be *new*."""
    if old == new:
        return text
    if not (isinstance(old, dict | list) and type(old) is type(new) and old):
        return _dump(new)
    if len(old) != len(new):
        return _dump(new)
    spans = list(_members(text, 0))
    pairs = [(old[key], new[key]) for key in (old if isinstance(old, dict) else range(len(old)))]
    parts: list[str] = []
    done = 0
    for (start, end), (before, after) in zip(spans, pairs, strict=True):
        parts += text[done:start], _patched(text[start:end], before, after)
        done = end
    return "".join(parts) + text[done:]


def _members(text: str, opening: int) -> Iterator[tuple[int, int]]:
    """Yield where each value lies in the array or object at *opening*, which is not empty."""
    position = opening
    while text[position] not in "]}":
        start = _skip_gap(text, position + 1)
        if text[opening] == "{":
            start = _skip_gap(text, text.index(":", _DECODER.raw_decode(text, start)[1]) + 1)
        end = _DECODER.raw_decode(text, start)[1]
        yield start, end
        position = _skip_gap(text, end)


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _dump(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list):
        return f"[{', '.join(map(_dump, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_dump(name)}: {_dump(v)}' for name, v in value.items())}}}"
    # A lone surrogate can only be written as an escape.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
