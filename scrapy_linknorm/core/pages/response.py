"""Browser-exact link methods for responses, by way of a swap of their class.

``replace(cls=...)`` breaks some third-party responses and drops the parsed document, and a mixin
base does not fit the layout of every Scrapy version. A subclass with one base and no slots does.
"""

import logging
from collections.abc import Callable, Iterable
from typing import Any, cast

from parsel import Selector, SelectorList
from scrapy import Request
from scrapy.http import Response, TextResponse
from scrapy.link import Link

from ...request import PLACEHOLDER, RawHref
from ..compat.requests import request_for_escaped
from ..meta import Exemption, exemption, is_opted_out
from ..payload import carries_an_item
from ..settings import Config
from ..urls.resolving import Resolver
from .document import encoding_to_follow
from .page import Page

logger = logging.getLogger(__name__)

# Stands for a missing href, which is dropped even where an empty one would be honoured.
_NO_HREF = RawHref()
_FOLLOW = {Response.follow, TextResponse.follow}
_URLJOIN = {Response.urljoin, TextResponse.urljoin}


def equipped_page(response: Response) -> Page | None:
    lookup: Callable[[Response], Page] | None = getattr(response, "_linknorm_page", None)
    return lookup(response) if lookup else None


def page_of(response: Response) -> Page:
    """Return the page of any response, with default settings if no crawl has equipped it."""
    return equipped_page(response) or Page(response, Config())


def equipped_class(base: type[Response], page_lookup: Callable[[Response], Page]) -> type[Response]:
    namespace: dict[str, Any] = {
        "__slots__": (),
        # to_dict() records these names, and they must lead to the real class.
        "__module__": base.__module__,
        "__qualname__": base.__qualname__,
        "__reduce_ex__": _reduce_ex,
        "_linknorm_base": base,
        "_linknorm_page": staticmethod(page_lookup),
    }
    if base.urljoin in _URLJOIN:
        follow = _follow if base.follow in _FOLLOW else _follow_by_own_method
        namespace |= {"urljoin": _urljoin, "follow": follow, "follow_all": _follow_all}
    else:
        logger.warning("%s has its own urljoin, and keeps its own link methods", base.__name__)
    return cast("type[Response]", type(base.__name__, (base,), namespace))


def _reduce_ex(self: Any, protocol: int) -> tuple[Any, ...]:
    _, _, *state = self._linknorm_base.__reduce_ex__(self, max(protocol, 2))
    return object.__new__, (self._linknorm_base,), *state


def _urljoin(self: Any, url: object) -> str:
    return page_of(self).join(url)


def _follow(
    self: Any,
    url: object,
    callback: Any = None,
    method: str = "GET",
    headers: Any = None,
    body: Any = None,
    cookies: Any = None,
    meta: dict[str, Any] | None = None,
    encoding: str | None = None,
    priority: int = 0,
    dont_filter: bool = False,
    errback: Any = None,
    cb_kwargs: Any = None,
    flags: Any = None,
) -> Request:
    page = self._linknorm_page(self)
    href = url if type(url) is str else _href(url, page)
    exempt = exemption(meta) if meta else None
    # request_url() would find the same, three calls further down.
    target = None if exempt or page.hrefs else page.resolver.plain_url(href)
    if target is None:
        if exempt is Exemption.OPTED_OUT:
            target = self._linknorm_base.urljoin(self, href)
        elif exempt:
            target = page.verbatim_url(href, may_be_this_page=href is not _NO_HREF)
        else:
            resolver = _resolver(self, page, href, encoding)
            target = page.request_url(href, resolver, may_be_this_page=href is not _NO_HREF)
    make: Callable[..., Request] = Request if exempt else request_for_escaped
    request = make(
        target or PLACEHOLDER,
        callback,
        method,
        headers,
        body,
        cookies,
        meta,
        encoding or page.request_encoding,
        priority,
        dont_filter,
        errback,
        flags,
        cb_kwargs,
    )
    if target is None and (meta or cb_kwargs) and carries_an_item(request):
        page.carrier_dropped(href)
    return request


def _resolver(response: Response, page: Page, href: object, encoding: str | None) -> Resolver:
    if encoding:
        return page.resolver_in(encoding)
    if page.resolver.codec == "utf-8" or not isinstance(href, str) or href.isascii():
        return page.resolver
    return page.resolver_for(href, encoding_to_follow(response, href))


def _follow_by_own_method(self: Any, url: object, *args: Any, **kwargs: Any) -> Any:
    if not is_opted_out(kwargs.get("meta")):
        page = page_of(self)
        href = _href(url, page)
        resolver = _resolver(self, page, href, kwargs.get("encoding"))
        url = page.request_url(href, resolver, may_be_this_page=href is not _NO_HREF)
    if url is None:
        return Request(PLACEHOLDER)
    return self._linknorm_base.follow(self, url, *args, **kwargs)


def _follow_all(self: Any, urls: Any = None, *args: Any, **kwargs: Any) -> Iterable[Request]:
    if page_of(self).is_xml and (elements := _elements(self, urls, kwargs)) is not None:
        # Scrapy would reduce each to its href, and knows only those of HTML.
        hrefs = [_href(element, page_of(self)) for element in elements]
        urls, kwargs = hrefs, kwargs | {"css": None, "xpath": None}
    if isinstance(urls, Iterable) and not isinstance(urls, SelectorList):
        # One missing href must not end the rest, as follow(None) would.
        urls = (_NO_HREF if url is None else url for url in urls)
    requests = self._linknorm_base.follow_all(self, urls, *args, **kwargs)
    is_repeat = page_of(self).drops_as_a_repeat
    return (one for one in requests if one.url != PLACEHOLDER and not is_repeat(one))


def _elements(response: Any, urls: Any, options: dict[str, Any]) -> list[Selector] | None:
    """Return the selectors that ``follow_all`` was given, less those that hold no link."""
    from .xml import href_of

    css, xpath = options.get("css"), options.get("xpath")
    if sum(given is not None for given in (urls, css, xpath)) != 1:
        return None
    found = response.css(css) if css else response.xpath(xpath) if xpath else urls
    if not isinstance(found, SelectorList):
        return None
    return [one for one in found if isinstance(one.root, str) or href_of(one.root) is not None]


def _href(link: object, page: Page) -> object:
    if link is None:
        raise ValueError("url can't be None")
    if isinstance(link, Link):
        return link.url
    if isinstance(link, SelectorList):
        raise ValueError("SelectorList is not supported")
    if not isinstance(link, Selector):
        return link
    if isinstance(link.root, str):
        return link.root
    from .xml import LINK_TAGS, href_of, local_name

    if page.is_xml and local_name(link.root) in (*LINK_TAGS, "loc"):
        href, resolver = href_of(link.root), page.resolver_at(link.root)
        if href is None or resolver is page.resolver or resolver.resolve(href)[1]:
            return _NO_HREF if href is None else href
        return resolver.join(href)
    if getattr(link.root, "tag", None) not in {"a", "link"}:
        raise ValueError(f"Only <a> and <link> elements are supported; got {link!r}")
    # An <a> without an href is a fault of the page, and must not end the callback.
    return link.root.get("href", _NO_HREF)
