"""Keeping a page that refreshes to itself, in case fetching it again fails."""

from collections import OrderedDict
from uuid import uuid4
from weakref import WeakSet

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError, HttpErrorMiddleware

from ..report.reporter import Reporter
from ..runtime.engine import middleware_of
from ..runtime.meta import RELOAD_OF
from ..runtime.versions import call_hook

# A reload that is dropped on its way never collects its page.
_MAX_KEPT = 1000


class Reloads:
    def __init__(self, crawler: Crawler, reporter: Reporter) -> None:
        self._crawler = crawler
        self._reporter = reporter
        self._pages: OrderedDict[str, Response] = OrderedDict()
        #: The pages that stand in for a failed reload, and are not to be reloaded again.
        self.final: WeakSet[Response] = WeakSet()

    def keep(self, page: Response, reload: Request) -> None:
        self._pages[reload.meta.setdefault(RELOAD_OF, uuid4().hex)] = page
        if len(self._pages) > _MAX_KEPT:
            self._pages.popitem(last=False)

    def instead_of(self, request: Request, answer: Response | None) -> Response | None:
        """Return the kept page, if the spider would get nothing of *answer* or of the failure."""
        page = self._pages.pop(request.meta.pop(RELOAD_OF, ""), None)
        if page is None or request.errback or (answer and self._reaches_spider(request, answer)):
            return None
        self._reporter.still_refreshing(page.url)
        self.final.add(page)
        return page

    def _reaches_spider(self, request: Request, answer: Response) -> bool:
        errors = middleware_of(self._crawler, HttpErrorMiddleware)
        try:
            if errors:
                tied = answer.replace(request=request)
                call_hook(errors.process_spider_input, self._crawler, tied)
        except HttpError:
            return False
        return True
