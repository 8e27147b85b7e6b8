"""Resolve, filter and deduplicate the links of a Scrapy crawl."""

from importlib import import_module
from typing import Any

from . import signals
from .addon import FEATURE_NAMES, Addon
from .core.dupefilter import LinkNormDupeFilter
from .core.fingerprinter import LinkNormFingerprinter
from .core.middlewares import LinkNormDownloaderMiddleware, LinkNormSpiderMiddleware
from .core.urls.keys import canonical_key
from .core.urls.resolving import classify_href, normalize_page_links, resolve_link
from .request import LinkRequest

_LAZY = FEATURE_NAMES | {
    "LinkExtractor": "core.pages.extractor.links",
    "callback_output": "testing",
}
__all__ = [
    "Addon",
    "LinkNormDownloaderMiddleware",
    "LinkNormDupeFilter",
    "LinkNormFingerprinter",
    "LinkNormSpiderMiddleware",
    "LinkRequest",
    "canonical_key",
    "classify_href",
    "normalize_page_links",
    "resolve_link",
    "signals",
    *_LAZY,
]


def __getattr__(name: str) -> Any:
    """Import what not every crawl needs only when it is used."""
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
