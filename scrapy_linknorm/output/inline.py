"""The responses that a callback fetches by itself, whose links are not those of its page."""

from collections import deque
from collections.abc import Callable
from weakref import WeakKeyDictionary

from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from ..pages.page import Page
from ..pages.registry import Pages
from ..runtime.engine import watch_inline_downloads
from .lenient import response_in_hand

#: For each callback. One that pages through a whole site must not keep it all in memory.
_MAX_KEPT = 100


class InlineDownloads:
    """Knows which responses each running callback has had, besides its own."""

    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._fetched: WeakKeyDictionary[Response, deque[Response]] = WeakKeyDictionary()
        # scrapy-poet can build an item, with its downloads, before the callback begins.
        self._of_no_callback: deque[Response] = deque(maxlen=_MAX_KEPT)

    def watch(self, crawler: Crawler) -> None:
        watch_inline_downloads(crawler, self._download_began)

    def pages_of(self, response: Response) -> list[Page]:
        """Return the callback's own page, and then those that it has fetched."""
        return [self._pages.of(one) for one in (response, *self._fetched.get(response, ()))]

    def pages_with(self, href: str, response: Response) -> list[Page]:
        """Return the pages that the callback for *response* may have taken *href* from.

        The list is empty if that may be a page which the plugin has not seen.
        """
        pages = self.pages_of(response)
        has_unseen = len(pages) > _MAX_KEPT or _browser_has_left(response)
        if len(pages) == 1 and not has_unseen:
            return pages
        found = [page for page in pages if page.contents.mentions(href)]
        # What no page has, the spider has put together, from any of them.
        return found if found or has_unseen else pages

    def is_on_a_page_of_no_callback(self, href: str) -> bool:
        return any(self._pages.of(one).contents.mentions(href) for one in self._of_no_callback)

    def finish(self, response: Response) -> None:
        self._fetched.pop(response, None)

    def _download_began(self) -> Callable[[Response], None]:
        if (response := response_in_hand()) is None:
            return self._keep_if_a_page
        return self._fetched.setdefault(response, deque(maxlen=_MAX_KEPT)).append

    def _keep_if_a_page(self, response: Response) -> None:
        """Media pipelines fetch their files in the same way."""
        if isinstance(response, HtmlResponse):
            self._of_no_callback.append(response)


def _browser_has_left(response: Response) -> bool:
    """scrapy-playwright can hand the callback its browser, which may go on to other pages."""
    browser = response.meta.get("playwright_page") if response.request else None
    now = str(getattr(browser, "url", response.url))
    return now.partition("#")[0] != response.url.partition("#")[0]
