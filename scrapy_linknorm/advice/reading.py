"""Taking a response apart into the text, links and media that a visitor gets."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scrapy.http import HtmlResponse, Response, TextResponse

_HIDDEN = frozenset({"script", "style", "noscript", "template"})
_MEDIA = frozenset({"img", "iframe", "video", "audio", "source", "embed"})
_TRACKING_PIXEL = re.compile(r"pixel|beacon|/track|spacer|1x1", re.IGNORECASE)
_SIDE_SHOW = re.compile(
    r"(?<![a-z])(?:ads?|advert\w*|banner|promo\w*|sponsor\w*|recommend\w*|related)(?![a-z])"
)
_MAX_SIDE_SHOW_TEXT = 400


class Block(NamedTuple):
    #: The tag and class of the element that holds the text, or a JSON key.
    place: str
    text: str


@dataclass
class Reading:
    title: str = ""
    headings: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    #: Values from embedded JSON.
    data: list[Block] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    media: list[str] = field(default_factory=list)
    canonical: str | None = None
    #: The text of small blocks that call themselves adverts or recommendations.
    side_shows: list[str] = field(default_factory=list)
    is_empty: bool = False


def read(response: Response) -> Reading:
    reading = Reading(is_empty=not response.body.strip())
    if isinstance(response, HtmlResponse) and response.selector.type == "html":
        _read_html(response.selector.root, reading)
        reading.is_empty = not (reading.blocks or reading.media or reading.headings)
    elif isinstance(response, TextResponse):
        lines = (Block("", line) for line in response.text.splitlines())
        reading.blocks = _json_values(response.text) or list(lines)
    return reading


def _read_html(root: Any, reading: Reading) -> None:
    side_shows = _side_shows(root)
    # Elements to visit, and the text between them.
    stack: list[Any] = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, Block):
            if text := " ".join(node.text.split()):
                reading.blocks.append(Block(node.place, text))
            continue
        tag = node.tag
        if node in side_shows:
            reading.side_shows.append(_text_of(node))
        elif tag == "title":
            reading.title = reading.title or _text_of(node)
        elif tag == "script" and "json" in node.get("type", ""):
            reading.data += _json_values(node.text or "")
        elif isinstance(tag, str) and tag not in _HIDDEN:
            _read_attributes(node, reading)
            place = f"{tag}.{node.get('class') or node.get('id') or ''}"
            for child in reversed(node):
                stack += (Block(place, child.tail or ""), child)
            stack.append(Block(place, node.text or ""))
    headings = list(root.iter("h1")) or list(root.iter("h2"))[:1]
    reading.headings = [_text_of(heading) for heading in headings]


def _read_attributes(element: Any, reading: Reading) -> None:
    tag = element.tag
    if tag in {"a", "area"} and (href := element.get("href")):
        reading.links.append(href)
    elif tag in _MEDIA and (source := element.get("data-src") or element.get("src")):
        if element.get("width") not in {"0", "1"} and not _TRACKING_PIXEL.search(source):
            reading.media.append(source)
    elif tag == "link" and element.get("rel", "").lower() == "canonical":
        reading.canonical = element.get("href")
    elif element.get("itemprop") and (value := element.get("content")):
        reading.data.append(Block(element.get("itemprop"), value))


def _side_shows(root: Any) -> set[Any]:
    found: set[Any] = set()
    for element in root.xpath("//body//*[@class or @id]"):
        names = f"{element.get('class', '')} {element.get('id', '')}".lower()
        if _SIDE_SHOW.search(names) and found.isdisjoint(element.iterancestors()):
            found.add(element)
    # On a site of classified ads, they are the content.
    is_small = sum(len(_text_of(element)) for element in found) <= _MAX_SIDE_SHOW_TEXT
    return {element for element in found if is_small and element.find(".//h1") is None}


def _text_of(element: Any) -> str:
    return " ".join(element.xpath("string()").split())


def _json_values(text: str) -> list[Block]:
    def leaves(key: str, value: object) -> Iterator[Block]:
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from leaves(name, inner)
        elif isinstance(value, list):
            for inner in value:
                yield from leaves(key, inner)
        else:
            yield Block(key, f"{key.replace('_', ' ')}: {value}")

    try:
        return list(leaves("", json.loads(text)))
    except (ValueError, RecursionError):
        return []
