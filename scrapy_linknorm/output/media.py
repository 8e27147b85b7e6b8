"""Which fields of an item the crawl's media pipelines download."""

from collections.abc import Iterator
from types import CodeType

from scrapy.crawler import Crawler

from ..runtime.engine import pipelines_of


def downloaded_fields(crawler: Crawler) -> frozenset[str]:
    """The result may have more names than that, which does no harm."""
    names: set[str] = set()
    for pipeline in pipelines_of(crawler):
        if method := getattr(pipeline, "get_media_requests", None):
            # An images pipeline has both.
            field = getattr(pipeline, "files_urls_field", "")
            names.add(getattr(pipeline, "images_urls_field", field))
            # A subclass may read a field of its own, and then names it in this method.
            names.update(_names_in(getattr(method, "__code__", None)))
    return frozenset(names)


def _names_in(code: object) -> Iterator[str]:
    if isinstance(code, str):
        yield code
    elif isinstance(code, tuple | CodeType):
        for part in code if isinstance(code, tuple) else (*code.co_consts, *code.co_names):
            yield from _names_in(part)
