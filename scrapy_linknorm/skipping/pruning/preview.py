"""For the advice: the items that each kind of URL has brought, and what pruning would save."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from sys import intern
from typing import Any

from scrapy import Request, signals
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from ...dedupe.holding import Holding
from ...observe.values import identity_of
from ...pages.context import Context
from ...request import is_deliberate
from ...runtime.meta import PARENT, own_chain
from ...urls.canonical import canonical_url
from ...urls.masking import as_text
from ...urls.whatwg import WEB_PREFIXES
from .pruning import Pruning, chosen_callback, may_be_pruned
from .simulation import Page, Simulation
from .views import view_of

_MAX_PAGES = 20_000
#: Of links and items together.
_MAX_ENTRIES = 2_000_000
_MAX_ROWS = 50


class PruningPreview:
    """Records the link graph of a crawl, to run the policy over it at the end."""

    def __init__(self, context: Context) -> None:
        self._crawler = context.crawler
        self._config = context.config
        self._holding = context.shared(Holding)
        self._graph: dict[str, Page] = {}
        self._entries = 0
        self._name = lru_cache(maxsize=_MAX_PAGES)(lambda url: intern(canonical_url(url)))
        self._starts: list[str] = []
        self._last: tuple[Request | None, Page | None] = None, None
        context.witnesses.append(self)
        context.advice_parts.append(self._add_to)
        self._crawler.signals.connect(self._response_received, signals.response_received)

    def saw_item(self, response: Response, item: Any) -> None:
        if page := self._page_with_room(response):
            page.items.append(identity_of(item, response, self._config.item_key))

    def saw_request(self, response: Response, request: Request, is_duplicate: bool) -> None:
        if request.url.startswith(WEB_PREFIXES) and (page := self._page_with_room(response)):
            page.links.append(self._name(request.url))

    def saw_end(self, response: Response) -> None: ...

    def _page_with_room(self, response: Response) -> Page | None:
        self._entries += 1
        if response.request is None or self._entries > _MAX_ENTRIES:
            return None
        if self._last[0] is not response.request:
            self._last = response.request, self._graph.get(self._name(response.request.url))
        return self._last[1]

    def _response_received(self, request: Request) -> None:
        way = [*own_chain(request.meta), request.url]
        is_a_page = request.callback is not NO_CALLBACK and all(
            u.startswith(WEB_PREFIXES) for u in way
        )
        if not is_a_page or len(self._graph) >= _MAX_PAGES:
            return
        way = list(map(self._name, way))
        if PARENT not in request.meta:
            self._starts.append(way[0])
        is_ordinary = not is_deliberate(request.method, request.body, request.dont_filter)
        for number, url in enumerate(way):
            page = self._graph.setdefault(
                url, Page(callback=chosen_callback(request, self._crawler.spider))
            )
            page.may_be_pruned &= (
                is_ordinary and not number and may_be_pruned(request, self._config)
            )
        for url, target in pairwise(way):
            self._graph[url].links.append(target)

    def _add_to(self, advice: dict[str, Any]) -> Iterator[None]:
        fetches: Counter[str] = Counter()
        new_items: Counter[str] = Counter()
        items: set[str] = set()
        # The plainest URL that gives an item counts as the one that brought it.
        for url in sorted(self._graph, key=lambda url: len(view_of(url).params)):
            found = set(self._graph[url].items) - items
            items |= found
            fetches[_kind(url)] += 1
            new_items[_kind(url)] += len(found)
            yield
        advice["kinds"] = [
            {"kind": as_text(kind), "fetches": count, "items": new_items[kind]}
            for kind, count in fetches.most_common(_MAX_ROWS)
        ]
        if self._config.prunes:
            counts = self._holding.counts.items()
            skipped = +Counter(
                {cause.group: n for cause, n in counts if cause.asker == Pruning.name}
            )
            saved, at_risk = skipped.total(), 0
        else:
            # What the recorded links do not reach, as after a pause, counts as a start.
            linked = {url for page in self._graph.values() for url in page.links}
            starts = list(dict.fromkeys(self._starts + [u for u in self._graph if u not in linked]))
            simulation = Simulation(self._graph, starts)
            yield from simulation.run()
            skipped = simulation.skipped
            saved = len(self._graph) - simulation.fetches if skipped else 0
            at_risk = len(items - simulation.items) if skipped else 0
        advice["pruning"] = {
            "is_on": self._config.prunes,
            "fetches": len(self._graph),
            "items": len(items),
            "fetches_saved": saved,
            "items_at_risk": at_risk,
            "features": [
                {"feature": as_text(feature), "fetches_saved": count}
                for feature, count in skipped.most_common(_MAX_ROWS)
            ],
        }


def _kind(url: str) -> str:
    view = view_of(url)
    if view.params:
        return view.feature("&".join(sorted({name for name, _ in view.params})))
    host, _, path = view.place.partition("/")
    # At the top of a site, each page would be a kind of its own.
    return view.place if "/" in path else f"{host}/*"
