"""Taking a response apart into the text, links and media that a visitor gets."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from lxml import etree
from scrapy.http import HtmlResponse, Response, TextResponse

from ..urls.whatwg import WEB_PREFIXES, join

# A larger page would hold up the crawl, and is compared byte for byte.
MAX_BYTES = 2_000_000
_MAX_PARTS = 8_000

_HIDDEN = frozenset({"script", "style", "noscript", "template"})
_MEDIA = frozenset({"img", "iframe", "video", "audio", "source", "embed"})
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6", "legend"})
_FRAME_ROLES = frozenset({"navigation", "banner", "contentinfo", "complementary"})
_FRAME_NAME = re.compile(r"crumb|(?<![a-z])nav(?:bar|igation)?(?![a-z])")
_DIGITS = re.compile(r"\d+")
#: Unicode's currency signs.
PRICE = re.compile(r"[$¢-¥֏؋৲৳૱௹฿៛₠-⃀﷼＄￠￡￥￦]")


class Role(Enum):
    #: What the page is about.
    HEADLINE = auto()
    #: The title, a lesser heading, or the wording of a form for writing a text.
    CAPTION = auto()
    TEXT = auto()
    MEDIA = auto()
    #: A value in JSON or in microdata.
    DATA = auto()
    LINK = auto()
    #: A link in a menu, header, footer, sidebar or column heading.
    FRAME_LINK = auto()


class Block(NamedTuple):
    role: Role
    #: The named elements around it, the innermost last.
    place: str
    text: str


@dataclass
class Reading:
    """The main content of a page, and all of its links."""

    blocks: list[Block] = field(default_factory=list)
    links: list[Block] = field(default_factory=list)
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

    @classmethod
    def of(cls, response: Response) -> "Snapshot":
        body, encoding, packed = response.body, "", b""
        if (
            isinstance(response, TextResponse)
            and len(body) <= MAX_BYTES
            and body.count(b"<") <= 2 * _MAX_PARTS
        ):
            encoding, packed = response.encoding, zlib.compress(body, 1)
        is_html = isinstance(response, HtmlResponse)
        return cls(response.url, is_html, encoding, packed, len(body), zlib.crc32(body))


@lru_cache(maxsize=24)
def read(snapshot: Snapshot) -> Reading | None:
    """Return None for what is no text, or too large."""
    if not snapshot.packed:
        return None
    body = zlib.decompress(snapshot.packed)
    text = TextResponse(snapshot.url, body=body, encoding=snapshot.encoding).text
    if snapshot.is_html:
        reading = _HtmlReader(snapshot.url).read(text)
    else:
        parts = re.split(r"\n|(?<=>)(?=<)", text, maxsplit=_MAX_PARTS)
        reading = Reading(_json_values(text) or [Block(Role.TEXT, "", p) for p in parts if p])
    return reading if len(reading.blocks) + len(reading.links) <= _MAX_PARTS else None


class _Zone(NamedTuple):
    place: str = ""
    role: Role = Role.TEXT
    is_frame: bool = False
    is_in_article: bool = False


class _HtmlReader:
    def __init__(self, url: str) -> None:
        self._base = url
        self._reading = Reading()
        self._has_headline = False

    def read(self, html: str) -> Reading:
        parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
        root: Any = etree.fromstring(html.encode(errors="replace") or b" ", parser)
        if root is None:
            return self._reading
        for base in root.xpath("(//base[@href])[1]/@href"):
            self._base = join(str(base), self._base) or self._base
        self._has_headline = root.find(".//h1") is not None
        mains = set(root.xpath("//main | //*[@role='main']"))
        has_main = any(text.strip() for main in mains for text in main.itertext())
        stack: list[tuple[Any, _Zone]] = [(root, _Zone(is_frame=has_main))]
        while stack:
            node, zone = stack.pop()
            if isinstance(node, str):
                self._add_text(node, zone)
            elif isinstance(node.tag, str) and self._read_element(node, zone):
                zone = self._zone_of(node, zone, node in mains)
                for child in reversed(node):
                    stack += ((child.tail, zone), (child, zone)) if child.tail else ((child, zone),)
                if node.text:
                    self._add_text(node.text, zone)
        return self._reading

    def _add_text(self, raw: str, zone: _Zone) -> None:
        # Shops put the product's name in a header, and its price in a sidebar.
        counts = not zone.is_frame or zone.role is Role.HEADLINE or PRICE.search(raw)
        if counts and (text := " ".join(raw.split())):
            self._reading.blocks.append(Block(zone.role, zone.place, text))

    def _zone_of(self, element: Any, outer: _Zone, is_main: bool) -> _Zone:
        tag, (place, role, is_frame, is_in_article) = element.tag, outer
        names = "" if tag in ("html", "body") else element.get("class") or element.get("id") or ""
        if is_main:
            is_frame, is_in_article = False, True
        elif (
            tag == "nav"
            or (tag in ("header", "footer", "aside") and not is_in_article)
            or element.get("role") in _FRAME_ROLES
            or (names and _FRAME_NAME.search(names) and _is_mostly_links(element))
        ):
            is_frame = True
        if tag in _HEADINGS:
            is_first = not (self._has_headline or is_frame)
            role = Role.HEADLINE if tag == "h1" or is_first else Role.CAPTION
            self._has_headline |= is_first
        elif tag == "form" and role is Role.TEXT and element.find("*//textarea") is not None:
            role = Role.CAPTION
        if names.strip():
            place = f"{place[-100:]} {tag}.{_DIGITS.sub('', names.split()[0][:30])}"
        return _Zone(place, role, is_frame, is_in_article or tag in ("article", "section", "li"))

    def _read_element(self, element: Any, zone: _Zone) -> bool:
        """Note what its attributes hold, and return whether its content is visible."""
        tag, reading = element.tag, self._reading
        if tag in ("a", "area"):
            url = join(href, self._base) if (href := element.get("href")) else None
            if url and url.startswith(WEB_PREFIXES):
                is_frame = zone.is_frame or element.getparent().tag == "th"
                role = Role.FRAME_LINK if is_frame else Role.LINK
                reading.links.append(Block(role, zone.place, url.partition("#")[0]))
        elif tag == "title":
            self._add_text(element.text or "", _Zone(" title", Role.CAPTION))
            return False
        elif tag in _HIDDEN:
            if "json" in element.get("type", ""):
                reading.blocks += _json_values(element.text or "")
            return False
        elif tag in _MEDIA and (source := element.get("data-src") or element.get("src")):
            if not zone.is_frame and element.get("width") not in ("0", "1", "2"):
                reading.blocks.append(Block(Role.MEDIA, zone.place, source))
        elif tag == "link" and element.get("rel", "").lower() == "canonical":
            reading.canonical = join(element.get("href", ""), self._base)
        elif tag == "meta" and element.get("itemprop") and (value := element.get("content")):
            reading.blocks.append(Block(Role.DATA, element.get("itemprop"), value))
        return True


def _is_mostly_links(element: Any) -> bool:
    """A wrapper of the whole page may be called "has-nav" too."""
    others = 0
    for number, inner in enumerate(element.iter("*")):
        others += len((inner.text or "").strip()) * (inner.tag != "a")
        if others > 100 or number > 200 or inner.tag in ("h1", "main", "article"):
            return False
    return True


def _json_values(text: str) -> list[Block]:
    def leaves(key: str, value: object) -> Iterator[Block]:
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from leaves(f" {name[:50]}", inner)
        elif isinstance(value, list):
            for inner in value:
                yield from leaves(key, inner)
        else:
            yield Block(Role.DATA, key, str(value))

    if text.count(",") <= _MAX_PARTS:
        with suppress(ValueError, RecursionError):
            return list(leaves("", json.loads(text)))
    return [Block(Role.DATA, "", text)] if text.lstrip().startswith(("{", "[")) else []
