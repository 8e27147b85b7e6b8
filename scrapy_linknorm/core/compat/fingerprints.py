"""The privates of Scrapy's dupefilter. A crawl stops at start-up if its set cannot be read."""

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

from scrapy import Request, version_info
from scrapy.dupefilters import RFPDupeFilter
from scrapy.settings import Settings
from scrapy.utils.request import RequestFingerprinter

from .versions import SAMPLE_URL, unsupported


def check_fingerprints() -> None:
    sample, request = RFPDupeFilter(fingerprinter=default_fingerprinter()), Request(SAMPLE_URL)
    has = fingerprint_lookup(sample)
    sample.request_seen(request)
    if not has(sample.fingerprinter.fingerprint(request)):
        raise unsupported("RFPDupeFilter._fingerprints")


def default_fingerprinter() -> RequestFingerprinter:
    """Outside a crawl, Scrapy 2.11 would warn of its old default, and use it."""
    settings = Settings({"REQUEST_FINGERPRINTER_IMPLEMENTATION": "2.7"})
    crawler: Any = SimpleNamespace(settings=settings)
    return RequestFingerprinter(crawler if version_info < (2, 12) else None)


def fingerprint_lookup(dupefilter: RFPDupeFilter) -> Callable[[bytes], bool]:
    """Return a test for fingerprints that *dupefilter* holds, which adds none."""
    if isinstance(as_bytes := vars(dupefilter).get("_fingerprints"), set):  # since 2.19
        return as_bytes.__contains__
    as_hex = vars(dupefilter).get("fingerprints", ())
    return lambda fingerprint: fingerprint.hex() in as_hex


def take_fingerprints(dupefilter: RFPDupeFilter) -> Iterator[bytes]:
    """Yield the fingerprints that *dupefilter* has read from its job, and leave it with none."""
    attributes = vars(dupefilter)
    stored = attributes.get("_fingerprints", attributes.get("fingerprints"))
    while stored:
        entry = stored.pop()
        yield entry if isinstance(entry, bytes) else fingerprint_bytes(entry)


def own_fingerprint(dupefilter: RFPDupeFilter) -> Callable[[Request], bytes] | None:
    """Return the fingerprint of a subclass that computes its own."""
    cls: Any = type(dupefilter)
    if getattr(cls, "_fingerprint", None) is not getattr(RFPDupeFilter, "_fingerprint", None):
        return partial(cls._fingerprint, dupefilter)
    if cls.request_fingerprint is RFPDupeFilter.request_fingerprint:
        return None
    return lambda request: fingerprint_bytes(dupefilter.request_fingerprint(request))


def fingerprint_bytes(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:  # Before 2.19, any text would do.
        return text.encode()
