"""The meta refresh of a page."""

import re
from urllib.parse import unquote

from frostwork import MetaRefresh, navigation
from scrapy.http import HtmlResponse, Response

from ..urls.domains import NO_DOMAINS, Domains
from ..urls.whatwg import join
from .base import address_of
from .document import encodings

# Scrapy looks no further, and hands a page whose refresh comes later to the spider.
_SCRAPY_WINDOW = 4096
#: Scrapy's default for the longest delay that is a redirect.
_LONG_DELAY = 100
_ESCAPES = re.compile("(?:%[89A-F][0-9A-F])+")
_LINK = re.compile(r"<a\s", re.IGNORECASE)


def mentions_a_refresh(response: Response) -> bool:
    return isinstance(response, HtmlResponse) and (
        "refresh" in response.text[:_SCRAPY_WINDOW].lower()
    )


def refresh_of(
    response: Response, *, in_noscript: bool = False, domains: Domains = NO_DOMAINS
) -> MetaRefresh | None:
    """Return the refresh that a browser follows. One that names no URL leads to the page itself."""
    if not mentions_a_refresh(response):
        return None
    head = response.text[:_SCRAPY_WINDOW]
    address = address_of(response, domains)
    if domains.for_url(address).ignore_base:
        # The first <base> counts, and an empty one stands for the page's URL.
        head = f'<base href="">{head}'
    data = head.encode(errors="replace")
    refresh = navigation(data, address, "utf-8", scripting=not in_noscript).meta_refresh
    if refresh and address != response.url and refresh.url == address:
        # The service that has fetched the page is to fetch it again.
        return refresh._replace(url=response.url)
    codec = encodings(response)[0]
    if refresh is None or codec == "utf-8":
        return refresh
    # frostwork writes any query in UTF-8, and the standard wants the page's encoding. Escapes
    # that the page or its URL has written out stay as they are.
    written = head + address
    url = _ESCAPES.sub(lambda run: run[0] if run[0] in written else unquote(run[0]), refresh.url)
    return refresh._replace(url=join(url, None, codec) or refresh.url)


def may_be_a_stub(response: Response) -> bool:
    """Whether *response* may only say "Please wait", unlike a page that reloads now and then."""
    refresh = refresh_of(response)
    return refresh is not None and (refresh.delay < _LONG_DELAY or not _LINK.search(response.text))
