"""The add-on, which enables every component."""

import logging
from importlib.util import find_spec
from typing import Self

from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares import redirect
from scrapy.dupefilters import RFPDupeFilter
from scrapy.exceptions import NotConfigured
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.misc import load_object

from .core.compat.refusals import refusing
from .core.fingerprinter import LinkNormFingerprinter
from .core.plugin import Plugin
from .core.settings import is_enabled, read_names

logger = logging.getLogger(__name__)

_SPIDER_ORDER = 1100
_OF_ITEMS = ("LINKNORM_ITEM_KEY", "LINKNORM_ITEM_IGNORE")
#: The extension of each feature, and the settings that have it loaded. Their order is the one in
#: which they may skip a request. With a job directory, two of them have files to look after.
_FEATURES = {
    "linklog.log.LinkLog": ("LINKNORM_LINK_LOG",),
    "history.feature.History": (
        "LINKNORM_HISTORY",
        "LINKNORM_RECRAWL_AFTER",
        "LINKNORM_RUN",
        "JOBDIR",
    ),
    "pruning.feature.Pruning": ("LINKNORM_PRUNE",),
    "advice.feature.Advice": (
        "LINKNORM_ADVICE",
        "LINKNORM_ADVICE_PROBES",
        "LINKNORM_LEARN",
        "JOBDIR",
    ),
}
#: What the package exports from features, and the module of each.
FEATURE_NAMES = {
    "AssetExtractor": "extractors.assets",
    "HistoryPolicy": "history.httpcache",
    "SitemapSpider": "extractors.sitemap",
}


class Addon:
    """Turns the plugin on. Enable it with ``ADDONS = {"scrapy_linknorm.Addon": 600}``."""

    def update_settings(self, settings: BaseSettings) -> None:
        with refusing():
            if not is_enabled(settings):
                raise NotConfigured
            _add_features(settings)
            for name in _OF_ITEMS:
                read_names(settings, name)
        downloader, spider = settings["DOWNLOADER_MIDDLEWARES"], settings["SPIDER_MIDDLEWARES"]
        _add(downloader, "scrapy_linknorm.LinkNormDownloaderMiddleware", 10)
        _add(spider, "scrapy_linknorm.LinkNormSpiderMiddleware", _SPIDER_ORDER)
        if (order := _last_own_order(spider)) < _SPIDER_ORDER:
            _add(spider, "scrapy_linknorm.core.middlewares.LateDropMiddleware", order - 1)
        settings["EXTENSIONS"].setdefault("scrapy_linknorm.addon.AfterAddons", 0)

        fingerprinter = settings["REQUEST_FINGERPRINTER_CLASS"]
        if not _is_a(fingerprinter, LinkNormFingerprinter):
            settings.set("LINKNORM_WRAPPED_FINGERPRINTER_CLASS", fingerprinter, "addon")
            _override(settings, "REQUEST_FINGERPRINTER_CLASS", "LinkNormFingerprinter")

        dupefilter = settings["DUPEFILTER_CLASS"]
        if load_object(dupefilter) is RFPDupeFilter:
            _override(settings, "DUPEFILTER_CLASS", "LinkNormDupeFilter")
        else:
            logger.info("The configured dupefilter, %s, stays in place", dupefilter)


class AfterAddons:
    """Replaces those of Scrapy's redirect middlewares that all the add-ons have left in place.

    It is an extension since those are built after the last add-on, and before the middlewares.
    """

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        for name in ("RedirectMiddleware", "MetaRefreshMiddleware"):
            subclass = f"scrapy_linknorm.core.redirects.{name}"
            _stand_in(crawler.settings, getattr(redirect, name), subclass)
        Plugin.of(crawler).known_settings.update(_OF_ITEMS, *_FEATURES.values())
        return cls()


def _add_features(settings: BaseSettings) -> None:
    for order, (extension, names) in enumerate(_FEATURES.items()):
        folder = extension.partition(".")[0]
        given = [name for name in names if settings.get(name) is not None]
        wanted = [name for name in given if settings[name] and name != "JOBDIR"]
        if given and find_spec(f"scrapy_linknorm.{folder}"):
            settings["EXTENSIONS"].setdefault(f"scrapy_linknorm.{extension}", order)
        elif wanted:
            raise ValueError(f"{wanted[0]} needs the folder {folder}, which this package lacks")


def _add(components: BaseSettings, component: str, order: int) -> None:
    """Add a component, unless the user has placed, disabled or subclassed it."""
    cls = load_object(component)
    if not any(_is_a(present, cls) for present in components):
        components[component] = order


def _last_own_order(middlewares: BaseSettings) -> int:
    """Return the order of the last of the user's spider middlewares that output passes."""
    orders = (
        order
        for name, order in middlewares.items()
        if isinstance(order, int) and not str(name).startswith(("scrapy.", "scrapy_linknorm."))
    )
    return min(orders, default=_SPIDER_ORDER)


def _stand_in(settings: BaseSettings, stock: type, subclass: str) -> None:
    """Put a subclass in the place of one of Scrapy's downloader middlewares, if that is enabled."""
    path = f"{stock.__module__}.{stock.__name__}"
    own = settings["DOWNLOADER_MIDDLEWARES"]
    listed = [*settings["DOWNLOADER_MIDDLEWARES_BASE"].items(), *own.items()]
    entries = [(name, order) for name, order in listed if name in (stock, path)]
    if (
        entries
        and entries[-1][1] is not None
        and not any(_is_a(c, load_object(subclass)) for c in own)
    ):
        for name, _ in entries:
            own.pop(name, None)
            own[name] = None
        own[subclass] = entries[-1][1]


def _override(settings: BaseSettings, name: str, class_name: str) -> None:
    # At the add-on's own priority, a project setting would win without a word.
    priority = max(settings.getpriority(name) or 0, SETTINGS_PRIORITIES["addon"])
    settings.set(name, f"scrapy_linknorm.{class_name}", priority)


def _is_a(component: object, cls: type) -> bool:
    return isinstance(loaded := _loaded(component), type) and issubclass(loaded, cls)


def _loaded(component: object) -> object:
    try:
        return load_object(component) if isinstance(component, str) else component
    except (ImportError, NameError, ValueError):
        return None  # Scrapy reports it later, unless the entry only disables something.
