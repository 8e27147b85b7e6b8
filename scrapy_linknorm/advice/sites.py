"""The visits and ledgers of a crawl, within fixed bounds."""

from collections import Counter, OrderedDict
from zlib import crc32

from ..urls.domains import Domains
from ..urls.keys import exact_key
from .ledger import Ledger
from .traits import bare_host
from .visit import Visit
from .weighing import Weighing

MAX_SITES = 2_000
MAX_VISITS = 20_000
MAX_VISITS_PER_SITE = 4_000
_MAX_MERGED_URLS_PER_FLAG = 50


class Site:
    """A host along with its ``www.`` twin, since pairs can span the two."""

    def __init__(self) -> None:
        self.visits: dict[str, Visit] = {}
        self.ledgers: dict[str, Ledger] = {}
        #: URLs that flags kept from being fetched, by those flags.
        self.merged: dict[str, list[str]] = {}
        self.probes_by_host: Counter[str] = Counter()

    def weigh(self) -> Weighing:
        return Weighing(self.visits, self.ledgers)

    def note_merged(self, url: str, flags: str) -> None:
        urls = self.merged.setdefault(flags, [])
        if len(urls) < _MAX_MERGED_URLS_PER_FLAG and url not in urls:
            urls.append(url)

    def settle(self, keep: int) -> None:
        """Move the evidence to the ledgers, and forget all but *keep* of the visits."""
        self.ledgers = self.weigh().ledgers
        for visit in self.visits.values():
            visit.is_judged = visit.is_answered
        # The same families stay each time, so that pairs far apart in the crawl are found too.
        latest_first = reversed(self.visits.values())
        ranked = sorted(latest_first, key=lambda v: (v.is_judged, crc32(v.family.encode())))
        kept = set(ranked[:keep])
        self.visits = {key: visit for key, visit in self.visits.items() if visit in kept}


class Sites:
    def __init__(self, domains: Domains) -> None:
        self.by_name: dict[str, Site] = {}
        self.pages_not_watched = 0
        self._domains = domains
        # The sites that hold visits, the one that was active longest ago first.
        self._active: OrderedDict[str, Site] = OrderedDict()
        self._visit_count = 0

    def site_of(self, url: str) -> Site | None:
        return self.by_name.get(bare_host(url))

    def find(self, url: str) -> Visit | None:
        key = exact_key(url, self._domains.for_url(url))
        site = self.site_of(key)
        return site.visits.get(key) if site else None

    def begin_visit(self, url: str, *, is_probe: bool) -> None:
        visit = Visit(url, self._domains, is_probe=is_probe)
        name = bare_host(visit.key)
        if name not in self.by_name:
            if len(self.by_name) >= MAX_SITES and len(self._active) > MAX_SITES // 10:
                self._retire_stalest_site()
            if len(self.by_name) >= MAX_SITES:
                self.pages_not_watched += 1
                return
            self.by_name[name] = Site()
        site = self._active[name] = self.by_name[name]
        self._active.move_to_end(name)
        if visit.key in site.visits:
            return
        if len(site.visits) >= MAX_VISITS_PER_SITE:
            self._settle(site, keep=MAX_VISITS_PER_SITE // 2)
        if self._visit_count >= MAX_VISITS and len(self._active) > 1:
            self._retire_stalest_site()
        site.visits[visit.key] = visit
        self._visit_count += 1
        if visit.host not in site.ledgers:
            site.ledgers[visit.host] = Ledger()
        site.ledgers[visit.host].note_traits(visit.traits)

    def note_redirect(self, url: str, target_url: str) -> None:
        if visit := self.find(url):
            visit.target = Visit(target_url, self._domains)

    def _settle(self, site: Site, keep: int) -> None:
        self._visit_count -= len(site.visits)
        site.settle(keep)
        self._visit_count += len(site.visits)

    def _retire_stalest_site(self) -> None:
        """Keep only its ledgers, and those only if they hold evidence."""
        name, site = self._active.popitem(last=False)
        self._settle(site, keep=0)
        if not site.probes_by_host and not any(book.has_pairs for book in site.ledgers.values()):
            del self.by_name[name]
