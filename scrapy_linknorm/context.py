"""What the components of one crawl share."""

import logging
from typing import Self
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from .files import check_replaceable
from .linklog import LinkLog
from .page import Page
from .reporting import Reporter
from .request import PLACEHOLDER, LinkRequest, is_opted_out
from .response import ResponseUpgrader
from .settings import Config
from .urls.flags import MERGING_FLAGS, RESOLVING_FLAGS, SPLITTING_FLAGS


class Context:
    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.config = Config.read(crawler.settings, crawler.spider or crawler.spidercls)
        if self.config.advice:
            check_replaceable(self.config.advice, "LINKNORM_ADVICE")
        path = self.config.link_log
        link_log = LinkLog(path, crawler, self.config.domains) if path else None
        self.reporter = Reporter(crawler, link_log)
        #: The roles that the plugin's components have taken in this crawl.
        self.roles: set[str] = set()
        self.no_page = Page(None, self.config, self.reporter)
        self._pages: WeakKeyDictionary[Response, Page] = WeakKeyDictionary()
        self._upgrader = ResponseUpgrader(self.page)
        crawler.signals.connect(self._warn_of_idle_settings, signals.spider_opened)
        crawler.signals.connect(self._intercept_unresolved, signals.request_scheduled)
        crawler.signals.connect(self.reporter.summarize, signals.spider_closed)

    @classmethod
    def of(cls, crawler: Crawler, role: str) -> Self:
        """Return the crawl's context, which lives exactly as long as its crawler."""
        attributes = vars(crawler)
        if "_linknorm" not in attributes:
            attributes["_linknorm"] = cls(crawler)
        context: Self = attributes["_linknorm"]
        context.roles.add(role)
        return context

    def page(self, response: Response) -> Page:
        """Built on first use, since robots.txt and media never need one."""
        try:
            return self._pages[response]
        except KeyError:
            page = self._pages[response] = Page(response, self.config, self.reporter)
            return page

    def existing_page(self, response: Response) -> Page | None:
        return self._pages.get(response)

    def upgrade(self, response: Response, request: Request | None) -> None:
        if request is None or not is_opted_out(request.meta):
            self._upgrader.upgrade(response)

    def resolved(self, request: LinkRequest, page: Page) -> Request | None:
        """Return the plain request that *request* stands for, or None if it is dropped."""
        if request.meta.get("verbatim_url"):
            url = page.verbatim_url(request.href)
        else:
            own_encoding = None if request.encoding == "utf-8" else request.encoding
            url = page.request_url(request.href, own_encoding)
        return request.replace(cls=Request, url=url) if url else None

    def _intercept_unresolved(self, request: Request) -> None:
        # engine.crawl() and the errbacks of failed downloads bypass spider middlewares.
        if isinstance(request, LinkRequest):
            if plain := self.resolved(request, self.no_page):
                assert self.crawler.engine
                self.crawler.engine.crawl(plain)
            raise IgnoreRequest("A LinkRequest is never downloaded itself")
        if request.url == PLACEHOLDER:
            raise IgnoreRequest("This link was dropped")

    def _warn_of_idle_settings(self) -> None:
        settings = self.crawler.settings
        dupefilter = (
            f"the dupefilter, {settings['DUPEFILTER_CLASS']}, cannot apply them. Set "
            "DUPEFILTER_CLASS to scrapy_linknorm.LinkNormDupeFilter, or under scrapy-redis to "
            "scrapy_linknorm.redis.RedisDupeFilter"
        )
        has_dupefilter = "dupefilter" in self.roles
        if not has_dupefilter:
            self._warn_of_flags(MERGING_FLAGS, dupefilter)
        if "fingerprinter" not in self.roles:
            self._warn_of_flags(SPLITTING_FLAGS, "LinkNormFingerprinter is not in use")
        elif not has_dupefilter and "scrapy_redis" in str(settings["DUPEFILTER_CLASS"]):
            self._warn_of_flags(SPLITTING_FLAGS, dupefilter)
        if "spider middleware" not in self.roles:
            if "downloader middleware" not in self.roles:
                self._warn_of_flags(RESOLVING_FLAGS, "neither of the middlewares is enabled")
            if self.config.link_log:
                self._warn("LINKNORM_LINK_LOG is incomplete without LinkNormSpiderMiddleware")
        if self.config.advice and "advisor" not in self.roles:
            self._warn("LINKNORM_ADVICE has no effect without the add-on or AdviceMiddleware")

    def _warn_of_flags(self, flags: tuple[str, ...], problem: str) -> None:
        if idle := sorted(self.config.domains.in_use.intersection(flags)):
            self._warn(
                f"These flags have NO EFFECT: {', '.join(idle)}. They are set, but {problem}"
            )

    def _warn(self, message: str) -> None:
        self.reporter.log(logging.WARNING, "%s.", message)
