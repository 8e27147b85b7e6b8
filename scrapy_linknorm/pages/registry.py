"""The pages of one crawl."""

from functools import cache, partial
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.http import Response

from ..report.reporter import Reporter
from ..runtime.meta import is_opted_out
from ..settings import Config
from .page import Page
from .response import equipped_class


class Pages:
    def __init__(self, config: Config, reporter: Reporter) -> None:
        self._config = config
        self._reporter = reporter
        self._equipped_class = cache(partial(equipped_class, page_lookup=self.of))
        self._last = self._no_page = Page(None, config, reporter)
        self._pages: WeakKeyDictionary[Response, Page] = WeakKeyDictionary()
        self.existing = self._pages.get

    def equip(self, response: Response, request: Request | None) -> None:
        if request is None or not is_opted_out(request.meta):
            base: type = getattr(response, "_linknorm_base", type(response))
            response.__class__ = self._equipped_class(base)

    def of(self, response: Response | None) -> Page:
        """Built on first use, since robots.txt and media never need one."""
        if response is None:
            return self._no_page
        # Each link of a page asks, and this is quicker than the table.
        if self._last.response() is not response:
            if (page := self._pages.get(response)) is None:
                page = self._pages[response] = Page(response, self._config, self._reporter)
            self._last = page
        return self._last
