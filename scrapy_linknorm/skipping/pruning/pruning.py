"""Telling the policy what a crawl does, and having the views that it prunes held."""

import logging
from collections import Counter
from contextlib import suppress
from typing import Any

from scrapy import Request, signals
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from ...context import Context
from ...dedupe.holding import Cause
from ...dedupe.stores.base import Unavailable
from ...meta import LINEAGE, PRIORITY, own_chain
from ...output.values import carried, identity_of
from ...steps import run_to_the_end
from ...urls.masking import as_text, quoted
from ...urls.patterns import name_matcher
from ...urls.whatwg import WEB_PREFIXES
from ..asker import Asker
from .journal import Event, JobJournal, Journal, SharedJournal
from .policy import Policy, view_of

_SPOT_CHECK_EVERY = 20
#: One step of the spider's priority outweighs this many parameters.
_PRIORITY_STEP = 16
_MAX_LINEAGE = 100
_MAX_LINES = 30


class Pruning(Asker):
    name = "pruning"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.policy = Policy()
        self._journal = Journal()
        self._has_opened = False
        #: For each feature: how many views it has been asked to hold, and the last of them.
        self._asked: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._last_lineage: tuple[Request | None, list[str]] = None, []
        context.witnesses.append(self)
        if self._config.prunes:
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
        if cause is None or self._is_a_spot_check(cause.group):
            return False
        if not self._holding.skip(request, cause, self._slot(request)):
            return False
        self._note_skipped(cause.group, request.url)
        return True

    def review(self, cause: Cause) -> None:
        def judge(request: Request) -> Cause | None:
            if new_cause := self._cause(request):
                self._note_skipped(new_cause.group, request.url)
            return new_cause

        self._holding.review(cause, judge)

    def note_download(self, request: Request) -> None:
        is_a_page = request.callback is not NO_CALLBACK and request.url.startswith(WEB_PREFIXES)
        if is_a_page and request.method == "GET" and "retry_times" not in request.meta:
            self._publish(["fetch", request.url])

    def note_item(self, identity: str, request: Request | None) -> bool:
        """Return whether the item that *request* has brought is new."""
        if is_new := self.policy.is_new(identity):
            self._publish(["item", identity, self._lineage(request)])
        return is_new

    def note_known_item(self, request: Request, identity: str) -> None:
        """A page that the history holds counts as if it had been fetched."""
        self._publish(["fetch", request.url])
        self.note_item(identity, request)

    def saw_item(self, response: Response, item: Any) -> None:
        self.note_item(identity_of(item, response, self._config.item_key), response.request)

    def saw_request(self, response: Response, request: Request, is_duplicate: bool) -> None:
        if not is_duplicate and (lineage := self._lineage(response.request)):
            request.meta[LINEAGE] = lineage
        page, question_mark, _ = response.url.partition("?")
        is_alike = question_mark and request.url.startswith(f"{page}?")
        if is_alike and self.policy.is_new_next_page(response.url, request.url):
            self._publish(["next", response.url, request.url, self._slot(request).hex()])

    def saw_end(self, response: Response) -> None:
        for event in self._journal.read():
            self._apply(event)

    def _cause(self, request: Request) -> Cause | None:
        feature = self.policy.pruned_feature(request.url)
        if feature is None or carried(request):
            return None
        is_spared = name_matcher(self._config.domains.for_url(request.url).never_prune)
        if any(is_spared(name) for name, _ in view_of(request.url).params):
            return None
        return self._cause_for(feature)

    def _cause_for(self, feature: str) -> Cause:
        return Cause(self.name, feature, f"pruned {as_text(feature)}")

    def _is_a_spot_check(self, feature: str) -> bool:
        self._asked[feature] += 1
        is_due = self._asked[feature] % _SPOT_CHECK_EVERY == 0
        if is_due and self._config.prunes:
            self._reporter.count("linknorm/pruning/spot_checks")
        return is_due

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
            case ["fetch", url]:
                self.policy.note_fetch(url)
            case ["item", identity, lineage]:
                pruned = list(filter(self.policy.is_pruned, lineage))
                for feature in self.policy.note_item(identity, lineage):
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
        """Another worker may have closed before it knew that its views are to be released."""
        for event in self._journal.read():
            self._apply(event)
        with suppress(Unavailable):
            for cause in filter(self.owns, self._holding.causes()):
                record = self.policy.records.get(cause.group)
                if record and record.is_fruitful:
                    self.review(cause)

    def _spider_closed(self) -> None:
        if not self._has_opened:
            return
        self._journal.close()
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
