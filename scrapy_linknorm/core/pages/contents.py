"""Which links a page has, as evidence of what a string of the spider's is."""

import re
from collections.abc import Callable
from functools import cached_property
from urllib.parse import unquote

from scrapy.http import Response

from ..urls.escaping import escape_for_request
from ..urls.lookalikes import Lookalike, ends_of, has_template_tag, lookalike_of
from ..urls.resolving import Resolver
from ..urls.whatwg import PADDING, WEB_PREFIXES, join
from . import document

_URL_OF_ANOTHER_SCHEME = re.compile(
    r"""(?<![a-z0-9+.-])(?!https?:)[a-z][a-z0-9+.-]*+:/[^\s"'<>]*+""", re.IGNORECASE
)


class Contents:
    """Searches one response, and only once a question needs that."""

    def __init__(self, response: Callable[[], Response | None], resolver: Resolver) -> None:
        self._response = response
        self._resolver = resolver

    def has_link(self, href: str) -> bool:
        """Whether a link attribute of the page holds this very value."""
        return href.strip(PADDING) in self._links

    def mentions(self, href: str) -> bool:
        """Whether the page has this value as a link, or anywhere in its text."""
        return self.has_link(href) or document.mentions(self._text, href)

    def links_to(self, url: str) -> bool:
        """Whether a link of the page that is neither empty nor anchor-only leads to *url*."""
        return url in self._urls

    def has_url(self, url: str) -> bool:
        """Whether a URL of another scheme than the web's is from the page, and not the spider."""
        scheme = url.partition(":")[0].lower()
        is_base = (self._resolver.base or "").startswith(f"{scheme}:")
        return is_base or _place_of(url) in self._places_off_the_web

    def leads_to_the_disk(self, url: str) -> bool:
        """Whether *url* is a link of the page to a local file, which it has no right to."""
        if url.startswith(WEB_PREFIXES) or not (join(url) or "").startswith("file:"):
            return False
        return bool(self._resolver.resolve(url)[1]) and self.has_url(url)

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

    @property
    def _text(self) -> str:
        return document.text_of(self._response()) or ""

    @cached_property
    def _links(self) -> frozenset[str]:
        return document.attribute_values(self._response(), document.MAY_HOLD_LINKS)

    @cached_property
    def _single_links(self) -> frozenset[str]:
        return document.attribute_values(self._response(), document.HOLDS_ONE_LINK)

    @cached_property
    def _srcsets(self) -> frozenset[str]:
        return document.attribute_values(self._response(), document.HOLDS_A_SRCSET)

    @cached_property
    def _urls(self) -> frozenset[str | None]:
        urls = (self._resolver.resolve(href)[0] for href in self._links)
        return frozenset(escape_for_request(url) for url in urls if url)

    @cached_property
    def _places_off_the_web(self) -> frozenset[str]:
        written = _URL_OF_ANOTHER_SCHEME.findall(self._text.replace("\\/", "/"))
        urls = map(self._resolver.join, {*self._links, *written})
        return frozenset(_place_of(url) for url in urls if url and not url.startswith(WEB_PREFIXES))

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


def _place_of(url: str) -> str:
    """Return what is left of *url* however it is spelled, and whatever query is added to it."""
    return unquote(re.split("[?#]", join(url) or url)[0])
