"""The one resolver: where an href leads, or why it leads to no document."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from .canonical import canonical_url
from .domains import NO_DOMAINS, Domains
from .escaping import is_safe
from .whatwg import PADDING, can_be_base, join, query_codec

MAX_HREF_BYTES = 65_536
WEB_SCHEMES = ("http", "https")

NOT_A_STRING = "not_a_string"
TOO_LONG = "too_long"
EMPTY = "empty"
BLANK = "blank"
ANCHOR_ONLY = "anchor_only"
MALFORMED = "malformed"
NO_BASE = "no_base"
OTHER_SCHEME = "other_scheme"
SEGMENT_REPEATS = "max_segment_repeats"
# The rest share one reason, or pages could invent stats without end.
_SCHEMES_THAT_ARE_REASONS = frozenset({"mailto", "tel", "javascript", "data"})
HASH_ROUTES = ("#/", "#!")
#: The reasons for hrefs that lead to the page that they are on.
SAME_PAGE = frozenset({EMPTY, BLANK, ANCHOR_ONLY})

_MAX_REMEMBERED_LENGTH = 500
_FOLDER = re.compile(r"https?://[^?#]*/")
# Unlike "" and "http:", such an href takes nothing from the last segment of the base.
_IGNORES_FILE_NAME = re.compile(r"https?://[!-~]++|[\w./%~-]++", re.ASCII)
_PLAIN_FRAGMENT = re.compile(r"[\w.:/%~-]++", re.ASCII)

#: The absolute URL if there is one, and the reason if the link is to be dropped.
Resolution = tuple[str, None] | tuple[str | None, str]


class Resolver:
    """Resolves the links of the page at *page_url*, or against the *base* that it declares."""

    def __init__(
        self,
        page_url: str | None,
        *,
        base: str | None = None,
        encoding: str = "utf-8",
        schemes: Iterable[str] = WEB_SCHEMES,
        domains: Domains = NO_DOMAINS,
        may_force_https: bool = True,
    ) -> None:
        page = join(page_url) if isinstance(page_url, str) else None
        self.base = base or page
        self.codec = query_codec(encoding)
        self._prefixes = tuple(f"{scheme}:" for scheme in schemes)
        # The page's scheme and not the base's, or <base href="file:///"> would open the disk.
        if page and can_be_base(page):
            self._prefixes += (page[: page.index(":") + 1],)
        self._domains = domains
        self.forces_https = may_force_https and "force_https" in domains.in_use
        self._limits_repeats = "max_segment_repeats" in domains.in_use
        self._has_routes = bool(self.base and domains.for_url(self.base).keep_fragments)

    @cached_property
    def _folder(self) -> str | None:
        """The base up to its last slash, unless a plain link may have a scheme that is dropped."""
        if "http:" not in self._prefixes or "https:" not in self._prefixes:
            return None
        folder = _FOLDER.match(self.base or "")
        return folder[0] if folder and len(folder[0]) < _MAX_REMEMBERED_LENGTH else None

    def join(self, href: str) -> str | None:
        """Return what a browser makes of *href*, whether or not that is a document."""
        url = None if _is_too_long(href) else join(href, self.base, self.codec)
        return None if url and len(url) > self._longest(href) else url

    def resolve(self, href: object, *, to_fetch: bool = True) -> Resolution:
        """Judge *href*. A link that is only stored cannot be a trap, so *to_fetch* may be off."""
        if not isinstance(href, str):
            return None, NOT_A_STRING
        if _is_too_long(href):
            return None, TOO_LONG
        trimmed = href.strip(PADDING)
        if not trimmed:
            return None, BLANK if href else EMPTY
        if trimmed[0] == "#" and not (self._has_routes and trimmed.startswith(HASH_ROUTES)):
            return None, ANCHOR_ONLY
        url = join(trimmed, self.base, self.codec)
        if url is None:
            only_lacks_base = self.base is None and join(trimmed, "https://host/")
            return None, NO_BASE if only_lacks_base else MALFORMED
        if len(url) > MAX_HREF_BYTES and len(url) > self._longest(href):
            return None, TOO_LONG
        if not url.startswith(self._prefixes):
            scheme = url[: url.index(":")]
            return url, scheme if scheme in _SCHEMES_THAT_ARE_REASONS else OTHER_SCHEME
        if self.forces_https or self._limits_repeats:
            return self.apply_flags(url, to_fetch=to_fetch)
        return url, None

    def plain_url(self, href: object) -> str | None:
        """Return the escaped URL of an href of the commonest kind, or None for any other.

        It is a shortcut past :meth:`resolve`, since the pages of a folder repeat their hrefs.
        """
        if not (self._folder and type(href) is str and len(href) < _MAX_REMEMBERED_LENGTH):
            return None
        # An href with a query seldom comes again.
        if "?" in href:
            return None
        if "#" in href:
            rest, _, fragment = href.partition("#")
            url = _url_in_folder(rest, self._folder)
            url = f"{url}#{fragment}" if url and _PLAIN_FRAGMENT.fullmatch(fragment) else None
        else:
            url = _url_in_folder(href, self._folder)
        if url and (self.forces_https or self._limits_repeats):
            return url if self.apply_flags(url) == (url, None) else None
        return url

    def _longest(self, href: str) -> int:
        """A long base must not multiply. An href's own escapes may still go over the limit."""
        return MAX_HREF_BYTES if href.isascii() else max(MAX_HREF_BYTES, 12 * len(href))

    def apply_flags(self, url: str, *, to_fetch: bool = True) -> Resolution:
        """Apply the flags of its own host to an absolute URL."""
        flags = self._domains.for_url(url)
        if self.forces_https and flags.force_https and url.startswith("http://"):
            authority, slash, rest = url[len("http://") :].partition("/")
            # As under HSTS, a port other than the default stays.
            url = f"https://{authority.removesuffix(':80').removesuffix(':443')}{slash}{rest}"
        if to_fetch and 0 < flags.max_segment_repeats < _segment_repeats(url):
            return url, SEGMENT_REPEATS
        return url, None


@lru_cache(maxsize=4096)
def _url_in_folder(href: str, folder: str) -> str | None:
    url = join(href, folder) if _IGNORES_FILE_NAME.fullmatch(href) else None
    return url if url and is_safe(url) else None


def _is_too_long(href: str) -> bool:
    return len(href) > MAX_HREF_BYTES // 4 and (
        len(href) > MAX_HREF_BYTES or len(href.encode(errors="surrogatepass")) > MAX_HREF_BYTES
    )


def _segment_repeats(url: str) -> int:
    segments = url.partition("#")[0].partition("?")[0].removesuffix("/").split("/")[3:]
    return max(Counter(segments).values(), default=0)


class Verdict(NamedTuple):
    """What :func:`classify_href` found."""

    outcome: Literal["kept", "dropped"]
    reason: str
    url: str | None


def resolve_link(href: object, base: str | None, encoding: str = "utf-8") -> str | None:
    """Return the URL that a browser opens for *href*, or None if that is no document.

    >>> resolve_link("../p/42", "https://example.com/catalog/shoes")
    'https://example.com/p/42'
    >>> resolve_link("mailto:a@example.com", "https://example.com/") is None
    True
    """
    url, reason = Resolver(base, encoding=encoding).resolve(href)
    return None if reason else url


def classify_href(href: object, base: str | None, encoding: str = "utf-8") -> Verdict:
    """Say what a crawl would do with *href*, and why.

    >>> classify_href("tel:+15550100", "https://example.com/")
    Verdict(outcome='dropped', reason='tel', url='tel:+15550100')
    >>> classify_href("p", "https://example.com/")
    Verdict(outcome='kept', reason='relative', url='https://example.com/p')
    """
    url, reason = Resolver(base, encoding=encoding).resolve(href)
    if reason:
        return Verdict("dropped", reason, url)
    stands_alone = join(str(href), None, query_codec(encoding)) == url
    return Verdict("kept", "absolute" if stands_alone else "relative", url)


def normalize_page_links(
    page_url: str, hrefs: Iterable[object], encoding: str = "utf-8"
) -> list[str]:
    """Return the documents that *hrefs* lead to, in order, each in its first spelling.

    >>> normalize_page_links("https://example.com/", ["a", "#top", "/a#more", "b"])
    ['https://example.com/a', 'https://example.com/b']
    """
    if isinstance(hrefs, str | bytes):
        raise TypeError("normalize_page_links() takes a list of hrefs, not a single one")
    resolver = Resolver(page_url, encoding=encoding)
    by_key: dict[str, str] = {}
    for href in hrefs:
        url, reason = resolver.resolve(href)
        if url and not reason:
            by_key.setdefault(canonical_url(url), url)
    return list(by_key.values())
