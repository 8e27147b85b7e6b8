"""The extractor for what a page or a stylesheet loads."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from scrapy.http import HtmlResponse, Response
from scrapy.link import Link
from scrapy.utils.misc import arg_to_iter
from w3lib.encoding import html_to_unicode

from ..core.pages.document import content_type, is_markup
from ..core.pages.response import page_of
from ..core.pages.xml import HREFS, local_name
from ..core.urls.resolving import Resolver
from .css import css_urls

_URL_ATTRIBUTES = {
    "img": ("src",),
    "script": ("src", *HREFS),
    "source": ("src",),
    "video": ("src", "poster"),
    "audio": ("src",),
    "track": ("src",),
    "embed": ("src",),
    "object": ("data",),
    **dict.fromkeys(["image", "use", "feimage"], HREFS),
    **dict.fromkeys("body table thead tbody tfoot tr td th".split(), ("background",)),
}
_LAZY_TAGS = ("img", "source", "video", "audio", "script")
_LAZY_ATTRIBUTES = frozenset(
    f"data-{name}"
    for name in """src srcset lazy lazy-src lazy-srcset lazyload original original-src echo poster
    bg bgset background background-image""".split()
)
_MEDIA_FILE = re.compile(
    r"\.(?:jpe?g|png|gif|svg|webp|avif|ico|bmp|mp[34]|webm|ogg|js|css)(?:[?#]|\s*\Z)", re.IGNORECASE
)
_SRCSET_ATTRIBUTES = {"img": "srcset", "source": "srcset", "link": "imagesrcset"}
_ASSET_RELATION = re.compile(
    r"(?<!\S)(?:stylesheet|(?:[\w-]+-)?icon(?:-precomposed)?|(?:module)?preload|manifest|image_src)(?!\S)",
    re.IGNORECASE,
)
_META_NAMES = ("property", "name", "itemprop")
# Open Graph, Twitter's cards, Windows' tiles and schema.org. Others, like og:image:alt, are text.
_ASSET_META = re.compile(
    r"og:(?:image|video|audio)(?::(?:secure_)?url)?|twitter:(?:image\d?(?::src)?|player:stream)"
    r"|msapplication-(?:TileImage|\w+logo)|image|logo|thumbnail(?:Url)?",
    re.IGNORECASE,
)
# https://html.spec.whatwg.org/#parse-a-srcset-attribute
_SRCSET_CANDIDATE = re.compile(
    r"([^ \t\n\f\r,][^ \t\n\f\r]*+)(?:(?<=,)|[^,(]*+(?:\([^)]*+\)?[^,(]*+)*)"
)


class AssetExtractor:
    """Finds the images, scripts, stylesheets and media of a page, an SVG image or a stylesheet.

    *extra_attrs* names further attributes, of any element, that hold the URL of an asset. One whose
    name ends in ``srcset`` is read as such a list.
    """

    _extra_attrs: frozenset[str] = frozenset()

    def __init__(self, extra_attrs: str | Iterable[str] = ()) -> None:
        self._extra_attrs = frozenset(name.lower() for name in arg_to_iter(extra_attrs))

    def extract_links(self, response: Response) -> list[Link]:
        """Return each asset once, in document order. Other responses have none."""
        page = page_of(response)
        found: Iterable[tuple[str, Resolver]] = ()
        if _is_stylesheet(response):
            text = html_to_unicode(f"{content_type(response)}; charset=utf-8", response.body)[1]
            found = ((href, page.resolver) for href in css_urls(text))
        elif (is_markup(response) or page.is_xml) and page.selector.type != "json":
            found = (
                (href, page.resolver_at(element))
                for element in page.selector.root.iter("*")
                for href in self._assets_of(element)
            )
        distinct = {(href, resolver.base): resolver for href, resolver in found}
        urls = (
            page.request_url(key[0], resolver, ("asset", key)) for key, resolver in distinct.items()
        )
        return [Link(url) for url in dict.fromkeys(urls) if url]

    def _assets_of(self, element: Any) -> Iterator[str]:
        tag = local_name(element).lower()
        names = _URL_ATTRIBUTES.get(tag, ())
        if tag == "link" and _ASSET_RELATION.search(element.get("rel", "")):
            names = ("href",)
        elif tag == "input" and element.get("type", "").lower() == "image":
            names = ("src",)
        elif tag == "meta" and any(_ASSET_META.fullmatch(element.get(n, "")) for n in _META_NAMES):
            names = ("content",)
        for name, value in element.items():
            if name in names:
                yield value
            elif name == "style":
                yield from css_urls(value)
            elif name == _SRCSET_ATTRIBUTES.get(tag):
                yield from srcset_urls(value)
            elif name.lower() in self._extra_attrs:
                yield from _lazy_urls(name, value)
            elif name in _LAZY_ATTRIBUTES:
                # Scripts keep all sorts of things under these names.
                urls = _lazy_urls(name, value)
                yield from (
                    u
                    for u in urls
                    if _MEDIA_FILE.search(u) or (tag in _LAZY_TAGS and any(c in u for c in "/.?"))
                )
        if tag == "style":
            yield from css_urls(element.text or "")


def _lazy_urls(name: str, value: str) -> Iterable[str]:
    if "url(" in value:
        return css_urls(value)
    return srcset_urls(value) if name.endswith(("srcset", "bgset")) else (value,)


def srcset_urls(srcset: str) -> list[str]:
    """Split a ``srcset``, in which a comma may be part of a URL.

    >>> srcset_urls("a,b.png 1x,c.png, d.png 2x")
    ['a,b.png', 'c.png', 'd.png']
    """
    return [url.rstrip(",") for url in _SRCSET_CANDIDATE.findall(srcset)]


def _is_stylesheet(response: Response) -> bool:
    if content_type(response).startswith("text/css"):
        return True
    path = re.split("[?#]", response.url, maxsplit=1)[0]
    return not isinstance(response, HtmlResponse) and path.lower().endswith(".css")
