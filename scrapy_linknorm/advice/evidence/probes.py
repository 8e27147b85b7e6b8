"""The extra requests that tell most about a site: choosing them, and sending them."""

import logging
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any, TypeVar

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http.request import NO_CALLBACK
from scrapy.utils.defer import deferred_from_coro

from ...core.compat.engine import is_closing
from ...core.compat.steering import download, wake_engine
from ...core.meta import is_of_a_component
from ...core.report.reporter import Reporter
from ...core.urls.canonical import split_url
from ...core.urls.masking import quoted
from ...watch.facts import PROBE
from ...watch.spelling import SCHEME, SLASH, WWW, is_param, without
from ..pages.fetch import End, Fetch
from ..rules.proposals import ANYWHERE, Rule
from ..rules.trust import MIN_PAGES
from .site import Site
from .tallies import Tally

logger = logging.getLogger(__name__)

_MAX_SECOND_FETCHES_IN_VAIN = 2
#: Beyond the pages that a rule needs, these look for a counter-example.
_EXTRA_PROBES_OF_A_RULE = 2
_SITES_AT_ONCE = 16
# These describe one download, or would leave a browser's page open.
_NOT_REPEATED = re.compile(r"_?linknorm_|redirect_|retry_times|playwright_(include_)?page\Z")
_T = TypeVar("_T")

#: A URL, and the fetch whose request it is sent like.
Probe = tuple[str, Fetch]


def arguments_to_repeat(request: Request) -> dict[str, Any]:
    """Objects that the request carries for its callback are left out, to keep none alive."""
    meta = {
        key: value
        for key, value in request.meta.items()
        if not _NOT_REPEATED.match(str(key))
        and (isinstance(value, str | int | float) or is_of_a_component(key))
    }
    return {"headers": dict(request.headers), "cookies": request.cookies, "meta": meta}


def second_fetch(site: Site, tallies: Iterable[Tally], least_pairs: int) -> Fetch | None:
    """Return a page whose noise may be all that keeps a rule from so many agreeing pairs."""
    if site.second_fetches_in_vain >= _MAX_SECOND_FETCHES_IN_VAIN:
        return None
    for tally in sorted(tallies, key=lambda tally: -tally.pairs - len(tally.doubts)):
        if not tally.counter_examples and tally.pairs + len(tally.doubts) >= least_pairs:
            for fetch in chain.from_iterable(pair[:2] for pair in tally.doubts):
                if fetch.sent_with and not fetch.is_refetched:
                    return fetch
    return None


def probes_for_advice(site: Site, limit: int) -> Iterator[Probe]:
    """Each probe takes the answers to the earlier ones into account."""
    new = _other_spellings(site)
    while any(site.probes[host] < limit for host in site.hosts):
        again = second_fetch(site, site.tallies.by_rule.values(), MIN_PAGES)
        if again and site.book_probe(again.url, limit):
            again.is_refetched = True
            yield again.url, again
        elif (probe := next(new, None)) is None:
            return
        elif not site.find(probe[0]) and site.book_probe(probe[0], limit):
            yield probe


def _other_spellings(site: Site) -> Iterator[Probe]:
    """Try pages without each of their traits, beginning with the trait that most pages have."""
    by_section = defaultdict(list)
    for fetch in site.fetches.values():
        if fetch.end is End.PAGE and fetch.sent_with and not fetch.is_probe:
            by_section[fetch.spelling.section].append(fetch)
    holders = defaultdict(list)
    for fetch in _interleaved(by_section.values()):
        # Credentials must not go to another origin.
        for trait in {*fetch.spelling.traits, SLASH} - {WWW, SCHEME}:
            holders[trait].append(fetch)
    for trait in sorted(holders, key=lambda trait: (trait == SLASH, -len(holders[trait]), trait)):
        rule = Rule(ANYWHERE, trait[1:]) if is_param(trait) else Rule(trait)
        variants = ((_variant(fetch, trait), fetch) for fetch in holders[trait])
        untried = ((url, fetch) for url, fetch in variants if url and not site.find(url))
        for probe in islice(untried, MIN_PAGES + _EXTRA_PROBES_OF_A_RULE):
            if not site.tallies.by_rule.get(rule, Tally()).counter_examples:
                yield probe


def _variant(fetch: Fetch, trait: str) -> str | None:
    url = fetch.url.partition("#")[0]
    if trait in fetch.spelling.traits:
        return without(url, trait)
    origin, path, query = split_url(fetch.key.partition("#")[0])
    is_a_folder = not path.endswith("/") and "." not in fetch.spelling.leaf
    return f"{origin}{path}/{query}" if is_a_folder else None


def _interleaved(lists: Iterable[list[_T]]) -> list[_T]:
    return [entry for turn in zip_longest(*lists) for entry in turn if entry is not None]


class Prober:
    """Sends the probes of each site one after another."""

    def __init__(self, crawler: Crawler, reporter: Reporter, limit: int | None) -> None:
        #: For each host, if the user has set one.
        self.limit = limit
        self._crawler = crawler
        self._reporter = reporter
        self._plans: deque[tuple[Site, Iterator[Probe]]] = deque()
        self.busy_sites: set[Site] = set()
        self._tasks = 0

    def send(self, site: Site, probes: Iterator[Probe]) -> None:
        self._plans.append((site, probes))
        self.busy_sites.add(site)
        if self._tasks < _SITES_AT_ONCE:
            self._tasks += 1
            deferred_from_coro(self._work())

    @property
    def is_busy(self) -> bool:
        return self._tasks > 0

    async def _work(self) -> None:
        try:
            while self._plans:
                site, probes = self._plans.popleft()
                for url, model in probes:
                    if is_closing(self._crawler):
                        return
                    await self._download(url, model)
                self.busy_sites.discard(site)
        except Exception:
            logger.exception("Probing failed; the advice rests on the evidence so far")
        finally:
            self._tasks -= 1
            wake_engine(self._crawler)

    async def _download(self, url: str, model: Fetch) -> None:
        self._reporter.count("linknorm/advice/probes")
        request = Request(url, NO_CALLBACK, **model.sent_with or {})
        # Without redirects and retries, a probe is one GET. From a cache it would show no noise.
        request.meta.update(dont_redirect=True, dont_retry=True)
        request.meta[PROBE] = model.callback, model.variant
        if model.is_refetched and url == model.url:
            request.meta["dont_cache"] = True
        try:
            await download(self._crawler, request)
        except Exception as error:
            logger.debug("The probe of %s failed: %r", quoted(url), error)
