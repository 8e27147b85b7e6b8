"""Finding and resolving the links of one page, by the tags and attributes of an extractor."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any
from urllib.parse import urljoin

from lxml import etree
from parsel import Selector
from scrapy.http import Response
from scrapy.link import Link
from scrapy.linkextractors.lxmlhtml import (
    XHTML_NAMESPACE,
    LxmlLinkExtractor,
    LxmlParserLinkExtractor,
)
from scrapy.utils.misc import rel_has_nofollow

from ...compat.extractors import has_process_value, listed_names
from ...urls.base import find_base
from ...urls.joining import as_scrapy_joins
from ...urls.resolving import Resolver
from ...urls.whatwg import PADDING, can_be_base
from .. import xml
from ..document import may_hide_links, selector_of, text_of
from ..page import Page
from . import related

_XHTML = f"{{{XHTML_NAMESPACE}}}"
_MAX_FRAME_DEPTH = 5

#: An element, the name of its attribute, and the href.
_Found = Iterator[tuple[Any, str, str]]


def overrides(parser: object, name: str) -> bool:
    method = getattr(parser, name)
    return getattr(method, "__func__", None) is not getattr(LxmlParserLinkExtractor, name)


class Finder:
    """Does the work of one extractor on one page."""

    def __init__(self, extractor: LxmlLinkExtractor, page: Page, related_pages: bool) -> None:
        self._page = page
        self._xpaths = extractor.restrict_xpaths
        self._parser = parser = extractor.link_extractor
        self._related_pages = related_pages
        self._has_process_value = has_process_value(extractor)
        self._attrs = listed_names(parser.scan_attr)
        #: None are known where only Scrapy can judge them.
        are_known = self._attrs and not overrides(parser, "_iter_links")
        self._tags = listed_names(parser.scan_tag) if are_known else []

    def parts(self, response: Response) -> list[Selector]:
        """Return the parts of the page to look in."""
        if self._related_pages and text_of(response) is None:
            return []
        text, own = response.text, selector_of(response)
        # The spider may have changed its selector, so ours is taken only if it can have more.
        tags = [*self._tags, "iframe", "frame", "link"] if self._related_pages else self._tags
        is_whole = self._tags and not self._page.is_xml and not may_hide_links(text, tags)
        document = own if is_whole else self._page.selector
        if not self._xpaths:
            return [document]
        is_same_parser = document.type == own.type
        return [
            part
            for xpath in self._xpaths
            for part in (is_same_parser and document.xpath(xpath, own.namespaces))
            or own.xpath(xpath)
        ]

    def links(self, root: Any, of_frame: Resolver | None = None, depth: int = 0) -> Iterator[Link]:
        if not hasattr(root, "iter"):
            return
        page = self._page
        is_xml = page.is_xml and of_frame is None
        hrefs = self._hrefs(root, is_xml)
        if self._related_pages:
            hrefs = chain(hrefs, related.related_hrefs(root))
        for element, attribute, href in hrefs:
            resolver = page.resolver_at(element) if is_xml else of_frame or page.resolver
            if self._has_process_value:
                href = self._processed(href, resolver, attribute)
            if href is None:
                continue
            if url := page.request_url(href, resolver, (element, attribute), may_be_this_page=True):
                rel = element.get("rel")
                yield Link(url, _text(element), "", rel is not None and rel_has_nofollow(rel))
        if self._related_pages and depth < _MAX_FRAME_DEPTH:
            # https://html.spec.whatwg.org/#fallback-base-url
            outer = (of_frame or page.resolver).base or ""
            for html in related.inline_documents(root):
                resolver = page.resolver_under((find_base(html, outer) or outer,), "utf-8")
                yield from self.links(Selector(html, type="html").root, resolver, depth + 1)

    def links_of_headers(self, response: Response) -> Iterator[Link]:
        resolver = self._page.header_resolver
        for number, written in enumerate(related.header_hrefs(response)):
            href = self._processed(written, resolver, "href")
            if href is not None and (url := self._page.request_url(href, resolver, number)):
                yield Link(url)

    def _hrefs(self, root: Any, is_xml: bool) -> _Found:
        tags, attrs = self._tags, self._attrs
        if not tags or (len(attrs) != 1 and not is_xml):
            yield from self._parser._iter_links(root)
        elif not is_xml:
            for element in root.iter(*tags, *(_XHTML + tag for tag in tags)):
                if (href := element.get(attrs[0])) is not None:
                    yield element, attrs[0], href
        elif (tags, attrs) == (["a", "area"], ["href"]):
            for element in root.iter(*(f"{{*}}{tag}" for tag in xml.LINK_TAGS)):
                if (href := xml.href_of(element)) is not None and xml.leads_to_a_document(element):
                    yield element, "href", href
        else:
            for element in root.iter(*(tag if "{" in tag else f"{{*}}{tag}" for tag in tags)):
                yield from ((element, n, href) for n, href in element.items() if n in attrs)

    def _processed(self, href: str, resolver: Resolver, attribute: str) -> Any:
        value = href.strip(PADDING) if self._parser.strip else href
        url, base = resolver.join(href), resolver.base or ""
        # A script is easier to pick apart without the URL parser's changes.
        if url and can_be_base(url) and attribute in ("href", "src"):
            value = as_scrapy_joins(base, value, url)
        elif url and can_be_base(url):
            with suppress(ValueError):
                value = urljoin(base, value)
        processed = self._parser.process_attr(value)
        # Once joined, an anchor-only link would pass for a link to a page.
        return href if processed == value else processed


def _text(element: Any) -> str:
    if len(element):
        return etree.tostring(element, method="text", encoding="unicode", with_tail=False)
    return element.text or ""
