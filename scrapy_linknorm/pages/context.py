"""What the components of one crawl share: its config, its reporter and its pages."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Protocol, Self, TypeVar
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..report.reporter import Reporter
from ..runtime.engine import check_engine, close_spider, is_a_tryout
from ..runtime.refusals import refusing
from ..runtime.requests import check_privates
from ..settings import Config
from .page import Page
from .response import LinkMethods

_Part = TypeVar("_Part")


class Witness(Protocol):
    """Is shown what each callback yields, with its links resolved and less what was dropped."""

    def saw_item(self, response: Response, item: Any) -> None: ...

    def saw_request(self, response: Response, request: Request, is_duplicate: bool) -> None:
        """A request that is not said to be a duplicate may still turn out to be one."""

    def saw_end(self, response: Response) -> None:
        """The callback has ended without an error."""


class Context:
    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.config = Config.read(crawler.settings, crawler.spider or crawler.spidercls)
        if self.config.history and is_a_tryout():
            # A few pages must not pass for a whole run.
            self.config = replace(self.config, history=None, recrawl_after=0)
        self.reporter = Reporter(crawler, self.config)
        self.link_methods = LinkMethods(self.page)
        self.witnesses: list[Witness] = []
        #: May skip a request on its way to the downloader, or return one to queue in its place.
        self.screen: Callable[[Request], Request | None] = lambda request: None
        #: Each adds keys to the advice, a step at a time.
        self.advice_parts: list[Callable[[dict[str, Any]], Iterator[None]]] = []
        self._last_page = self._no_page = Page(None, self.config, self.reporter)
        self._pages: WeakKeyDictionary[Response, Page] = WeakKeyDictionary()
        self._parts: dict[object, Any] = {}
        crawler.signals.connect(self._check_engine, signals.spider_opened)

    @classmethod
    def of(cls, crawler: Crawler, role: str) -> Self:
        """Return the crawl's context, which lives exactly as long as its crawler."""
        attributes = vars(crawler)
        if "_linknorm" not in attributes:
            with refusing():
                check_privates()
                attributes["_linknorm"] = cls(crawler)
        context: Self = attributes["_linknorm"]
        context.reporter.roles.add(role)
        return context

    @classmethod
    def existing(cls, crawler: Crawler) -> Self | None:
        return vars(crawler).get("_linknorm")

    def shared(self, build: Callable[[Self], _Part]) -> _Part:
        """Return the crawl's one instance of a class that several components use."""
        if build not in self._parts:
            self._parts[build] = build(self)
        part: _Part = self._parts[build]
        return part

    def page(self, response: Response | None) -> Page:
        """Built on first use, since robots.txt and media never need one."""
        if response is None:
            return self._no_page
        # Each link of a page asks, and this is quicker than the table.
        if self._last_page.response() is not response:
            if (page := self._pages.get(response)) is None:
                page = self._pages[response] = Page(response, self.config, self.reporter)
            self._last_page = page
        return self._last_page

    def existing_page(self, response: Response) -> Page | None:
        return self._pages.get(response)

    def _check_engine(self) -> None:
        try:
            check_engine(self.crawler)
        except ValueError as error:
            self.reporter.log(logging.ERROR, "The crawl cannot start. %s", error)
            close_spider(self.crawler, "linknorm_unsupported_scrapy")
