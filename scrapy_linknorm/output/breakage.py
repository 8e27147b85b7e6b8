"""Telling the user when their code trips over a value that the plugin has changed."""

import json
import logging
import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from traceback import extract_tb
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..observe.walking import walk
from ..report.reporter import Reporter
from ..runtime.meta import CHANGED
from ..settings import Config
from ..urls.escaping import escape_for_request
from ..urls.masking import quoted
from .fields import REMOVED, Change

_MAX_URLS_REMEMBERED = 10_000
_MAX_ITEMS_REMEMBERED = 1000
_MAX_FIELDS_NAMED = 5
_MAX_VALUES = 1000
# Request takes the colon out of "https://a.examplehttps://a.example/".
_SECOND_BEGINNING = re.compile(r"(?<=.)(https?):?//")
# A scheme, a host or a path; but not the start of a query, of a sentence or of a list.
_PREFIX = re.compile(r"(?=http|.*[./])[^?\s]*[^?\s,;|]")


def glued_urls(text: str) -> Iterator[str]:
    """Yield the absolute URLs that *text* may have been made of, by putting a prefix before them.

    >>> next(glued_urls("http:https://example.com/a"))
    'https://example.com/a'
    """
    for found in _SECOND_BEGINNING.finditer(text):
        prefix, url = text[: found.start()], f"{found[1]}://{text[found.end() :]}"
        if _PREFIX.fullmatch(prefix):
            yield from (url, url.partition("?")[0])


def undoing_setting(changes: Iterable[Change], config: Config) -> str:
    """Return the line for settings.py that would leave these values as they were."""
    changes = list(changes)
    if all(change.new is None for change in changes):
        return "LINKNORM_ITEM_KEEP_JUNK = True"
    fields = {*config.excluded_item_fields, *(change.field for change in changes)}
    return f"LINKNORM_ITEM_FIELDS_EXCLUDE = {json.dumps(sorted(fields))}"


class Breakage:
    def __init__(self, crawler: Crawler, config: Config, reporter: Reporter) -> None:
        self._config = config
        self._reporter = reporter
        self._listeners: list[Callable[[str, list[Change]], None]] = []
        #: Whether any link has been made absolute.
        self.has_urls = False
        self._by_url: OrderedDict[str, Change] = OrderedDict()
        # By the item's id, since an item may hold its response and would keep it alive.
        self._by_item: WeakKeyDictionary[Response, dict[int, list[Change]]] = WeakKeyDictionary()
        crawler.signals.connect(self._item_error, signals.item_error)
        crawler.signals.connect(self._item_dropped, signals.item_dropped)
        crawler.signals.connect(self._spider_error, signals.spider_error)

    def subscribe(self, listener: Callable[[str, list[Change]], None]) -> None:
        """It is told of all "changes", and of the "suspects" behind each error."""
        self._listeners.append(listener)

    def note(self, item: object, changes: list[Change], response: Response) -> None:
        if not changes:
            self._by_item.get(response, {}).pop(id(item), None)
            return
        items = self._by_item.setdefault(response, {})
        items[id(item)] = changes
        if len(items) > _MAX_ITEMS_REMEMBERED:
            del items[next(iter(items))]
        for change in changes:
            if change.new:
                self._remember(change)
        for listener in self._listeners:
            listener("changes", changes)

    def check_url(self, url: str, response: Response | None = None) -> None:
        """Warn if *url* is one that the plugin has made absolute, with a prefix put before it."""
        if not self.has_urls or url.rfind("http") < 1:
            return
        for carried in _carried_changes(response):
            self._remember(carried)
        for glued in glued_urls(url):
            if change := self._by_url.get(escape_for_request(glued) or glued):
                self._reporter.count("linknorm/glued_urls")
                self._warn(f"The URL {quoted(url)} has a prefix before an absolute one", [change])
                return

    def _remember(self, change: Change) -> None:
        if change.new:
            self._by_url[escape_for_request(change.new) or change.new] = change
            self.has_urls = True
        if len(self._by_url) > _MAX_URLS_REMEMBERED:
            self._by_url.popitem(last=False)

    def _changes_to(self, item: object, response: object) -> list[Change]:
        if not isinstance(response, Response):
            return []
        changes = self._by_item.get(response, {}).get(id(item), [])
        if carried := _carried_changes(response):
            names = set(_field_names(item))
            changes = changes + [change for change in carried if change.field in names]
        return changes

    def _item_error(self, item: object, response: object, failure: Any) -> None:
        changes = _suspects(self._changes_to(item, response), failure.value)
        self._warn(f"A pipeline raised {quoted(failure.value)} on an item", changes)

    def _item_dropped(self, item: object, response: object, exception: Exception) -> None:
        # Pipelines drop items for many reasons, so the message has to point at a removed value.
        changes = [c for c in self._changes_to(item, response) if c.new is None]
        named = [change for change in changes if change.field in str(exception)]
        self._warn(f"A pipeline dropped an item with {quoted(exception)}", named)

    def _spider_error(self, response: object, failure: Any) -> None:
        changes = _suspects(_carried_changes(response), failure.value)
        self._warn(f"A callback raised {quoted(failure.value)}, with a carried item", changes)

    def _warn(self, event: str, changes: list[Change]) -> None:
        by_field = {change.field: change for change in reversed(changes)}
        shown = list(by_field.values())[:_MAX_FIELDS_NAMED]
        new = [change for change in shown if self._reporter.is_new("breakage", change.field, 100)]
        for listener in self._listeners if changes else ():
            listener("suspects", changes)
        if new:
            self._reporter.log(
                logging.WARNING,
                "%s. The plugin had changed %s. If your code expects the old value, set %s.",
                event,
                ", and ".join(map(_described, shown)),
                undoing_setting(changes, self._config),
            )


def _carried_changes(response: object) -> list[Change]:
    if not isinstance(response, Response) or response.request is None:
        return []
    return [Change(*entry) for entry in response.meta.get(CHANGED, ())]


def _field_names(item: object) -> Iterator[str]:
    from_items = walk([(None, item)], _MAX_VALUES, with_inert=True)
    return (name for name, _ in from_items if isinstance(name, str))


def _suspects(changes: list[Change], error: BaseException) -> list[Change]:
    """Narrow *changes* down to those that the error or its lines of code point at, if any."""
    if "NoneType" in str(error):
        changes = [change for change in changes if change.new is None] or changes
    lines = (frame.line or "" for frame in extract_tb(error.__traceback__))
    words = set(re.findall(r"\w+", " ".join([str(error), *lines])))
    return [change for change in changes if change.field in words] or changes


def _described(change: Change) -> str:
    field, old = quoted(change.field), quoted(change.old)
    if change.kind == REMOVED:
        return f"the field {field} by removing {old} from its list"
    return f"the field {field} from {old} to {quoted(change.new) if change.new else None}"
