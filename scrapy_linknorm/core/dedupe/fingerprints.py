"""The request fingerprinter: another one, applied to the WHATWG form of the URL."""

from hashlib import sha1

from scrapy import Request
from scrapy.utils.request import RequestFingerprinterProtocol

from ..compat.fingerprints import default_fingerprinter
from ..meta import Exemption, exemption, own_chain
from ..urls.domains import NO_DOMAINS, Domains
from ..urls.flags import Flags
from ..urls.keys import Step
from ..urls.whatwg import WEB_PREFIXES
from .hashing import ScrapyHash, at_url, hash_for

# Any dupefilter thus ends a loop of redirects that the spider follows itself.
_MAX_VISITS = 100


class Fingerprinter:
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
        self._domains = domains
        self._hash = hash_for(self._wrapped, domains)
        #: Whether fingerprints depend on method, URL and body alone.
        self.hashes_like_scrapy = (
            isinstance(self._hash, ScrapyHash)
            and type(self).fingerprint is Fingerprinter.fingerprint
        )

    def fingerprint(self, request: Request) -> bytes:
        meta, url = request.meta, request.url
        if not meta and self._enabled and url.startswith(WEB_PREFIXES):
            return self._hash.fingerprint(url, request)
        exempt = exemption(meta)
        if not self._enabled or exempt is Exemption.OPTED_OUT:
            return self._wrapped.fingerprint(request)
        fingerprint = self._at(url, request, exempt)
        # A hop back to a URL of its own chain must get past the dupefilter and the cached redirect.
        chain = own_chain(meta)
        if visits := chain and sum(self._at(one, request, exempt) == fingerprint for one in chain):
            return sha1(b"%b visit %d" % (fingerprint, min(visits + 1, _MAX_VISITS))).digest()
        return fingerprint

    def alias(self, request: Request, flags: Flags) -> tuple[bytes, list[Step]]:
        """Return the fingerprint that *request* shares with its other spellings under *flags*."""
        return self._hash.alias(request, flags)

    def page_key(self, request: Request) -> str:
        """Return the key under which a history knows the page."""
        if exemption(request.meta):
            return self.fingerprint(request).hex()
        return self.alias(request, self._domains.for_url(request.url))[0].hex()

    def _at(self, url: str, request: Request, exempt: Exemption | None) -> bytes:
        """Return the fingerprint that *request* would have at *url*."""
        if exempt or not url.startswith(WEB_PREFIXES):
            return self._wrapped.fingerprint(at_url(url, request))
        return self._hash.fingerprint(url, request)


def with_aliases(fingerprinter: RequestFingerprinterProtocol, domains: Domains) -> Fingerprinter:
    """A project may have the plugin's other components without its fingerprinter."""
    if isinstance(fingerprinter, Fingerprinter):
        return fingerprinter
    return Fingerprinter(fingerprinter, domains)
