"""Noticing a duplicate that carries other data than its twin, and may take an item with it."""

from types import FunctionType

from parsel import Selector
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.datatypes import LocalCache

from ..payload import callback_name, payload_of
from ..report.reporter import Reporter
from ..walking import walk

_MAX_REMEMBERED = 25_000
_MAX_VALUES = 100
_WARNING = (
    "A request for %s was dropped as a duplicate, although it carried other data (%s) than an "
    "earlier one for that page. If the callback %s makes an item of that data, the item is lost: "
    "give such requests dont_filter=True, unless their pages lead back to each other. Later ones "
    "for this callback are only counted."
)


class Payloads:
    """Remembers a hash of each value that the first request for a page carried."""

    def __init__(self, crawler: Crawler, reporter: Reporter) -> None:
        self._crawler = crawler
        self._reporter = reporter
        self._twins: LocalCache[int, tuple[int, ...]] = LocalCache(_MAX_REMEMBERED)

    def accepted(self, request: Request, key: bytes) -> None:
        self._of_the_twin(key, _hashes(request))

    def dropped(self, request: Request, key: bytes) -> None:
        if own := _hashes(request):
            twin = self._of_the_twin(key, own)
            if names := [name for value, name in own.items() if value not in twin]:
                callback = callback_name(request)
                values = request.url, ", ".join(names[:5]), callback
                self._reporter.notice("duplicates_with_data", callback, _WARNING, *values)

    def _of_the_twin(self, key: bytes, own: dict[int, str]) -> tuple[int, ...]:
        """Where the twin is not known, as in another worker's case, this request stands for it."""
        twin = self._twins.get(hash(key))
        if twin is None:
            twin = self._twins[hash(key)] = tuple(own)
        return twin

    def watch_signals(self) -> None:
        """The plugin's dupefilters call the methods above. Of any other, Scrapy's signals tell."""
        self._crawler.signals.connect(self._request_scheduled, signals.request_scheduled)
        self._crawler.signals.connect(self._request_dropped, signals.request_dropped)

    def _request_scheduled(self, request: Request) -> None:
        if not request.dont_filter:
            self.accepted(request, self._fingerprint(request))

    def _request_dropped(self, request: Request) -> None:
        self.dropped(request, self._fingerprint(request))

    def _fingerprint(self, request: Request) -> bytes:
        assert self._crawler.request_fingerprinter
        return self._crawler.request_fingerprinter.fingerprint(request)


def _hashes(request: Request) -> dict[int, str]:
    """Map a hash of each value that *request* carries to that value's name."""
    if not (request.meta or request.cb_kwargs or request.callback):
        return {}
    hashes = {}
    for name, value in payload_of(request):
        parts = walk([(name, value)], _MAX_VALUES, with_inert=True)
        # A function is made anew for each link, so only what it holds counts.
        leaves = [_hash(part) for part in parts if not isinstance(part[1], FunctionType | None)]
        if leaves:
            hashes[hash(tuple(sorted(leaves)))] = (
                "the callback's arguments" if name is None else str(name)
            )
    return hashes


def _hash(part: tuple[object, object]) -> int:
    name, value = part
    try:
        # Containers and plain objects are known by what they hold, which comes after them.
        is_whole = type(value).__hash__ is not object.__hash__ or isinstance(
            value, Selector | Response
        )
        return hash((name, value if is_whole else type(value)))
    except Exception:  # These are the spider's objects.
        return hash(name)
