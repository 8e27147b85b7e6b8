"""The rule by which both dupefilters apply merging flags without losing a page.

    A request that is not a redirect hop, and whose alias is known, is a duplicate.
    Otherwise remember its alias, and let its exact fingerprint decide.

A hop is exempt because the spelling that was fetched first may only redirect to it.
"""

from typing import NamedTuple, Protocol
from zlib import crc32

from scrapy import Request
from scrapy.utils.request import RequestFingerprinterProtocol

from .context import Context
from .fingerprinter import LinkNormFingerprinter
from .redirects import own_chain
from .request import is_opted_out
from .urls.flags import MERGING_FLAGS
from .urls.keys import Step


class Alias(NamedTuple):
    fingerprint: bytes
    #: How this request's URL differs from its key. Kept only to name the flag behind a merge.
    spelling: str
    #: Whether a known alias makes this request a duplicate.
    decides: bool


class Store(Protocol):
    def claim(self, request: Request, alias: Alias | None) -> bool | str:
        """In one atomic step, stop at a known alias that decides, or else record both.

        Return whether the exact fingerprint was known. If only the alias was, and it decides,
        return the spelling that it was first recorded with.
        """


class DuplicateRule:
    def __init__(self, context: Context, fingerprinter: RequestFingerprinterProtocol) -> None:
        self._reporter = context.reporter
        self._domains = context.config.domains
        self.merges = not self._domains.in_use.isdisjoint(MERGING_FLAGS)
        if not isinstance(fingerprinter, LinkNormFingerprinter):
            fingerprinter = LinkNormFingerprinter(fingerprinter, self._domains)
        self._fingerprinter = fingerprinter

    def is_duplicate(self, request: Request, store: Store) -> bool:
        alias = self._alias(request) if self.merges else None
        known = store.claim(request, alias)
        if known is False:
            return False
        if "redirect_urls" in request.meta and own_chain(request.meta):
            self._reporter.count("linknorm/duplicate_redirects")
        elif alias and known is not True:
            self._reporter.duplicate(request, merging_flags(known, alias.spelling))
        else:
            self._reporter.duplicate(request, [])
        return True

    def _alias(self, request: Request) -> Alias | None:
        meta = request.meta
        flags = self._domains.for_url(request.url)
        if not flags.edits or (meta and (is_opted_out(meta) or meta.get("verbatim_url"))):
            return None
        fingerprint, steps = self._fingerprinter.alias(request, flags)
        return Alias(fingerprint, spelling_of(steps), not (meta and own_chain(meta)))


def spelling_of(steps: list[Step]) -> str:
    """Sum up what each flag removed from a URL, as ``<flag's number>:<checksum>,...``."""
    return ",".join(
        [f"{MERGING_FLAGS.index(step.flag)}:{crc32(step.removed.encode()):x}" for step in steps]
    )


def merging_flags(one_spelling: str, other_spelling: str) -> list[str]:
    """Return the flags that removed different things from two URLs with one key."""
    differences = set(one_spelling.split(",")) ^ set(other_spelling.split(","))
    numbers = {int(entry.partition(":")[0]) for entry in differences if entry}
    return [MERGING_FLAGS[number] for number in sorted(numbers)]
