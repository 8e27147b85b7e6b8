"""The rule by which both dupefilters apply merging flags without losing a page.

    A request that is not a redirect hop, and whose alias is known, is a duplicate.
    Otherwise remember its alias, and let its exact fingerprint decide.

A hop is exempt because the spelling that was fetched first may only redirect to it.
"""

from collections.abc import Callable

from scrapy import Request
from scrapy.utils.request import RequestFingerprinterProtocol

from ..context import Context
from ..meta import exemption, own_chain
from ..urls.flags import MERGING_FLAGS
from ..urls.keys import merging_flags, trace_of
from .fingerprinter import LinkNormFingerprinter
from .store import Alias, Known


class DuplicateRule:
    def __init__(self, context: Context, fingerprinter: RequestFingerprinterProtocol) -> None:
        self._reporter = context.reporter
        self._domains = context.config.domains
        self.merges = not self._domains.in_use.isdisjoint(MERGING_FLAGS)
        if not isinstance(fingerprinter, LinkNormFingerprinter):
            fingerprinter = LinkNormFingerprinter(fingerprinter, self._domains)
        self._fingerprinter = fingerprinter

    def is_duplicate(
        self, request: Request, ask: Callable[[Request, Alias | None], Known | None]
    ) -> bool:
        alias = self._alias(request) if self.merges else None
        known = ask(request, alias)
        if known is None:
            return False
        if "redirect_urls" in request.meta and own_chain(request.meta):
            self._reporter.count("linknorm/duplicate_redirects")
        elif alias and known.first_trace is not None:
            self._reporter.duplicate(request, merging_flags(known.first_trace, alias.trace))
        else:
            self._reporter.duplicate(request, [])
        return True

    def _alias(self, request: Request) -> Alias | None:
        meta = request.meta
        flags = self._domains.for_url(request.url)
        if not flags.edits or exemption(meta):
            return None
        fingerprint, steps = self._fingerprinter.alias(request, flags)
        return Alias(fingerprint, trace_of(steps), not (meta and own_chain(meta)))
