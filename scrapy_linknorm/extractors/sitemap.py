"""A drop-in for Scrapy's sitemap spider."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from scrapy import Request, spiders
from scrapy.http import Response
from scrapy.spiders.sitemap import iterloc
from scrapy.utils.sitemap import Sitemap

from ..pages.page import Page
from ..pages.response import page_of

_SITEMAP_LINE = re.compile(r"(?:\A|[\r\n])[ \t]*+sitemap[ \t]*+:([^\r\n]*)", re.IGNORECASE)


class SitemapSpider(spiders.SitemapSpider):
    """Resolves each ``<loc>`` against the sitemap's final URL, and drops only the junk ones.

    Rules and ``sitemap_filter`` see absolute URLs.
    """

    def _parse_sitemap(self, response: Response) -> Iterable[Request]:
        page = page_of(response)
        if response.url.endswith("/robots.txt"):
            hrefs = _SITEMAP_LINE.findall(response.body.decode("utf-8-sig", errors="replace"))
            return [Request(url, self._parse_sitemap) for url in _resolved(hrefs, page)]
        body = self._get_sitemap_body(response)
        sitemap = Sitemap(body) if body else None
        if sitemap is None or sitemap.type not in {"sitemapindex", "urlset"}:
            self.logger.warning("Ignoring invalid sitemap: %s", response)
            return []
        rules = self._cbs
        if sitemap.type == "sitemapindex":
            rules = [(pattern, self._parse_sitemap) for pattern in self._follow]
        entries = self.sitemap_filter(_ResolvedSitemap(sitemap, page, self.sitemap_alternate_links))
        # A list, so that the parsed sitemap is freed while its requests are still waiting.
        return _requests(list(iterloc(entries, self.sitemap_alternate_links)), rules)


class _ResolvedSitemap:
    """Has the ``type`` of Scrapy's ``Sitemap`` too, which a ``sitemap_filter`` may read."""

    def __init__(self, sitemap: Sitemap, page: Page, follows_alternates: bool) -> None:
        self._follows_alternates = follows_alternates
        self.type = sitemap.type
        self._sitemap = sitemap
        self._page = page

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for entry in self._sitemap:
            url = _request_url(entry["loc"], self._page)
            if self._follows_alternates and "alternate" in entry:
                entry["alternate"] = _resolved(entry["alternate"], self._page)
                # A junk <loc> must not take its alternates with it.
                if not url and entry["alternate"]:
                    url = entry["alternate"].pop(0)
            if url:
                yield entry | {"loc": url}


def _resolved(hrefs: Iterable[str], page: Page) -> list[str]:
    return [url for href in hrefs if (url := _request_url(href, page))]


def _request_url(href: str, page: Page) -> str | None:
    # The protocol prescribes UTF-8, whatever the server declares.
    return page.request_url(href, page.resolver_in("utf-8"))


def _requests(urls: list[str], rules: list[tuple[re.Pattern[str], Any]]) -> Iterator[Request]:
    for url in urls:
        for pattern, callback in rules:
            if pattern.search(url):
                yield Request(url, callback)
                break
