"""A drop-in for Scrapy's link extractor."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar

from lxml import etree
from parsel import Selector
from scrapy.http import Response, TextResponse
from scrapy.link import Link
from scrapy.linkextractors.lxmlhtml import (
    XHTML_NAMESPACE,
    LxmlLinkExtractor,
    LxmlParserLinkExtractor,
)
from scrapy.utils.misc import rel_has_nofollow
from w3lib.url import canonicalize_url

from .. import compat
from ..pages import xml
from ..pages.page import Page
from ..pages.response import page_of
from ..urls import hosts
from ..urls.base import find_base
from ..urls.flags import SPLITTING_FLAGS
from ..urls.joining import as_scrapy_joins
from ..urls.keys import exact_key
from ..urls.resolving import Resolver
from ..urls.whatwg import PADDING, can_be_base, join
from . import related

_XHTML = f"{{{XHTML_NAMESPACE}}}"
_MAX_FRAME_DEPTH = 5
_MAX_EXTENSION_LENGTH = 100
_Extractor = TypeVar("_Extractor", bound=LxmlLinkExtractor)


class _Base(str):
    """A base URL that brings its page along, through Scrapy's methods and their overrides."""

    page: Page


class LinkExtractor(LxmlLinkExtractor):
    """Takes the arguments of Scrapy's ``LinkExtractor``, and resolves as a browser does.

    With *related_pages*, it also finds the pages that frames, ``<link rel>`` and the ``Link``
    header lead to.
    """

    # It also works on the attributes of one of Scrapy's, so it must need no others.
    related_pages = False

    def __init__(
        self,
        allow: Any = (),
        deny: Any = (),
        allow_domains: str | Iterable[str] = (),
        deny_domains: str | Iterable[str] = (),
        restrict_xpaths: str | Iterable[str] = (),
        tags: str | Iterable[str] | None = ("a", "area"),
        attrs: str | Iterable[str] | None = ("href",),
        canonicalize: bool = False,
        unique: bool = True,
        process_value: Any = None,
        *args: Any,
        related_pages: bool = False,
        **kwargs: Any,
    ) -> None:
        filters = (allow, deny, allow_domains, deny_domains, restrict_xpaths)
        super().__init__(
            *filters, tags, attrs, canonicalize, unique, process_value, *args, **kwargs
        )
        compat.check_extractor(self)
        self.related_pages = related_pages

    def extract_links(self, response: TextResponse) -> list[Link]:
        page = page_of(response)
        base = _Base(page.resolver.base or response.url)
        base.page = page
        found = [
            self._extract_links(part, response.url, page.request_encoding, base)
            for part in self._parts(response, page)
        ]
        if self.related_pages and not self.restrict_xpaths:
            found.append(list(self._links_of_headers(response, page)))
        if self.canonicalize and not page.domains.in_use.isdisjoint(SPLITTING_FLAGS):
            return self._canonical_under_flags(chain(*found), page)
        links = [link for part in found for link in self._process_links(part)]
        return self._without_repeats(links) if len(found) > 1 else links

    def matches(self, url: str) -> bool:
        return self._is_on_allowed_host(join(url) or url) and _Filters.of(self).matches(url)

    def _parts(self, response: Response, page: Page) -> list[Selector]:
        if self.related_pages and not isinstance(response, TextResponse):
            return []
        if not self.restrict_xpaths:
            return [page.selector]
        assert isinstance(response, TextResponse)
        # The paths were written for the response's own selector, which the spider may have changed.
        namespaces = response.selector.namespaces
        is_same_parser = page.selector.type == response.selector.type
        return [
            part
            for xpath in self.restrict_xpaths
            for part in (is_same_parser and page.selector.xpath(xpath, namespaces))
            or response.xpath(xpath)
        ]

    def _extract_links(self, *args: Any, **kwargs: Any) -> list[Link]:
        base = args[-1] if args else None
        has_own_way = _overrides(self.link_extractor, "_extract_links")
        if has_own_way or not isinstance(base, _Base):
            return super()._extract_links(*args, **kwargs)
        return self._without_repeats(list(self._links(args[0].root, base.page)))

    def _link_allowed(self, link: Link) -> bool:
        if (self.allow_domains or self.deny_domains) and not self._is_on_allowed_host(link.url):
            return False
        has_extension = self._may_have_denied_extension(link.url)
        has_patterns = self.allow_res or self.deny_res or self.restrict_text
        # Scrapy parses the URL even where no filter is set, which doubles the cost of a link.
        if not (has_extension or has_patterns) and compat.has_only_known_filters():
            return True
        # Scrapy allows four schemes, and LINKNORM_SCHEMES has judged the others.
        if not link.url.startswith(("http:", "https:", "ftp:", "file:")):
            link = Link(f"http:{link.url.partition(':')[2]}", link.text)
        return _Filters.of(self, has_extension)._link_allowed(link)

    def _is_on_allowed_host(self, url: str) -> bool:
        return hosts.is_allowed(url, self.allow_domains, self.deny_domains)

    def _may_have_denied_extension(self, url: str) -> bool:
        """Scrapy tries its hundred extensions one by one, which takes longer than all the rest."""
        path = url.partition("#")[0].partition("?")[0]
        name = path.rpartition("/")[2].partition(";")[0].lower()
        dot = name.find(".", -_MAX_EXTENSION_LENGTH)
        while dot >= 0:
            if name[dot:] in self.deny_extensions:
                return True
            dot = name.find(".", dot + 1)
        return False

    def _without_repeats(self, links: list[Link]) -> list[Link]:
        if not self.link_extractor.unique:
            return links
        by_url: dict[str, Link] = {}
        for link in links:
            by_url.setdefault(link.url, link)
        return list(by_url.values())

    def _canonical_under_flags(self, found: Iterable[Link], page: Page) -> list[Link]:
        """Scrapy's own way would merge what the flags keep apart."""
        links = [link for link in found if self._link_allowed(link)]
        for link in links:
            flags = page.domains.for_url(link.url)
            if flags.keep_query_order or flags.keep_escapes:
                link.url = exact_key(link.url, flags)
            else:
                link.url = canonicalize_url(link.url, keep_fragments=flags.keep_fragments)
        return self._without_repeats(links)

    def _links(
        self, root: Any, page: Page, of_frame: Resolver | None = None, depth: int = 0
    ) -> Iterator[Link]:
        if not hasattr(root, "iter"):
            return
        is_xml = page.is_xml and of_frame is None
        hrefs = self._xml_hrefs(root) if is_xml else self._hrefs(root)
        if self.related_pages:
            hrefs = chain(hrefs, related.related_hrefs(root))
        is_processed = compat.has_process_value(self)
        for element, attribute, href in hrefs:
            resolver = page.resolver_at(element) if is_xml else of_frame or page.resolver
            if is_processed and (href := self._processed(href, resolver)) is None:
                continue
            if url := page.request_url(href, resolver, (element, attribute)):
                rel = element.get("rel")
                yield Link(url, _text(element), "", rel is not None and rel_has_nofollow(rel))
        if self.related_pages and depth < _MAX_FRAME_DEPTH:
            # https://html.spec.whatwg.org/#fallback-base-url
            outer = (of_frame or page.resolver).base or ""
            for html in related.inline_documents(root):
                resolver = page.resolver_under((outer, find_base(html, outer) or outer), "utf-8")
                yield from self._links(Selector(html, type="html").root, page, resolver, depth + 1)

    def _links_of_headers(self, response: Response, page: Page) -> Iterator[Link]:
        for number, written in enumerate(related.header_hrefs(response)):
            href = self._processed(written, page.header_resolver)
            if href is not None and (url := page.request_url(href, page.header_resolver, number)):
                yield Link(url)

    def _hrefs(self, root: Any) -> Iterator[tuple[Any, str, str]]:
        tags, attrs = self._wanted_names()
        if not tags or len(attrs) != 1:
            yield from self.link_extractor._iter_links(root)
            return
        for element in root.iter(*tags, *(_XHTML + tag for tag in tags)):
            if (href := element.get(attrs[0])) is not None:
                yield element, attrs[0], href

    def _xml_hrefs(self, root: Any) -> Iterator[tuple[Any, str, str]]:
        tags, attrs = self._wanted_names()
        if not tags:
            yield from self.link_extractor._iter_links(root)
        elif (tags, attrs) == (["a", "area"], ["href"]):
            for element in root.iter(*(f"{{*}}{tag}" for tag in xml.LINK_TAGS)):
                if (href := xml.href_of(element)) is not None and xml.leads_to_a_document(element):
                    yield element, "href", href
        else:
            for element in root.iter(*(tag if "{" in tag else f"{{*}}{tag}" for tag in tags)):
                yield from ((element, n, href) for n, href in element.items() if n in attrs)

    def _wanted_names(self) -> tuple[list[str], list[str]]:
        """Return the tags and attributes to look for, or none if only Scrapy can judge them."""
        parser = self.link_extractor
        tags, attrs = map(compat.listed_names, (parser.scan_tag, parser.scan_attr))
        return ([], []) if _overrides(parser, "_iter_links") or not attrs else (tags, attrs)

    def _processed(self, href: str, resolver: Resolver) -> Any:
        value = href.strip(PADDING) if self.link_extractor.strip else href
        url = resolver.join(href)
        # A script is easier to pick apart without the URL parser's escapes.
        if url and can_be_base(url):
            value = as_scrapy_joins(resolver.base or "", value, url)
        processed = self.link_extractor.process_attr(value)
        # Once joined, an anchor-only link would pass for a link to a page.
        return href if processed == value else processed


class _Filters(LxmlLinkExtractor):
    """Scrapy's filters on the attributes of an extractor, less those that were applied already."""

    allow_domains = deny_domains = property(lambda self: ())

    @staticmethod
    def of(extractor: LinkExtractor, with_extensions: bool = True) -> LxmlLinkExtractor:
        return view_of(extractor, _Filters if with_extensions else _FiltersLessExtensions)


class _FiltersLessExtensions(_Filters):
    deny_extensions = property(lambda self: ())


def view_of(extractor: LxmlLinkExtractor, cls: type[_Extractor]) -> _Extractor:
    """Return an instance of *cls* that shares its attributes with *extractor*."""
    view = object.__new__(cls)
    view.__dict__ = extractor.__dict__
    return view


def _overrides(parser: object, name: str) -> bool:
    method = getattr(parser, name)
    return getattr(method, "__func__", None) is not getattr(LxmlParserLinkExtractor, name)


def _text(element: Any) -> str:
    if len(element):
        return etree.tostring(element, method="text", encoding="unicode", with_tail=False)
    return element.text or ""
