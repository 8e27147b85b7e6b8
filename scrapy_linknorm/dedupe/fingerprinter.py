"""The request fingerprinter: another one, applied to the WHATWG form of the URL."""

from hashlib import sha1
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.misc import load_object
from scrapy.utils.request import RequestFingerprinter, RequestFingerprinterProtocol

from ..pages.context import Context
from ..runtime.fingerprints import default_fingerprinter
from ..runtime.meta import Exemption, exemption, own_chain
from ..runtime.versions import build_component
from ..settings import WRAPPED_FINGERPRINTER, is_enabled
from ..urls.domains import NO_DOMAINS, Domains
from ..urls.flags import Flags
from ..urls.keys import Step
from ..urls.whatwg import WEB_PREFIXES
from .hashing import ScrapyHash, at_url, hash_for

# Any dupefilter thus ends a loop of redirects that the spider follows itself.
_MAX_VISITS = 100


class LinkNormFingerprinter:
    """Gives one fingerprint to URLs that the standards call equal, and to any query order.

    Flags that merge URLs are not applied here: the HTTP cache and the media pipelines use
    fingerprints too, and must keep ``/a`` and ``/a/`` apart.
    """

    def __init__(
        self,
        wrapped: RequestFingerprinterProtocol | None = None,
        domains: Domains = NO_DOMAINS,
        *,
        enabled: bool = True,
    ) -> None:
        self._wrapped = wrapped or default_fingerprinter()
        self._enabled = enabled
        self._hash = hash_for(self._wrapped, domains)
        #: Whether fingerprints depend on method, URL and body alone.
        self.hashes_like_scrapy = isinstance(self._hash, ScrapyHash)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not is_enabled(crawler.settings):
            return cls(_build_wrapped(crawler), enabled=False)
        return cls(_build_wrapped(crawler), Context.of(crawler, "fingerprinter").config.domains)

    def fingerprint(self, request: Request) -> bytes:
        meta = request.meta
        exempt = exemption(meta) if meta else None
        if not self._enabled or exempt is Exemption.OPTED_OUT:
            return self._wrapped.fingerprint(request)
        fingerprint = self._at(request.url, request, exempt)
        # A hop back to a URL of its own chain must get past the dupefilter and the cached redirect.
        if meta and (
            visits := sum(self._at(url, request, exempt) == fingerprint for url in own_chain(meta))
        ):
            return sha1(b"%b visit %d" % (fingerprint, min(visits + 1, _MAX_VISITS))).digest()
        return fingerprint

    def alias(self, request: Request, flags: Flags) -> tuple[bytes, list[Step]]:
        """Return the fingerprint that *request* shares with its other spellings under *flags*."""
        return self._hash.alias(request, flags)

    def _at(self, url: str, request: Request, exempt: Exemption | None) -> bytes:
        """Return the fingerprint that *request* would have at *url*."""
        if exempt or not url.startswith(WEB_PREFIXES):
            return self._wrapped.fingerprint(at_url(url, request))
        return self._hash.fingerprint(url, request)


def _build_wrapped(crawler: Crawler) -> RequestFingerprinterProtocol:
    # The wrapped one may in turn name this class as its fallback, which must end there.
    path = crawler.settings.get(WRAPPED_FINGERPRINTER)
    if not path or vars(crawler).get("_linknorm_is_wrapping"):
        return RequestFingerprinter(crawler)
    vars(crawler)["_linknorm_is_wrapping"] = True
    try:
        wrapped: RequestFingerprinterProtocol = build_component(load_object(path), crawler)
    finally:
        del vars(crawler)["_linknorm_is_wrapping"]
    return wrapped
