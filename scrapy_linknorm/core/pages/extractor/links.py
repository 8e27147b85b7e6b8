"""A drop-in for Scrapy's link extractor. Its functions also serve for Scrapy's own."""

from collections.abc import Iterable
from contextvars import ContextVar
from itertools import chain
from typing import Any

from scrapy.http import TextResponse
from scrapy.link import Link
from scrapy.linkextractors.lxmlhtml import LxmlLinkExtractor
from scrapy.utils.python import unique as unique_list
from w3lib.url import canonicalize_url

from ...compat.extractors import check_extractor
from ...compat.patching import unpatched
from ...urls.flags import SPLITTING_FLAGS
from ...urls.keys import exact_key
from ..page import Page
from ..response import page_of
from . import filters
from .finder import Finder, overrides

# Scrapy's methods, and their overrides, have no argument by which to pass these on.
_at_work: ContextVar[tuple[LxmlLinkExtractor, Finder] | None] = ContextVar("linknorm", default=None)


class LinkExtractor(LxmlLinkExtractor):
    """Takes the arguments of Scrapy's ``LinkExtractor``, and resolves as a browser does.

    With *related_pages*, it also finds the pages that frames, ``<link rel>`` and the ``Link``
    header lead to.
    """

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
        check_extractor(self)
        self._wants_related_pages = related_pages

    def extract_links(self, response: TextResponse) -> list[Link]:
        return extract_links(self, response, page_of(response), self._wants_related_pages)

    def matches(self, url: str) -> bool:
        return filters.matches(self, url)

    def _extract_links(self, *args: Any, **kwargs: Any) -> list[Link]:
        return links_of_part(self, *args, **kwargs)

    def _link_allowed(self, link: Link) -> bool:
        return filters.link_allowed(self, link)


def extract_links(
    extractor: LxmlLinkExtractor, response: TextResponse, page: Page, related_pages: bool = False
) -> list[Link]:
    """Take the steps of Scrapy's method, so that a subclass can override each."""
    finder = Finder(extractor, page, related_pages)
    arguments = (response.url, page.request_encoding, page.resolver.base or response.url)
    token = _at_work.set((extractor, finder))
    try:
        found = [extractor._extract_links(part, *arguments) for part in finder.parts(response)]
        if related_pages and not extractor.restrict_xpaths:
            found.append(list(finder.links_of_headers(response)))
        if extractor.canonicalize and not page.domains.in_use.isdisjoint(SPLITTING_FLAGS):
            # Scrapy's own step would merge what the flags keep apart.
            allowed = filter(extractor._link_allowed, chain(*found))
            return _without_repeats(extractor, [_canonical(link, page) for link in allowed])
        links = [link for part in found for link in extractor._process_links(part)]
    finally:
        _at_work.reset(token)
    return _without_repeats(extractor, links) if len(found) > 1 else links


def finder_of(extractor: LxmlLinkExtractor) -> Finder | None:
    """Return the finder for the page that *extractor* is reading in :func:`extract_links`."""
    at_work = _at_work.get()
    return at_work[1] if at_work and at_work[0] is extractor else None


def links_of_part(extractor: LxmlLinkExtractor, *args: Any, **kwargs: Any) -> list[Link]:
    finder = finder_of(extractor)
    if finder and args and not overrides(extractor.link_extractor, "_extract_links"):
        return _without_repeats(extractor, finder.links(args[0].root))
    return list(unpatched(LxmlLinkExtractor._extract_links)(extractor, *args, **kwargs))


def _without_repeats(extractor: LxmlLinkExtractor, links: Iterable[Link]) -> list[Link]:
    if not extractor.link_extractor.unique:
        return list(links)
    return unique_list(links, key=lambda link: link.url)


def _canonical(link: Link, page: Page) -> Link:
    flags = page.domains.for_url(link.url)
    if flags.keep_query_order or flags.keep_escapes:
        link.url = exact_key(link.url, flags)
    else:
        link.url = canonicalize_url(link.url, keep_fragments=flags.keep_fragments)
    return link
