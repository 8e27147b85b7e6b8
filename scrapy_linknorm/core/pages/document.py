"""Reading what a response says about its links: their base, their encoding, and which they are."""

import json
import re
from collections.abc import Iterable
from html import escape
from typing import Any

from parsel import Selector
from scrapy.http import HtmlResponse, Response, TextResponse, XmlResponse
from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding

from ..urls.base import find_base
from ..urls.whatwg import PADDING, query_codec

_SCRAPY_BASE_WINDOW = 4096
_CHARSET = re.compile(rb"""(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_BAD_ENTITY = re.compile("&(?!(?:amp|lt|gt|quot|apos|#[1-9][0-9]+|#x[0-9a-fA-F]{2,});)")
_END_OF_HTML = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
_MARKUP = re.compile(r"[\s\ufeff]*+<")
# Also after a guard such as ")]}'", the name of a JSONP function, or the tags that a browser adds.
_START_OF_JSON = re.compile(
    r"""
    [\s\ufeff]*+
    (?: (?:<!doctype[^>]*+>)? <html[^>]*+><head>(?:<(?:meta|link)[^>]*+>)*+</head>
        <body[^>]*+>(?:<div[^>]*+></div>)?(?:<pre[^>]*+>)? \s*+ )?
    (?: \{\s*+(?:\}|'?\w++'?\s*+:) | \[\s*+(?:[\]\[{]|-?\d++[,.\]]|null|true|false)
      | [^<{\[]{0,200}+ (?:\[\s*+)? [{\[]\s*+" )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PART_OF_A_LINK = re.compile(r"[\w/-]")
_RAW_TEXT_TAGS = "iframe script style textarea title xmp noembed noframes".split()
_RAW_TEXT = re.compile(
    rf"<!--.*?(?:-->|(?P<comment>\Z))"
    rf"|<(?P<tag>{'|'.join(_RAW_TEXT_TAGS)})[\s>].*?(?:</(?P=tag)|(?P<unclosed>\Z))",
    re.IGNORECASE | re.DOTALL,
)
_NOSCRIPT_OR_RAW_TEXT = re.compile(
    rf"{_RAW_TEXT.pattern}|(?P<noscript><noscript[\s>].*?(?=</noscript|\Z))", _RAW_TEXT.flags
)
#: The names of attributes. Not just any: title="Read more" does not make that text a link.
MAY_HOLD_LINKS = re.compile(r"href|src|url|link|action|poster|original|background|\Adata\Z")
HOLDS_ONE_LINK = re.compile(r"\A(?:src|action|poster)\Z|(?:href|url|link)\Z")
HOLDS_A_SRCSET = re.compile("srcset")


def content_type(response: Response) -> str:
    return (response.headers.get("Content-Type") or b"").decode("latin-1").lower()


def text_of(response: Response | None) -> str | None:
    """Not only a TextResponse has text: one of Splash's has that of the page in its JSON."""
    text = getattr(response, "text", None)
    return text if isinstance(text, str) else None


def selector_of(response: Response) -> Selector:
    """For a response that has text."""
    own: Any = getattr(response, "selector", None)
    return own if isinstance(own, Selector) else Selector(text_of(response) or "", type="html")


def is_markup(response: Response | None) -> bool:
    return isinstance(response, HtmlResponse) or bool(_MARKUP.match(text_of(response) or ""))


def is_json(response: Response) -> bool:
    """Whether *response* is data for a script. Servers give that any type, so its body counts."""
    text = text_of(response)
    if text is None:
        text = response.body[:_SCRAPY_BASE_WINDOW].decode(errors="replace")
    if _START_OF_JSON.match(text):
        return True
    kind = content_type(response).partition(";")[0]
    return ("json" in kind or "script" in kind) and not _MARKUP.match(text)


def mentions(text: str, href: str) -> bool:
    """Whether *text* has *href*, as HTML or JSON would write it, and not within a longer link.

    >>> [mentions('<a href="/a/11.jpg">', href) for href in ("/a/11.jpg", "1.jpg", "/a")]
    [True, False, False]
    """
    in_json = json.dumps(href)[1:-1]
    forms = {href, escape(href, quote=False), in_json}
    for form in forms | {form.replace("/", "\\/") for form in forms}:
        start = text.find(form)
        while start >= 0:
            end = start + len(form)
            neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
            if not _PART_OF_A_LINK.search(neighbours):
                return True
            start = text.find(form, start + 1)
    return False


def is_xml(response: Response | None) -> bool:
    """Whether *response* is XML by its own word, whichever parser Scrapy gives it to."""
    if not isinstance(response, TextResponse):
        return False
    kind = content_type(response).partition(";")[0].strip()
    if isinstance(response, XmlResponse) or kind.endswith("xml"):
        return True
    is_declared = response.body[:100].lstrip().startswith((b"<?xml", b"<svg"))
    return is_declared and not isinstance(response, HtmlResponse)


def may_hide_links(text: str, tags: Iterable[str] | None = None) -> bool:
    """Whether lxml may miss one of *tags*, or any tag at all, that a browser finds in HTML."""
    return _may_follow_the_end(text, tags) or _with_noscripts_closed(text) != text


def _may_follow_the_end(text: str, tags: Iterable[str] | None) -> bool:
    """lxml stops at ``</html>``."""
    ends = [at for tag in ("</html", "</HTML", "</Html") if (at := text.find(tag)) >= 0]
    names = "|".join(map(re.escape, tags)) if tags else "[a-z]"
    return bool(ends and re.compile(f"<(?:{names})", re.IGNORECASE).search(text, min(ends)))


def _with_noscripts_closed(html: str) -> str:
    """A browser ends a ``<noscript>`` at its end tag, whatever is still open within it.

    >>> _with_noscripts_closed('<noscript><iframe src="/t"></noscript>')
    '<noscript><iframe src="/t"></iframe></noscript>'
    """
    if "</noscript" not in html and "</NOSCRIPT" not in html:
        return html

    def closed(found: re.Match[str]) -> str:
        if found["noscript"] is None:
            return found[0]
        *_, last = None, *_RAW_TEXT.finditer(found[0])
        if last and last["unclosed"] is not None:
            return f"{found[0]}</{last['tag']}>"
        return f"{found[0]}-->" if last and last["comment"] is not None else found[0]

    return _NOSCRIPT_OR_RAW_TEXT.sub(closed, html)


def whole_document(response: Response) -> Selector:
    """Return the selector, or one with the links that lxml has missed or with mended entities."""
    selector, text = selector_of(response), text_of(response) or ""
    if selector.type == "xml" or (not isinstance(response, HtmlResponse) and is_xml(response)):
        # Entities that the document declares are the parser's business.
        needs_mending = _BAD_ENTITY.search(text) and "<!ENTITY" not in text
        if not needs_mending:
            return selector if selector.type == "xml" else Selector(text, type="xml")
        from .entities import mended

        return Selector(mended(text.encode(errors="replace")).decode(), type="xml")
    if selector.type == "html" and may_hide_links(text):
        return Selector(_END_OF_HTML.sub("", _with_noscripts_closed(text)), type="html")
    return selector


def declared_base(response: Response, address: str, codec: str) -> str | None:
    """Return what the ``<base>`` of the page at *address* says, if it has one."""
    text = text_of(response) or ""
    # Scrapy honours a <base> near the start of any text, and spiders may rely on that.
    return find_base(text if is_markup(response) else text[:_SCRAPY_BASE_WINDOW], address, codec)


def encodings(response: Response | None) -> tuple[str, str]:
    """Return the codec of the page's queries, and the encoding of requests made from it."""
    if not isinstance(response, TextResponse):
        return "utf-8", "utf-8"
    try:
        codec = query_codec(response.encoding)
    except LookupError:
        return "utf-8", "utf-8"
    if codec == "gb18030":
        header = response.headers.get("Content-Type") or b""
        label = _CHARSET.search(header) or _CHARSET.search(response.body, 0, _SCRAPY_BASE_WINDOW)
        codec = "gb18030" if not label or b"18030" in label[1] else "gbk"
    # A UTF-16 request would have its query garbled by every replace().
    if codec == "utf-8":
        return codec, codec
    if isinstance(response, HtmlResponse) or (is_markup(response) and _knows_encoding(response)):
        return codec, response.encoding
    return "utf-8", response.encoding


def encoding_to_follow(response: Response, href: str) -> str:
    """Return the encoding for a string of the spider's that is given to ``follow``.

    Scrapy takes the page's, and a search on a legacy site depends on that. But it is no use where
    it is a guess, or cannot write the string.
    """
    if not (isinstance(response, HtmlResponse) and _knows_encoding(response)):
        return "utf-8"
    try:
        href.encode(query_codec(response.encoding))
    except (UnicodeError, LookupError):
        return "utf-8"
    return response.encoding


def attribute_values(response: Response | None, names: re.Pattern[str]) -> frozenset[str]:
    if response is None or not is_markup(response):
        return frozenset()
    root = selector_of(response).root
    return frozenset(
        value.strip(PADDING)
        for element in (root.iter("*") if hasattr(root, "iter") else ())
        for name, value in element.items()
        if name != "class" and element.tag != "base" and names.search(name)
    )


def _knows_encoding(response: TextResponse) -> bool:
    """Scrapy takes any ASCII body without a declaration for Windows-1252."""
    return bool(
        query_codec(response.encoding) != "cp1252"
        or not response.body.isascii()
        or http_content_type_encoding(content_type(response))
        or html_body_declared_encoding(response.body)
    )
