"""Ending endless spaces: chains of links on which page after page brings nothing new."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, takewhile
from urllib.parse import unquote

from scrapy import Request, signals

from ...core.dedupe.skipping import Cause
from ...core.meta import note_key, past_the_dupefilter
from ...core.recent import RecentSet
from ...core.urls.masking import quoted
from ...watch.facts import PARENT, RequestFacts
from ...watch.skipper import Skipper
from ...watch.spelling import spelling_of
from ...watch.visit import Reader, Visit
from ...watch.watch import Watch
from ..evidence.collector import Collector, Listener
from ..evidence.site import Site
from ..pages.fetch import End, Fetch
from ..pages.own_url import OwnUrl
from ..pages.reading import LINK, read
from .growing_paths import doubles, folder_of, growing_links_of, growth_of, root_of

ENDLESS = "endless"
#: Says that the request has been sent to the back of the queue.
_DEFERRED = note_key("learned")
#: A chain ends after this many pages that bring nothing new.
MAX_BARREN_STEPS = 60
#: After this many its links go to the back of the queue, or end if they repeat a part of their URL.
_SUSPECT_STEPS = 3
_BACK_OF_THE_QUEUE = 1000
_MAX_WARNINGS = 20
_MAX_REMEMBERED = 100_000
_ONE_PAGE_FOR_ANY_PATH = (
    "The site seems to answer any path with the same page, whose relative links lead ever deeper."
)
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")


class EndlessSpaces(Skipper, Reader, Listener):
    """Finds chains of pages that bring nothing new. It ends them if the crawl *learns*."""

    name = "learning"

    def __init__(self, watch: Watch, collector: Collector, learns: bool) -> None:
        super().__init__(watch)
        self._collector, self._learns = collector, learns
        collector.subscribe(self)
        self._offered = RecentSet(_MAX_REMEMBERED)
        # The requests that are skipped, by URL, with the page that linked to each.
        self._ended: dict[str, tuple[Cause, bytes, str]] = {}
        # The relative links that lead ever deeper, by the folder in which they begin.
        self._traps: dict[str, set[str]] = defaultdict(set)
        self._warned: set[str] = set()
        # Without learning: a page at the end of a long chain, for each kind of URL.
        self._long_chains: dict[str, str] = {}
        self._crawler.signals.connect(self._spider_closed, signals.spider_closed)

    def skips(self, facts: RequestFacts) -> bool:
        cause = self._cause(facts) if self._learns else None
        if cause is None or not self._skip(facts.request, cause):
            return False
        self._note_end(facts.request, cause)
        return True

    def defers(self, request: Request) -> Request | None:
        if not self._learns or _DEFERRED in request.meta:
            return None
        parent = request.meta.get(PARENT)
        # Of the links of a copy, one goes ahead to find out whether they have an end.
        is_a_branch = self._growth_of_a_copy(parent, request.url) and not doubles(
            parent or "", request.url
        )
        if not is_a_branch and self._barren_steps(parent, request.url) < _SUSPECT_STEPS:
            return None
        self._reporter.count("linknorm/learning/deferred")
        later = past_the_dupefilter(request).replace(priority=request.priority - _BACK_OF_THE_QUEUE)
        later.meta[_DEFERRED] = "deferred"
        return later

    def owns(self, cause: Cause) -> bool:
        return self._learns and super().owns(cause) and cause.reason == ENDLESS

    def review(self, cause: Cause) -> None:
        def judge(request: Request) -> Cause | None:
            if new_cause := self._cause(RequestFacts.of(request)):
                self._note_end(request, new_cause)
            return new_cause

        self._skipping.review(cause, judge)

    def visit_ended(self, visit: Visit) -> None:
        """The dupefilter drops a second link to a page, although its chain may be shorter."""
        for link in visit.links if self._ended else ():
            entry, page = self._ended.get(link.request.url), visit.facts.url
            if entry and not self._is_at_the_end(page, link.request.url):
                self._ended[link.request.url] = (*entry[:2], page)

    def _cause(self, facts: RequestFacts) -> Cause | None:
        site = None if facts.payload else self._collector.sites.site_of(facts.url)
        if site and self._is_at_the_end(facts.request.meta.get(PARENT), facts.url):
            return Cause(self.name, site.name, ENDLESS)
        return None

    def _note_end(self, request: Request, cause: Cause) -> None:
        self._ended[request.url] = cause, self._skipping.slot_of(request), request.meta[PARENT]

    def _is_at_the_end(self, parent: str | None, url: str) -> bool:
        if self._is_in_a_trap(parent, url):
            return True
        steps = self._barren_steps(parent, url)
        if parent is None or steps < _SUSPECT_STEPS:
            return False
        return steps >= MAX_BARREN_STEPS or _grows_by_repeating(parent, url)

    def _is_in_a_trap(self, parent: str | None, url: str) -> bool:
        found = self._collector.sites.find(parent) if parent and self._traps else None
        if not found:
            return False
        page = found[1]
        return growth_of(page.url, url) in page.growing_links & self._traps.get(
            root_of(page), set()
        )

    def _growth_of_a_copy(self, parent: str | None, url: str) -> str:
        found = self._collector.sites.find(parent) if parent else None
        growth = growth_of(found[1].url, url) if found else ""
        return growth if found and growth in found[1].growing_links else ""

    def _barren_steps(self, parent: str | None, url: str) -> int:
        """A link of a kind that the chain has not tried may lead out of it."""
        found = self._collector.sites.find(parent) if parent else None
        if not found or not _continues_a_chain(*found, url):
            return 0
        chain = _chain_back(*found)
        # A link can leave the queue before the callback of its page has ended.
        if found[1].end is End.PENDING:
            next(chain)
        return sum(1 for _ in takewhile(lambda page: page.is_barren, chain))

    def fetch_weighed(self, site: Site, fetch: Fetch, rules: object) -> None:
        parent = site.find(fetch.parent) if fetch.parent else None
        if parent is None or fetch.end is not End.PAGE:
            return
        is_new = self._offered.add((site.name, fetch.item_digest))
        # Only such pages are read, which spares most of a crawl.
        is_in_a_chain = _continues_a_chain(site, parent, fetch.url)
        growing = growing_links_of(parent, fetch)
        if growing or is_in_a_chain:
            offers = _offers(fetch, growing)
            is_new |= sum(self._offered.add((site.name, offer)) for offer in offers) > 0
            fetch.is_barren = is_in_a_chain and not is_new
        if growing and not is_new:
            fetch.growing_links = growing
            if self._barren_steps(fetch.url, fetch.url) >= _SUSPECT_STEPS:
                self._traps[root_of(fetch)] |= growing
        if is_new:
            if parent.growing_links:
                self._traps.pop(root_of(parent), None)
            for page in list(takewhile(lambda page: page.is_barren, _chain_back(site, parent))):
                page.is_barren = False
        elif not self._learns and self._barren_steps(fetch.url, fetch.url) >= MAX_BARREN_STEPS:
            self._long_chains[site.name + _kind(fetch.url)] = fetch.url

    def when_idle(self) -> None:
        for url, (cause, slot, parent) in list(self._ended.items()):
            if self._collector.sites.find(parent) and not self._is_at_the_end(parent, url):
                del self._ended[url]
                self._skipping.unskip(cause, slot)

    def _spider_closed(self) -> None:
        # Only now is it sure that no page along a chain leads to something new.
        for url in self._long_chains.values():
            if self._barren_steps(url, url) >= MAX_BARREN_STEPS:
                self._warn(url, "LINKNORM_LEARN would end them.")
        for url, (_, _, parent) in self._ended.items():
            outcome = f"Its link to {quoted(url)} and others like it were not followed."
            if self._is_in_a_trap(parent, url):
                self._warn(parent, f"{outcome} {_ONE_PAGE_FOR_ANY_PATH}", kind="/")
            else:
                self._warn(parent, outcome)

    def _warn(self, url: str, outcome: str, kind: str = "") -> None:
        subject = url.split("/")[2] + (kind or _kind(url))
        if len(self._warned) < _MAX_WARNINGS and subject not in self._warned:
            self._warned.add(subject)
            self._reporter.count("linknorm/endless_spaces")
            message = "The links around %s seem to go on without end, and bring nothing new. %s"
            self._reporter.log(logging.WARNING, message, quoted(url), outcome)


def _kind(url: str) -> str:
    """The shape, less the order in which a growing path has taken its segments."""
    path, question_mark, names = spelling_of(url).shape.partition("?")
    return "/".join(sorted(path.split("/"))) + question_mark + names


def _continues(older: str, newer: str) -> bool:
    return spelling_of(older).family == spelling_of(newer).family or _kind(older) == _kind(newer)


def _chain_back(site: Site, page: Fetch) -> Iterator[Fetch]:
    """Yield *page*, the page that linked to it, and so on, as far as a chain is judged."""
    for _ in range(MAX_BARREN_STEPS + 1):
        yield page
        if (parent := site.find(page.parent) if page.parent else None) is None:
            return
        page = parent


def _continues_a_chain(site: Site, page: Fetch, url: str) -> bool:
    """A calendar may alternate between two kinds of page."""
    return any(_continues(older.url, url) for older in islice(_chain_back(site, page), 2))


def _words(url: str) -> list[str]:
    """Numbers are left out, since those of a date repeat by chance."""
    parts = re.split("[/?&;]|%3B", url.partition("#")[0])[3:]
    return [part for part in parts if part and not part.isdigit()]


def _grows_by_repeating(parent: str, url: str) -> bool:
    before, after = _words(parent), _words(url)
    added = Counter(after) - Counter(before)
    return len(after) > len(before) and not added.keys().isdisjoint(before)


def _offers(fetch: Fetch, growing: frozenset[str]) -> Iterator[object]:
    """Yield all that a page has, less its own URL and year, and its links along the chain."""
    own = OwnUrl(fetch.url, fetch.url)
    in_url = _YEAR.findall(fetch.url.split("/", 3)[-1])
    # As in a link to the login, which says where to come back to.
    own_path = f"={unquote(spelling_of(fetch.url).path)}"
    years = {int(year) + step for year in in_url for step in (-1, 0, 1)}

    def plain(text: str) -> str:
        # A copy has the same relative links, which lead elsewhere from its folder.
        if growing:
            text = unquote(text).removeprefix(unquote(folder_of(fetch.url))).replace(own_path, "=")
        return _YEAR.sub(lambda year: "" if int(year[0]) in years else year[0], text)

    def is_exit(url: str) -> bool:
        grows = url.startswith(fetch.url) or _grows_by_repeating(fetch.url, url)
        grows |= growth_of(fetch.url, url) in growing
        return not grows and _kind(url) != _kind(fetch.url)

    for kind, _, text in read(fetch.snapshot).blocks if fetch.snapshot else ():
        if kind != LINK or is_exit(text):
            yield plain(text if kind == LINK else own.masked(text))
    for url, how, _ in yields.requests if (yields := fetch.yields) else ():
        if is_exit(url) or how[1]:
            yield plain(url), how
