"""``scrapy linknorm report``: an advice file as one HTML page that needs no other file."""

import json
import sys
from pathlib import Path

from ..advice.report.file import FORMAT
from ..advice.report.page import advice_page
from ..runtime.files import replacing
from .options import check_extension


def run(name: str, output: str | None) -> int:
    source = Path(name)
    try:
        advice = json.loads(source.read_bytes())
        if advice["format"] != FORMAT:
            raise ValueError(f"it has format {advice['format']!r}, which this release cannot read")
        page = advice_page(advice)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else f"it lacks a part of one ({error})"
        raise ValueError(f"{name} is no advice file: {cause}") from None
    if output == "-":
        # The page says that it is UTF-8, whatever the console is.
        sys.stdout.buffer.write(page.encode())
        return 0
    target = Path(output) if output else source.with_suffix(".html")
    if target.exists() and target.samefile(source):
        raise ValueError(f"the report would replace {name}; name another file with -o")
    check_extension(target.name, "an HTML page", (".html", ".htm"))
    with replacing(target) as file:
        file.write(page)
    print(f"Wrote {target}", file=sys.stderr)
    return 0
