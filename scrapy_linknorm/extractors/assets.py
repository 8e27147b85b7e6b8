"""The extractor for what a page or a stylesheet loads."""

import re
from collections.abc import Iterator
from typing import Any

from scrapy.http import HtmlResponse, Response, TextResponse
from scrapy.link import Link
from w3lib.encoding import html_to_unicode, http_content_type_encoding

from ..pages.response import page_of
from .css import css_urls

_URL_ATTRIBUTES = {
    "img": ("src",),
    "script": ("src",),
    "source": ("src",),
    "video": ("src", "poster"),
    "audio": ("src",),
    "track": ("src",),
    "embed": ("src",),
    "object": ("data",),
    "image": ("href", "xlink:href"),
    "use": ("href", "xlink:href"),
}
_SRCSET_ATTRIBUTES = {"img": "srcset", "source": "srcset", "link": "imagesrcset"}
_ASSET_RELATION = re.compile(
    r"(?<!\S)(?:stylesheet|(?:[\w-]+-)?icon(?:-precomposed)?|(?:module)?preload|manifest)(?!\S)",
    re.IGNORECASE,
)
# https://html.spec.whatwg.org/#parse-a-srcset-attribute
_SRCSET_CANDIDATE = re.compile(
    r"([^ \t\n\f\r,][^ \t\n\f\r]*+)(?:(?<=,)|[^,(]*+(?:\([^)]*+\)?[^,(]*+)*)"
)
_CHARSET_RULE = re.compile(rb'@charset "([ -!#-~]{1,64})";')


class AssetExtractor:
    """Finds the images, scripts, stylesheets and media of an HTML page or a stylesheet."""

    def extract_links(self, response: Response) -> list[Link]:
        """Return each asset once, in document order. Other responses have none."""
        if _is_stylesheet(response):
            hrefs = css_urls(_stylesheet_text(response))
        elif isinstance(response, HtmlResponse) and response.selector.type != "json":
            hrefs = _html_assets(response.selector.root)
        else:
            return []
        page = page_of(response)
        urls = (page.request_url(href, place=("asset", href)) for href in dict.fromkeys(hrefs))
        return [Link(url) for url in dict.fromkeys(urls) if url]


def srcset_urls(srcset: str) -> list[str]:
    """Split a ``srcset``, in which a comma may be part of a URL.

    >>> srcset_urls("a,b.png 1x,c.png, d.png 2x")
    ['a,b.png', 'c.png', 'd.png']
    """
    return [url.rstrip(",") for url in _SRCSET_CANDIDATE.findall(srcset)]


def _html_assets(root: Any) -> Iterator[str]:
    for element in root.iter("*"):
        tag = element.tag
        names = _URL_ATTRIBUTES.get(tag, ())
        if tag == "link" and _ASSET_RELATION.search(element.get("rel", "")):
            names = ("href",)
        elif tag == "input" and element.get("type", "").lower() == "image":
            names = ("src",)
        for name, value in element.items():
            if name in names:
                yield value
            elif name == "style":
                yield from css_urls(value)
            elif name == _SRCSET_ATTRIBUTES.get(tag):
                yield from srcset_urls(value)
        if tag == "style":
            yield from css_urls(element.text or "")


def _content_type(response: Response) -> str:
    return (response.headers.get("Content-Type") or b"").decode("latin-1").lower()


def _is_stylesheet(response: Response) -> bool:
    if _content_type(response).startswith("text/css"):
        return True
    path = re.split("[?#]", response.url, maxsplit=1)[0]
    return not isinstance(response, HtmlResponse) and path.lower().endswith(".css")


def _stylesheet_text(response: Response) -> str:
    # https://drafts.csswg.org/css-syntax/#input-byte-stream
    encoding = http_content_type_encoding(_content_type(response))
    if not encoding and (rule := _CHARSET_RULE.match(response.body)):
        label = rule[1].decode().lower()
        encoding = "utf-8" if label.startswith("utf-16") else label
    if not encoding and isinstance(response, TextResponse):
        return response.text
    return html_to_unicode(f"charset={encoding or 'utf-8'}", response.body)[1]
