"""What the base of a response's links is, and whether it is known.

    HTML, XML and other documents have their <base>, or else their URL.
    JSON has none. A browser resolves its links against the page that asked for it.
    What a proxy or rendering service has fetched has none, unless it has an absolute <base>.

The flags json_base_url and page_url_param state what is not known.
"""

from collections.abc import Container
from typing import NamedTuple

from scrapy.http import Response

from ..meta import ORDINARY_SITE
from ..urls.domains import Domains
from ..urls.whatwg import WEB_PREFIXES, join
from ..urls.wrapping import names_another_site, site_of, wrapped_url
from . import document

JSON_BASE_URL, PAGE_URL_PARAM = "json_base_url", "page_url_param"
# A <base> that gives a web URL against this one takes nothing from the page's address.
_NO_ADDRESS = "ftp://unknown.invalid/"


class Base(NamedTuple):
    """What the links of one response are resolved against."""

    #: The page's own URL. That is the response's, unless a service has fetched the page.
    address: str
    #: What the page or a flag has put in the place of the address.
    stated: str | None = None
    #: The flag that would state the base. Until then, only requests are resolved, as in Scrapy.
    missing_flag: str | None = None

    @property
    def url(self) -> str:
        return self.stated or self.address


def base_of(
    response: Response, codec: str, domains: Domains, ordinary_sites: Container[str]
) -> Base:
    """*ordinary_sites* are those from which the crawl has had a page that wraps no other."""
    address = address_of(response, domains)
    is_wrapped = address == response.url and _seems_wrapped(response, domains, ordinary_sites)
    flags = domains.for_url(address)
    declared = None if flags.ignore_base else document.declared_base(response, address, codec)

    if document.is_json(response):
        given = flags.json_base_url
        if is_wrapped and not (given or "").startswith(WEB_PREFIXES):
            return Base(address, declared, PAGE_URL_PARAM)
        if given is None:
            return Base(address, declared, JSON_BASE_URL)
        return Base(address, join(given, address) if given else declared)

    if is_wrapped and not (declared and _has_absolute_base(response, codec)):
        return Base(address, declared, PAGE_URL_PARAM)
    return Base(address, declared)


def address_of(response: Response, domains: Domains) -> str:
    """Return the URL of the page, which the flag page_url_param finds within a service's."""
    if parameter := domains.for_url(response.url).page_url_param:
        return wrapped_url(response.url, parameter, _body_sent(response)) or response.url
    return response.url


def is_a_web_page(response: Response) -> bool:
    """Whether *response* is neither an error, nor data or a file such as robots.txt."""
    is_ok = 200 <= response.status < 300
    return is_ok and document.is_markup(response) and not document.is_json(response)


def wraps_a_url(response: Response) -> bool:
    return names_another_site(response.url, _body_sent(response))


def _seems_wrapped(response: Response, domains: Domains, ordinary_sites: Container[str]) -> bool:
    site = site_of(response.url)
    if site in ordinary_sites or domains.for_url(response.url).page_url_param == "":
        return False
    # Another worker, or the job before its pause, may have had the ordinary page.
    if response.request and response.meta.get(ORDINARY_SITE) == site:
        return False
    return bool(site) and wraps_a_url(response)


def _has_absolute_base(response: Response, codec: str) -> bool:
    return (document.declared_base(response, _NO_ADDRESS, codec) or "").startswith(WEB_PREFIXES)


def _body_sent(response: Response) -> bytes:
    """A middleware that gives the response the page's own URL has unwrapped it already."""
    request = response.request
    return request.body if request and request.url == response.url else b""
