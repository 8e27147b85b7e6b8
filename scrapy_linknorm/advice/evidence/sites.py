"""The sites of a crawl, within fixed bounds of memory."""

from collections import OrderedDict
from collections.abc import Callable

from ...core.urls.domains import Domains
from ...core.urls.keys import exact_key
from ...core.urls.whatwg import host_of
from ...watch.spelling import bare_host
from ..pages.fetch import End, Fetch
from .site import Site

MAX_SITES = 500
MAX_FETCHES = 20_000
MAX_FETCHES_PER_SITE = 4_000
#: Of compressed pages.
MAX_BYTES = 64_000_000


class Sites:
    """Has each site's fetches, and forgets the oldest when there are too many."""

    def __init__(self, domains: Domains, on_forget: Callable[[Site, Fetch], None]) -> None:
        self.by_name: OrderedDict[str, Site] = OrderedDict()
        self.pages_not_watched = 0
        self._on_forget = on_forget
        self._domains = domains
        self._fetches: OrderedDict[Fetch, Site] = OrderedDict()
        self._sizes: dict[Fetch, int] = {}
        self._bytes = 0

    def site_of(self, url: str) -> Site | None:
        return self.by_name.get(bare_host(url))

    def find(self, url: str) -> tuple[Site, Fetch] | None:
        site = self.site_of(url)
        fetch = site and site.find(url)
        return (site, fetch) if site and fetch else None

    def begin(self, fetch: Fetch) -> Site | None:
        """Take in a fetch. Return None if its URL has been answered, or there is no room."""
        url = fetch.url
        site = self.site_of(url) or self._new_site(url)
        if site is None:
            self.pages_not_watched += 1
            return None
        self.by_name.move_to_end(bare_host(url))
        if earlier := site.find(url):
            # After a cookie gate or a failure, the same URL may bring its page.
            if earlier.end not in (End.TEMPORARILY_MOVED, End.TRANSIENT):
                return None
            self._forget(earlier)
        fetch.key = exact_key(url, site.flags)
        site.fetches[fetch.key], self._fetches[fetch] = fetch, site
        site.hosts.add(host_of(fetch.key).removesuffix("."))
        if len(site.fetches) > MAX_FETCHES_PER_SITE:
            self._forget(next(iter(site.fetches.values())))
        self._stay_in_bounds()
        return site

    def count_bytes(self, fetch: Fetch) -> None:
        """To be called once, when all that belongs to *fetch* has come."""
        size = len(fetch.packed_yields) + (len(fetch.snapshot.packed) if fetch.snapshot else 0)
        self._sizes[fetch] = size
        self._bytes += size
        self._stay_in_bounds()

    def _stay_in_bounds(self) -> None:
        while len(self._fetches) > MAX_FETCHES or self._bytes > MAX_BYTES:
            self._forget(next(iter(self._fetches)))

    def _forget(self, fetch: Fetch) -> None:
        site = self._fetches.pop(fetch)
        self._bytes -= self._sizes.pop(fetch, 0)
        self._on_forget(site, fetch)
        site.forget(fetch)

    def _new_site(self, url: str) -> Site | None:
        if len(self.by_name) >= MAX_SITES:
            # The one that was active longest ago makes room, unless it holds evidence.
            for name, stale in self.by_name.items():
                if not any(tally.pairs > 1 for tally in stale.tallies.by_rule.values()):
                    for fetch in list(stale.fetches.values()):
                        self._forget(fetch)
                    del self.by_name[name]
                    break
            else:
                return None
        return self.by_name.setdefault(bare_host(url), Site(self._domains.for_url(url)))
