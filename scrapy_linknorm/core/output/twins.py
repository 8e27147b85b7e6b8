"""Keeping a yielded item in step with the copy of it that has the resolved links.

The pipelines get a copy, because the spider may go on to use the link as it was. But in plain
Scrapy both have one object, so that the spider sees the id that a pipeline gives its item.
"""

from contextlib import suppress
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.datatypes import LocalCache

from ..compat.engine import requests_in_progress
from ..compat.items import fields_of
from ..payload import payload_of
from ..walking import walk

_MAX_REMEMBERED = 1000
_MAX_VALUES_CARRIED = 300
_MISSING = object()


class Twin:
    """An item of the spider's and its copy, with the fields that each had when last in step."""

    def __init__(self, original: Any, copy: Any) -> None:
        self.original, self.copy = original, copy
        self._of_original, self._of_copy = dict(fields_of(original)), dict(fields_of(copy))

    def update_original(self) -> None:
        _pass_on(self.copy, self._of_copy, self.original, self._of_original)

    def update_copy(self) -> None:
        _pass_on(self.original, self._of_original, self.copy, self._of_copy)


def _pass_on(source: Any, source_had: dict[Any, Any], target: Any, had: dict[Any, Any]) -> None:
    """Make each change of *source* in *target* too, unless that has changed the field itself."""
    fields, targets = fields_of(source), fields_of(target)
    for name in [*fields, *(source_had.keys() - fields.keys())]:
        value = fields.get(name, _MISSING)
        if value is source_had.get(name, _MISSING):
            continue
        source_had[name] = value
        if targets.get(name, _MISSING) is had.get(name, _MISSING):
            with suppress(Exception):  # An item's class may refuse a change in any way.
                if value is _MISSING:
                    del targets[name]
                else:
                    targets[name] = value
                had[name] = value


class Twins:
    """Passes what the pipelines do to a copy on to the spider's item, and the other way round."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        #: By the request whose callback has yielded them, and by the id of the outermost copy.
        self._in_pipelines: dict[Request | None, dict[int, list[Twin]]] = {}
        #: By the id of the original.
        self._of_callback: dict[Request | None, LocalCache[int, Twin]] = {}
        self._carried: LocalCache[int, Twin] = LocalCache(_MAX_REMEMBERED)
        #: Listening costs each item some time, so it begins with the first copy.
        self.are_in_use = False

    def add(self, copy: object, twins: list[Twin], response: Response) -> None:
        """Take in the *copy* of a yielded item, and the *twins* of all the items within it."""
        if not self.are_in_use:
            self.are_in_use = True
            for signal in (signals.item_scraped, signals.item_dropped, signals.item_error):
                self._crawler.signals.connect(self._item_left_pipelines, signal)
        self._in_pipelines.setdefault(response.request, {})[id(copy)] = twins
        known = self._of_callback.setdefault(response.request, LocalCache(_MAX_REMEMBERED))
        known.update((id(twin.original), twin) for twin in twins)

    def send(self, request: Request, response: Response) -> None:
        """Remember the yielded items that *request* carries, since its callback may add to them."""
        if known := self._of_callback.get(response.request):
            for _, value in walk(payload_of(request), _MAX_VALUES_CARRIED):
                if twin := known.get(id(value)):
                    self._carried[id(value)] = twin

    def before_callback(self) -> None:
        """A slow pipeline may still have an item to which an earlier one has given its id."""
        in_progress = requests_in_progress(self._crawler) if self._in_pipelines else ()
        for request, items in list(self._in_pipelines.items()):
            for twins in items.values():
                for twin in twins:
                    twin.update_original()
            # No signal names a copy that a pipeline or a middleware has replaced.
            if request not in in_progress:
                del self._in_pipelines[request]
                self._of_callback.pop(request, None)

    def before_queueing(self, request: Request) -> None:
        """A queue on disk stores what the request carries as it is now."""
        for twin in self._carried_by(request):
            twin.update_original()

    def after_callback(self, response: Response) -> None:
        """A pipeline may have kept the copy of an item that this callback has gone on with."""
        for twin in self._carried_by(response.request):
            twin.update_copy()

    def _carried_by(self, request: Request | None) -> list[Twin]:
        if not (self._carried and request):
            return []
        values = walk(payload_of(request), _MAX_VALUES_CARRIED)
        return [self._carried[id(value)] for _, value in values if id(value) in self._carried]

    def _item_left_pipelines(self, item: object, response: object) -> None:
        items = self._in_pipelines.get(getattr(response, "request", None), {})
        for twin in items.pop(id(item), ()):
            twin.update_original()
