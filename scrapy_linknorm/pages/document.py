"""Reading what a response says about its links: their base, their encoding, and which they are."""

import re
from collections.abc import Iterable

from parsel import Selector
from scrapy.http import HtmlResponse, Response, TextResponse, XmlResponse
from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding

from ..urls.base import find_base
from ..urls.whatwg import PADDING, query_codec
from .entities import mended

_SCRAPY_BASE_WINDOW = 4096
_CHARSET = re.compile(rb"""(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_BAD_ENTITY = re.compile("&(?!(?:amp|lt|gt|quot|apos|#[1-9][0-9]+|#x[0-9a-fA-F]{2,});)")
_END_OF_HTML = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
_MARKUP = re.compile(r"[\s\ufeff]*+<")
#: The names of attributes. Not just any: title="Read more" does not make that text a link.
MAY_HOLD_LINKS = re.compile(r"href|src|url|link|action|poster|original|background|\Adata\Z")
HOLDS_ONE_LINK = re.compile(r"\A(?:src|action|poster)\Z|(?:href|url|link)\Z")
HOLDS_A_SRCSET = re.compile("srcset")


def content_type(response: Response) -> str:
    return (response.headers.get("Content-Type") or b"").decode("latin-1").lower()


def is_markup(response: Response | None) -> bool:
    return isinstance(response, HtmlResponse) or (
        isinstance(response, TextResponse) and bool(_MARKUP.match(response.text))
    )


def is_xml(response: Response | None) -> bool:
    """Whether *response* is XML by its own word, whichever parser Scrapy gives it to."""
    if not isinstance(response, TextResponse):
        return False
    kind = content_type(response).partition(";")[0].strip()
    if isinstance(response, XmlResponse) or kind.endswith("xml"):
        return True
    is_declared = response.body[:100].lstrip().startswith((b"<?xml", b"<svg"))
    return is_declared and not isinstance(response, HtmlResponse)


def may_follow_the_end(response: TextResponse, tags: Iterable[str] | None = None) -> bool:
    """Whether one of *tags*, or any tag at all, stands after ``</html>``, where lxml stops."""
    text = response.text
    ends = [at for tag in ("</html", "</HTML", "</Html") if (at := text.find(tag)) >= 0]
    names = "|".join(map(re.escape, tags)) if tags else "[a-z]"
    return bool(ends and re.compile(f"<(?:{names})", re.IGNORECASE).search(text, min(ends)))


def whole_document(response: TextResponse) -> Selector:
    """Return the selector, or one with what follows ``</html>`` or with mended entities."""
    selector, text = response.selector, response.text
    if selector.type == "xml" or (not isinstance(response, HtmlResponse) and is_xml(response)):
        # Entities that the document declares are the parser's business.
        needs_mending = _BAD_ENTITY.search(text) and "<!ENTITY" not in text
        if not needs_mending:
            return selector if selector.type == "xml" else Selector(text, type="xml")
        return Selector(mended(text.encode(errors="replace")).decode(), type="xml")
    if selector.type == "html" and may_follow_the_end(response):
        return Selector(_END_OF_HTML.sub("", text), type="html")
    return selector


def declared_base(response: Response, codec: str) -> str | None:
    if not isinstance(response, TextResponse):
        return None
    # Scrapy honours a <base> near the start of any text, and spiders may rely on that.
    text = response.text if is_markup(response) else response.text[:_SCRAPY_BASE_WINDOW]
    return find_base(text, response.url, codec)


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
    if not isinstance(response, TextResponse) or not is_markup(response):
        return frozenset()
    root = response.selector.root
    return frozenset(
        value.strip(PADDING)
        for element in (root.iter("*") if hasattr(root, "iter") else ())
        for name, value in element.items()
        if name != "class" and names.search(name)
    )


def _knows_encoding(response: TextResponse) -> bool:
    """Scrapy takes any ASCII body without a declaration for Windows-1252."""
    return bool(
        query_codec(response.encoding) != "cp1252"
        or not response.body.isascii()
        or http_content_type_encoding(content_type(response))
        or html_body_declared_encoding(response.body)
    )
