"""The pages of one crawl."""

from weakref import WeakKeyDictionary

from scrapy.http import Response

from ..report.reporter import Reporter
from ..settings import Config
from .page import Page
from .response import LinkMethods


class Pages:
    def __init__(self, config: Config, reporter: Reporter) -> None:
        self._config = config
        self._reporter = reporter
        self.equip = LinkMethods(self.of).equip
        self._last = self._no_page = Page(None, config, reporter)
        self._pages: WeakKeyDictionary[Response, Page] = WeakKeyDictionary()
        self.existing = self._pages.get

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
