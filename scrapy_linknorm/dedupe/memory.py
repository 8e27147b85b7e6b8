"""Fingerprints in Scrapy's own set, and aliases beside them."""

from collections.abc import Callable

from scrapy import Request
from scrapy.dupefilters import RFPDupeFilter

from .. import compat
from .store import Alias, Known

_SAME = Known()


class MemoryStore:
    def __init__(
        self,
        dupefilter: RFPDupeFilter,
        exact_check: Callable[[Request], bool],
        aliases: dict[bytes, str],
    ) -> None:
        self.aliases = aliases
        self._fingerprint = (
            compat.own_fingerprint(dupefilter) or dupefilter.fingerprinter.fingerprint
        )
        self._holds = compat.fingerprint_lookup(dupefilter)
        self._exact_check = exact_check

    def look(self, request: Request, alias: Alias | None) -> Known | None:
        """Return what is sure to make *request* a duplicate, and record nothing."""
        if alias is None:
            return _SAME if self._holds(self._fingerprint(request)) else None
        first = self.aliases.get(alias.fingerprint) if alias.decides else None
        if first is None:
            return None
        return _SAME if first == alias.trace else self.look(request, None) or Known(first)

    def claim(self, request: Request, alias: Alias | None) -> Known | None:
        if alias:
            if known := self.look(request, alias):
                return known
            self.aliases.setdefault(alias.fingerprint, alias.trace)
        return _SAME if self._exact_check(request) else None
