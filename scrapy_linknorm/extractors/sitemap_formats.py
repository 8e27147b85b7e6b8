"""Reading a sitemap in any format of sitemaps.org, judged by its content alone."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from lxml import etree
from w3lib.encoding import html_body_declared_encoding, html_to_unicode

from ..core.pages.entities import mended_chunks
from ..core.pages.xml import bases_of, href_of, local_name

_ROOT = re.compile(
    rb"<!--.*?(?:-->|\Z)|<\?xml-[^?]*+\?>"
    rb"|<(?:[\w.-]+:)?(urlset|sitemapindex|rss|feed|RDF|(?i:html|body))[\s>/]",
    re.DOTALL,
)
_LINE_START = rb"(?<![^\r\n])(?:[ \t\f\v]|\xc2\xa0|\xef\xbb\xbf)*+"
_SITEMAP_LINE = re.compile(_LINE_START + rb"sitemap[ \t]*+:([^\r\n#]*)", re.IGNORECASE)
_LINE = re.compile(_LINE_START + rb"([^\r\n#][^\r\n]*)")
_URL_LINE = re.compile(_LINE_START + rb"(?:https?:/)?/\S*+[ \t]*+(?![^\r\n])", re.IGNORECASE)
_START_OF_A_URL = re.compile(r"(?:https?:/)?/", re.IGNORECASE)
_FIRST_CHARACTER = re.compile(rb"[^\s\xef\xbb\xbf]")
# Each stray end tag closes one element, and the parser stops once it has closed the outermost.
_PADDING = b"<padding>" * 100
_END = "end-of-the-sitemap"
_HEAD = 200
_UTF_16 = re.compile(rb"encoding=.utf-?16\w*.", re.IGNORECASE)
_DATES = ("updated", "pubDate", "date", "published")
#: The key under which an entry of a feed has its xml:base values.
BASES = "xml:base"
#: The key under which an entry that has no URL says what it has.
UNUSABLE = "unusable"
_MAX_DETAILS = 100
#: A base is read again for each entry.
_MAX_BASE = 10_000
_LONG_BASE = re.compile(
    rb"""xml:base\s{0,9}=\s{0,9}(?:"[^"]{%d}|'[^']{%d})""" % (_MAX_BASE, _MAX_BASE)
)
_MAX_LOCATION = 1_000_000
_LONG_LOCATION = re.compile(
    rb"(<(?:\w{1,20}:)?(?:loc|link|guid)(?:\s[^<>]{0,200})?>)[^<]{%d}[^<]++" % _MAX_LOCATION
)
#: Takes the place of such a location, which would cost much to mend and to parse.
_TOO_LONG = "linknorm:too-long"
_AS_TOO_LONG = {UNUSABLE: f"a location above the limit of {_MAX_LOCATION:,} bytes"}

Entry = dict[str, Any]


class Entries(NamedTuple):
    """What a sitemap lists, and which kind of list it is."""

    #: "urlset", "sitemapindex" or "robots".
    type: str
    entries: Iterable[Entry]


def robots_sitemaps(body: bytes) -> Iterator[str]:
    for line in _SITEMAP_LINE.finditer(_as_utf_8(body)):
        yield line[1].decode(errors="replace")


def read_sitemap(body: bytes) -> Entries:
    """Raise ValueError for what is none. So may the entries, which are read one at a time."""
    body = _as_utf_8(body)
    if not (first := _FIRST_CHARACTER.search(body)):
        raise ValueError("it is blank")
    # Servers put warnings, comments and blank lines before the XML.
    if root := next((found for found in _ROOT.finditer(body) if found[1]), None):
        kind = root[1].decode().lower()
        if kind in ("html", "body"):
            raise ValueError("it is an HTML page")
        if _LONG_BASE.search(body):
            raise ValueError(f"it has an xml:base above the limit of {_MAX_BASE:,} bytes")
        body = _LONG_LOCATION.sub(rb"\1" + _TOO_LONG.encode(), body)
        elements = _elements(mended_chunks(body, root.start()))
        if kind in ("urlset", "sitemapindex"):
            return Entries(kind, _checked(_sitemap_entries(elements)))
        return Entries("urlset", _checked(_feed_entries(elements)))
    if _SITEMAP_LINE.search(body):
        return Entries("robots", ({"loc": href} for href in robots_sitemaps(body)))
    if first[0] == b"<" or not _URL_LINE.search(body):
        raise ValueError("it is neither a sitemap, a feed nor a list of URLs")
    return Entries("urlset", _checked(_text_entries(body)))


def _as_utf_8(body: bytes) -> bytes:
    # A declaration of UTF-16 that can be read as ASCII is a false one.
    declared = html_body_declared_encoding(_UTF_16.sub(b"", body[:_HEAD]))
    if body.startswith(b"<\0"):
        declared = "utf-16-le"
    return html_to_unicode(f"charset={declared or 'utf-8'}", body)[1].encode(errors="replace")


def _text_entries(body: bytes) -> Iterator[Entry]:
    for found in _LINE.finditer(body):
        line = found[1].decode(errors="replace").strip()
        yield {"loc": line} if _START_OF_A_URL.match(line) else {UNUSABLE: line}


def _elements(chunks: Iterable[bytes]) -> Iterator[Any]:
    """Yield each element once it has ended."""
    is_whole = False
    parser = etree.XMLPullParser(
        recover=True, remove_comments=True, remove_pis=True, resolve_entities=False
    )
    for chunk in chain([_PADDING], chunks, [b"<%b/>" % _END.encode()]):
        parser.feed(chunk)
        for _, element in parser.read_events():
            is_whole = is_whole or local_name(element) == _END
            yield element
    parser.close()
    yield from (element for _, element in parser.read_events())
    if not is_whole:
        raise ValueError(
            "its XML is too broken to be read to the end, or has a text above the limit of "
            "10,000,000 bytes"
        )


def _forget(element: Any) -> None:
    element.clear()
    # Only what is cleared, since an entry without an end tag has its <loc> before the next one.
    while (previous := element.getprevious()) is not None and not (len(previous) or previous.text):
        element.getparent().remove(previous)


def _checked(entries: Iterator[Entry]) -> Iterator[Entry]:
    is_empty = True
    try:
        for entry in entries:
            is_empty = False
            location = entry.get("loc", "")
            yield _AS_TOO_LONG if location == _TOO_LONG or len(location) > _MAX_LOCATION else entry
    except etree.LxmlError as error:
        raise ValueError(f"its XML is broken: {error}") from None
    if is_empty:
        raise ValueError("it has no entries")


def _sitemap_entries(elements: Iterable[Any]) -> Iterator[Entry]:
    for element in elements:
        parent = element.getparent()
        is_under_root = local_name(parent) in ("urlset", "sitemapindex")
        is_entry = local_name(element) in ("url", "sitemap")
        if not (is_entry or is_under_root):
            continue
        details: Entry = {}
        locations = []
        for child in element:
            name, text = local_name(child), (child.text or "").strip()
            if name == "loc":
                locations.append(text)
            elif name != "link":
                # Each location gets a copy of them.
                details |= {name: text} if len(details) < _MAX_DETAILS else {}
            elif href := child.get("href"):
                details.setdefault("alternate", []).append(href)
        for number, location in enumerate(locations):
            yield details | {"loc": location} | ({"alternate": []} if number else {})
        if is_entry and is_under_root and not locations:
            yield {UNUSABLE: "an entry without <loc>"}
        if is_under_root or locations:
            _forget(element)


def _feed_entries(elements: Iterable[Any]) -> Iterator[Entry]:
    for entry in elements:
        if local_name(entry) not in ("item", "entry"):
            continue
        links = [e for e in entry.iterfind("{*}link") if e.get("rel", "alternate") == "alternate"]
        usable = [e for e in links if href_of(e)] or [
            e for e in entry.iterfind("{*}guid") if href_of(e)
        ]
        dates = [
            e.text.strip() for name in _DATES for e in entry if local_name(e) == name and e.text
        ]
        details = {"lastmod": dates[0]} if dates else {}
        for link in usable:
            yield {"loc": href_of(link), BASES: bases_of(link)} | details
        if not usable:
            yield {UNUSABLE: "an entry without a link"}
        _forget(entry)
