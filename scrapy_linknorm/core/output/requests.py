"""What happens to each request that a spider yields."""

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from ...request import MARK_OF_A_PLACEHOLDER, PLACEHOLDER, LinkRequest, RawHref, is_unresolved
from ..compat.requests import set_url, with_ajax_escaped
from ..meta import SEND_AS, Exemption, disown, exemption, make_hop, was_scheduled
from ..pages.page import Page
from ..pages.registry import Pages
from ..payload import carries_an_item, payload_of
from ..report.reporter import Reporter
from ..settings import Config
from ..urls.canonical import canonical_url
from ..urls.escaping import escape_for_request
from ..urls.redirects import location_target
from ..urls.resolving import OTHER_SCHEME
from ..urls.stored import Kind, kind_of
from ..urls.whatwg import WEB_PREFIXES
from .breakage import Breakage
from .carried import CarriedItems
from .origins import Origins
from .twins import Twins


class Requests:
    """Resolves or drops each request, and looks after what it carries."""

    def __init__(
        self,
        crawler: Crawler,
        config: Config,
        reporter: Reporter,
        pages: Pages,
        origins: Origins,
        breakage: Breakage,
        carried_items: CarriedItems,
        twins: Twins,
    ) -> None:
        self._crawler = crawler
        self._pages = pages
        self._reporter = reporter
        self._origins = origins
        self._breakage = breakage
        self._carried_items = carried_items
        self._twins = twins
        self._edits_urls = bool(config.domains.in_use & {"force_https", "max_segment_repeats"})
        handlers = crawler.settings.getwithbase("DOWNLOAD_HANDLERS")
        schemes = [*config.schemes, *(name for name, cls in handlers.items() if cls)]
        self._downloadable = tuple(f"{scheme}:" for scheme in schemes)
        crawler.signals.connect(self._before_scheduling, signals.request_scheduled)

    def process(self, request: Request, response: Response | None) -> Request | None:
        url, meta = request.url, request.meta
        if MARK_OF_A_PLACEHOLDER in url or (request.body and _has_only_a_placeholder(request.body)):
            return None
        if self._breakage.has_urls:
            self._breakage.check_url(url, response)
        exempt = exemption(meta) if meta else None
        checked: Request | None = request
        if is_unresolved(request):
            checked = self._resolved(request, response)
        elif not exempt and (self._edits_urls or not url.startswith(WEB_PREFIXES)):
            checked = self._checked(request, self._pages.of(response))
        if checked is None:
            if carries_an_item(request):
                self._pages.of(response).carrier_dropped(url)
            return None
        if exempt is Exemption.OPTED_OUT:
            return checked
        if meta:
            disown(checked.meta)
        if response is not None:
            page = self._pages.of(response)
            if page.links_to_itself and page.drops_as_a_repeat(checked):
                return None
            if checked.body or checked.url.find("http", len("https")) > 0:
                self._pages.vouch_for(checked)
            self._reporter.count("linknorm/resolved/requests")
            if 300 <= response.status < 400 and response.request and _follows(checked, response):
                make_hop(checked.meta, response.meta, response.url, response.status)
            if (meta or checked.cb_kwargs or checked.callback) and payload_of(checked):
                self._send_payload(checked, response)
            if page.hrefs:
                href = page.hrefs.use(checked.url)
                for listener in self._reporter.listeners:
                    listener.request_yielded(checked, response, href)
        return checked

    def finish(self, response: Response) -> None:
        """Report the links that were resolved but never yielded, such as those a rule denies."""
        hrefs = self._pages.of(response).hrefs
        unused = hrefs.take_unused() if hrefs else []
        for listener in self._reporter.listeners:
            for url, href in unused:
                listener.link_settled(response.url, href, url, "dropped", "not_followed")
            listener.page_ended(response)

    def before_download(self, request: Request) -> None:
        """Catch what inline downloads and stored queues bring past the other checks."""
        # Applied this late, since queues and retries escape a URL again.
        if (url := request.meta.get(SEND_AS)) and escape_for_request(url) == request.url:
            set_url(request, url)
        if not was_scheduled(request.meta):
            self._breakage.check_url(request.url)
        if is_unresolved(request):
            if plain := self._resolved(request, None):
                # In place, since a new request would be a duplicate of the queued one.
                set_url(request, plain.url)
                return
        elif request.url != PLACEHOLDER:
            return
        raise IgnoreRequest("This link was dropped: it leads to no document")

    def _before_scheduling(self, request: Request) -> None:
        # engine.crawl() and the errbacks of failed downloads bypass spider middlewares.
        if is_unresolved(request):
            if plain := self._resolved(request, None):
                assert self._crawler.engine
                self._crawler.engine.crawl(plain)
            raise IgnoreRequest("An unresolved request is never downloaded itself")
        if request.url == PLACEHOLDER:
            raise IgnoreRequest("This link was dropped")
        if self._twins.are_in_use:
            self._twins.before_queueing(request)

    def _resolved(self, request: Request, response: Response | None) -> Request | None:
        """Return the request that an unresolved one stands for, or None if it is dropped."""
        page = self._pages.of(response)
        href = request.href if isinstance(request, LinkRequest) else request.url[:]
        if response is not None and isinstance(href, str) and kind_of(href) is not Kind.JUNK:
            origin = self._origins.of(href, response)
            page, href = origin.page or page, origin.url or href
        if is_verbatim := exemption(request.meta) is Exemption.VERBATIM:
            url = page.verbatim_url(href, may_be_this_page=True)
        else:
            encoding = request.encoding
            resolver = (
                page.resolver_for(href) if encoding == "utf-8" else page.resolver_in(encoding)
            )
            url = page.request_url(href, resolver, may_be_this_page=True)
        if url is None:
            return None
        if isinstance(request, LinkRequest):
            return request.replace(cls=Request, url=url)
        # In place, since not every subclass survives replace().
        written = request.url[:]
        set_url(request, url if is_verbatim else with_ajax_escaped(url))
        if not _update_copies(request, written):
            raise ValueError(
                f"Missing scheme in request url: {written!r}. {type(request).__name__} has built "
                "it into other data, so pass it response.urljoin(href)."
            )
        return request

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
        elif page.contents.leads_to_the_disk(request.url):
            page.drop(request.url, request.url, OTHER_SCHEME)
            return None
        elif not request.url.startswith(self._downloadable):
            url = self._url_without_a_handler(request, page)
        if url is None or url == request.url:
            return request if url else None
        moved = request.replace(url=url)
        _update_copies(moved, request.url)
        return moved

    def _url_without_a_handler(self, request: Request, page: Page) -> str | None:
        """Request() takes anything with "://" in it, such as "htps://a" or "/go?to=http://a"."""
        if page.url is None:
            return request.url
        is_a_typo = page.resolver.resolve(request.url)[1] == OTHER_SCHEME
        is_a_typo = is_a_typo and not page.contents.has_url(request.url)
        if is_a_typo and request.errback:
            return request.url
        if is_a_typo:
            message = "Dropped the request for %s: Scrapy has no download handler for its scheme."
            self._reporter.notice("", request.url.partition(":")[0], message, request.url, limit=10)
        return page.request_url(request.url)

    def _send_payload(self, request: Request, response: Response) -> None:
        self._twins.send(request, response)
        self._carried_items.resolve(request, response)
        payload = payload_of(request)
        for _, value in payload:
            # Requests that the spider keeps for later belong to this page too.
            for waiting in value if isinstance(value, list) else (value,):
                if not isinstance(waiting, Request):
                    break
                if type(waiting.url) is RawHref and not self._resolved(waiting, response):
                    set_url(waiting, PLACEHOLDER)
        self._origins.send(request, payload, response)


def _has_only_a_placeholder(body: bytes) -> bool:
    """A body with other URLs besides may be a batch, whose pages would be lost."""
    return MARK_OF_A_PLACEHOLDER.encode() in body and b"http" not in body


def _follows(request: Request, redirect: Response) -> bool:
    header = redirect.headers.get("Location")
    target = header and location_target(header, redirect.url)
    return bool(target) and canonical_url(str(target)) == canonical_url(request.url)


def _update_copies(request: Request, old: str) -> bool:
    if type(request).__module__.startswith("scrapy."):
        return True
    from .subclasses import update_copies_of_url

    return update_copies_of_url(request, old)
