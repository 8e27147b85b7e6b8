"""Resolve, filter and deduplicate the links of a Scrapy crawl."""

import sys

from . import signals
from .addon import Addon
from .dedupe.dupefilter import LinkNormDupeFilter
from .dedupe.fingerprinter import LinkNormFingerprinter
from .extractors.assets import AssetExtractor
from .extractors.links import LinkExtractor
from .extractors.sitemap import SitemapSpider
from .middlewares import LinkNormDownloaderMiddleware, LinkNormSpiderMiddleware
from .request import LinkRequest
from .testing import callback_output
from .urls.keys import canonical_key
from .urls.resolving import classify_href, normalize_page_links, resolve_link

# Release 0.1 had these at the root, and Scrapy's logs gave users their paths to copy.
for _moved in (LinkNormDupeFilter, LinkNormFingerprinter, SitemapSpider):
    _name = _moved.__module__.rpartition(".")[2]
    globals()[_name] = sys.modules[f"{__name__}.{_name}"] = sys.modules[_moved.__module__]

__all__ = [
    "Addon",
    "AssetExtractor",
    "LinkExtractor",
    "LinkNormDownloaderMiddleware",
    "LinkNormDupeFilter",
    "LinkNormFingerprinter",
    "LinkNormSpiderMiddleware",
    "LinkRequest",
    "SitemapSpider",
    "callback_output",
    "canonical_key",
    "classify_href",
    "normalize_page_links",
    "resolve_link",
    "signals",
]
