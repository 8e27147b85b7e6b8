"""Lists of links that an export has made one string of."""

import ast
import json
import re
import shlex
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ..core.urls.lookalikes import Lookalike, lookalike_of
from ..core.urls.masking import quoted
from ..core.urls.stored import Kind, kind_of, lacks_scheme
from .formats.base import BadRow

_START_OF_A_LINK = re.compile(r"\s*(?:\.{0,2}/|https?://|mailto:|tel:|javascript:|#)")
_FILE = re.compile(r"[^?#]*\.[a-zA-Z][a-zA-Z\d]{1,3}")
_IN_BRACKETS = re.compile(r"(\s*[\[({]\s*)(.*?)(\s*[\])}]\s*)", re.DOTALL)
_ENTRY = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|None|null|nan)([\s,]*+)""")
_SEPARATORS = ("|", "@@", ";", ",", " ")


class Entries(NamedTuple):
    """The list that one string stands for."""

    values: Sequence[str | None]
    #: Makes a string of the same form from other values.
    write: Callable[[list[str | None]], str]


def entries_of(field: str, text: str, separator: str | None, is_a_cell: bool) -> Entries | None:
    """Return None if *text* is to be taken as one value."""
    if literal := _literal(text):
        return literal
    lookalike = lookalike_of(text.strip())
    # Outside CSV most strings are one link, and may have the separator in them.
    is_a_list = is_a_cell or (separator and lookalike is Lookalike.SEVERAL)
    if not is_a_list or lookalike is Lookalike.SRCSET or _IN_BRACKETS.fullmatch(text):
        return None
    values = _split(field, text, separator)
    return Entries(values, partial(_join, separator or ","))


def parts_of(value: object, separator: str | None, is_a_cell: bool) -> object:
    """Return the list that an export may have made *value* of, whether or not it has links."""
    if not isinstance(value, str):
        return value
    if literal := _literal(value):
        return literal.values
    return value.split(separator or ",") if is_a_cell or separator else value


def remedy_for(value: str, lookalike: Lookalike | None) -> str:
    """Say how to get a value repaired that is not taken for a link."""
    if lookalike is Lookalike.SEVERAL and _IN_BRACKETS.fullmatch(value):
        return "It seems to be a list; remove its brackets or quote its entries, and resolve again"
    if lookalike is Lookalike.SEVERAL:
        likely = next((shlex.quote(one) for one in _SEPARATORS if one in value), "TEXT")
        option = f"--list-separator {likely}"
        return f"It seems to be several links; say what separates them, as in {option}"
    if lookalike is Lookalike.SRCSET:
        return "If it is a srcset, keep its URLs without their sizes. If not, write %20 for a space"
    if lookalike:
        return "If it is a template, fill in its placeholders. If not, percent-encode its brackets"
    if lacks_scheme(value):
        return "If it begins with a host, put its scheme before it. If it is a path, put ./ there"
    return "It seems to be no link. If it is one, put ./ before it, and resolve again"


def _literal(text: str) -> Entries | None:
    """Read a list as JSON, Python or NumPy writes it, which is what pandas saves."""
    if not (parts := _IN_BRACKETS.fullmatch(text)) or _ENTRY.sub("", parts[2]):
        return None
    found = _ENTRY.findall(parts[2])
    is_json = "null" in dict(found) or all(entry[0] == '"' for entry, _ in found)

    def write(values: list[str | None]) -> str:
        dump: Callable[[object], str] = partial(json.dumps, ensure_ascii=False) if is_json else repr
        return parts[1] + (found[0][1] or ", " if found else "").join(map(dump, values)) + parts[3]

    # An odd escape would get a warning from the compiler.
    with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        read = json.loads if is_json else ast.literal_eval
        return Entries([read(entry) if entry[0] in "'\"" else None for entry, _ in found], write)
    return None


def _join(separator: str, values: list[str | None]) -> str:
    return separator.join(value or "" for value in values)


def _split(field: str, text: str, separator: str | None) -> list[str]:
    """Scrapy joins a list with commas, but a URL can hold them too."""
    values = text.split(separator or ",") if text else []
    if len(values) < 2 or separator not in (None, ","):
        return values
    if all(map(_START_OF_A_LINK.match, values[1:])) or all(map(_FILE.fullmatch, values)):
        return values
    if text.startswith("data:") or (
        kind_of(text) is Kind.NO_LINK and not (separator and lookalike_of(text))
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
