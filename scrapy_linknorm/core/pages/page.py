"""A response as a source of links: where each href leads, and the report of what was dropped."""

import weakref
from collections.abc import Container, Hashable
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urljoin

from parsel import Selector
from scrapy import Request
from scrapy.http import Response

from ..report.reporter import Reporter
from ..settings import Config
from ..urls.escaping import escape_for_request
from ..urls.joining import as_scrapy_joins
from ..urls.resolving import HASH_ROUTES, MALFORMED, OTHER_SCHEME, SAME_PAGE, Resolver
from ..urls.whatwg import PADDING, can_be_base, host_of, join, query_codec
from . import document
from .anchors import Anchors
from .base import Base, base_of
from .contents import Contents


class MissingBase(NamedTuple):
    """The flag that would state a page's base, and the host to set it for."""

    flag: str
    host: str


class Page:
    """Resolves the links of one response. It holds that weakly, to be cached under it.

    Without a response it stands for the output of ``start``, where only absolute links resolve.
    """

    def __init__(
        self,
        response: Response | None,
        config: Config,
        reporter: Reporter | None = None,
        anchors: Anchors | None = None,
        ordinary_sites: Container[str] = (),
    ) -> None:
        self.url = response.url if response else None
        self.config = config
        self.domains = config.domains
        self.response = weakref.ref(response) if response else lambda: None
        self._reporter = reporter
        self._anchors = anchors
        self._ordinary_sites = ordinary_sites
        #: The empty and anchor-only links that wait for their request, as href and reason by URL.
        self.links_to_itself: dict[str, list[tuple[object, str]]] = {}
        self._places_reported: set[Hashable] = set()
        # A spider that follows a redirect to http by hand must not be sent back to https.
        self._may_force_https = not (response and 300 <= response.status < 400)
        self.hrefs = None
        if response and reporter and reporter.listeners:
            from .hrefs import Hrefs

            self.hrefs = Hrefs()

    @cached_property
    def base(self) -> Base:
        if (response := self.response()) is None:
            return Base("")
        base = base_of(response, self._encodings[0], self.domains, self._ordinary_sites)
        if base.stated and not self._is_json:
            message = (
                "Links on %s resolve against its <base href>, %s. If that is wrong, set the "
                "ignore_base flag. Later pages of this host are only counted."
            )
            self.notice("base_changed", host_of(base.address), message, base.address, base.stated)
        return base

    @property
    def missing_base(self) -> MissingBase | None:
        flag = self.base.missing_flag
        return MissingBase(flag, host_of(self.base.address)) if flag else None

    @cached_property
    def resolver(self) -> Resolver:
        """For the page's own links. Many pages have none that the spider takes."""
        return self._resolver(self._encodings[0])

    @cached_property
    def request_encoding(self) -> str:
        return self._encodings[1]

    @cached_property
    def contents(self) -> Contents:
        return Contents(self.response, self.resolver)

    def resolver_for(self, href: object, encoding: str = "utf-8") -> Resolver:
        """Return the resolver for a string that may be the spider's own, in *encoding*."""
        if not isinstance(href, str) or href.isascii() or "?" not in href:
            return self.resolver
        if query_codec(encoding) == self.resolver.codec or self.contents.has_link(href):
            return self.resolver
        return self._resolver(encoding)

    @cached_property
    def is_xml(self) -> bool:
        return document.is_xml(self.response())

    @property
    def selector(self) -> Selector:
        """For extractors, which must all see the same elements."""
        response = self.response()
        assert response is not None
        return document.selector_of(response) if self._own_selector is None else self._own_selector

    @cached_property
    def header_resolver(self) -> Resolver:
        """For the links in headers, on which the document has no bearing."""
        return self._resolver("utf-8", join(self.base.address))

    def resolver_at(self, element: Any) -> Resolver:
        """Return the resolver for a link of this very element."""
        if not (self.is_xml and self._has_xml_base):
            return self.resolver
        from .xml import bases_of

        return self.resolver_under(bases_of(element))

    def resolver_under(self, xml_bases: tuple[str, ...], encoding: str | None = None) -> Resolver:
        base = self.resolver.base
        for href in () if self.domains.for_url(self.base.address).ignore_base else xml_bases:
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
        One that *may_be_this_page* gets a URL even if it is empty or anchor-only.
        """
        resolver = resolver or self.resolver
        if url := resolver.plain_url(href):
            return self._offered(url, href)
        url, reason = resolver.resolve(href)
        if may_be_this_page and reason and reason in SAME_PAGE:
            if own_url := self._url_of_itself(href, resolver):
                # Under a <base> it is another page. An extractor gives one link for all its hrefs.
                is_shared = place and self.base.stated and self.contents.links_to(own_url)
                if not is_shared:
                    self.links_to_itself.setdefault(own_url, []).append((href, reason))
                return self._offered(own_url, href)
        elif reason == OTHER_SCHEME and place is None and self._has_a_handler(url or ""):
            reason = None
        if url and not reason and (escaped := escape_for_request(url)):
            return self._offered(escaped, href)
        if place is None or place not in self._places_reported:
            self._places_reported.add(place)
            self.drop(href, url, reason or MALFORMED)
        return None

    def verbatim_url(self, href: object, *, may_be_this_page: bool = False) -> str | None:
        """Like :meth:`request_url`, but joined as Scrapy does it, with nothing escaped."""
        url, reason = self.resolver.resolve(href, to_fetch=False)
        is_this_page = may_be_this_page and reason in SAME_PAGE and self.url
        if not reason or is_this_page or self._has_a_handler(url or ""):
            try:
                return urljoin(self.base.url, str(href).strip(PADDING))
            except ValueError:
                pass
        self.drop(href, url, reason or MALFORMED)
        return None

    def item_url(self, href: str) -> str | None:
        """Return the URL for a relative link in an item, or None if it leads to no document."""
        url, reason = self.resolver_for(href).resolve(href, to_fetch=False)
        return None if reason else url

    def drops_as_a_repeat(self, request: Request) -> bool:
        """Drop *request* if it is for an empty or anchor-only link, and would bring nothing new."""
        response, links = self.response(), self.links_to_itself.get(request.url)
        if not (links and self._anchors and response):
            return False
        href, reason = links[-1]
        if not self._anchors.brings_nothing(request, response):
            is_route = str(href).lstrip().startswith(HASH_ROUTES)
            if is_route and self._reporter and not self._anchors.tells_apart(request, response):
                self._reporter.route(self.url, str(href))
            return False
        links.pop()
        if self.hrefs:
            self.hrefs.use(request.url)
        self.drop(href, request.url, reason)
        return True

    def join(self, href: object) -> str:
        """Return a string that leads where a browser goes: the href itself if it is malformed."""
        if href is not None and not isinstance(href, str):
            return str(href)
        url = self.resolver_for(href).join(href or "")
        if url is None:
            return href or self.url or ""
        url = as_scrapy_joins(self.base.url, href or "", url)
        if self.hrefs:
            self.hrefs.note(escape_for_request(url) or url, href)
        return url

    def drop(self, href: object, url: str | None, reason: str, field: str | None = None) -> None:
        if self._reporter:
            self._reporter.dropped(self.url, self.resolver.base, href, url, reason, field)

    def notice(self, stat: str, subject: str, message: str, *values: object) -> None:
        if self._reporter:
            self._reporter.notice(stat, subject, message, *values)

    def carrier_dropped(self, href: object) -> None:
        message = (
            "The link %s on %s was dropped, and its request carried an item, which no callback "
            "will get. Check the href with resolve_link() first. Later ones are only counted."
        )
        self.notice("dropped_with_item", "", message, href, self.url)

    @cached_property
    def _encodings(self) -> tuple[str, str]:
        return document.encodings(self.response())

    @cached_property
    def _own_selector(self) -> Selector | None:
        """Never the response's selector, which would keep the response alive."""
        response = self.response()
        assert response is not None
        whole = document.whole_document(response)
        return None if whole is getattr(response, "selector", None) else whole

    @cached_property
    def _has_xml_base(self) -> bool:
        return "xml:base" in getattr(self.response(), "text", "")

    def _url_of_itself(self, href: object, resolver: Resolver) -> str | None:
        """Return the URL for an empty or anchor-only *href*. Its request is judged later."""
        response = self.response()
        if self._anchors is None or response is None:
            return None
        # The base that a flag gives JSON is another page, and "" is no link to that.
        base = self.base.address if self._is_json else resolver.base
        url, failure = resolver.resolve(join(str(href), base))
        return None if failure or not url else escape_for_request(url)

    @cached_property
    def _is_json(self) -> bool:
        response = self.response()
        return response is not None and document.is_json(response)

    def _has_a_handler(self, url: str) -> bool:
        return url.partition(":")[0] in self.config.handled_schemes

    def _offered(self, url: str, href: object) -> str:
        if self.hrefs:
            self.hrefs.offer(url, href)
        return url

    def _resolver(self, encoding: str, base: str | None = None) -> Resolver:
        return Resolver(
            self.base.address or None,
            base=base or self.base.stated,
            encoding=encoding,
            schemes=self.config.schemes,
            domains=self.domains,
            may_force_https=self._may_force_https,
        )
