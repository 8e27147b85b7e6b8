"""The two ways to hash a request at a web URL: Scrapy's, written out, and a wrapped one's."""

from collections.abc import Callable
from functools import lru_cache
from hashlib import sha1
from json.encoder import encode_basestring_ascii as json_string

from scrapy import Request
from scrapy.utils.request import RequestFingerprinter, RequestFingerprinterProtocol

from ..urls.canonical import canonical_fragment, canonical_url
from ..urls.domains import Domains
from ..urls.escaping import escape_for_request
from ..urls.flags import SPLITTING_FLAGS, Flags
from ..urls.keys import Step, canonical_form, exact_key, key_with_steps, merged
from ..urls.whatwg import WEB_PREFIXES, join

_MAX_CACHED_URL_LENGTH = 2083

#: Takes the key, the method and the body.
_Digest = Callable[[str, str, bytes], bytes]


class ScrapyHash:
    """Gives the bytes of Scrapy's own fingerprinter, which reads method, URL and body alone."""

    def __init__(self, digest: _Digest, domains: Domains) -> None:
        self._digest = digest
        self._domains = domains
        self._splits = not domains.in_use.isdisjoint(SPLITTING_FLAGS)
        self._cached_alias = lru_cache(maxsize=1024)(self._bodiless_alias)

    def fingerprint(self, url: str, request: Request) -> bytes:
        if self._splits or request.body or len(url) > _MAX_CACHED_URL_LENGTH:
            key = exact_key(url, self._domains.for_url(url))
            return self._digest(key, request.method, request.body)
        return _cached_digest(self._digest, url.partition("#")[0], request.method)

    def alias(self, request: Request, flags: Flags) -> tuple[bytes, list[Step]]:
        if self._splits or request.body or len(request.url) > _MAX_CACHED_URL_LENGTH:
            key, steps = key_with_steps(request.url, flags)
            return self._digest(key, request.method, request.body), steps
        return self._cached_alias(request.url.partition("#")[0], request.method)

    def _bodiless_alias(self, url: str, method: str) -> tuple[bytes, list[Step]]:
        key, steps = merged(_last_canonical_url(url), self._domains.for_url(url))
        if steps:
            return self._digest(key, method, b""), steps
        return _cached_digest(self._digest, url, method), steps


class WrappedHash:
    """Hands another fingerprinter the WHATWG form of the URL, and lets it judge the rest."""

    def __init__(self, wrapped: RequestFingerprinterProtocol, domains: Domains) -> None:
        self._wrapped = wrapped
        self._domains = domains
        self._splits = not domains.in_use.isdisjoint(SPLITTING_FLAGS)

    def fingerprint(self, url: str, request: Request) -> bytes:
        return self._under(self._domains.for_url(url), url, request)

    def alias(self, request: Request, flags: Flags) -> tuple[bytes, list[Step]]:
        # Query order and fragment are left for the wrapped fingerprinter to judge.
        url, steps = merged(canonical_form(request.url, flags, keep_query_order=True), flags)
        url += canonical_fragment(request.url)
        # rewrite_key need not give a URL, and a request needs one.
        if not (join(url) or "").startswith(WEB_PREFIXES):
            url = f"http://key.invalid/{sha1(url.encode(errors='replace')).hexdigest()}"
        return self._under(flags, url, request), steps

    def _under(self, flags: Flags, url: str, request: Request) -> bytes:
        parsed = join(url)
        fingerprint = self._wrapped.fingerprint(
            at_url((parsed and escape_for_request(parsed)) or url, request)
        )
        if self._splits and (key := exact_key(url, flags)) != canonical_url(url):
            return sha1(fingerprint + key.encode()).digest()
        return fingerprint


def hash_for(wrapped: RequestFingerprinterProtocol, domains: Domains) -> ScrapyHash | WrappedHash:
    if type(wrapped) is RequestFingerprinter:
        # Should a release of Scrapy hash differently, it is called like any other fingerprinter.
        sample = Request("https://example.com/?b=%2f&a", None, "PUT", {"A": "1"}, b"1")
        for digest in (_digest, _digest_2_6):
            if wrapped.fingerprint(sample) == digest(canonical_url(sample.url), "PUT", b"1"):
                return ScrapyHash(digest, domains)
    return WrappedHash(wrapped, domains)


def at_url(url: str, request: Request) -> Request:
    return request if url == request.url else request.replace(url=url)


def _digest(key: str, method: str, body: bytes) -> bytes:
    """Hash the JSON that Scrapy's fingerprinter would dump for this canonical URL."""
    return sha1(
        f'{{"body": "{body.hex()}", "headers": {{}}, '
        f'"method": {json_string(method)}, "url": {json_string(key)}}}'.encode()
    ).digest()


def _digest_2_6(key: str, method: str, body: bytes) -> bytes:
    """Scrapy's hash under REQUEST_FINGERPRINTER_IMPLEMENTATION = "2.6"."""
    return sha1(f"{method}{key}".encode() + body).digest()


# A request's alias and its fingerprint are asked for in a row.
_last_canonical_url = lru_cache(maxsize=1)(canonical_url)


@lru_cache(maxsize=1024)
def _cached_digest(digest: _Digest, url: str, method: str) -> bytes:
    return digest(_last_canonical_url(url), method, b"")
