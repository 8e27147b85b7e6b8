"""Finding the header and the delimiter of a CSV file.

Sniffers of dialects go by regularity alone, and split a column of URLs at their own punctuation.
Here the header has to name a link field, which settles most files.
"""

import csv
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 5
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")

IsLink = Callable[[str], bool]


class Header(NamedTuple):
    """One reading of the line that names the columns."""

    #: The number of lines above it.
    above: int
    delimiter: str
    titles: list[str]


@lru_cache(maxsize=1024)
def column_name(title: str) -> str:
    """Let ``Image URL``, ``imageUrl`` and ``image-url`` count as ``image_url``."""
    return re.sub(r"[\s-]+", "_", _HUMP.sub("_", title.strip("\ufeff").strip()).lower())


def link_titles(titles: list[str], is_link: IsLink) -> list[str]:
    """Return the titles of link columns, and none if the cells are plainly data."""
    if any(title.strip().startswith(("/", "http:", "https:")) for title in titles):
        return []
    return [t for t in titles if "/" not in t and (is_link(t.strip()) or is_link(column_name(t)))]


def find_header(
    head: list[str], is_link: IsLink, suffix: str, given: str | None = None
) -> Header | None:
    """Return the line that names the columns. Raise ValueError if its delimiter is in doubt."""
    declared = re.fullmatch(r"sep=(.)", head[0].strip("\r\n")) if head else None
    delimiters = given or (declared[1] if declared else DELIMITERS)
    readings = [_readings(head, index, is_link, delimiters) for index in range(len(head))]
    found = [options for options in readings if options]
    if not found:
        return None
    best = found[0]
    for later in found[1:]:
        is_near = later[0].above - best[0].above <= _MAX_TITLE_LINES
        if is_near and _is_title_above(best[0], later[0], head, is_link):
            best = later
    ties = [h for h in best if _fit(h, head) == _fit(best[0], head) and h.titles != best[0].titles]
    if tabs := [h for h in (best[0], *ties) if h.delimiter == "\t" and suffix == ".tsv"]:
        return tabs[0]
    if ties:
        raise ValueError(
            f"the CSV delimiter may be {best[0].delimiter!r} or {ties[0].delimiter!r}; "
            "name it with --delimiter"
        )
    return best[0]


def _readings(head: list[str], index: int, is_link: IsLink, delimiters: str) -> list[Header]:
    """Return the ways in which a line names a link column, the one that fits its rows first."""
    headers = [Header(index, d, _cells([head[index]], d)[0]) for d in delimiters]
    named = [header for header in headers if link_titles(header.titles, is_link)]
    # Unsplit, "name,image url" would pass for one column, whose name ends in "url".
    if any(len(header.titles) > 1 for header in named):
        named = [header for header in named if len(header.titles) > 1]
        return sorted(named, key=lambda header: _fit(header, head), reverse=True)
    return named[:1]


def _fit(header: Header, head: list[str]) -> tuple[int, bool]:
    """How many rows are as wide as the header, and whether its delimiter occurs in them."""
    rows = _cells([line for line in head[header.above + 1 :] if line.strip()], header.delimiter)
    return sum(len(row) == len(header.titles) for row in rows), any(len(row) > 1 for row in rows)


def _is_title_above(first: Header, second: Header, head: list[str], is_link: IsLink) -> bool:
    if first.titles == second.titles or "/" in "".join(
        line
        for line in head[first.above + 1 : second.above]
        if len(_cells([line], first.delimiter)[0]) == len(first.titles)
    ):
        return False
    is_prose = [
        all(" " in t.strip() for t in link_titles(h.titles, is_link)) for h in (first, second)
    ]
    filled = [sum(map(bool, header.titles)) for header in (first, second)]
    if first.delimiter != second.delimiter or filled[0] < filled[1]:
        return _fit(second, head) >= _fit(first._replace(above=second.above), head)
    # "all links" reads like a title, and "url" does not.
    return is_prose[0]


def _cells(lines: list[str], delimiter: str) -> list[list[str]]:
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True)) or [[]]
    except csv.Error:
        return [[]]
