"""Making Scrapy's own link extractor work as ours does, for the responses of a crawl."""

from collections.abc import Callable
from functools import cache, wraps

from scrapy import signals
from scrapy.http import TextResponse
from scrapy.link import Link
from scrapy.linkextractors.lxmlhtml import LxmlLinkExtractor

from .. import compat
from ..context import Context
from ..pages.response import equipped_page
from ..patching import SharedPatch, replace_method
from ..refusals import refusing
from .links import LinkExtractor, view_of


@cache
def _with_ours_as_a_base(cls: type[LxmlLinkExtractor]) -> type[LinkExtractor]:
    """Return a class in which the overrides of *cls* come first, and reach ours by ``super()``."""
    if cls is LxmlLinkExtractor:
        return LinkExtractor
    return cls if issubclass(cls, LinkExtractor) else type(cls.__name__, (cls, LinkExtractor), {})


def _wrap() -> Callable[[], None]:
    original = LxmlLinkExtractor.extract_links

    @wraps(original)
    def extract_links(self: LxmlLinkExtractor, response: TextResponse) -> list[Link]:
        page = equipped_page(response)
        if page is None or not page.config.wraps_extractor:
            return original(self, response)
        view = view_of(self, _with_ours_as_a_base(self.__class__))  # type: ignore[arg-type]
        return LinkExtractor.extract_links(view, response)

    return replace_method(LxmlLinkExtractor, "extract_links", extract_links)


_PATCH = SharedPatch(_wrap)


class ExtractorWrapper:
    def __init__(self, context: Context) -> None:
        self._is_wanted = context.config.wraps_extractor
        if self._is_wanted:
            with refusing():
                compat.check_extractor(LxmlLinkExtractor())
        context.crawler.signals.connect(self.begin, signals.spider_opened)
        context.crawler.signals.connect(self.end, signals.spider_closed)

    def begin(self) -> None:
        if self._is_wanted:
            _PATCH.acquire(self)

    def end(self) -> None:
        _PATCH.release(self)
