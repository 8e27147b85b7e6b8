"""Applying the filters of a link extractor: hosts are judged here, and the rest by Scrapy."""

from typing import Any

from scrapy.link import Link
from scrapy.linkextractors.lxmlhtml import LxmlLinkExtractor

from ...compat.extractors import HAS_ONLY_KNOWN_FILTERS
from ...compat.patching import unpatched
from ...urls import hosts
from ...urls.whatwg import join

_MAX_EXTENSION_LENGTH = 100


class _OtherFilters:
    """Stands for an extractor, less the filters that were applied already."""

    allow_domains = deny_domains = ()

    def __init__(self, extractor: LxmlLinkExtractor, has_extension: bool = True) -> None:
        self._extractor = extractor
        self.deny_extensions = extractor.deny_extensions if has_extension else ()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._extractor, name)


def matches(extractor: LxmlLinkExtractor, url: str) -> bool:
    others: Any = _OtherFilters(extractor)
    is_allowed = hosts.is_allowed(join(url) or url, extractor.allow_domains, extractor.deny_domains)
    return is_allowed and LxmlLinkExtractor.matches(others, url)


def link_allowed(extractor: LxmlLinkExtractor, link: Link) -> bool:
    url, allowed, denied = link.url, extractor.allow_domains, extractor.deny_domains
    if (allowed or denied) and not hosts.is_allowed(url, allowed, denied):
        return False
    scrapys = unpatched(LxmlLinkExtractor._link_allowed)
    has_extension = _may_have_extension(url, extractor.deny_extensions)
    has_patterns = extractor.allow_res or extractor.deny_res or extractor.restrict_text
    # Scrapy parses the URL even where no filter is set, which doubles the cost of a link.
    is_known = HAS_ONLY_KNOWN_FILTERS and scrapys.__module__ == LxmlLinkExtractor.__module__
    if is_known and not (has_extension or has_patterns):
        return True
    # Scrapy allows four schemes, and LINKNORM_SCHEMES has judged the others.
    if not url.startswith(("http:", "https:", "ftp:", "file:")):
        link = Link(f"http:{url.partition(':')[2]}", link.text)
    return bool(scrapys(_OtherFilters(extractor, has_extension), link))


def _may_have_extension(url: str, extensions: set[str]) -> bool:
    """Scrapy tries its hundred extensions one by one, which takes longer than all the rest."""
    path = url.partition("#")[0].partition("?")[0]
    name = path.rpartition("/")[2]
    if "." not in name:
        return False
    name = name.partition(";")[0].lower()
    dot = name.find(".", -_MAX_EXTENSION_LENGTH)
    while dot >= 0:
        if name[dot:] in extensions:
            return True
        dot = name.find(".", dot + 1)
    return False
