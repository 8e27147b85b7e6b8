"""JSON and JSON Lines. Only the strings that change are written anew."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ...core.flag_files import without_repeats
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
    """One JSON document, which is loaded whole."""

    description = "JSON"
    extensions = (".json",)
    _gap = ""
    _has_written = False

    def rows(self) -> Iterator[Row]:
        text = "".join(self._source.chunks())
        if not self._options.keeps_layout:
            text = text.replace("\r\n", "\n").replace("\r", "\n").strip() + "\n"
        try:
            document = _DECODER.decode(text)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the input is not valid JSON: {error}") from None
        if not isinstance(document, list) or not document:
            if document:
                yield Row(1, document, text.strip(), encoding_problem(text))
            self._output.write(text[len(text.rstrip()) :] if document else text)
            return
        line, counted, done = 1, 0, None
        for value, (start, end) in zip(document, _members(text, text.index("[")), strict=True):
            if done is None:
                self._output.write(text[:start])
            self._gap, done = text[done:start], end
            line, counted = line + text.count("\n", counted, start), start
            yield Row(line, value, text[start:end], encoding_problem(text[start:end]))
        self._output.write(text[done:])

    def write(self, row: Row, value: Any) -> None:
        self.write_text(_patched(row.text, row.value, value))

    def write_text(self, text: str) -> None:
        self._output.write(self._gap + text if self._has_written else text)
        self._has_written = True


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
