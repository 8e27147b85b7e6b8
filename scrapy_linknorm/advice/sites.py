"""The sites of a crawl, within fixed bounds of memory."""

from collections import OrderedDict
from collections.abc import Callable

from ..urls.domains import Domains
from ..urls.keys import exact_key
from ..urls.whatwg import host_of
from .reading import Snapshot
from .site import Site
from .traits import bare_host
from .visit import End, Visit

MAX_SITES = 500
MAX_VISITS = 20_000
MAX_VISITS_PER_SITE = 4_000
#: Of compressed pages.
MAX_BYTES = 64_000_000


class Sites:
    def __init__(self, domains: Domains) -> None:
        self.by_name: OrderedDict[str, Site] = OrderedDict()
        self.pages_not_watched = 0
        #: Told of each visit that is about to be forgotten.
        self.on_forget: Callable[[Site, Visit], None] = lambda site, visit: None
        self._domains = domains
        self._visits: OrderedDict[Visit, Site] = OrderedDict()
        self._bytes = 0

    def site_of(self, url: str) -> Site | None:
        return self.by_name.get(bare_host(url))

    def find(self, url: str) -> tuple[Site, Visit] | None:
        site = self.site_of(url)
        visit = site and site.find(url)
        return (site, visit) if site and visit else None

    def begin_visit(self, url: str, *, is_probe: bool = False) -> tuple[Site, Visit] | None:
        """Return a new visit, or None if the URL has been answered or there is no room."""
        site = self.site_of(url) or self._new_site(url)
        if site is None:
            self.pages_not_watched += 1
            return None
        self.by_name.move_to_end(bare_host(url))
        if visit := site.find(url):
            # After a cookie gate or a failure, the same URL may bring its page.
            if visit.end not in (End.DETOUR, End.TRANSIENT):
                return None
            self._forget(visit)
        visit = Visit(url, exact_key(url, site.flags), is_probe=is_probe)
        site.visits[visit.key], self._visits[visit] = visit, site
        site.hosts.add(host_of(visit.key).removesuffix("."))
        if len(site.visits) > MAX_VISITS_PER_SITE:
            self._forget(next(iter(site.visits.values())))
        self._stay_in_bounds()
        return site, visit

    def keep(self, visit: Visit, snapshot: Snapshot) -> None:
        visit.snapshot = snapshot
        self._bytes += len(snapshot.packed)
        self._stay_in_bounds()

    def _stay_in_bounds(self) -> None:
        while len(self._visits) > MAX_VISITS or self._bytes > MAX_BYTES:
            self._forget(next(iter(self._visits)))

    def _forget(self, visit: Visit) -> None:
        site = self._visits.pop(visit)
        self._bytes -= len(visit.snapshot.packed) if visit.snapshot else 0
        self.on_forget(site, visit)
        site.forget(visit)

    def _new_site(self, url: str) -> Site | None:
        if len(self.by_name) >= MAX_SITES:
            # The one that was active longest ago makes room, unless it holds evidence.
            for name, stale in self.by_name.items():
                if not any(tally.pairs > 1 for tally in stale.ledger.tallies.values()):
                    for visit in list(stale.visits.values()):
                        self._forget(visit)
                    del self.by_name[name]
                    break
            else:
                return None
        return self.by_name.setdefault(bare_host(url), Site(self._domains.for_url(url)))
