"""Remembering which page a carried string came from, so that no other page resolves it."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any
from weakref import WeakKeyDictionary

from parsel import Selector
from scrapy import Request
from scrapy.http import Response, TextResponse

from ..observe.facts import Payload, payload_of
from ..observe.walking import INERT, walk
from ..pages.registry import Pages
from ..runtime.meta import CARRIED, COMPONENT_KEYS
from ..settings import Config
from ..urls.stored import Kind, kind_of
from ..urls.whatwg import PADDING
from .fields import LinkFields

# Sending is paid for each link, and receiving once for each page.
_MAX_VALUES_SENT = 300
_MAX_VALUES_RECEIVED = 100_000
_MAX_SHARED_OBJECTS = 1000


@dataclass
class _Arrival:
    """What a response's request carried, before the callback could add to it."""

    holders: list[object]
    urls: Mapping[str, str]
    strings: set[str] = field(default_factory=set)
    documents: list[TextResponse | Selector] = field(default_factory=list)


_NOTHING = _Arrival([], {})


class Origins:
    def __init__(self, config: Config, pages: Pages) -> None:
        self._pages = pages
        self._fields = LinkFields(config.item_fields, config.excluded_item_fields)
        self._arrivals: WeakKeyDictionary[Response, _Arrival] = WeakKeyDictionary()
        # What callbacks have added to objects that other requests may be carrying too.
        self._added: OrderedDict[int, tuple[object, dict[str, str]]] = OrderedDict()

    def receive(self, response: Response) -> None:
        if response.request is None or not (payload := payload_of(response.request)):
            return
        holders = [value for _, value in payload if not isinstance(value, (str, *INERT))]
        arrival = self._arrivals[response] = _Arrival(holders, response.meta.get(CARRIED, {}))
        for _, value in walk(payload, _MAX_VALUES_RECEIVED):
            if isinstance(value, str):
                arrival.strings.add(value.strip(PADDING))
            elif isinstance(value, TextResponse | Selector):
                arrival.documents.append(value)

    def look_up(self, href: str, response: Response) -> tuple[bool, str | None]:
        """Return whether *href* came from another page, and if so its URL, where that is sure."""
        page = self._pages.of(response)
        href = href.strip(PADDING)
        arrival = self._arrivals.get(response, _NOTHING)
        url = arrival.urls.get(href) or self._added_by_another(href, arrival)
        if url is None and href not in arrival.strings:
            is_foreign = any(_mentions(document, href) for document in arrival.documents)
            is_foreign = is_foreign or _is_in_meta(href, response)
            return is_foreign and not page.has_link(href), None
        # If both pages have the link, there is no telling which one the spider means.
        is_ambiguous = page.has_link(href) and page.resolver.join(href) != url
        return True, None if is_ambiguous else url

    def send(self, request: Request, payload: Payload, response: Response) -> None:
        """Note on *request* where the relative links that it carries lead."""
        if urls := self._urls(walk(payload, _MAX_VALUES_SENT), response):
            request.meta[CARRIED] = urls

    def finish(self, response: Response) -> None:
        if (arrival := self._arrivals.get(response)) is None:
            return
        for holder in arrival.holders:
            added = (
                (name, value)
                for name, value in walk([(None, holder)], _MAX_VALUES_SENT)
                if isinstance(value, str)
                and value.strip(PADDING) not in arrival.strings
                and _mentions(response, value)
            )
            if urls := self._urls(added, response):
                self._added.setdefault(id(holder), (holder, {}))[1].update(urls)
                if len(self._added) > _MAX_SHARED_OBJECTS:
                    self._added.popitem(last=False)
        del self._arrivals[response]

    def _added_by_another(self, href: str, arrival: _Arrival) -> str | None:
        known = (self._added.get(id(holder)) for holder in arrival.holders)
        return next((entry[1][href] for entry in known if entry and href in entry[1]), None)

    def _urls(self, values: Iterable[tuple[object, Any]], response: Response) -> dict[str, str]:
        page = self._pages.of(response)
        urls = {}
        for name, value in values:
            if not isinstance(value, str):
                continue
            is_link_field = name in self._fields
            if not (is_link_field or "/" in value or "." in value or "?" in value):
                continue
            kind = kind_of(value)
            if kind is Kind.RELATIVE or (
                kind is Kind.NO_LINK and (is_link_field or "/" in value) and page.has_link(value)
            ):
                is_carried, url = self.look_up(value, response)
                if not is_carried and not page.lookalike(value):
                    url = page.resolver_for(value).join(value)
                if url:
                    urls[value.strip(PADDING)] = url
        return urls


def _is_in_meta(href: str, response: Response) -> bool:
    """A key of Scrapy's, such as link_text, may hold a link of the last page too."""
    meta = response.meta if response.request else {}
    values = walk((entry for entry in meta.items() if entry[0] in COMPONENT_KEYS), _MAX_VALUES_SENT)
    return any(isinstance(value, str) and value.strip(PADDING) == href for _, value in values)


def _mentions(document: object, href: str) -> bool:
    if not isinstance(document, TextResponse | Selector):
        return False
    text = document.get() if isinstance(document, Selector) else document.text
    forms = (href, escape(href, quote=False), href.replace("/", "\\/"))
    return isinstance(text, str) and any(form in text for form in forms)
