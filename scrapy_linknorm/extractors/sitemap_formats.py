"""Reading a sitemap in any format of sitemaps.org, judged by its content alone."""

import codecs
import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any, NamedTuple

from lxml import etree
from scrapy.utils.sitemap import Sitemap

from ..pages.xml import bases_of, href_of, local_name

_ROOT = re.compile(rb"<(?:[\w.-]+:)?(urlset|sitemapindex|rss|feed|RDF|(?i:html|body))[\s>/]")
_LINE_START = rb"(?<![^\r\n])(?:[ \t]|\xc2\xa0)*+"
_SITEMAP_LINE = re.compile(_LINE_START + rb"sitemap[ \t]*+:([^\r\n#]*)", re.IGNORECASE)
_URL_LINE = re.compile(_LINE_START + rb"((?:https?:/)?/[^\r\n]*)", re.IGNORECASE)
_WHOLE_URL_LINE = re.compile(_LINE_START + rb"(?:https?:/)?/\S*+[ \t]*+(?![^\r\n])", re.IGNORECASE)
_FIRST_CHARACTER = re.compile(rb"\S")
_DATES = ("updated", "pubDate", "date", "published")
#: The key under which an entry of a feed has its xml:base values.
BASES = "xml:base"


class Entries(NamedTuple):
    #: "urlset" or "sitemapindex".
    type: str
    entries: Iterable[dict[str, Any]]


def robots_sitemaps(body: bytes) -> Iterator[str]:
    for line in _SITEMAP_LINE.finditer(_as_utf_8(body)):
        yield line[1].decode(errors="replace")


def read_sitemap(body: bytes) -> Entries:
    """Raise ValueError for what is none. So may the entries, where a sitemap breaks off."""
    body = _as_utf_8(body)
    if not (first := _FIRST_CHARACTER.search(body)):
        raise ValueError("it is blank")
    if root := _ROOT.search(body, 0, first.start() + 10_000):
        kind = root[1].decode().lower()
        if kind in ("html", "body"):
            raise ValueError("it is an HTML page")
        # Servers put warnings and blank lines before the XML.
        declaration = body.find(b"<?xml ", 0, root.start())
        xml = body[declaration if declaration >= 0 else root.start() :]
        if kind in ("urlset", "sitemapindex"):
            return Entries(kind, _checked(_sitemap_entries(xml)))
        return Entries("urlset", _checked(_feed_entries(xml)))
    if _SITEMAP_LINE.search(body):
        return Entries("robots", ({"loc": href} for href in robots_sitemaps(body)))
    if first[0] == b"<" or not _WHOLE_URL_LINE.search(body):
        raise ValueError("it is neither a sitemap, a feed nor a list of URLs")
    # One line at a time, since a small packed file can hold millions.
    lines = (line[1].decode(errors="replace").strip() for line in _URL_LINE.finditer(body))
    return Entries("urlset", ({"loc": line} for line in lines))


def _as_utf_8(body: bytes) -> bytes:
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = body.decode("utf-16", errors="replace")
        return re.sub(r"\A\s*<\?xml [^>]*>", "", text).encode()
    return body.removeprefix(codecs.BOM_UTF8)


def _checked(entries: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    is_empty = True
    try:
        for entry in entries:
            is_empty = False
            yield entry
    except (etree.LxmlError, RuntimeError) as error:
        raise ValueError(f"its XML is broken: {error}") from None
    if is_empty:
        raise ValueError("it has no entries")


def _sitemap_entries(xml: bytes) -> Iterator[dict[str, Any]]:
    yield from Sitemap(xml)


def _feed_entries(xml: bytes) -> Iterator[dict[str, Any]]:
    tags = ("{*}item", "{*}entry")
    for _, entry in etree.iterparse(BytesIO(xml), tag=tags, recover=True, resolve_entities=False):
        links = [
            e for e in entry.iterchildren("{*}link") if e.get("rel", "alternate") == "alternate"
        ]
        dates = [
            e.text.strip() for name in _DATES for e in entry if local_name(e) == name and e.text
        ]
        for link in [e for e in links if href_of(e)] or entry.iterchildren("{*}guid"):
            if href := href_of(link):
                yield {"loc": href, BASES: bases_of(link)} | (
                    {"lastmod": dates[0]} if dates else {}
                )
        entry.clear()
