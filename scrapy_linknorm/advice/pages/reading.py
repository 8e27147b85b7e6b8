"""Taking a response apart into the texts, links and media that a visitor gets."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from lxml import etree
from scrapy.http import HtmlResponse, Response, TextResponse

from ...core.urls.whatwg import WEB_PREFIXES, join
from ...watch.clock import NOW, without_now

# A larger page would hold up the crawl, and is compared byte for byte.
_MAX_BYTES = 2_000_000
_MAX_BLOCKS = 8_000
MAX_URL_LENGTH = 2083

HEADING, TEXT, LINK, MEDIA, DATA = "heading", "text", "link", "media", "data"
_HIDDEN_TAGS = ("script", "style", "noscript", "template")
_MEDIA_TAGS = ("img", "iframe", "video", "audio", "source", "embed")
_MENU_ROLES = ("navigation", "banner", "contentinfo")
# As in ARIA, a header or footer within one of these is that part's own, and not the site's.
_SECTION_TAGS = ("main", "article", "section", "aside", "li")


class Block(NamedTuple):
    """One text, link or medium of a page."""

    kind: str
    #: The elements around it, by which it can be found again on other pages.
    place: str
    text: str


@dataclass
class Reading:
    """All that a visitor gets from a page."""

    blocks: list[Block] = field(default_factory=list)
    #: With those of the site's menus, which are no blocks.
    links: set[str] = field(default_factory=set)
    canonical: str | None = None


@dataclass(eq=False, slots=True)
class Snapshot:
    """A body, kept compressed. Most pages have no look-alike, and are never read."""

    url: str
    is_html: bool
    encoding: str
    packed: bytes
    size: int
    digest: int
    time: float

    @classmethod
    def of(cls, response: Response, time: float) -> "Snapshot":
        body, encoding, packed = response.body, "", b""
        is_small = len(body) <= _MAX_BYTES and body.count(b"<") <= 2 * _MAX_BLOCKS
        if isinstance(response, TextResponse) and is_small:
            encoding, packed = response.encoding, zlib.compress(body, 1)
        is_html = isinstance(response, HtmlResponse)
        return cls(response.url, is_html, encoding, packed, len(body), zlib.crc32(body), time)


@lru_cache(maxsize=24)
def read(snapshot: Snapshot) -> Reading:
    """What is no text, or too large, is one block that stands for all its bytes."""
    if snapshot.packed:
        body = zlib.decompress(snapshot.packed)
        text = TextResponse(snapshot.url, body=body, encoding=snapshot.encoding).text
        if snapshot.is_html:
            reading = _HtmlReader(snapshot).read(text)
        else:
            lines = re.split(r"\n|(?<=>)(?=<)", text, maxsplit=_MAX_BLOCKS)
            blocks = _json_blocks(text) or [Block(TEXT, "", line) for line in lines if line]
            reading = Reading([_timeless(block, snapshot.time) for block in blocks])
        if reading and len(reading.blocks) <= _MAX_BLOCKS:
            return reading
    whole = Block(DATA, "", f"{snapshot.size} bytes with the checksum {snapshot.digest:x}")
    return Reading([whole] if snapshot.size else [])


class _Surroundings(NamedTuple):
    #: A checksum of the outer elements, and the name of the innermost.
    place: str = ""
    is_heading: bool = False
    is_in_menu: bool = False
    is_in_section: bool = False


class _HtmlReader:
    """The links of the site's menus are left out, since they show the way and not the page."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._base = snapshot.url
        self._time = snapshot.time
        self._reading = Reading()

    def read(self, html: str) -> Reading | None:
        parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
        root: Any = etree.fromstring(html.encode(errors="replace") or b" ", parser)
        if root is None:
            return self._reading
        for base in root.xpath("(//base[@href])[1]/@href"):
            self._base = join(str(base), self._base) or self._base
        if len(self._base) > MAX_URL_LENGTH:
            return None
        stack: list[tuple[Any, _Surroundings]] = [(root, _Surroundings())]
        while stack:
            node, around = stack.pop()
            if isinstance(node, str):
                self._add_text(node, around)
            elif isinstance(node.tag, str):
                inside = _inside(node, around)
                if self._read_element(node, inside):
                    self._add_text(node.text or "", inside)
                    for child in reversed(node):
                        stack += [(child.tail or "", inside), (child, inside)]
        return self._reading

    def _add_text(self, raw: str, around: _Surroundings) -> None:
        text = " ".join(raw.split())
        is_separator = around.is_in_menu and not any(map(str.isalnum, text))
        if text and not is_separator:
            self._add(HEADING if around.is_heading else TEXT, around, text)

    def _add(self, kind: str, around: _Surroundings, text: str) -> None:
        block = Block(kind, around.place, text)
        self._reading.blocks.append(_timeless(block, self._time))

    def _read_element(self, element: Any, around: _Surroundings) -> bool:
        """Note what its attributes hold, and return whether its content counts."""
        tag = element.tag
        if tag in ("a", "area") and element.get("href"):
            url = (join(element.get("href"), self._base) or "").partition("#")[0]
            if url.startswith(WEB_PREFIXES):
                self._reading.links.add(url)
                if around.is_in_menu and not around.is_heading:
                    return False
                self._add(LINK, around, url)
        elif tag in _HIDDEN_TAGS:
            for block in (
                _json_blocks(element.text or "") if "json" in element.get("type", "") else ()
            ):
                self._add(DATA, around, block.text)
            return False
        elif tag in _MEDIA_TAGS:
            self._add(MEDIA, around, element.get("data-src") or element.get("src") or "")
        elif tag == "link" and element.get("rel", "").lower() == "canonical":
            self._reading.canonical = join(element.get("href", ""), self._base)
        elif tag == "meta" and element.get("itemprop"):
            self._add(DATA, around, f"{element.get('itemprop')}={element.get('content')}")
        return True


def _inside(element: Any, around: _Surroundings) -> _Surroundings:
    tag = element.tag
    first_class = "".join(element.get("class", "").split()[:1]).rstrip("0123456789")
    # The classes of the body name the page, and would give each page places of its own.
    name = tag if tag in ("html", "body") else f"{tag}.{first_class[:30]}"
    is_menu = tag == "nav" or element.get("role") in _MENU_ROLES
    is_menu |= tag in ("header", "footer") and not around.is_in_section
    return _Surroundings(
        f"{zlib.crc32(around.place.encode()):x} {name}",
        around.is_heading or tag in ("title", "h1"),
        (around.is_in_menu or is_menu) and tag != "main",
        around.is_in_section or tag in _SECTION_TAGS,
    )


def _timeless(block: Block, fetched_at: float) -> Block:
    text = without_now(block.text, fetched_at)
    if text == block.text:
        return block
    # An address that is made anew for each fetch says nothing of the page.
    return block._replace(text=NOW if block.kind == MEDIA else text)


def _json_blocks(text: str) -> list[Block]:
    def leaves(key: str, value: object) -> Iterator[Block]:
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from leaves(name[:50], inner)
        elif isinstance(value, list):
            for inner in value:
                yield from leaves(key, inner)
        else:
            yield Block(DATA, key, f"{key}={value}")

    with suppress(ValueError, RecursionError):
        if text.count(",") <= _MAX_BLOCKS:
            return list(leaves("", json.loads(text)))
    return [Block(DATA, "", text)] if text.lstrip().startswith(("{", "[")) else []
