"""Lists of links that an export has made one string of."""

import re
import shlex

from ..core.urls.lookalikes import Lookalike, lookalike_of
from ..core.urls.masking import quoted
from ..core.urls.stored import Kind, kind_of, lacks_scheme
from .formats.base import BadRow

_START_OF_A_LINK = re.compile(r"\s*(?:\.{0,2}/|https?://|mailto:|tel:|javascript:|#)")
_FILE = re.compile(r"[^?#]*\.[a-zA-Z][a-zA-Z\d]{1,3}")
_IN_BRACKETS = re.compile(r"(\s*[\[({]\s*)(.*?)(\s*[\])}]\s*)", re.DOTALL)
_SEPARATORS = ("|", "@@", ";", ",", " ")


def entries_of(field: str, text: str, separator: str | None, is_a_cell: bool) -> list[str] | None:
    """Return None if *text* is to be taken as one value."""
    lookalike = lookalike_of(text.strip())
    # Outside CSV most strings are one link, and may have the separator in them.
    is_a_list = is_a_cell or (separator and lookalike is Lookalike.SEVERAL)
    if not is_a_list or lookalike is Lookalike.SRCSET or _IN_BRACKETS.fullmatch(text):
        return None
    return _split(field, text, separator)


def remedy_for(value: str, lookalike: Lookalike | None) -> str:
    """Say how to get a value repaired that is not taken for a link."""
    if lookalike is Lookalike.SEVERAL and _IN_BRACKETS.fullmatch(value):
        return "It seems to be a list; remove its brackets and quotes, and resolve again"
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
