"""For the advice: the items that each kind of URL has brought, and what pruning would save."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from sys import intern
from typing import Any

from ...dedupe.holding import Holding
from ...observe.visit import Reader, Visit
from ...runtime.meta import PARENT
from ...settings import Config
from ...urls.canonical import canonical_url
from ...urls.masking import as_text
from ...urls.whatwg import WEB_PREFIXES
from .pruning import Pruning, callback_of, may_be_pruned
from .simulation import Page, Simulation
from .views import view_of

_MAX_PAGES = 20_000
#: Of links and items together.
_MAX_ENTRIES = 2_000_000
_MAX_ROWS = 50


class PruningPreview(Reader):
    """Records the link graph of a crawl, to run the policy over it at the end."""

    def __init__(self, config: Config, holding: Holding) -> None:
        self._config, self._holding = config, holding
        self._graph: dict[str, Page] = {}
        self._entries = 0
        self._name = lru_cache(maxsize=_MAX_PAGES)(lambda url: intern(canonical_url(url)))
        self._starts: list[str] = []

    def visit_ended(self, visit: Visit) -> None:
        facts = visit.facts
        if (
            not (facts.is_for_a_page and (visit.response or visit.hop))
            or len(self._graph) >= _MAX_PAGES
        ):
            return
        name = self._name(facts.url)
        if PARENT not in visit.meta and not facts.is_hop:
            self._starts.append(name)
        page = self._graph.setdefault(name, Page(callback=callback_of(facts)))
        page.may_be_pruned &= (
            facts.may_be_skipped and not facts.is_hop and may_be_pruned(facts, self._config)
        )
        requests = [visit.hop] if visit.hop else [link.request for link in visit.links]
        self._entries += len(requests) + len(visit.items)
        if self._entries <= _MAX_ENTRIES:
            page.items += (item.identity for item in visit.items)
            page.links += (self._name(r.url) for r in requests if r.url.startswith(WEB_PREFIXES))

    def add_to(self, advice: dict[str, Any]) -> Iterator[None]:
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
                {cause.group: n for cause, n in counts if cause.skipper == Pruning.name}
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
