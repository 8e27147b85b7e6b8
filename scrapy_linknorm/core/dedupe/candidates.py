"""Working out the keys by which the rule judges a request."""

from hashlib import sha1

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.request import RequestFingerprinterProtocol

from ..meta import AWAITED, exemption, is_opted_out, own_chain
from ..report.reporter import Reporter
from ..urls.domains import Domains
from ..urls.flags import MERGING_FLAGS
from ..urls.keys import exact_key, removals_of
from .fingerprints import with_aliases
from .rule import Candidate


class Candidates:
    """Makes a :class:`Candidate` of each request."""

    def __init__(
        self,
        crawler: Crawler,
        reporter: Reporter,
        fingerprinter: RequestFingerprinterProtocol,
        domains: Domains,
    ) -> None:
        self._domains = domains
        self.merges = not self._domains.in_use.isdisjoint(MERGING_FLAGS)
        #: Merging changes the order of a crawl, and with it the depth at which a page is met.
        self.minds_depth = self.merges and crawler.settings.getint("DEPTH_LIMIT") > 0
        self.fingerprint = fingerprinter.fingerprint
        self._alias = with_aliases(fingerprinter, domains).alias
        if self.merges:
            from .usage import FlagUsage

            self._note_usage = FlagUsage(crawler, reporter).note

    def of(self, request: Request, fingerprint: bytes, depth: int | None = None) -> Candidate:
        meta = request.meta
        flags = self._domains.for_url(request.url)
        if not flags.edits or (meta and exemption(meta)):
            candidate = Candidate(request, fingerprint)
        else:
            alias, steps = self._alias(request, flags)
            self._note_usage(request.url, flags, steps)
            has_params = bool(steps) and any("=" in step.removed for step in steps)
            candidate = Candidate(request, fingerprint, alias, removals_of(steps), has_params)
            if self.minds_depth:
                candidate = candidate._replace(
                    depth=self.depth_of(request) if depth is None else depth,
                    depth_key=sha1(b"depth " + fingerprint).digest(),
                )
        if not meta or not (chain := own_chain(meta)) or is_opted_out(meta):
            return candidate
        url_key = self.url_key(request.url)
        return candidate._replace(
            url_key=url_key,
            is_revisit=url_key in map(self.url_key, chain),
            awaited=frozenset(bytes.fromhex(key) for key, _ in meta.get(AWAITED, ())),
        )

    def depth_of(self, request: Request) -> int:
        return int(request.meta.get("depth", 0)) if self.minds_depth else 0

    def url_key(self, url: str) -> bytes:
        key = exact_key(url, self._domains.for_url(url))
        return sha1(b"url " + key.encode(errors="replace")).digest()
