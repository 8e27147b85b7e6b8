"""Resolve, filter and deduplicate the links of a Scrapy crawl."""

from importlib import import_module
from typing import Any

from . import signals
from .addon import FEATURE_NAMES, Addon
from .core.dupefilter import LinkNormDupeFilter
from .core.fingerprinter import LinkNormFingerprinter
from .core.middlewares import LinkNormDownloaderMiddleware, LinkNormSpiderMiddleware
from .core.pages.extractor.links import LinkExtractor
from .core.urls.keys import canonical_key
from .core.urls.resolving import classify_href, normalize_page_links, resolve_link
from .request import LinkRequest
from .testing import callback_output

__all__ = [
    "Addon",
    "LinkExtractor",
    "LinkNormDownloaderMiddleware",
    "LinkNormDupeFilter",
    "LinkNormFingerprinter",
    "LinkNormSpiderMiddleware",
    "LinkRequest",
    "callback_output",
    "canonical_key",
    "classify_href",
    "normalize_page_links",
    "resolve_link",
    "signals",
    *FEATURE_NAMES,
]


def __getattr__(name: str) -> Any:
    """Import a feature only when one of its names is used."""
    if name not in FEATURE_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{FEATURE_NAMES[name]}"), name)
