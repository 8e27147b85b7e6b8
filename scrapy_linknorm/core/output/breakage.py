"""Telling the user when their code trips over a value that the plugin has changed."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.datatypes import LocalCache

from ..meta import CHANGED
from ..report.reporter import Reporter
from ..settings import Config
from ..urls.escaping import escape_for_request
from .fields import Change

_MAX_REMEMBERED = 5000
_MAX_FIELDS_NAMED = 5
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
    """Remembers the latest changes, to name them when a pipeline or a callback fails."""

    def __init__(self, crawler: Crawler, config: Config, reporter: Reporter) -> None:
        self._config = config
        self._reporter = reporter
        #: Each is told of all "changes", and of the "suspects" behind each error.
        self.listeners: list[Callable[[str, list[Change]], None]] = []
        #: Whether any link has been made absolute.
        self.has_urls = False
        self._by_url: LocalCache[str, Change] = LocalCache(_MAX_REMEMBERED)
        # By id, since an item may hold its response and would keep it alive.
        self._by_item: LocalCache[int, list[Change]] = LocalCache(_MAX_REMEMBERED)
        crawler.signals.connect(self._item_error, signals.item_error)
        crawler.signals.connect(self._item_dropped, signals.item_dropped)
        crawler.signals.connect(self._spider_error, signals.spider_error)

    def note(self, item: object, changes: list[Change]) -> None:
        self._by_item.pop(id(item), None)
        if changes:
            self._by_item[id(item)] = changes
            self._remember(changes)
            for listener in self.listeners:
                listener("changes", changes)

    def check_url(self, url: str, response: Response | None = None) -> None:
        """Warn if *url* is one that the plugin has made absolute, with a prefix put before it."""
        if not self.has_urls or url.rfind("http") < 1:
            return
        self._remember(_carried_changes(response))
        for glued in glued_urls(url):
            if change := self._by_url.get(escape_for_request(glued) or glued):
                self._reporter.count("linknorm/glued_urls")
                self._warn("The URL %s has a prefix before an absolute one", url, [change])
                return

    def _remember(self, changes: list[Change]) -> None:
        for change in changes:
            if change.new:
                self._by_url[escape_for_request(change.new) or change.new] = change
                self.has_urls = True

    def _item_error(self, item: object, response: object, failure: Any) -> None:
        changes = self._by_item.get(id(item), []) + _carried_changes(response)
        self._warn("A pipeline raised %s on an item", failure.value, changes)

    def _item_dropped(self, item: object, response: object, exception: Exception) -> None:
        # Pipelines drop items for many reasons, so the message has to point at a removed value.
        changes = self._by_item.get(id(item), []) + _carried_changes(response)
        named = [one for one in changes if one.new is None and one.field in str(exception)]
        self._warn("A pipeline dropped an item with %s", exception, named)

    def _spider_error(self, response: object, failure: Any) -> None:
        changes = _carried_changes(response)
        self._warn("A callback raised %s, with a carried item", failure.value, changes)

    def _warn(self, event: str, culprit: object, changes: list[Change]) -> None:
        if not changes:
            return
        if "NoneType" in str(culprit):
            changes = [change for change in changes if change.new is None] or changes
        for listener in self.listeners:
            listener("suspects", changes)
        shown = list({change.field: change for change in changes}.values())[:_MAX_FIELDS_NAMED]
        setting = undoing_setting(changes, self._config).replace("%", "%%")
        message = f"{event}. The plugin had changed "
        message += ", and ".join(["the field %s from %s to %s"] * len(shown))
        message += f". If your code expects the old value, set {setting}."
        self._reporter.notice("", "", message, culprit, *(v for one in shown for v in one[:3]))


def _carried_changes(response: object) -> list[Change]:
    if not isinstance(response, Response) or response.request is None:
        return []
    return [Change(*entry) for entry in response.meta.get(CHANGED, ())]
