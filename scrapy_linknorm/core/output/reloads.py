"""Keeping a page that refreshes to itself, in case fetching it again fails."""

import logging
from uuid import uuid4
from weakref import WeakSet

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError, HttpErrorMiddleware
from scrapy.utils.datatypes import LocalCache

from ..compat.engine import middleware_of
from ..compat.versions import call_hook
from ..meta import RELOAD_OF
from ..report.reporter import Reporter
from ..urls.whatwg import host_of

# A reload that is dropped on its way never collects its page.
_MAX_KEPT = 1000


class Reloads:
    """Has a page that refreshes to itself for as long as its reload is under way."""

    def __init__(self, crawler: Crawler, reporter: Reporter) -> None:
        self._crawler = crawler
        self._reporter = reporter
        self._pages: LocalCache[str, Response] = LocalCache(_MAX_KEPT)
        #: The pages that stand in for a failed reload, and are not to be reloaded again.
        self.final: WeakSet[Response] = WeakSet()

    def keep(self, page: Response, reload: Request) -> None:
        self._pages[reload.meta.setdefault(RELOAD_OF, uuid4().hex)] = page

    def give_up(self, page: Response) -> Response:
        message = (
            "The page %s refreshes to itself, and goes to the spider as it is. A request with "
            "dont_filter follows such a refresh up to REDIRECT_MAX_TIMES. Later pages of this "
            "host are only counted."
        )
        host = host_of(page.url)
        self._reporter.notice("still_refreshing", host, message, page.url, level=logging.INFO)
        return page

    def instead_of(self, request: Request, answer: Response | None) -> Response | None:
        """Return the kept page, if the spider would get nothing of *answer* or of the failure."""
        page = self._pages.pop(request.meta.pop(RELOAD_OF, ""), None)
        if page is None or request.errback or (answer and self._reaches_spider(request, answer)):
            return None
        self.final.add(page)
        return self.give_up(page)

    def _reaches_spider(self, request: Request, answer: Response) -> bool:
        errors = middleware_of(self._crawler, HttpErrorMiddleware)
        try:
            if errors:
                tied = answer.replace(request=request)
                call_hook(errors.process_spider_input, self._crawler, tied)
        except HttpError:
            return False
        return True
