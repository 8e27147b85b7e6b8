"""Scrapy's two redirect middlewares, made to go where a browser goes.

Both hand Scrapy an absolute URL and leave the rest to it, such as which headers a hop may keep.
"""

from typing import Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares import redirect
from scrapy.dupefilters import BaseDupeFilter
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from .compat.engine import dupefilter_of
from .compat.requests import known_refresh, sees_a_reload
from .compat.versions import call_hook
from .dedupe.filtering import Deduplicating
from .meta import FILTERED, SEND_AS, disown, exemption, is_opted_out, own_chain, was_scheduled
from .pages.refresh import mentions_a_refresh, refresh_of
from .plugin import Plugin
from .urls.escaping import escape_for_request
from .urls.redirects import is_loop, location_target
from .urls.whatwg import WEB_PREFIXES

_TAGS_THAT_BROWSERS_IGNORE = frozenset({"noscript", "script", "template"})


class _BrowserHops(redirect.BaseRedirectMiddleware):
    _plugin: Plugin

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = super().from_crawler(crawler)
        middleware._plugin = Plugin.of(crawler)
        return middleware

    def _by_scrapy(self, request: Request, response: Response) -> Request | Response:
        method = super().process_response  # type: ignore[misc]
        result: Request | Response = call_hook(method, self._plugin.crawler, request, response)
        return result

    def _aimed(self, hop: Request, target: str) -> Request:
        hop.meta.pop(SEND_AS, None)
        escaped = escape_for_request(target)
        if exemption(hop.meta) or not escaped:
            return hop
        if hop.url != escaped:
            hop = hop.replace(url=escaped)
        # The site has refused the URL as Scrapy escapes it.
        if escaped != target and escaped in own_chain(hop.meta):
            hop.meta[SEND_AS] = target
        return hop

    def _report_if_loop(self, request: Request, target: str) -> None:
        """For a chain that Scrapy has ended at REDIRECT_MAX_TIMES, which it says only at DEBUG."""
        urls = [*own_chain(request.meta), request.url, target]
        if is_loop(urls):
            self._plugin.reporter.redirect_loop(urls[0], target)


class RedirectMiddleware(_BrowserHops, redirect.RedirectMiddleware):
    """Follows a ``Location`` header as a browser does."""

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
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
        except IgnoreRequest:
            self._report_if_loop(request, target)
            raise
        finally:
            response.headers.setlist("Location", written)
        return self._aimed(result, target) if isinstance(result, Request) else result


class MetaRefreshMiddleware(_BrowserHops, redirect.MetaRefreshMiddleware):
    """Follows a meta refresh as a browser does, and loses no page that refreshes to itself."""

    _ignored_tags: set[str]

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = super().from_crawler(crawler)
        tags = crawler.settings.getlist("METAREFRESH_IGNORE_TAGS")
        middleware._ignored_tags = {tag.lower() for tag in tags}
        return middleware

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        if is_opted_out(request.meta) or self._ignored_tags - _TAGS_THAT_BROWSERS_IGNORE:
            return self._by_scrapy(request, response)
        reloads = self._plugin.reloads
        if not mentions_a_refresh(response) or response in reloads.final:
            return response
        refresh = refresh_of(
            response,
            in_noscript="noscript" not in self._ignored_tags,
            domains=self._plugin.config.domains,
        )
        if refresh is None or not refresh.url.startswith(WEB_PREFIXES):
            return response
        if (url := escape_for_request(refresh.url)) is None:
            return response
        is_reload = _is_same_url(request.url, refresh.url)
        if is_reload and not sees_a_reload(response, self._ignored_tags):
            return response
        try:
            with known_refresh(response, refresh.delay, url):
                result = self._by_scrapy(request, response)
        except IgnoreRequest:
            if is_reload:
                return reloads.give_up(response)
            self._report_if_loop(request, url)
            raise
        if not isinstance(result, Request):
            return response
        hop = self._aimed(result, refresh.url)
        if not is_reload:
            return hop
        if not hop.dont_filter:
            if not _tries_a_cookie(request, response, refresh.delay) and self._is_filtered(hop):
                return reloads.give_up(response)
            # A dupefilter that dropped this hop would lose the page that is in hand.
            hop.dont_filter = hop.meta[FILTERED] = True
        reloads.keep(response, hop)
        return hop

    def _is_filtered(self, reload: Request) -> bool:
        """Whether plain Scrapy would end the chain here, by taking *reload* for a duplicate."""
        if not was_scheduled(reload.meta):
            return False
        as_in_scrapy = reload.copy()
        disown(as_in_scrapy.meta)
        dupefilter = dupefilter_of(self._plugin.crawler)
        if isinstance(dupefilter, Deduplicating):
            return dupefilter.has_seen(as_in_scrapy)
        return isinstance(dupefilter, BaseDupeFilter) and dupefilter.request_seen(as_in_scrapy)


def _is_same_url(requested: str, target: str) -> bool:
    own, other = (escape_for_request(url.partition("#")[0]) for url in (requested, target))
    return own == other


def _tries_a_cookie(request: Request, response: Response, delay: float) -> bool:
    """Whether a page sends the visitor back to itself at once, to see if a new cookie sticks."""
    return delay == 0 and "Set-Cookie" in response.headers and not own_chain(request.meta)
