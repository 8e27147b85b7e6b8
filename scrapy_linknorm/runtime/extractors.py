"""The privates of Scrapy's link extractor.

A crawl stops at start-up without those that :func:`check_extractor` names. Without the others, it
is only slower.
"""

from collections.abc import Callable
from functools import cache, partial

from scrapy.linkextractors import lxmlhtml
from scrapy.linkextractors.lxmlhtml import LxmlLinkExtractor

from .versions import require_privates

_NAMES_IN_THE_FILTERS = set(
    """_is_valid_url url allow_res _matches deny_res urlparse allow_domains url_is_from_any_domain
    deny_domains deny_extensions url_has_any_extension restrict_text text""".split()
)


def check_extractor(extractor: LxmlLinkExtractor) -> None:
    require_privates(extractor, "_extract_links", "_process_links", "_link_allowed")
    names = ("_extract_links", "_iter_links", "scan_tag", "scan_attr", "process_attr", "unique")
    require_privates(extractor.link_extractor, *names, "strip")


def listed_names(test: Callable[[str], bool]) -> list[str]:
    """Return the names that an extractor's test for tags or attributes accepts, if known."""
    listed = test.args[0] if isinstance(test, partial) and test.args else None
    if not isinstance(listed, set) or "*" in listed:
        return []
    return sorted(name for name in listed if name and test(name))


@cache
def has_only_known_filters(method: Callable[..., bool]) -> bool:
    """Whether Scrapy's ``_link_allowed`` has no filter but those of today's arguments."""
    code = getattr(method, "__code__", None)
    return code is not None and set(code.co_names) == _NAMES_IN_THE_FILTERS


def has_process_value(extractor: LxmlLinkExtractor) -> bool:
    return extractor.link_extractor.process_attr is not getattr(lxmlhtml, "_identity", None)
