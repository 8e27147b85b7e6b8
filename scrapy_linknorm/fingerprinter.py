"""The request fingerprinter: another one, applied to the WHATWG form of the URL."""

from functools import lru_cache
from hashlib import sha1
from json.encoder import encode_basestring_ascii as json_string
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.misc import build_from_crawler, load_object
from scrapy.utils.request import RequestFingerprinter, RequestFingerprinterProtocol

from .context import Context
from .redirects import own_chain
from .request import is_opted_out
from .settings import WRAPPED_FINGERPRINTER, is_enabled
from .urls.canonical import canonical_fragment, canonical_url
from .urls.domains import NO_DOMAINS, Domains
from .urls.escaping import escape_for_request
from .urls.flags import NO_FLAGS, SPLITTING_FLAGS, Flags
from .urls.keys import Step, exact_key, key_with_steps, merged
from .urls.whatwg import WEB_PREFIXES, join

_MAX_CACHED_URL_LENGTH = 2083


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
        self._wrapped = wrapped or RequestFingerprinter()
        self._domains = domains
        self._enabled = enabled
        self._splits = not domains.in_use.isdisjoint(SPLITTING_FLAGS)
        #: Whether fingerprints depend on method, URL and body alone, in the way of _digest.
        self.hashes_like_scrapy = _hashes_like_scrapy(self._wrapped)
        self._ordinary_alias = lru_cache(maxsize=1024)(self._compute_ordinary_alias)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not is_enabled(crawler.settings):
            return cls(_build_wrapped(crawler), enabled=False)
        return cls(_build_wrapped(crawler), Context.of(crawler, "fingerprinter").config.domains)

    def fingerprint(self, request: Request) -> bytes:
        meta = request.meta
        if not self._enabled or (meta and is_opted_out(meta)):
            return self._wrapped.fingerprint(request)
        if not meta:
            return self._at(request.url, request)
        at = self._wrapped_at if meta.get("verbatim_url") else self._at
        fingerprint = at(request.url, request)
        # A hop back to a URL of its own chain must get past the dupefilter and the cached redirect.
        if "redirect_urls" in meta and (
            visits := sum(at(url, request) == fingerprint for url in own_chain(meta))
        ):
            return sha1(b"%b visit %d" % (fingerprint, visits + 1)).digest()
        return fingerprint

    def alias(self, request: Request, flags: Flags) -> tuple[bytes, list[Step]]:
        """Return the fingerprint that *request* shares with its other spellings under *flags*."""
        if self.hashes_like_scrapy:
            if self._is_ordinary(request.url, request):
                return self._ordinary_alias(request.url.partition("#")[0], request.method)
            key, steps = key_with_steps(request.url, flags)
            return _digest(key, request.method, request.body), steps
        # Query order and fragment are left for the wrapped fingerprinter to judge.
        url, steps = merged(canonical_url(request.url, keep_query_order=True), flags)
        url += canonical_fragment(request.url)
        # rewrite_key need not give a URL, and a request needs one.
        if not (join(url) or "").startswith(WEB_PREFIXES):
            url = f"http://key.invalid/{sha1(url.encode(errors='replace')).hexdigest()}"
        return self._foreign_at(url, request, flags), steps

    def _at(self, url: str, request: Request) -> bytes:
        """Return the fingerprint that *request* would have at *url*."""
        if not url.startswith(WEB_PREFIXES):
            return self._wrapped_at(url, request)
        if self.hashes_like_scrapy and self._is_ordinary(url, request):
            return _ordinary_digest(url.partition("#")[0], request.method)
        flags = self._domains.for_url(url) if self._splits else NO_FLAGS
        if not self.hashes_like_scrapy:
            return self._foreign_at(url, request, flags)
        return _digest(exact_key(url, flags), request.method, request.body)

    def _is_ordinary(self, url: str, request: Request) -> bool:
        """Whether only the method and the URL up to its fragment count, and fit a cache."""
        return not (self._splits or request.body) and len(url) <= _MAX_CACHED_URL_LENGTH

    def _compute_ordinary_alias(self, url: str, method: str) -> tuple[bytes, list[Step]]:
        key, steps = merged(_last_canonical_url(url), self._domains.for_url(url))
        return _digest(key, method, b"") if steps else _ordinary_digest(url, method), steps

    def _foreign_at(self, url: str, request: Request, flags: Flags) -> bytes:
        parsed = join(url)
        fingerprint = self._wrapped_at((parsed and escape_for_request(parsed)) or url, request)
        if self._splits and (key := exact_key(url, flags)) != canonical_url(url):
            return sha1(fingerprint + key.encode()).digest()
        return fingerprint

    def _wrapped_at(self, url: str, request: Request) -> bytes:
        if url != request.url:
            request = request.replace(url=url)
        return self._wrapped.fingerprint(request)


def _digest(key: str, method: str, body: bytes) -> bytes:
    """Hash the JSON that Scrapy's fingerprinter would dump for this canonical URL."""
    return sha1(
        f'{{"body": "{body.hex()}", "headers": {{}}, '
        f'"method": {json_string(method)}, "url": {json_string(key)}}}'.encode()
    ).digest()


# A request's alias and its fingerprint are asked for in a row.
_last_canonical_url = lru_cache(maxsize=1)(canonical_url)


@lru_cache(maxsize=1024)
def _ordinary_digest(url: str, method: str) -> bytes:
    return _digest(_last_canonical_url(url), method, b"")


def _hashes_like_scrapy(fingerprinter: RequestFingerprinterProtocol) -> bool:
    if type(fingerprinter) is not RequestFingerprinter:
        return False
    # Should a release of Scrapy hash differently, it is called like any other fingerprinter.
    sample = Request("https://example.com/?b=%2f&a", method="PUT", body=b"1", headers={"A": "1"})
    return fingerprinter.fingerprint(sample) == _digest(canonical_url(sample.url), "PUT", b"1")


def _build_wrapped(crawler: Crawler) -> RequestFingerprinterProtocol | None:
    # The wrapped one may in turn name this class as its fallback, which must end there.
    path = crawler.settings.get(WRAPPED_FINGERPRINTER)
    if not path or vars(crawler).get("_linknorm_is_wrapping"):
        return None
    vars(crawler)["_linknorm_is_wrapping"] = True
    try:
        wrapped: RequestFingerprinterProtocol = build_from_crawler(load_object(path), crawler)
    finally:
        del vars(crawler)["_linknorm_is_wrapping"]
    return wrapped
