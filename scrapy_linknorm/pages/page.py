"""A response as a source of links: its base, its encoding and the report of what was dropped."""

from collections import deque
from collections.abc import Hashable
from urllib.parse import urljoin

from scrapy.http import HtmlResponse, Response, TextResponse

from ..report.reporter import Reporter
from ..settings import Config
from ..urls.base import find_base
from ..urls.escaping import escape_for_request
from ..urls.resolving import MALFORMED, Resolver
from ..urls.whatwg import PADDING, query_codec


class Page:
    """Holds no reference to *response*, so that it can be cached weakly under it.

    Without a response it stands for the output of ``start``, where only absolute links resolve.
    """

    def __init__(self, response: Response | None, config: Config, reporter: Reporter | None):
        self.url = response.url if response else None
        self.domains = config.domains
        self._schemes = config.schemes
        self._reporter = reporter
        self._places_reported: set[Hashable] = set()
        self._codec, self.request_encoding = _encodings(response)
        self._declared_base = None
        # A spider that follows a redirect to http by hand must not be sent back to https.
        self._may_force_https = not (response and 300 <= response.status < 400)
        if (
            isinstance(response, HtmlResponse)
            and not self.domains.for_url(response.url).ignore_base
        ):
            self._declared_base = find_base(response.text, response.url, self._codec)
            if self._declared_base and reporter:
                reporter.base_changed(response.url, self._declared_base)
        self.resolver = self._resolver(self._codec)
        self.hrefs = Hrefs() if response and reporter and reporter.link_log else None

    def request_url(
        self, href: object, encoding: str | None = None, place: Hashable = None
    ) -> str | None:
        """Return the URL to request for *href*, or report it as dropped and return None.

        A link with a *place* in the document is reported once, however many extractors meet it.
        """
        resolver = self.resolver
        if encoding and query_codec(encoding) != resolver.codec:
            resolver = self._resolver(encoding)
        url, reason = resolver.resolve(href)
        if url and not reason and (escaped := escape_for_request(url)):
            if self.hrefs:
                self.hrefs.offer(escaped, href)
            return escaped
        if place is None or place not in self._places_reported:
            self._places_reported.add(place)
            self.drop(href, url, reason or MALFORMED)
        return None

    def verbatim_url(self, href: object) -> str | None:
        """Like :meth:`request_url`, but joined as Scrapy does it, with nothing escaped."""
        url, reason = self.resolver.resolve(href, to_fetch=False)
        if not reason:
            try:
                return urljoin(self._declared_base or self.url or "", str(href).strip(PADDING))
            except ValueError:
                pass
        self.drop(href, url, reason or MALFORMED)
        return None

    def join(self, href: object) -> str:
        """Return what a browser gives as a link's ``href``: the href itself if it is malformed."""
        if href is not None and not isinstance(href, str):
            return str(href)
        url = self.resolver.join(href or "")
        if url and self.hrefs:
            self.hrefs.note(escape_for_request(url) or url, href)
        return url or href or self.url or ""

    def drop(self, href: object, url: str | None, reason: str, field: str | None = None) -> None:
        if self._reporter:
            self._reporter.dropped(self.url, self.resolver.base, href, url, reason, field)

    def _resolver(self, encoding: str) -> Resolver:
        return Resolver(
            self.url,
            base=self._declared_base,
            encoding=encoding,
            schemes=self._schemes,
            domains=self.domains,
            may_force_https=self._may_force_https,
        )


class Hrefs:
    """For the link log: which href each URL of a page came from, and which were never used."""

    def __init__(self) -> None:
        self._offered: dict[str, deque[object]] = {}
        self._noted: dict[str, object] = {}
        self._used: set[str] = set()

    def offer(self, url: str, href: object) -> None:
        self._offered.setdefault(url, deque()).append(href)

    def note(self, url: str, href: object) -> None:
        """Remember an href that may be no link at all, and is not missed if it stays unused."""
        self._noted[url] = href

    def keep(self, url: str) -> None:
        self._used.add(url)

    def use(self, url: str) -> object:
        self.keep(url)
        offered = self._offered.get(url)
        return offered.popleft() if offered else self._noted.get(url, url)

    def take_unused(self) -> list[tuple[str, object]]:
        unused = [(url, hrefs[0]) for url, hrefs in self._offered.items() if url not in self._used]
        self._offered.clear()
        return unused


def _encodings(response: Response | None) -> tuple[str, str]:
    """Return the codec of the page's queries, and the encoding of requests made from it."""
    if not isinstance(response, TextResponse):
        return "utf-8", "utf-8"
    try:
        codec = query_codec(response.encoding)
    except LookupError:
        return "utf-8", "utf-8"
    if codec == "cp1252" and not isinstance(response, HtmlResponse):
        # Scrapy's guess for any ASCII body, but JSON, XML and CSS default to UTF-8.
        content_type = response.headers.get("Content-Type") or b""
        if b"charset" not in content_type.lower():
            return "utf-8", response.encoding
    # A UTF-16 request would have its query garbled by every replace().
    return codec, "utf-8" if codec == "utf-8" else response.encoding
