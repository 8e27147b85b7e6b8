"""The request fingerprinter."""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.utils.misc import load_object
from scrapy.utils.request import RequestFingerprinter, RequestFingerprinterProtocol

from .dedupe.fingerprints import Fingerprinter
from .runtime.versions import build_component
from .settings import WRAPPED_FINGERPRINTER, is_enabled
from .wiring.parts import Parts


class LinkNormFingerprinter(Fingerprinter):
    """Wraps the configured fingerprinter, and hands it each URL in the browser's form."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not is_enabled(crawler.settings):
            return cls(_build_wrapped(crawler), enabled=False)
        return cls(_build_wrapped(crawler), Parts.of(crawler, "fingerprinter").config.domains)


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
