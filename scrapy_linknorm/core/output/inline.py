"""The pages that a callback fetches by itself, whose links are not those of its own page."""

from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response

from ..compat.engine import watch_inline_downloads
from ..pages.document import is_markup
from ..pages.page import Page
from ..pages.registry import Pages
from .lenient import response_in_hand

#: For each callback. One that pages through a whole site must not keep it all in memory.
_MAX_KEPT = 100


class _Visited(Response):
    """A page to which a callback has sent its browser. Only its URL is known."""


class InlineDownloads:
    """Knows which responses each running callback has had, besides its own."""

    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._fetched: WeakKeyDictionary[Response, deque[Response]] = WeakKeyDictionary()
        # scrapy-poet can build an item, with its downloads, before the callback begins.
        self._of_no_callback: deque[Response] = deque(maxlen=_MAX_KEPT)

    def watch(self, crawler: Crawler) -> None:
        watch_inline_downloads(crawler, self._download_began)

    def watch_browser(self, response: Response) -> None:
        """scrapy-playwright can hand the callback its browser, which may go on to other pages."""
        browser: Any = response.meta.get("playwright_page") if response.request else None
        if hasattr(browser, "on"):
            fetched = self._fetched_for(response)

            def navigated(frame: Any) -> None:
                if frame.parent_frame is None:
                    fetched.append(_Visited(frame.url))

            browser.on("framenavigated", navigated)

    def pages_of(self, response: Response) -> list[Page]:
        """Return the callback's own page, and then those that it has fetched."""
        return [self._pages.of(one) for one in (response, *self._fetched.get(response, ()))]

    def pages_with(self, href: str, response: Response) -> list[Page]:
        """Return the pages that the callback for *response* may have taken *href* from.

        The list is empty if that may be a page which is no longer kept.
        """
        own, *fetched = pages = self.pages_of(response)
        if not fetched:
            return pages
        found = [page for page in pages if page.contents.has_link(href)]
        # Searching a text is slow. So HTML is searched only as a last resort, the newest first.
        texts = (page for page in reversed(fetched) if not (found and is_markup(page.response())))
        found += list(islice((page for page in texts if page.contents.mentions(href)), 1))
        if own not in found and own.contents.mentions(href):
            found.append(own)
        if found:
            return found + [page for page in fetched if isinstance(page.response(), _Visited)]
        # What no page has, the spider has put together, from any of them.
        return pages if len(fetched) < _MAX_KEPT else []

    def is_on_a_page_of_no_callback(self, href: str) -> bool:
        return any(self._pages.of(one).contents.has_link(href) for one in self._of_no_callback)

    def finish(self, response: Response) -> None:
        self._fetched.pop(response, None)

    def _fetched_for(self, response: Response) -> deque[Response]:
        return self._fetched.setdefault(response, deque(maxlen=_MAX_KEPT))

    def _download_began(self) -> Callable[[Response], None]:
        response = response_in_hand()
        return self._keep_if_a_page if response is None else self._fetched_for(response).append

    def _keep_if_a_page(self, response: Response) -> None:
        """Media pipelines fetch their files in the same way."""
        if isinstance(response, HtmlResponse):
            self._of_no_callback.append(response)
