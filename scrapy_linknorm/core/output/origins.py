"""Which page a string came from, so that no other page resolves it.

A callback has strings of its own page, strings that its request has carried from an earlier page,
and strings of the responses that it has fetched by itself.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from parsel import Selector
from scrapy import Request
from scrapy.http import Response
from scrapy.utils.datatypes import LocalCache

from ..meta import CARRIED, NO_BASE, is_of_a_component
from ..pages.document import mentions, text_of
from ..pages.page import MissingBase, Page
from ..pages.registry import Pages
from ..payload import Payload, payload_of
from ..settings import Config
from ..urls.stored import Kind, kind_of
from ..urls.whatwg import PADDING
from ..walking import INERT, walk
from .fields import LinkFields
from .inline import InlineDownloads

# Sending is paid for each link, and receiving once for each page.
_MAX_VALUES_SENT = 300
_MAX_VALUES_RECEIVED = 100_000
_MAX_SHARED_OBJECTS = 1000


class Origin(NamedTuple):
    """What is known of where a relative link came from. Nothing is, if all three are None."""

    #: Its page, if the callback has had that.
    page: Page | None = None
    #: Where it leads, if an earlier page has sent it here.
    url: str | None = None
    #: Why the base of its page is not known.
    missing_base: MissingBase | None = None


@dataclass
class _Arrival:
    """What a response's request carried, before the callback could add to it."""

    holders: list[object]
    #: None if no callback has sent it: it is from the start, or a middleware has added it.
    urls: Mapping[str, str] | None
    #: Set if some of it is from a page whose base is not known.
    missing_base: MissingBase | None = None
    strings: set[str] = field(default_factory=set)
    documents: list[Response | Selector] = field(default_factory=list)


_NOTHING = _Arrival([], {})


class Origins:
    """Follows relative links from the page that has them to the callback that yields them."""

    def __init__(self, config: Config, pages: Pages, inline: InlineDownloads) -> None:
        self._pages = pages
        self._inline = inline
        self._fields = LinkFields(config.item_fields, config.excluded_item_fields)
        self._arrivals: WeakKeyDictionary[Response, _Arrival] = WeakKeyDictionary()
        # What callbacks have added to objects that other requests may be carrying too.
        self._added: LocalCache[int, tuple[object, dict[str, str]]]
        self._added = LocalCache(_MAX_SHARED_OBJECTS)

    def of(self, href: str, response: Response) -> Origin:
        """Return the origin of a string in the output of the callback for *response*."""
        page = self._pages.of(response)
        href = href.strip(PADDING)
        arrival = self._arrivals.get(response, _NOTHING)
        if arrival.urls is None and href in arrival.strings and page.contents.has_link(href):
            is_unsure = self._inline.is_on_a_page_of_no_callback(href)
            return Origin() if is_unsure else _among([page], href)
        url = (arrival.urls or {}).get(href) or self._added_by_another(href, arrival)
        if url or href in arrival.strings:
            # If both pages have the link, there is no telling which one the spider means.
            if url and page.contents.has_link(href) and page.resolver.join(href) != url:
                return Origin()
            return Origin(url=url) if url else Origin(missing_base=arrival.missing_base)
        is_in_a_document = any(_mentions(document, href) for document in arrival.documents)
        if (is_in_a_document or _is_in_meta(href, response)) and not page.contents.has_link(href):
            return Origin()
        return _among(self._inline.pages_with(href, response), href)

    def may_lack_a_base(self, value: str, response: Response) -> bool:
        """Whether *value* may be from a page whose values stay as they came."""
        value = value.strip(PADDING)
        arrival = self._arrivals.get(response, _NOTHING)
        if arrival.missing_base and value in arrival.strings:
            return True
        return any(page.missing_base for page in self._inline.pages_with(value, response))

    def receive(self, response: Response) -> None:
        """Note what the request for *response* has carried here."""
        self._inline.watch_browser(response)
        if response.request is None or not (payload := payload_of(response.request)):
            return
        holders = [value for _, value in payload if not isinstance(value, (str, *INERT))]
        arrival = self._arrivals[response] = _Arrival(holders, response.meta.get(CARRIED))
        if NO_BASE in response.meta:
            arrival.missing_base = MissingBase(*response.meta[NO_BASE])
        for _, value in walk(payload, _MAX_VALUES_RECEIVED):
            if isinstance(value, str):
                arrival.strings.add(value.strip(PADDING))
            elif isinstance(value, Response | Selector):
                arrival.documents.append(value)

    def send(self, request: Request, payload: Payload, response: Response) -> None:
        """Note on *request* where the relative links that it carries lead."""
        request.meta[CARRIED] = self._urls(walk(payload, _MAX_VALUES_SENT), response)
        causes = [page.missing_base for page in self._inline.pages_of(response)]
        causes.append(self._arrivals.get(response, _NOTHING).missing_base)
        if missing_base := next(filter(None, causes), None):
            request.meta[NO_BASE] = list(missing_base)

    def finish(self, response: Response) -> None:
        """Note where the links lead that the callback has added to what it was given."""
        arrival = self._arrivals.get(response, _NOTHING)
        for holder in arrival.holders:
            added = (
                (name, value)
                for name, value in walk([(None, holder)], _MAX_VALUES_SENT)
                if isinstance(value, str)
                and value.strip(PADDING) not in arrival.strings
                and _mentions(response, value)
            )
            if urls := self._urls(added, response):
                _, earlier = self._added.get(id(holder), (holder, {}))
                self._added[id(holder)] = holder, earlier | urls
        self._arrivals.pop(response, None)
        self._inline.finish(response)

    def _added_by_another(self, href: str, arrival: _Arrival) -> str | None:
        known = (self._added.get(id(holder)) for holder in arrival.holders)
        return next((entry[1][href] for entry in known if entry and href in entry[1]), None)

    def _urls(self, values: Iterable[tuple[object, Any]], response: Response) -> dict[str, str]:
        urls = {}
        for name, value in values:
            if isinstance(value, str) and self._may_be_a_link(name, value, response):
                page, url, missing_base = self.of(value, response)
                if page and not missing_base and not page.contents.lookalike(value):
                    url = page.item_url(value)
                if url:
                    urls[value.strip(PADDING)] = url
        return urls

    def _may_be_a_link(self, name: object, value: str, response: Response) -> bool:
        is_link_field = name in self._fields
        if not (is_link_field or "/" in value or "." in value or "?" in value):
            return False
        kind = kind_of(value)
        if kind is Kind.NO_LINK and (is_link_field or "/" in value):
            return self._pages.of(response).contents.has_link(value)
        return kind is Kind.RELATIVE


def _among(pages: list[Page], href: str) -> Origin:
    """Several pages may have *href*. Any of them will do, if all lead to one URL."""
    if len(pages) > 1 and len({page.resolver.join(href) for page in pages}) > 1:
        return Origin()
    known = [page for page in pages if not page.missing_base]
    if len(known) < len(pages):
        # A page may have the same text as JSON that came with it, such as its own path.
        page = next((page for page in known if page.contents.has_link(href)), None)
        page = page or next(page for page in pages if page.missing_base)
        return Origin(page, missing_base=page.missing_base)
    return Origin(pages[0]) if pages else Origin()


def _is_in_meta(href: str, response: Response) -> bool:
    """A key of Scrapy's, such as link_text, may hold a link of the last page too."""
    meta = response.meta if response.request else {}
    values = walk(
        (entry for entry in meta.items() if is_of_a_component(entry[0])), _MAX_VALUES_SENT
    )
    return any(isinstance(value, str) and value.strip(PADDING) == href for _, value in values)


def _mentions(document: Response | Selector, href: str) -> bool:
    text = document.get() if isinstance(document, Selector) else text_of(document)
    return isinstance(text, str) and mentions(text, href)
