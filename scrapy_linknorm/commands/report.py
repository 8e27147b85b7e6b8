"""``scrapy linknorm report``: an advice file or a history as a file for people to read."""

import json
from argparse import Namespace
from pathlib import Path

from .streams import open_report

_SQLITE = b"SQLite format 3"


def run(name: str, opts: Namespace) -> int:
    if "://" in name or "%(name)s" in name:
        return of_history(name, opts)
    with Path(name).open("rb") as file:
        is_a_history = file.read(len(_SQLITE)) == _SQLITE
    if is_a_history or opts.check or opts.since:
        return of_history(name, opts)
    return _of_advice(name, opts.output)


def of_history(place: str, opts: Namespace) -> int:
    from . import history

    return history.report(place, opts)


def _of_advice(name: str, output: str | None) -> int:
    from ..advice.report.file import FORMAT
    from ..advice.report.page import advice_page

    try:
        advice = json.loads(Path(name).read_bytes())
        if advice["format"] != FORMAT:
            raise ValueError(f"it has format {advice['format']!r}, which this release cannot read")
        page = advice_page(advice)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else f"it lacks a part of one ({error})"
        raise ValueError(f"{name} is no advice file: {cause}") from None
    with open_report(Path(name), output, (".html", ".htm")) as file:
        file.write(page)
    return 0
