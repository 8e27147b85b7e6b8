"""The pages of one crawl."""

from functools import cache, partial
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from ..meta import ORDINARY_SITE, is_opted_out
from ..recent import RecentSet
from ..report.reporter import Reporter
from ..settings import Config
from ..urls.wrapping import site_of
from .anchors import Anchors
from .base import is_a_web_page, wraps_a_url
from .page import Page
from .response import equipped_class

_MAX_SITES = 100_000


class Pages:
    """Has the :class:`Page` of each response, for as long as that lives."""

    def __init__(self, crawler: Crawler, config: Config, reporter: Reporter) -> None:
        self._config = config
        self._reporter = reporter
        self._anchors = Anchors(crawler)
        self._ordinary_sites = RecentSet(_MAX_SITES)
        self._services = RecentSet(_MAX_SITES)
        self._equipped_class = cache(partial(equipped_class, page_lookup=self.of))
        self._last = self._no_page = Page(None, config, reporter)
        self._pages: WeakKeyDictionary[Response, Page] = WeakKeyDictionary()

    def equip(self, response: Response, request: Request | None) -> None:
        if request is None or not is_opted_out(request.meta):
            base: type = getattr(response, "_linknorm_base", type(response))
            response.__class__ = self._equipped_class(base)

    def receive(self, response: Response) -> None:
        """Take in a response on its way to a callback."""
        # Another component may have put a response of its own in the downloader's place.
        self.equip(response, response.request)
        site = site_of(response.url)
        if site in self._ordinary_sites or not is_a_web_page(response):
            return
        if wraps_a_url(response):
            self._services.add(site)
        # A link such as "/" on a page from a service leads to the service's own home page.
        elif site not in self._services or not (response.request and response.meta.get("depth")):
            self._ordinary_sites.add(site)

    def vouch_for(self, request: Request) -> None:
        """Note on a request that holds a URL that its own site is no service, if that is known."""
        if (site := site_of(request.url)) in self._ordinary_sites:
            request.meta[ORDINARY_SITE] = site

    def of(self, response: Response | None) -> Page:
        """Built on first use, since robots.txt and media never need one."""
        if response is None:
            return self._no_page
        # Each link of a page asks, and this is quicker than the table.
        if self._last.response() is not response:
            if (page := self._pages.get(response)) is None:
                page = self._pages[response] = Page(
                    response, self._config, self._reporter, self._anchors, self._ordinary_sites
                )
            self._last = page
        return self._last
