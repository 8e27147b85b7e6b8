"""A drop-in for Scrapy's sitemap spider."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any, Self

from scrapy import Request, signals, spiders
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings.default_settings import DOWNLOAD_MAXSIZE
from scrapy.spiders.sitemap import iterloc
from scrapy.utils.gz import gzip_magic_number

from ..core.compat.refusals import refusing
from ..core.compat.versions import require_privates
from ..core.meta import own_chain
from ..core.pages.page import Page
from ..core.pages.response import page_of
from ..core.urls.masking import masked, quoted
from .sitemap_formats import BASES, UNUSABLE, Entries, read_sitemap, robots_sitemaps

#: Five times what sitemaps.org allows.
_MAX_BYTES = 250 * 1024 * 1024
_NOT_THERE = [404, 410]
_UNUSABLE = "The sitemap %s has an entry that leads to no page: %s. Later ones are only counted."


class SitemapSpider(spiders.SitemapSpider):
    """Resolves each ``<loc>`` against the sitemap's final URL, and drops only the junk ones.

    Rules and ``sitemap_filter`` see absolute URLs.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        with refusing():
            require_privates(spiders.SitemapSpider, "_parse_sitemap", "_get_sitemap_body")
            require_privates(self, "_cbs", "_follow")

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider._accept_missing_robots, signals.response_received)
        return spider

    def _accept_missing_robots(self, response: Response, request: Request) -> None:
        """A robots.txt that is not there names no sitemap either."""
        is_ours = request.callback == self._parse_sitemap and not request.errback
        if response.status in _NOT_THERE and is_ours and _asked_for_robots(response):
            request.meta["handle_httpstatus_list"] = _NOT_THERE

    def _parse_robots(self, response: Response) -> Iterable[Request]:
        page = page_of(response)
        urls = _resolved(robots_sitemaps(response.body), page)
        if not urls:
            urls = [page.header_resolver.join("/sitemap.xml") or ""]
            self.logger.warning(
                "%s names no sitemap, so %s is tried", masked(str(response)), quoted(urls[0])
            )
        return [Request(url, self._parse_sitemap) for url in urls]

    def _parse_sitemap(self, response: Response) -> Iterable[Request]:
        page = page_of(response)
        if response.url.endswith("/robots.txt"):
            yield from self._parse_robots(response)
            return
        try:
            sitemap = read_sitemap(self._body(response))
        except ValueError as error:
            # Many sites redirect a request for a file that they lack to their start page.
            if _asked_for_robots(response):
                yield from self._parse_robots(response)
            else:
                self._warn(response, error)
            return
        resolved = _ResolvedSitemap(sitemap, page, self.sitemap_alternate_links)
        if sitemap.type == "robots":
            yield from (Request(entry["loc"], self._parse_sitemap) for entry in resolved)
            return
        rules = self._cbs
        if sitemap.type == "sitemapindex":
            rules = [(pattern, self._parse_sitemap) for pattern in self._follow]
        for url in iterloc(self.sitemap_filter(resolved), self.sitemap_alternate_links):
            for pattern, callback in rules:
                if pattern.search(url):
                    yield Request(url, callback)
                    break
        if resolved.error:
            self._warn(response, resolved.error)

    def _body(self, response: Response) -> bytes:
        limit = self._size_limit(response)
        is_packed = gzip_magic_number(response)
        limited = Request(response.url, meta={"download_maxsize": limit})
        plain = Response(response.url, body=response.body, request=limited)
        try:
            # Scrapy takes the body of an XmlResponse as it is, packed or not.
            body = self._get_sitemap_body(plain if is_packed else response)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"it cannot be unpacked: {error}") from None
        if (body is None and is_packed) or 0 < limit < len(body or response.body):
            raise ValueError(
                f"it has more than the limit of {limit:,} bytes, which DOWNLOAD_MAXSIZE changes"
            )
        return response.body if body is None else body

    def _size_limit(self, response: Response) -> int:
        """Scrapy's own limit counts only if somebody has chosen it."""
        chosen = getattr(self, "_max_size", DOWNLOAD_MAXSIZE)
        limit = _MAX_BYTES if chosen == DOWNLOAD_MAXSIZE else chosen
        return int(response.meta.get("download_maxsize", limit) if response.request else limit)

    def _warn(self, response: Response, cause: Exception) -> None:
        message = "Ignoring invalid sitemap, or the rest of it: %s, since %s"
        self.logger.warning(message, masked(str(response)), cause)


class _ResolvedSitemap:
    """Has the ``type`` of Scrapy's ``Sitemap`` too, which a ``sitemap_filter`` may read."""

    def __init__(self, sitemap: Entries, page: Page, follows_alternates: bool) -> None:
        self._follows_alternates = follows_alternates
        self.type, self._entries = sitemap
        self._page = page
        #: Why the entries ended early.
        self.error: ValueError | None = None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        try:
            for entry in self._entries:
                if url := self._url(entry):
                    yield entry | {"loc": url}
                else:
                    sitemap, text = self._page.url or "", entry.get(UNUSABLE, entry.get("loc"))
                    self._page.notice("unusable_sitemap_entries", sitemap, _UNUSABLE, sitemap, text)
        except ValueError as error:
            self.error = error

    def _url(self, entry: dict[str, Any]) -> str | None:
        if "loc" not in entry:
            return None
        url = _request_url(entry["loc"], self._page, entry.pop(BASES, ()))
        if self._follows_alternates and "alternate" in entry:
            entry["alternate"] = _resolved(entry["alternate"], self._page)
            # A junk <loc> must not take its alternates with it.
            if not url and entry["alternate"]:
                url = entry["alternate"].pop(0)
        return url


def _asked_for_robots(response: Response) -> bool:
    earlier = own_chain(response.meta) if response.request else ()
    return any(url.partition("?")[0].endswith("/robots.txt") for url in (*earlier, response.url))


def _resolved(hrefs: Iterable[str], page: Page) -> list[str]:
    return [url for href in hrefs if (url := _request_url(href, page))]


def _request_url(href: str, page: Page, bases: tuple[str, ...] = ()) -> str | None:
    # The protocol prescribes UTF-8, whatever the server declares.
    return page.request_url(
        href, page.resolver_under(bases, "utf-8") if bases else page.resolver_in("utf-8")
    )
