"""The privates of Scrapy's link extractor.

A crawl stops at start-up without those that :func:`check_extractor` names. Without the others, it
is only slower.
"""

from collections.abc import Callable
from functools import partial
from inspect import signature

from scrapy.linkextractors import lxmlhtml
from scrapy.linkextractors.lxmlhtml import LxmlLinkExtractor

from .versions import require_privates

#: The arguments of today's extractor. A further one may be a filter that only Scrapy knows.
_ARGUMENTS = """self allow deny allow_domains deny_domains restrict_xpaths tags attrs canonicalize
    unique process_value deny_extensions restrict_css strip restrict_text deny_tags deny_attrs"""
HAS_ONLY_KNOWN_FILTERS = set(signature(LxmlLinkExtractor.__init__).parameters) <= set(
    _ARGUMENTS.split()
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


def has_process_value(extractor: LxmlLinkExtractor) -> bool:
    return extractor.link_extractor.process_attr is not getattr(lxmlhtml, "_identity", None)
