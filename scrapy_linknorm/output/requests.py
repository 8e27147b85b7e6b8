"""What happens to each request that a spider yields."""

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from .. import compat
from ..context import Context
from ..meta import Exemption, disown_redirects, exemption
from ..pages.page import Page
from ..request import PLACEHOLDER, LinkRequest
from ..urls.whatwg import WEB_PREFIXES
from .items import Items


class Requests:
    def __init__(self, context: Context) -> None:
        config = context.config
        self._context = context
        self._reporter = context.reporter
        self._items = context.shared(Items)
        self._edits_urls = bool(config.domains.in_use & {"force_https", "max_segment_repeats"})
        handlers = context.crawler.settings.getwithbase("DOWNLOAD_HANDLERS")
        schemes = [*config.schemes, *(name for name, cls in handlers.items() if cls)]
        self._downloadable = tuple(f"{scheme}:" for scheme in schemes)
        context.crawler.signals.connect(self._before_scheduling, signals.request_scheduled)

    def process(self, request: Request, response: Response | None) -> Request | None:
        if request.url == PLACEHOLDER:
            return None
        meta = request.meta
        exempt = exemption(meta)
        if isinstance(request, LinkRequest):
            checked = _resolved(request, self._context.page(response))
        elif not exempt and (self._edits_urls or not request.url.startswith(self._downloadable)):
            checked = self._checked(request, self._context.page(response))
        else:
            checked = request
        if checked is None or exempt is Exemption.OPTED_OUT:
            return checked
        if meta:
            disown_redirects(checked.meta)
        if response is not None:
            self._reporter.count("linknorm/resolved/requests")
            if checked.cb_kwargs or "item" in meta:
                self._resolve_carried_items(checked, response)
            if link_log := self._reporter.link_log:
                hrefs = self._context.page(response).hrefs
                href = hrefs.use(checked.url) if hrefs else checked.url
                depth = response.meta.get("depth", 0) if response.request else 0
                link_log.track(checked, response.url, href, depth + 1)
        return checked

    def finish(self, response: Response | None) -> None:
        """Log the links that were resolved but never yielded, such as those a rule denies."""
        link_log = self._reporter.link_log
        if link_log and response and (page := self._context.existing_page(response)) and page.hrefs:
            for url, href in page.hrefs.take_unused():
                link_log.write(page.url, href, url, "dropped", "not_followed")

    def before_download(self, request: Request) -> None:
        """Catch what inline downloads and stored queues bring past the other checks."""
        if isinstance(request, LinkRequest):
            if plain := _resolved(request, self._context.page(None)):
                # In place, since a new request would be a duplicate of the queued one.
                request.href = plain.url
                compat.set_url(request, plain.url)
                return
        elif request.url != PLACEHOLDER:
            return
        raise IgnoreRequest("This link was dropped: it leads to no document")

    def _before_scheduling(self, request: Request) -> None:
        # engine.crawl() and the errbacks of failed downloads bypass spider middlewares.
        if isinstance(request, LinkRequest):
            if plain := _resolved(request, self._context.page(None)):
                assert self._context.crawler.engine
                self._context.crawler.engine.crawl(plain)
            raise IgnoreRequest("A LinkRequest is never downloaded itself")
        if request.url == PLACEHOLDER:
            raise IgnoreRequest("This link was dropped")

    def _checked(self, request: Request, page: Page) -> Request | None:
        """Check a request that the spider may have built itself."""
        url: str | None = request.url
        if request.url.startswith(WEB_PREFIXES):
            url, reason = page.resolver.apply_flags(request.url)
            if reason:
                page.drop(page.hrefs.use(request.url) if page.hrefs else url, url, reason)
                return None
            if url and url != request.url and page.hrefs:
                page.hrefs.note(url, page.hrefs.use(request.url))
        elif not request.url.startswith(self._downloadable):
            # Request() takes anything with "://" in it, such as "/go?to=http://example.com".
            url = page.request_url(request.url)
        if url is None:
            return None
        return request if url == request.url else request.replace(url=url)

    def _resolve_carried_items(self, request: Request, response: Response) -> None:
        for name, value in request.cb_kwargs.items():
            request.cb_kwargs[name] = self._items.process(value, response, in_place=True)
        if "item" in request.meta:
            request.meta["item"] = self._items.process(
                request.meta["item"], response, in_place=True
            )


def _resolved(request: LinkRequest, page: Page) -> Request | None:
    """Return the plain request that *request* stands for, or None if it is dropped."""
    if exemption(request.meta) is Exemption.VERBATIM:
        url = page.verbatim_url(request.href)
    else:
        own_encoding = None if request.encoding == "utf-8" else request.encoding
        url = page.request_url(request.href, own_encoding)
    return request.replace(cls=Request, url=url) if url else None
