"""The items that a request carries, which are resolved against the page that sends them."""

import sys
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..compat.items import is_item
from ..meta import CHANGED
from ..pages.registry import Pages
from ..payload import may_name_an_item
from ..walking import walk
from .items import Items

_MAX_VALUES = 300
_MAX_VALUES_OF_THE_SPIDER = 2000


class CarriedItems:
    """Changes only what is evidently an item. The rest is resolved if it is yielded as one."""

    def __init__(self, crawler: Crawler, pages: Pages, items: Items) -> None:
        self._crawler = crawler
        self._pages = pages
        self._items = items
        self._spiders_objects: WeakKeyDictionary[Response, set[int]] = WeakKeyDictionary()

    def resolve(self, request: Request, response: Response) -> None:
        places = [(request.cb_kwargs, name) for name in request.cb_kwargs]
        if "item" in request.meta:
            places.append((request.meta, "item"))
        for holder, name in places:
            value = holder[name]
            if isinstance(value, str | int) or not self._is_item(name, value, response):
                continue
            holder[name], changes = self._items.rewrite(
                value, response, spare=lambda part: id(part) in self._owned(response)
            )
            earlier = response.meta.get(CHANGED, []) if response.request else []
            # One for each field, to explain an error in the code that gets the item.
            by_field = {change[0]: list(change) for change in (*earlier, *changes)}
            if by_field:
                request.meta[CHANGED] = [*request.meta.get(CHANGED, ()), *by_field.values()]

    def _is_item(self, name: str, value: Any, response: Response) -> bool:
        if not may_name_an_item(name):
            return False
        sample = value[0] if isinstance(value, list | tuple) and value else value
        if "item" in name.lower() or (is_item(sample) and not isinstance(sample, dict)):
            return True
        # A plain dict under any other name has to show that it was scraped here.
        return any(
            field in self._items.fields
            and isinstance(href, str)
            and not href.startswith(("http:", "https:"))
            and self._pages.of(response).contents.has_link(href)
            for field, href in walk([(None, value)], _MAX_VALUES)
        )

    def _owned(self, response: Response) -> set[int]:
        if response not in self._spiders_objects:
            found = walk(self._attributes(), _MAX_VALUES_OF_THE_SPIDER)
            self._spiders_objects[response] = {id(value) for _, value in found}
        return self._spiders_objects[response]

    def _attributes(self) -> Iterator[tuple[object, object]]:
        """Yield what the spider has, and what its classes, their modules and its settings have."""
        crawler = self._crawler
        classes = [c for c in crawler.spidercls.__mro__[:-1] if c.__module__[:7] != "scrapy."]
        modules = [sys.modules[cls.__module__] for cls in classes if cls.__module__ in sys.modules]
        for owner in (crawler.spider, *classes, *modules):
            for name, value in getattr(owner, "__dict__", {}).items():
                if not (name.startswith("__") or name == "settings" or callable(value)):
                    yield name, value
        yield from (entry for entry in crawler.settings.items() if type(entry[1]) is dict)
