"""A response as a source of links: where each href leads, and the report of what was dropped."""

import weakref
from collections.abc import Hashable
from functools import cached_property
from typing import Any
from urllib.parse import urljoin

from parsel import Selector
from scrapy.http import Response, TextResponse

from ..report.reporter import Reporter
from ..settings import Config
from ..urls.escaping import escape_for_request
from ..urls.joining import as_scrapy_joins
from ..urls.lookalikes import Lookalike, ends_of, has_template_tag, lookalike_of
from ..urls.resolving import MALFORMED, SAME_PAGE, Resolver
from ..urls.whatwg import PADDING, can_be_base, join, query_codec
from . import document
from .hrefs import Hrefs
from .xml import bases_of


class Page:
    """Holds *response* weakly, so that it can be cached under it.

    Without a response it stands for the output of ``start``, where only absolute links resolve.
    """

    def __init__(self, response: Response | None, config: Config, reporter: Reporter | None):
        self.url = response.url if response else None
        self.config = config
        self.domains = config.domains
        self.response = weakref.ref(response) if response else lambda: None
        self._reporter = reporter
        self._places_reported: set[Hashable] = set()
        # A spider that follows a redirect to http by hand must not be sent back to https.
        self._may_force_https = not (response and 300 <= response.status < 400)
        self.hrefs = Hrefs() if response and reporter and reporter.link_log else None

    @cached_property
    def resolver(self) -> Resolver:
        """For the page's own links. Many pages have none that the spider takes."""
        return self._resolver(self._encodings[0])

    @cached_property
    def request_encoding(self) -> str:
        return self._encodings[1]

    def has_link(self, href: str) -> bool:
        """Whether a link attribute of the page holds this very value."""
        return href.strip(PADDING) in self._links

    def lookalike(self, value: str) -> Lookalike | None:
        """Say what *value* is if it is not one link, by its looks and by this page's own links."""
        value = value.strip(PADDING)
        if has_template_tag(value):
            return Lookalike.PLACEHOLDER
        found = lookalike_of(value)
        if " " in value and self._is_from_a_srcset(value):
            found = Lookalike.SRCSET
        elif not found and self._joins_own_links(value):
            found = Lookalike.SEVERAL
        return None if not found or value in self._single_links else found

    def resolver_for(self, href: object, encoding: str = "utf-8") -> Resolver:
        """Return the resolver for a string that may be the spider's own, in *encoding*."""
        if not isinstance(href, str) or href.isascii() or "?" not in href:
            return self.resolver
        if query_codec(encoding) == self.resolver.codec or self.has_link(href):
            return self.resolver
        return self._resolver(encoding)

    @cached_property
    def is_xml(self) -> bool:
        return document.is_xml(self.response())

    @property
    def selector(self) -> Selector:
        """For extractors, which must all see the same elements."""
        response = self.response()
        assert isinstance(response, TextResponse)
        return response.selector if self._own_selector is None else self._own_selector

    @cached_property
    def header_resolver(self) -> Resolver:
        """For the links in headers, on which the document has no bearing."""
        return self._resolver("utf-8", join(self.url or ""))

    def resolver_at(self, element: Any) -> Resolver:
        """Return the resolver for a link of this very element."""
        if not (self.is_xml and self._has_xml_base):
            return self.resolver
        return self.resolver_under(bases_of(element))

    def resolver_under(self, xml_bases: tuple[str, ...], encoding: str | None = None) -> Resolver:
        base = self.resolver.base
        for href in () if self.domains.for_url(self.url or "").ignore_base else xml_bases:
            joined = Resolver(base).join(href)
            base = joined if joined and can_be_base(joined) else base
        return self._resolver(encoding or self.resolver.codec, base)

    def resolver_in(self, encoding: str) -> Resolver:
        is_own = query_codec(encoding) == self.resolver.codec
        return self.resolver if is_own else self._resolver(encoding)

    def request_url(
        self,
        href: object,
        resolver: Resolver | None = None,
        place: Hashable = None,
        *,
        may_be_this_page: bool = False,
    ) -> str | None:
        """Return the URL to request for *href*, or report it as dropped and return None.

        A link with a *place* in the document is reported once, however many extractors meet it.
        """
        resolver = resolver or self.resolver
        if url := resolver.plain_url(href):
            return self._offered(url, href)
        url, reason = resolver.resolve(href)
        if may_be_this_page and reason in SAME_PAGE:
            url, reason = resolver.resolve(resolver.join(str(href)) or href)
        if url and not reason and (escaped := escape_for_request(url)):
            return self._offered(escaped, href)
        if place is None or place not in self._places_reported:
            self._places_reported.add(place)
            self.drop(href, url, reason or MALFORMED)
        return None

    def verbatim_url(self, href: object, *, may_be_this_page: bool = False) -> str | None:
        """Like :meth:`request_url`, but joined as Scrapy does it, with nothing escaped."""
        url, reason = self.resolver.resolve(href, to_fetch=False)
        if not reason or (may_be_this_page and reason in SAME_PAGE and self.url):
            try:
                return urljoin(self._declared_base or self.url or "", str(href).strip(PADDING))
            except ValueError:
                pass
        self.drop(href, url, reason or MALFORMED)
        return None

    def join(self, href: object) -> str:
        """Return a string that leads where a browser goes: the href itself if it is malformed."""
        if href is not None and not isinstance(href, str):
            return str(href)
        url = self.resolver_for(href).join(href or "")
        if url is None:
            return href or self.url or ""
        url = as_scrapy_joins(self._declared_base or self.url or "", href or "", url)
        if self.hrefs:
            self.hrefs.note(escape_for_request(url) or url, href)
        return url

    def drop(self, href: object, url: str | None, reason: str, field: str | None = None) -> None:
        if self._reporter:
            self._reporter.dropped(self.url, self.resolver.base, href, url, reason, field)

    def unusable_entry(self, entry: object) -> None:
        if self._reporter:
            self._reporter.unusable_sitemap_entry(self.url or "", entry)

    def carrier_dropped(self, href: object) -> None:
        if self._reporter:
            self._reporter.carrier_dropped(self.url, href)

    @cached_property
    def _encodings(self) -> tuple[str, str]:
        return document.encodings(self.response())

    @cached_property
    def _declared_base(self) -> str | None:
        response = self.response()
        if response is None or self.domains.for_url(response.url).ignore_base:
            return None
        base = document.declared_base(response, self._encodings[0])
        if base and self._reporter:
            self._reporter.base_changed(response.url, base)
        return base

    @cached_property
    def _links(self) -> frozenset[str]:
        return document.attribute_values(self.response(), document.MAY_HOLD_LINKS)

    @cached_property
    def _single_links(self) -> frozenset[str]:
        return document.attribute_values(self.response(), document.HOLDS_ONE_LINK)

    @cached_property
    def _srcsets(self) -> frozenset[str]:
        return document.attribute_values(self.response(), document.HOLDS_A_SRCSET)

    @cached_property
    def _own_selector(self) -> Selector | None:
        """Never the response's selector, which would keep the response alive."""
        response = self.response()
        assert isinstance(response, TextResponse)
        whole = document.whole_document(response)
        return None if whole is response.selector else whole

    @cached_property
    def _has_xml_base(self) -> bool:
        return "xml:base" in getattr(self.response(), "text", "")

    def _offered(self, url: str, href: object) -> str:
        if self.hrefs:
            self.hrefs.offer(url, href)
        return url

    def _is_from_a_srcset(self, value: str) -> bool:
        """Whether *value* is a whole srcset of the page, or one of its entries."""
        return any(
            value == srcset or value in map(str.strip, srcset.split(","))
            for srcset in self._srcsets
        )

    def _joins_own_links(self, value: str) -> bool:
        ends = list(ends_of(value))
        begins_with_one = any(self.has_link(first) for first, _ in ends if first)
        return begins_with_one and any(self.has_link(last) for _, last in ends if last)

    def _resolver(self, encoding: str, base: str | None = None) -> Resolver:
        return Resolver(
            self.url,
            base=base or self._declared_base,
            encoding=encoding,
            schemes=self.config.schemes,
            domains=self.domains,
            may_force_https=self._may_force_https,
        )
