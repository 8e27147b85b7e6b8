"""Scrapy's two redirect middlewares, made to go where a browser goes.

Both hand Scrapy an absolute URL and leave the rest to it, such as which headers a hop may keep.
"""

from html import escape
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares import redirect
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.utils.response import get_meta_refresh

from . import compat
from .context import Context
from .meta import FILTERED, SEND_AS, exemption, is_opted_out, own_chain
from .pages.page import Page
from .urls.escaping import escape_for_request
from .urls.redirects import is_loop, location_target, refresh_href
from .urls.whatwg import WEB_PREFIXES, join

_SCRAPY_REFRESH_WINDOW = 4096


class _BrowserHops(redirect.BaseRedirectMiddleware):
    _context: Context

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = super().from_crawler(crawler)
        middleware._context = Context.of(crawler, "redirects")
        return middleware

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        # Applied this late, since queues and retries escape a URL again.
        if (url := request.meta.get(SEND_AS)) and escape_for_request(url) == request.url:
            compat.set_url(request, url)

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> None:
        self._mind_retries(request, may_be_retried=True)

    def _mind_retries(self, request: Request, may_be_retried: bool) -> None:
        """A retry sets dont_filter to get past the dupefilter, and its hops would inherit that."""
        if request.meta.pop(FILTERED, False):
            request.dont_filter = False
        if may_be_retried and not request.dont_filter and not is_opted_out(request.meta):
            request.meta[FILTERED] = True

    def _by_scrapy(self, request: Request, response: Response) -> Request | Response:
        method = super().process_response  # type: ignore[misc]
        result: Request | Response = compat.call_hook(
            method, self._context.crawler, request, response
        )
        return result

    def _finished(self, hop: Request, target: str) -> Request:
        chain = own_chain(hop.meta)
        hop.meta.pop(FILTERED, None)
        hop.meta.pop(SEND_AS, None)
        if not exemption(hop.meta) and (escaped := escape_for_request(target)):
            hop = hop if hop.url == escaped else hop.replace(url=escaped)
            # The site has refused the URL as Scrapy escapes it.
            if escaped != target and escaped in chain:
                hop.meta[SEND_AS] = target
        if is_loop([*chain, hop.meta.get(SEND_AS, hop.url)]):
            self._context.reporter.redirect_loop(chain[0], hop.url)
            raise IgnoreRequest("The redirects go round in circles")
        return hop


class RedirectMiddleware(_BrowserHops, redirect.RedirectMiddleware):
    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        self._mind_retries(request, may_be_retried=response.status >= 400)
        if not 300 <= response.status < 400:
            return response
        written = response.headers.getlist("Location")
        target = location_target(written[-1], request.url) if written else None
        if target is None or is_opted_out(request.meta):
            return self._by_scrapy(request, response)
        if not exemption(request.meta):
            response.headers["Location"] = target
        try:
            result = self._by_scrapy(request, response)
        finally:
            response.headers.setlist("Location", written)
        return self._finished(result, target) if isinstance(result, Request) else result


class MetaRefreshMiddleware(_BrowserHops, redirect.MetaRefreshMiddleware):
    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        self._mind_retries(request, may_be_retried=response.status >= 400)
        if is_opted_out(request.meta):
            return self._by_scrapy(request, response)
        if not isinstance(response, HtmlResponse) or not (found := self._refresh(response)):
            return response
        delay, href = found
        page = Page(response, self._context.config, None)
        target = page.resolver.join(href) if href.strip() else None
        if not target or not target.startswith(WEB_PREFIXES):
            return response
        if _is_reload(request, target) and not _tries_a_cookie(request, response, delay):
            return response
        body = f'<meta http-equiv="refresh" content="{int(delay)};url={escape(target)}">'
        plain = HtmlResponse(response.url, headers=response.headers, body=body, encoding="utf-8")
        result = self._by_scrapy(request, plain)
        return self._finished(result, target) if isinstance(result, Request) else response

    def _refresh(self, response: HtmlResponse) -> tuple[float, str] | None:
        """Return the delay and the raw href of a refresh that Scrapy would see."""
        if "refresh" not in response.text[:_SCRAPY_REFRESH_WINDOW].lower():
            return None
        ignored = self._context.crawler.settings.getlist("METAREFRESH_IGNORE_TAGS")
        delay, url = get_meta_refresh(response, ignore_tags=ignored)
        if delay is None or not url:
            return None
        root: Any = response.selector.root
        for element in root.iter("meta") if hasattr(root, "iter") else ():
            is_ignored = any(parent.tag in ignored for parent in element.iterancestors())
            is_refresh = element.get("http-equiv", "").lower() == "refresh" and not is_ignored
            if is_refresh and (href := refresh_href(element.get("content", ""))) is not None:
                return delay, href
        return delay, url


def _is_reload(request: Request, target: str) -> bool:
    own, other = (escape_for_request(join(url) or url) or url for url in (request.url, target))
    return request.method == "GET" and own.partition("#")[0] == other.partition("#")[0]


def _tries_a_cookie(request: Request, response: Response, delay: float) -> bool:
    """Whether a page sends the visitor back to itself at once, to see if a new cookie sticks."""
    return delay == 0 and "Set-Cookie" in response.headers and not own_chain(request.meta)
