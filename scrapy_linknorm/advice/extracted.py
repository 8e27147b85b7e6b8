"""What a spider took from a page. Two responses that give different items are different pages."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from itemadapter import ItemAdapter, is_item
from scrapy import Request
from scrapy.http import Response, TextResponse

from .reading import MAX_BYTES
from .traits import analyze, is_param
from .visit import Visit

_MAX_VALUES = 40
_MAX_DEPTH = 4
_SHOWN = 60


def note_item(visit: Visit, response: Response, item: Any) -> None:
    """What stands in the page or was picked from its URL counts. The time of the crawl does not."""
    if not isinstance(response, TextResponse) or len(response.body) > MAX_BYTES:
        return
    room = _MAX_VALUES - visit.values_looked_at
    own_path = visit.spelling.path.rstrip("/")
    for name, value in islice(_leaves("", item, _MAX_DEPTH), max(room, 0)):
        visit.values_looked_at += 1
        is_own_url = value.startswith(("http://", "https://", "/", "?")) and (
            "?" in value or value.rstrip("/").endswith(own_path)
        )
        is_in_page = len(value) > 2 and not is_own_url and value[:_SHOWN] in response.text
        if is_in_page or (len(value) > 1 and value in _param_values(visit)):
            visit.extracted.append(f"{name[:_SHOWN]}: {value[:_SHOWN]}")


def note_request(visit: Visit, response: Response, request: Request) -> None:
    """A spider may get an empty shell, and ask an API for the id in the shell's URL."""
    if isinstance(response, TextResponse) and visit.values_looked_at < _MAX_VALUES:
        for value in sorted(_param_values(visit)):
            if value.isalnum() and value in request.url:
                visit.values_looked_at += 1
                is_elsewhere = analyze(request.url).family != visit.spelling.family
                if is_elsewhere and value not in response.text:
                    visit.extracted.append(f"request: {value[:_SHOWN]}")


def _param_values(visit: Visit) -> set[str]:
    traits = visit.spelling.traits.items()
    return {value for name, values in traits if is_param(name) for value in values}


def _leaves(name: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, str | int | float):
        yield name, str(value).strip()
    elif depth and isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(name, inner, depth - 1)
    elif depth and is_item(value):
        for field, inner in ItemAdapter(value).items():
            yield from _leaves(str(field), inner, depth - 1)
