"""Telling the policy what a crawl does, and having the views that it prunes held."""

import logging
from collections import Counter
from collections.abc import Mapping
from typing import Any

from scrapy import Request, signals

from ..core.dedupe.skipping import Cause
from ..core.meta import PRIORITY, note_key, own_chain
from ..core.urls.domains import Domains
from ..core.urls.masking import as_text, quoted
from ..core.urls.patterns import name_matcher
from ..core.urls.whatwg import WEB_PREFIXES
from ..watch.facts import PARENT, RequestFacts
from ..watch.skipper import Skipper
from ..watch.steps import run_to_the_end
from ..watch.visit import Reader, Visit
from ..watch.watch import Watch
from .journal import Journal
from .policy import RANKS, Event, Policy, Step
from .views import view_of

_MAX_LINES = 30
#: The features of the pages that first linked here, in turn.
_LINEAGE = note_key("lineage")


def link_of(facts: RequestFacts) -> Step:
    source = facts.request.meta.get(PARENT, "")
    callback = facts.callback if facts.has_own_callback else ""
    return Step(facts.url, callback, source if source.startswith(WEB_PREFIXES) else "")


def may_be_pruned(facts: RequestFacts, domains: Domains) -> bool:
    spared = domains.for_url(facts.url).never_prune
    view = view_of(facts.url)
    names = (*dict(view.params), *view.segments[1:]) if spared else ()
    return not facts.payload and not (spared and any(map(name_matcher(spared), names)))


class Pruner(Skipper, Reader):
    """Feeds the policy with what the crawl finds, and skips the views that it names."""

    name = "pruning"

    def __init__(self, watch: Watch, journal: Journal) -> None:
        super().__init__(watch)
        self._journal, self._memory = journal, watch.memory
        self._policy = Policy(self._memory.recall(self.name))
        self._items_by_key: Counter[bool] = Counter()
        # For each feature, the last view that was held.
        self._examples: dict[str, str] = {}
        self._crawler.signals.connect(self._put_in_order, signals.request_scheduled)
        self._crawler.signals.connect(self._spider_closed, signals.spider_closed)

    async def open(self) -> None:
        await run_to_the_end(map(self._apply, self._journal.read()))

    def skips(self, facts: RequestFacts) -> bool:
        if not may_be_pruned(facts, self._domains):
            return False
        self._catch_up_on(facts)
        feature, is_spot_check = self._policy.judge(link_of(facts))
        if is_spot_check:
            self._reporter.count("linknorm/pruning/spot_checks")
        if feature is None or not self._skip(facts.request, self._cause_for(feature)):
            return False
        self._note_skipped(feature, facts.url)
        return True

    def review(self, cause: Cause) -> None:
        def judge(request: Request) -> Cause | None:
            facts = RequestFacts.of(request)
            if not may_be_pruned(facts, self._domains):
                return None
            if feature := self._policy.judge_again(link_of(facts)):
                self._note_skipped(feature, facts.url)
            return self._cause_for(feature) if feature else None

        self._skipping.review(cause, judge)

    def when_idle(self) -> None:
        """Later items may have shown a list to be long, or have come from another worker."""
        self._catch_up()
        for cause in filter(self.owns, self._skipping.causes() if self._policy.take_news() else ()):
            self.review(cause)

    def fetch_began(self, facts: RequestFacts) -> None:
        request = facts.request
        if facts.is_for_a_page and request.method == "GET" and "retry_times" not in request.meta:
            self._publish(["fetch", *link_of(facts)])
            self._catch_up_on(facts)

    def link_found(self, link: RequestFacts, page: Visit | None) -> None:
        if page and (lineage := self._lineage(page.facts.url, page.meta)):
            link.request.meta[_LINEAGE] = lineage

    def visit_ended(self, visit: Visit) -> None:
        if visit.response:
            self._items_by_key.update(item.has_key for item in visit.items)
            self._note_items(visit.facts.url, visit.meta, [i.identity for i in visit.items])
            self._catch_up()

    def page_known(self, facts: RequestFacts, identity: str) -> None:
        """It counts as if it had been fetched."""
        self.fetch_began(facts)
        self._note_items(facts.url, facts.request.meta, [identity])

    def _note_items(self, url: str, meta: Mapping[str, Any], items: list[str]) -> None:
        source, own = (
            u if u.startswith(WEB_PREFIXES) else None for u in (meta.get(PARENT, ""), url)
        )
        lineage = self._lineage(url, meta) if items else []
        for item in filter(self._policy.is_new, items):
            self._publish(["item", item, lineage, source, own])

    def _lineage(self, url: str, meta: Mapping[str, Any]) -> list[str]:
        urls = (one for one in (*own_chain(meta), url) if one.startswith(WEB_PREFIXES))
        return self._policy.lineage(meta.get(_LINEAGE, ()), urls)

    def _catch_up(self) -> None:
        for event in self._journal.read():
            self._apply(event)

    def _catch_up_on(self, facts: RequestFacts) -> None:
        """Around the fetch of what may be a view, or each worker would try each value itself."""
        if view_of(facts.url).params:
            self._catch_up()

    def _cause_for(self, feature: str) -> Cause:
        return Cause(self.name, feature, f"pruned {as_text(feature)}")

    def _publish(self, event: Event) -> None:
        self._journal.write(event)
        self._apply(event)

    def _apply(self, event: Event) -> None:
        for feature in self._policy.apply(event):
            self._memory.remember(self.name, feature, None)
            if feature in self._examples:
                self._release(feature)

    def _note_skipped(self, feature: str, url: str) -> None:
        if feature not in self._examples:
            self._reporter.count("linknorm/pruning/features")
            self._memory.remember(self.name, feature, True)
            self._reporter.log(
                logging.INFO,
                "Pruning the views with %s, since %d fetches of them have led to no new item",
                quoted(feature),
                self._policy.records[feature].fetches,
            )
        self._examples[feature] = url

    def _release(self, feature: str) -> None:
        del self._examples[feature]
        self._reporter.count("linknorm/pruning/features_released")
        message = "Released the views with %s, since one of them has led to a new item"
        self._reporter.log(logging.INFO, message, quoted(feature))
        self.review(self._cause_for(feature))

    def _put_in_order(self, request: Request) -> None:
        """One step of the spider's own priority outweighs any rank."""
        facts = RequestFacts.of(request)
        own_rank = self._policy.queued(link_of(facts)) if facts.is_for_a_page else 0
        if own_rank or request.priority:
            request.priority = (
                request.meta.setdefault(PRIORITY, request.priority) * RANKS - own_rank
            )

    def _spider_closed(self) -> None:
        self._journal.close()
        if self._watch.item_key and self._items_by_key[False] and not self._items_by_key[True]:
            message = "No item of this run had the fields of LINKNORM_ITEM_KEY, which are %s"
            self._reporter.log(logging.WARNING, message, list(self._watch.item_key))
        if not self._policy.has_items:
            message = "Pruning skipped nothing, since it goes by items and the spider yielded none."
            self._reporter.log(logging.INFO, message)
            return
        counts = Counter({c.group: n for c, n in self._skipping.counts.items() if self.owns(c)})
        lines = [
            f"\n  {count} with {quoted(feature)}, such as {quoted(self._examples[feature])}"
            for feature, count in (+counts).most_common(_MAX_LINES)
            if feature in self._examples
        ]
        if len(+counts) > _MAX_LINES:
            lines.append(f"\n  ... and views with {len(+counts) - _MAX_LINES} more features")
        message = "Pruning skipped %d requests.%s"
        self._reporter.log(logging.INFO, message, (+counts).total(), "".join(lines))
