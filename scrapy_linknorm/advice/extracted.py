"""What a spider took from a page. Two responses that give different items are different pages."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from itemadapter import ItemAdapter, is_item
from scrapy.http import Response, TextResponse

from .reading import MAX_BYTES
from .visit import Visit

_MAX_VALUES = 40
_MAX_DEPTH = 4
_SHOWN = 60


def note_item(visit: Visit, response: Response, item: Any) -> None:
    """Only what stands in the page counts, and not the time of the crawl or the page's own URL."""
    if not isinstance(response, TextResponse) or len(response.body) > MAX_BYTES:
        return
    room = _MAX_VALUES - visit.values_looked_at
    own_values = {value for values in visit.spelling.traits.values() for value in values}
    for name, value in islice(_leaves("", item, _MAX_DEPTH), max(room, 0)):
        visit.values_looked_at += 1
        is_url = value.startswith(("http://", "https://", "/", "?")) and (
            "?" in value or value.rstrip("/").endswith(visit.spelling.path.rstrip("/"))
        )
        if (
            len(value) > 2
            and not is_url
            and value not in own_values
            and value[:_SHOWN] in response.text
        ):
            visit.extracted.append(f"{name[:_SHOWN]}: {value[:_SHOWN]}")


def _leaves(name: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, str | int | float):
        yield name, str(value).strip()
    elif depth and isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(name, inner, depth - 1)
    elif depth and is_item(value):
        for field, inner in ItemAdapter(value).items():
            yield from _leaves(str(field), inner, depth - 1)
