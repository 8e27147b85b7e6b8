"""A drop-in for Scrapy's link extractor."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

from lxml import etree
from scrapy.http import TextResponse
from scrapy.link import Link
from scrapy.linkextractors.lxmlhtml import XHTML_NAMESPACE, LxmlLinkExtractor
from scrapy.utils.misc import arg_to_iter, rel_has_nofollow
from scrapy.utils.python import unique as unique_list
from scrapy.utils.url import url_is_from_any_domain
from w3lib.url import canonicalize_url

from .. import compat
from ..pages import xml
from ..pages.page import Page
from ..pages.response import page_of
from ..urls.keys import exact_key
from ..urls.resolving import Resolver
from ..urls.whatwg import PADDING, can_be_base

_XHTML = f"{{{XHTML_NAMESPACE}}}"
_PRIVATES = ("_iter_links", "scan_tag", "scan_attr", "link_key", "unique", "strip")


class LinkExtractor(LxmlLinkExtractor):
    """Takes the arguments of Scrapy's ``LinkExtractor``, and resolves as a browser does."""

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
        **kwargs: Any,
    ) -> None:
        tags, attrs = list(arg_to_iter(tags)), list(arg_to_iter(attrs))
        filters = (allow, deny, allow_domains, deny_domains, restrict_xpaths)
        super().__init__(
            *filters, tags, attrs, canonicalize, unique, process_value, *args, **kwargs
        )
        compat.require(self.link_extractor, *_PRIVATES)
        self._process_value = process_value if callable(process_value) else None
        self._longest_extension = max(map(len, self.deny_extensions), default=1)
        # Newer versions of Scrapy have wildcards and denied names, which only they can judge.
        self._tags = [tag for tag in tags if self.link_extractor.scan_tag(tag)]
        self._attrs = [attr for attr in attrs if self.link_extractor.scan_attr(attr)]

    def extract_links(self, response: TextResponse) -> list[Link]:
        page = page_of(response)
        document = page.selector
        if self.restrict_xpaths and document.type != response.selector.type:
            document = response.selector  # The paths were written for that parser.
        parts = [part for xpath in self.restrict_xpaths for part in document.xpath(xpath)]
        links: list[Link] = []
        for part in parts if self.restrict_xpaths else [document]:
            found = self._process_links(list(self._links(part.root, page)))
            if self.canonicalize:
                self._canonicalize(found, page)
            links += found
        if self.link_extractor.unique:
            return self._without_repeats(links, page)
        return links

    def _without_repeats(self, links: list[Link], page: Page) -> list[Link]:
        if not page.domains.in_use.isdisjoint(("keep_query_order", "keep_escapes")):
            # Older versions of Scrapy would sort the query to compare links.
            return unique_list(links, key=attrgetter("url"))
        return unique_list(links, key=self.link_extractor.link_key)

    def _links(self, root: Any, page: Page) -> Iterator[Link]:
        is_xml = page.is_xml
        for element, attribute, href in self._xml_hrefs(root) if is_xml else self._hrefs(root):
            resolver = page.resolver_at(element) if is_xml else page.resolver
            if self._process_value and (href := self._processed(href, resolver)) is None:
                continue
            if url := page.request_url(href, resolver, (element, attribute)):
                rel = element.get("rel")
                yield Link(url, _text(element), "", rel is not None and rel_has_nofollow(rel))

    def _hrefs(self, root: Any) -> Iterator[tuple[Any, str, str]]:
        if not self._tags or not hasattr(root, "iter"):
            return
        if "*" in self._tags or "*" in self._attrs or len(self._attrs) != 1:
            yield from self.link_extractor._iter_links(root)
            return
        attribute = self._attrs[0]
        for element in root.iter(*self._tags, *(_XHTML + tag for tag in self._tags)):
            if (href := element.get(attribute)) is not None:
                yield element, attribute, href

    def _xml_hrefs(self, root: Any) -> Iterator[tuple[Any, str, str]]:
        if not hasattr(root, "iter") or "*" in self._tags or "*" in self._attrs:
            yield from self._hrefs(root)
        elif self._tags == ["a", "area"] and self._attrs == ["href"]:
            for element in root.iter(*(f"{{*}}{tag}" for tag in xml.LINK_TAGS)):
                if (href := xml.href_of(element)) is not None and xml.leads_to_a_document(element):
                    yield element, "href", href
        elif self._tags:
            for element in root.iter(*(t if "{" in t else f"{{*}}{t}" for t in self._tags)):
                yield from ((element, n, href) for n, href in element.items() if n in self._attrs)

    def _processed(self, href: str, resolver: Resolver) -> Any:
        assert self._process_value
        value = resolver.join(href)
        if not value or not can_be_base(value):
            # A script is easier to pick apart without the URL parser's escapes.
            value = href.strip(PADDING) if self.link_extractor.strip else href
        processed = self._process_value(value)
        # Once joined, an anchor-only link would pass for a link to a page.
        return href if processed == value else processed

    def _process_links(self, links: list[Link]) -> list[Link]:
        return [link for link in links if self._link_allowed(link)]

    def _link_allowed(self, link: Link) -> bool:
        url = link.url
        if self.allow_res and not any(pattern.search(url) for pattern in self.allow_res):
            return False
        if self.deny_res and any(pattern.search(url) for pattern in self.deny_res):
            return False
        if self.allow_domains and not url_is_from_any_domain(url, self.allow_domains):
            return False
        if self.deny_domains and url_is_from_any_domain(url, self.deny_domains):
            return False
        if self.deny_extensions and self._has_denied_extension(url):
            return False
        return not self.restrict_text or any(p.search(link.text) for p in self.restrict_text)

    def _has_denied_extension(self, url: str) -> bool:
        name = url.partition("#")[0].partition("?")[0].rpartition("/")[2].partition(";")[0].lower()
        dot = name.find(".", -self._longest_extension)
        while dot >= 0:
            if name[dot:] in self.deny_extensions:
                return True
            dot = name.find(".", dot + 1)
        return False

    def _canonicalize(self, links: list[Link], page: Page) -> None:
        for link in links:
            flags = page.domains.for_url(link.url)
            if flags.keep_query_order or flags.keep_escapes:
                link.url = exact_key(link.url, flags)
            else:
                link.url = canonicalize_url(link.url, keep_fragments=flags.keep_fragments)


def _text(element: Any) -> str:
    if len(element):
        return etree.tostring(element, method="text", encoding="unicode", with_tail=False)
    return element.text or ""
