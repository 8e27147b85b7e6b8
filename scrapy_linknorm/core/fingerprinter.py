"""The request fingerprinter."""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.utils.misc import load_object
from scrapy.utils.request import RequestFingerprinter, RequestFingerprinterProtocol

from .compat.versions import build_component
from .dedupe.fingerprints import Fingerprinter
from .plugin import Plugin
from .settings import is_enabled
from .urls.flags import SPLITTING_FLAGS


class LinkNormFingerprinter(Fingerprinter):
    """Wraps the configured fingerprinter, and hands it each URL in the browser's form."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not is_enabled(crawler.settings):
            return cls(_build_wrapped(crawler), enabled=False)
        plugin = Plugin.of(crawler)
        # The dupefilter of scrapy-redis has fingerprints of its own.
        if not str(crawler.settings["DUPEFILTER_CLASS"]).startswith("scrapy_redis"):
            plugin.applied_flags.update(SPLITTING_FLAGS)
        return cls(_build_wrapped(crawler), plugin.config.domains)


def _build_wrapped(crawler: Crawler) -> RequestFingerprinterProtocol:
    # The wrapped one may in turn name this class as its fallback, which must end there.
    path = crawler.settings.get("LINKNORM_WRAPPED_FINGERPRINTER_CLASS")
    if not path or vars(crawler).get("_linknorm_is_wrapping"):
        return RequestFingerprinter(crawler)
    vars(crawler)["_linknorm_is_wrapping"] = True
    try:
        wrapped: RequestFingerprinterProtocol = build_component(load_object(path), crawler)
    finally:
        del vars(crawler)["_linknorm_is_wrapping"]
    return wrapped
