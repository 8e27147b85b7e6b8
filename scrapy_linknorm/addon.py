"""The add-on, which enables every component."""

import logging

from scrapy.dupefilters import RFPDupeFilter
from scrapy.exceptions import NotConfigured
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.misc import load_object

from .dedupe.fingerprinter import LinkNormFingerprinter
from .settings import WRAPPED_FINGERPRINTER, is_enabled

logger = logging.getLogger(__name__)


class Addon:
    """Enable with ``ADDONS = {"scrapy_linknorm.Addon": 600}``."""

    def update_settings(self, settings: BaseSettings) -> None:
        if not is_enabled(settings):
            raise NotConfigured
        downloader, spider = settings["DOWNLOADER_MIDDLEWARES"], settings["SPIDER_MIDDLEWARES"]
        _add(downloader, "scrapy_linknorm.LinkNormDownloaderMiddleware", 10)
        _add(spider, "scrapy_linknorm.LinkNormSpiderMiddleware", 1100)
        if settings.get("LINKNORM_ADVICE"):
            _add(downloader, "scrapy_linknorm.advice.AdviceMiddleware", 20)

        fingerprinter = settings["REQUEST_FINGERPRINTER_CLASS"]
        if not _is_a(fingerprinter, LinkNormFingerprinter):
            settings.set(WRAPPED_FINGERPRINTER, fingerprinter, "addon")
            _override(settings, "REQUEST_FINGERPRINTER_CLASS", "LinkNormFingerprinter")

        dupefilter = settings["DUPEFILTER_CLASS"]
        if load_object(dupefilter) is RFPDupeFilter:
            _override(settings, "DUPEFILTER_CLASS", "LinkNormDupeFilter")
        else:
            logger.info("The configured dupefilter, %s, stays in place", dupefilter)


def _add(components: BaseSettings, component: str, order: int) -> None:
    """Add a component, unless the user has placed, disabled or subclassed it."""
    cls = load_object(component)
    if not any(_is_a(present, cls) for present in components):
        components[component] = order


def _override(settings: BaseSettings, name: str, class_name: str) -> None:
    # At the add-on's own priority, a project setting would win without a word.
    priority = max(settings.getpriority(name) or 0, SETTINGS_PRIORITIES["addon"])
    settings.set(name, f"scrapy_linknorm.{class_name}", priority)


def _is_a(component: object, cls: type) -> bool:
    try:
        loaded = load_object(component) if isinstance(component, str) else component
    except (ImportError, NameError, ValueError):
        return False  # Scrapy reports it later, unless the entry only disables something.
    return isinstance(loaded, type) and issubclass(loaded, cls)
