"""Resolve, filter and deduplicate the links of a Scrapy crawl."""

from . import signals
from .addon import Addon
from .dupefilter import LinkNormDupeFilter
from .extractors.assets import AssetExtractor
from .extractors.links import LinkExtractor
from .fingerprinter import LinkNormFingerprinter
from .middlewares import LinkNormDownloaderMiddleware, LinkNormSpiderMiddleware
from .request import LinkRequest
from .sitemap import SitemapSpider
from .urls.keys import canonical_key
from .urls.resolving import classify_href, normalize_page_links, resolve_link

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
    "canonical_key",
    "classify_href",
    "normalize_page_links",
    "resolve_link",
    "signals",
]
