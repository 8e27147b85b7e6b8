"""Resolve, filter and deduplicate the links of a Scrapy crawl."""

import sys

from . import advice, dedupe, dupefilter, fingerprinter, middlewares, signals
from .addon import Addon
from .dupefilter import LinkNormDupeFilter
from .extractors import sitemap
from .extractors.assets import AssetExtractor
from .extractors.links import LinkExtractor
from .extractors.sitemap import SitemapSpider
from .fingerprinter import LinkNormFingerprinter
from .httpcache import HistoryPolicy
from .middlewares import LinkNormDownloaderMiddleware, LinkNormSpiderMiddleware
from .request import LinkRequest
from .testing import callback_output
from .urls.keys import canonical_key
from .urls.resolving import classify_href, normalize_page_links, resolve_link

# Earlier releases had these elsewhere, and the manual or Scrapy's logs gave users their paths.
for _package, _name, _module in (
    (sys.modules[__name__], "sitemap", sitemap),
    (dedupe, "dupefilter", dupefilter),
    (dedupe, "fingerprinter", fingerprinter),
    (advice, "middleware", middlewares),
):
    vars(_package)[_name] = sys.modules[f"{_package.__name__}.{_name}"] = _module
vars(advice)["AdviceMiddleware"] = middlewares.AdviceMiddleware

__all__ = [
    "Addon",
    "AssetExtractor",
    "HistoryPolicy",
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
