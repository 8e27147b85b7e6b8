"""For the advice: the items that each kind of URL has brought, and what pruning would save."""

from collections import Counter
from typing import Any

from scrapy import Request
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from ...context import Context
from ...dedupe.holding import Cause
from ...meta import WOULD_BE_PRUNED
from ...urls.masking import as_text
from ...urls.spelling import is_param, spelling_of
from ...urls.whatwg import WEB_PREFIXES
from .policy import MAX_FEATURES, view_of
from .pruning import Pruning

_MAX_ROWS = 50


class PruningPreview(Pruning):
    """Prunes only if LINKNORM_PRUNE is on. Otherwise it counts what it would have held."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._fetches: Counter[str] = Counter()
        self._items: Counter[str] = Counter()
        self._would_skip: Counter[str] = Counter()
        self._items_at_risk = 0
        context.advice_parts.append(self._advice)

    async def open(self) -> None:
        if self._config.prunes:
            await super().open()

    def owns(self, cause: Cause) -> bool:
        return self._config.prunes and super().owns(cause)

    def skips(self, request: Request) -> bool:
        if self._config.prunes:
            return super().skips(request)
        if (cause := self._cause(request)) and not self._is_a_spot_check(cause.group):
            self._would_skip[cause.group] += 1
            request.meta[WOULD_BE_PRUNED] = True
        return False

    def note_download(self, request: Request) -> None:
        super().note_download(request)
        if request.callback is not NO_CALLBACK and request.url.startswith(WEB_PREFIXES):
            kind = _kind(request.url)
            if kind in self._fetches or len(self._fetches) < MAX_FEATURES:
                self._fetches[kind] += 1

    def note_item(self, identity: str, request: Request | None) -> bool:
        is_new = super().note_item(identity, request)
        if is_new and request and request.url.startswith(WEB_PREFIXES):
            if (kind := _kind(request.url)) in self._fetches:
                self._items[kind] += 1
            self._items_at_risk += WOULD_BE_PRUNED in request.meta
        return is_new

    def saw_request(self, response: Response, request: Request, is_duplicate: bool) -> None:
        super().saw_request(response, request, is_duplicate)
        if response.request and WOULD_BE_PRUNED in response.meta:
            request.meta[WOULD_BE_PRUNED] = True

    def _advice(self) -> dict[str, Any]:
        skipped = Counter({c.group: n for c, n in self._holding.counts.items() if self.owns(c)})
        skipped.update({f: n for f, n in self._would_skip.items() if self.policy.is_pruned(f)})
        kinds = self._fetches.most_common(_MAX_ROWS)
        features = (+skipped).most_common(_MAX_ROWS)
        return {
            "kinds": [
                {"kind": as_text(kind), "fetches": n, "items": self._items[kind]}
                for kind, n in kinds
            ],
            "pruning": {
                "is_on": self._config.prunes,
                "fetches": self._fetches.total(),
                "items": self._items.total(),
                "fetches_saved": (+skipped).total(),
                "items_at_risk": self._items_at_risk,
                "features": [{"feature": as_text(f), "fetches_saved": n} for f, n in features],
            },
        }


def _kind(url: str) -> str:
    names = "&".join(sorted(name[1:] for name in spelling_of(url).traits if is_param(name)))
    host, _, path = view_of(url).place.partition("/")
    if names:
        return f"{host}/{path}?{names}"
    # At the top of a site, each page would be a kind of its own.
    return f"{host}/{path}" if "/" in path else f"{host}/*"
