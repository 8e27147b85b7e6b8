"""Telling whether a link to the page in hand, such as ``#top``, can bring anything new.

It cannot if a plain request takes the page to the callback that has just had it, and the project
counts the two URLs as one. Any other request is left to the dupefilter, as in plain Scrapy.
"""

from collections.abc import Callable
from contextlib import suppress
from inspect import unwrap
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter, RFPDupeFilter
from scrapy.http import Response

from ..compat.engine import dupefilter_of
from ..compat.fingerprints import own_fingerprint
from ..payload import is_deliberate, payload_of
from ..urls.resolving import HASH_ROUTES

#: A CrawlSpider puts these on each request.
_META_OF_A_RULE = frozenset({"rule", "link_text"})
_PACKAGES_THAT_IGNORE_FRAGMENTS = ("scrapy.", "scrapy_redis.", "scrapy_linknorm.")


class Anchors:
    """Judges the requests for empty and anchor-only links."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    def brings_nothing(self, request: Request, page: Response) -> bool:
        """Whether *request*, for such a link of *page*, would only repeat that page."""
        earlier = page.request
        if earlier is None or page.status >= 300 or not _is_plain(request):
            return False
        # The answer to a form, or to a request with data, need not be what the URL gives.
        has_data = any(name is not None for name, _ in payload_of(earlier))
        if has_data or is_deliberate(earlier.method, earlier.body, dont_filter=False):
            return False
        return self._has_same_callback(request, earlier) and not self.tells_apart(request, page)

    def _has_same_callback(self, request: Request, earlier: Request) -> bool:
        if "rule" in request.meta and request.meta["rule"] != earlier.meta.get("rule"):
            return _only_follows(request)
        return self._callback_of(request) == self._callback_of(earlier)

    def _callback_of(self, request: Request) -> object:
        spider = self._crawler.spider
        # Spiders such as CrawlSpider have another default than parse.
        if request.callback is None and spider and type(spider)._parse is Spider._parse:
            return unwrap(spider.parse)
        # Contracts and other decorators wrap it.
        return request.callback and unwrap(request.callback)

    def tells_apart(self, request: Request, page: Response) -> bool:
        """Whether a fingerprinter or dupefilter of the project's own minds the fragment."""
        if request.dont_filter:
            return True
        if not self._crawler.crawling:  # as in a test of one callback
            return False
        fingerprints: list[Callable[[Request], bytes]] = []
        fingerprinter = self._crawler.request_fingerprinter
        if fingerprinter and not getattr(fingerprinter, "hashes_like_scrapy", False):
            fingerprints.append(fingerprinter.fingerprint)
        if dupefilter := dupefilter_of(self._crawler):
            # It is no filter at all. An ordinary anchor would lead to its page for ever.
            if type(dupefilter) is BaseDupeFilter and any(r in request.url for r in HASH_ROUTES):
                return True
            judge: Any = getattr(dupefilter, "request_seen", None)
            if not str(judge.__module__).startswith(_PACKAGES_THAT_IGNORE_FRAGMENTS):
                # Asking it would mark the request as seen.
                return True
            if isinstance(dupefilter, RFPDupeFilter) and (own := own_fingerprint(dupefilter)):
                fingerprints.append(own)
        if not fingerprints:
            return False
        own_fragment = "".join(page.url.partition("#")[1:])
        twin = request.replace(url=request.url.partition("#")[0] + own_fragment)
        # A fingerprinter may remember its answer, and later middlewares still add to the request.
        return any(fingerprint(request.copy()) != fingerprint(twin) for fingerprint in fingerprints)


def _is_plain(request: Request) -> bool:
    return (
        type(request) is Request
        and not (request.cb_kwargs or request.headers or request.cookies)
        and request.meta.keys() <= _META_OF_A_RULE
        and not is_deliberate(request.method, request.body, request.dont_filter)
    )


def _only_follows(request: Request) -> bool:
    """Whether *request* is of a CrawlSpider's rule that has no callback."""
    callback: Any = request.callback
    with suppress(AttributeError, LookupError, TypeError):
        return callback.__self__.rules[request.meta["rule"]].callback is None
    return False
