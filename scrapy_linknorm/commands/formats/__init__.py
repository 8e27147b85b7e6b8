"""The formats of ``scrapy linknorm resolve``, and telling which one a file has."""

import re
from collections.abc import Callable

from ...core.urls.stored import Kind, kind_of
from .base import Format, Text
from .csv_header import find_header
from .csv_rows import Csv
from .json_rows import Json, JsonLines, is_json
from .xml_rows import Xml

FORMATS: dict[str, type[Format]] = {
    "jsonl": JsonLines,
    "json": Json,
    "csv": Csv,
    "xml": Xml,
    "text": Text,
}
_OTHER_SUFFIXES = frozenset(".html .htm .md .rst .py .js .css .yaml .yml .toml .ini .sql".split())
_SEAMS_OF_CELLS = [re.compile(p) for p in ("\t", r"[,;|](?:https?:)?/", r"\A[^?#,]*+,[^/]*+\Z")]
_NO_HREF = re.compile(r"""[<>{}"]|\A\W*\Z""")


def guess_format(suffix: str, head: list[str], is_link: Callable[[str], bool]) -> str:
    """Go by the first lines, and by the extension where those leave it open."""
    lines = [line.strip() for line in head if line.strip()]
    first = lines[0] if lines else ""
    if re.match(r"<(?:[?!]|[\w:-]+[\s>/])", first) or (suffix == ".xml" and lines):
        return "xml"
    if suffix in {".csv", ".tsv"}:
        return "csv"
    if re.match(r'\[\s*(?:[\[\]{"]|$)', first):
        return "jsonl" if len(lines) > 1 and suffix != ".json" and is_json(first) else "json"
    if suffix in JsonLines.extensions or not lines:
        return "jsonl"
    if re.match(r'\{\s*(?:["}]|$)', first):
        is_spread_over_lines = not first.endswith("}") and not any(
            line.startswith('{"') and line.rstrip().endswith("}") for line in head
        )
        return "json" if is_spread_over_lines else "jsonl"
    if suffix == ".json":
        return "json"
    if suffix not in _OTHER_SUFFIXES:
        header = find_header(head, is_link, suffix)
        if header and (head[header.above].strip() == first or len(header.titles) > 1):
            # Alone on its line, "links" may as well be an href.
            return "text" if suffix == ".txt" and len(header.titles) == 1 else "csv"
        if len(lines) > 1 and re.fullmatch(r'[\w" -]+(?:[,;\t|][\w" -]*)+', first):
            return "csv"
        if _are_hrefs(lines):
            return "text"
    raise ValueError(
        "the input is none of JSON, JSON Lines, CSV with a header, Scrapy's XML or a list of "
        "links. If each line is an href, say so with --format text"
    )


def _are_hrefs(lines: list[str]) -> bool:
    odd = sum(
        kind_of(line) is Kind.NO_LINK or (len(line) > 2 and bool(_NO_HREF.search(line)))
        for line in lines
    )
    # Rows of a table that has no header.
    is_table = any(all(map(seam.search, lines)) for seam in _SEAMS_OF_CELLS)
    return 2 * odd < len(lines) and not is_table
