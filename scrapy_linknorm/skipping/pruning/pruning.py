"""Telling the policy what a crawl does, and having the views that it prunes held."""

import logging
from collections import Counter
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from ...dedupe.holding import Cause
from ...observe.values import carried, identity_of, key_fields
from ...pages.context import Context
from ...runtime.meta import LINEAGE, PARENT, PRIORITY, own_chain
from ...runtime.steps import run_to_the_end
from ...settings import Config
from ...state.store import Unavailable
from ...urls.masking import as_text, quoted
from ...urls.patterns import name_matcher
from ...urls.whatwg import WEB_PREFIXES
from ..skipper import Asker
from .journal import Event, JobJournal, Journal, SharedJournal
from .policy import Policy
from .views import view_of

#: One step of the spider's priority outweighs this many parameters.
_PRIORITY_STEP = 16
_MAX_LINEAGE = 100
_MAX_LINES = 30


def chosen_callback(request: Request, spider: Any) -> str:
    """Return the name of the callback, unless that is the default or only follows links."""
    callback = request.callback
    with suppress(AttributeError, LookupError, TypeError):
        # The rules of a CrawlSpider share one callback.
        callback = spider.rules[request.meta["rule"]].callback
    name = callback if isinstance(callback, str) else getattr(callback, "__name__", "")
    return "" if name == "parse" else name


def may_be_pruned(request: Request, config: Config) -> bool:
    spared = config.domains.for_url(request.url).never_prune
    names = (name for name, _ in view_of(request.url).params)
    return not carried(request) and not (spared and any(map(name_matcher(spared), names)))


class Pruning(Asker):
    name = "pruning"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.policy = Policy()
        self._journal = Journal()
        self._has_opened = False
        self._has_news = False
        self._items_with_key = self._items_without_key = 0
        # For each page in hand, its links to its own path.
        self._own_links: WeakKeyDictionary[Response, dict[str, Request]] = WeakKeyDictionary()
        # For each feature, the last view that was held.
        self._examples: dict[str, str] = {}
        self._last_lineage: tuple[Request | None, list[str]] = None, []
        context.witnesses.append(self)
        self._crawler.signals.connect(self._put_in_order, signals.request_scheduled)
        self._crawler.signals.connect(self._spider_idle, signals.spider_idle)
        self._crawler.signals.connect(self._spider_closed, signals.spider_closed)

    async def open(self) -> None:
        self._has_opened = True
        store, job_dir = self._holding.store, self._crawler.settings.get("JOBDIR")
        if store and not store.is_private:
            self._journal = SharedJournal(store)
        elif job_dir:
            self._journal = JobJournal(job_dir)
        if self._history:
            self.policy.pruned_before = set(self._history.recall(self.name))
        await run_to_the_end(map(self._apply, self._journal.read()))

    def skips(self, request: Request) -> bool:
        cause = self._cause(request)
        if cause is None:
            return False
        if self.policy.takes_spot_check(cause.group):
            self._reporter.count("linknorm/pruning/spot_checks")
            return False
        if not self._holding.skip(request, cause, self._slot(request)):
            return False
        self._note_skipped(cause.group, request.url)
        return True

    def review(self, cause: Cause) -> None:
        def judge(request: Request) -> Cause | None:
            if new_cause := self._cause(request):
                self._note_skipped(new_cause.group, request.url)
            else:
                # At once, so that a view which is released as a try does not release all its like.
                self.policy.note_fetch(request.url, self._callback(request))
            return new_cause

        self._holding.review(cause, judge)

    def note_download(self, request: Request) -> None:
        is_a_page = request.callback is not NO_CALLBACK and request.url.startswith(WEB_PREFIXES)
        if is_a_page and request.method == "GET" and "retry_times" not in request.meta:
            self._publish(["fetch", request.url, self._callback(request)])

    def note_known_item(self, request: Request, identity: str) -> None:
        """A page that the history holds counts as if it had been fetched."""
        self.note_download(request)
        self._note_item(identity, request)

    def saw_item(self, response: Response, item: Any) -> None:
        if key_fields(item, self._config.item_key):
            self._items_with_key += 1
        else:
            self._items_without_key += 1
        self._note_item(identity_of(item, response, self._config.item_key), response.request)

    def saw_request(self, response: Response, request: Request, is_duplicate: bool) -> None:
        if not is_duplicate and (lineage := self._lineage(response.request)):
            request.meta[LINEAGE] = lineage
        page, question_mark, _ = response.url.partition("?")
        if question_mark and request.url.startswith(f"{page}?") and page.startswith(WEB_PREFIXES):
            self._own_links.setdefault(response, {})[request.url] = request

    def saw_end(self, response: Response) -> None:
        links = self._own_links.pop(response, {})
        for url in self.policy.next_pages(response.url, links) if links else ():
            self._publish(["next", response.url, url, self._slot(links[url]).hex()])
        self._catch_up()

    def _catch_up(self) -> None:
        for event in self._journal.read():
            self._apply(event)

    def _note_item(self, identity: str, request: Request | None) -> None:
        if self.policy.is_new(identity):
            parent = request.meta.get(PARENT, "") if request else ""
            linked_from = parent if parent.startswith(WEB_PREFIXES) else None
            self._publish(["item", identity, self._lineage(request), linked_from])

    def _callback(self, request: Request) -> str:
        return chosen_callback(request, self._crawler.spider)

    def _cause(self, request: Request) -> Cause | None:
        if not request.url.startswith(WEB_PREFIXES):
            return None
        feature = self.policy.pruned_feature(request.url, self._callback(request))
        return (
            self._cause_for(feature) if feature and may_be_pruned(request, self._config) else None
        )

    def _cause_for(self, feature: str) -> Cause:
        return Cause(self.name, feature, f"pruned {as_text(feature)}")

    def _lineage(self, request: Request | None) -> list[str]:
        """Return the features that are yet to be fruitful, of this page and of the way to it."""
        if request is not self._last_lineage[0]:
            features = []
            if request is not None:
                features += request.meta.get(LINEAGE, ())
                for url in (*own_chain(request.meta), request.url):
                    features += view_of(url).features if url.startswith(WEB_PREFIXES) else ()
            self._last_lineage = request, self.policy.barren(features)[-_MAX_LINEAGE:]
        return self._last_lineage[1]

    def _publish(self, event: Event) -> None:
        self._journal.write(event)
        self._apply(event)

    def _apply(self, event: Event) -> None:
        match event:
            case ["fetch", url, callback]:
                self.policy.note_fetch(url, callback)
            case ["item", identity, lineage, linked_from]:
                self._has_news = True
                pruned = list(filter(self.policy.is_pruned, lineage))
                for feature in self.policy.note_item(identity, lineage, linked_from):
                    if self._history and (
                        feature in pruned or feature in self.policy.pruned_before
                    ):
                        self._history.remember(self.name, feature, None)
                for feature in filter(self._examples.__contains__, pruned):
                    self._release(feature)
            case ["next", page_url, url, slot]:
                self.policy.note_next_page(page_url, url)
                for feature in filter(self.policy.is_pruned, view_of(url).features):
                    self._holding.unskip(self._cause_for(feature), bytes.fromhex(slot))

    def _note_skipped(self, feature: str, url: str) -> None:
        if feature not in self._examples:
            self._reporter.count("linknorm/pruning/features")
            if self._history:
                self._history.remember(self.name, feature, True)
            self._reporter.log(
                logging.INFO,
                "Pruning the views with %s, since %d fetches of them have led to no new item",
                quoted(feature),
                self.policy.records[feature].fetches,
            )
        self._examples[feature] = url

    def _release(self, feature: str) -> None:
        del self._examples[feature]
        self._reporter.count("linknorm/pruning/features_released")
        message = "Released the views with %s, since one of them has led to a new item"
        self._reporter.log(logging.INFO, message, quoted(feature))
        self.review(self._cause_for(feature))

    def _put_in_order(self, request: Request) -> None:
        """URLs with fewer parameters go first, so that a plain list finds an item before a view."""
        params = 0
        if "?" in request.url and request.url.startswith(WEB_PREFIXES):
            params = min(len(view_of(request.url).params), _PRIORITY_STEP - 1)
        if params or request.priority:
            own = request.meta.setdefault(PRIORITY, request.priority)
            request.priority = own * _PRIORITY_STEP - params

    def _spider_idle(self) -> None:
        """Later items may have shown a list to be long, or have come from another worker."""
        self._catch_up()
        with suppress(Unavailable):
            for cause in filter(self.owns, self._holding.causes() if self._has_news else ()):
                self.review(cause)
            self._has_news = False

    def _spider_closed(self) -> None:
        if not self._has_opened:
            return
        self._journal.close()
        if self._config.item_key and self._items_without_key and not self._items_with_key:
            message = "No item of this run had the fields of LINKNORM_ITEM_KEY, which are %s"
            self._reporter.log(logging.WARNING, message, list(self._config.item_key))
        if not self.policy.has_items:
            message = "Pruning skipped nothing, since it goes by items and the spider yielded none."
            self._reporter.log(logging.INFO, message)
            return
        counts = Counter({c.group: n for c, n in self._holding.counts.items() if self.owns(c)})
        lines = [
            f"\n  {count} with {quoted(feature)}, such as {quoted(self._examples[feature])}"
            for feature, count in (+counts).most_common(_MAX_LINES)
            if feature in self._examples
        ]
        if len(+counts) > _MAX_LINES:
            lines.append(f"\n  ... and views with {len(+counts) - _MAX_LINES} more features")
        message = "Pruning skipped %d requests.%s"
        self._reporter.log(logging.INFO, message, (+counts).total(), "".join(lines))
