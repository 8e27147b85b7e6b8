"""Lists of links that an export has made one string of."""

import ast
import json
import re
import shlex
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ..urls.lookalikes import Lookalike, lookalike_of
from ..urls.masking import quoted
from ..urls.stored import Kind, kind_of, lacks_scheme
from .formats.base import BadRow

_START_OF_A_LINK = re.compile(r"\s*(?:\.{0,2}/|https?://|mailto:|tel:|javascript:|#)")
_FILE = re.compile(r"[^?#]*\.[a-zA-Z][a-zA-Z\d]{1,3}")
_LITERAL = re.compile(r"""\s*[\[(]\s*(?:['"].*)?[\])]\s*""", re.DOTALL)
_SEPARATORS = ("|", "@@", ";", ",", " ")


class Entries(NamedTuple):
    values: list[str]
    #: Makes a string of the same form from other values.
    write: Callable[[list[str | None]], str]
    is_guessed: bool = False


def entries_of(field: str, text: str, separator: str | None, is_a_cell: bool) -> Entries | None:
    """Return None if *text* is to be taken as one value."""
    if literal := _literal(text):
        return literal
    if not (separator or is_a_cell):
        return None
    values = _split(field, text, separator)
    if len(values) < 2 and not is_a_cell:
        return None
    return Entries(values, partial(_join, separator or ","), len(values) > 1 and not separator)


def remedy_for(value: str, lookalike: Lookalike | None) -> str:
    """Say how to get a value repaired that is not taken for a link."""
    if lookalike is Lookalike.SEVERAL:
        likely = next((shlex.quote(one) for one in _SEPARATORS if one in value), "TEXT")
        option = f"--list-separator {likely}"
        return f"It seems to be several links; say what separates them, as in {option}"
    if lookalike is Lookalike.SRCSET:
        return "It seems to be a srcset; keep its URLs without their sizes, and resolve again"
    if lookalike:
        return "It seems to be a template; fill in its placeholders, and resolve again"
    if lacks_scheme(value):
        return "If it begins with a host, put its scheme before it. If it is a path, put ./ there"
    return "It seems to be no link. If it is one, put ./ before it, and resolve again"


def _literal(text: str) -> Entries | None:
    """Read a list as JSON writes it, or as Python does, which is what pandas saves."""
    if not _LITERAL.fullmatch(text):
        return None
    for read, write in ((json.loads, partial(json.dumps, ensure_ascii=False)), (_python, repr)):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            values = read(text)
            if isinstance(values, list | tuple) and all(isinstance(one, str) for one in values):
                return Entries(list(values), write)
    return None


def _python(text: str) -> object:
    # An odd escape would get a warning from the compiler.
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(text.strip())


def _join(separator: str, values: list[str | None]) -> str:
    return separator.join(value or "" for value in values)


def _split(field: str, text: str, separator: str | None) -> list[str]:
    """Scrapy joins a list with commas, but a URL can hold them too."""
    lookalike = lookalike_of(text.strip())
    if separator in (None, ",") and lookalike is Lookalike.SRCSET:
        return [text]
    values = text.split(separator or ",") if text else []
    if len(values) < 2 or separator not in (None, ","):
        return values
    if all(map(_START_OF_A_LINK.match, values[1:])) or all(map(_FILE.fullmatch, values)):
        return values
    if text.startswith("data:") or (
        kind_of(text) is Kind.NO_LINK and not (separator and lookalike)
    ):
        return [text]
    # As in "/w_1,h_2/a.jpg", where the rest would pass for a relative link.
    may_be_one = bool(_START_OF_A_LINK.match(text)) and not _FILE.fullmatch(values[0])
    if separator and not may_be_one:
        return values
    if not separator and not field.endswith("s"):
        return [text]
    advice = "" if separator else "; say what separates them with --list-separator"
    raise BadRow(f"{quoted(field)} may hold one link or several: {quoted(text)}{advice}")
