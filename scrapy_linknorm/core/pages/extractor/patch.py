"""Making Scrapy's own link extractor work as ours does, for the responses of a crawl."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, wraps
from typing import Any

from scrapy.http import TextResponse
from scrapy.link import Link
from scrapy.linkextractors.lxmlhtml import LxmlLinkExtractor

from ...compat.patching import SharedPatch, replace_method
from ..response import equipped_page


def _wrap() -> Callable[[], None]:
    cls = LxmlLinkExtractor
    own_extract_links, own_link_allowed = cls.extract_links, cls._link_allowed

    @wraps(own_extract_links)
    def extract_links(self: LxmlLinkExtractor, response: TextResponse) -> list[Link]:
        page = equipped_page(response)
        if page is None or not page.config.wraps_extractor:
            return own_extract_links(self, response)
        links: list[Link] = ours().extract_links(self, response, page)
        return links

    @cache
    def ours() -> Any:
        """Many crawls have no extractor, so ours is loaded on first use."""
        from . import filters, links

        # These two are steps of that method, and act only within it.
        def _extract_links(self: LxmlLinkExtractor, *args: Any, **kwargs: Any) -> list[Link]:
            return links.links_of_part(self, *args, **kwargs)

        def _link_allowed(self: LxmlLinkExtractor, link: Link) -> bool:
            allowed = filters.link_allowed if links.finder_of(self) else own_link_allowed
            return allowed(self, link)

        for step in (_extract_links, _link_allowed):
            undoing.callback(replace_method(cls, step.__name__, step))
        return links

    undoing = ExitStack()
    undoing.callback(replace_method(cls, "extract_links", extract_links))
    return undoing.close


EXTRACTOR_PATCH = SharedPatch(_wrap)
