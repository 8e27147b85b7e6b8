"""Noticing that an item lacks a file. A media pipeline passes it on all the same."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from operator import attrgetter
from typing import Any

from scrapy.crawler import Crawler

from ..core.compat.engine import pipelines_of
from ..core.compat.items import fields_of
from ..core.meta import own_chain
from ..core.recent import RecentSet
from .facts import PROBE
from .values import ItemFacts, shortened
from .visit import Visit

_MAX_REMEMBERED = 10_000


class Media:
    """Remembers which downloads of the media pipelines have failed."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        # A pipeline asks for a URL once, and gives later items the same result.
        self._failed = RecentSet(_MAX_REMEMBERED)
        self._has_failures = False

    def note(self, download: Visit) -> bool:
        """Take in a download that is for no callback, and return whether a file has failed."""
        url = next(iter(own_chain(download.meta)), download.facts.url)
        has_arrived = download.response is not None and 200 <= download.response.status < 300
        if has_arrived or PROBE in download.meta or url.endswith("/robots.txt"):
            return False
        self._failed.add(shortened(url))
        self._has_failures = True
        return True

    def names_a_failure(self, items: Iterable[ItemFacts]) -> bool:
        texts = (text for item in items for _, text in item.values)
        return self._has_failures and any(text in self._failed for text in texts)

    def lacks_results(self, item: Any) -> bool:
        """A file may also come and then be refused, or fail to be stored."""
        for urls, results in self._fields:
            with suppress(KeyError, TypeError):
                if len(fields_of(item)[results]) < len(set(fields_of(item)[urls])):
                    return True
        return False

    @cached_property
    def _fields(self) -> list[tuple[str, str]]:
        fields = []
        for pipeline in pipelines_of(self._crawler):
            # An images pipeline has both.
            kind = "images" if hasattr(pipeline, "images_urls_field") else "files"
            with suppress(AttributeError):
                fields.append(attrgetter(f"{kind}_urls_field", f"{kind}_result_field")(pipeline))
        return fields
