"""Ending endless spaces: chains of links on which page after page brings nothing new."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from scrapy import Request, signals
from scrapy.http import Response

from ..advice.evidence.site import Site
from ..advice.evidence.watcher import Watcher
from ..advice.pages.fetch import End, Fetch
from ..advice.pages.own_url import OwnUrl
from ..advice.pages.reading import LINK, read
from ..context import Context
from ..dedupe.holding import Cause
from ..meta import LEARNED, PARENT, past_the_dupefilter
from ..output.values import carried
from ..recent import RecentSet
from ..urls.masking import quoted
from ..urls.spelling import spelling_of
from .asker import Asker

ENDLESS = "endless"
#: A chain ends after this many pages that bring nothing new.
MAX_BARREN_STEPS = 60
#: After this many its links go to the back of the queue, or end if they repeat a part of their URL.
_SUSPECT_STEPS = 3
_BACK_OF_THE_QUEUE = 1000
_MAX_REMEMBERED = 100_000
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")


class EndlessSpaces(Asker):
    name = "learning"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._watcher = context.shared(Watcher)
        self._watcher.on_answer.append(self._measure_chain)
        self._had = RecentSet(_MAX_REMEMBERED)
        # The requests that are skipped, by URL, with the page that linked to each.
        self._ended: dict[str, tuple[Cause, bytes, str]] = {}
        context.witnesses.append(self)
        self._crawler.signals.connect(self._spider_idle, signals.spider_idle)
        self._crawler.signals.connect(self._spider_closed, signals.spider_closed)

    def skips(self, request: Request) -> bool:
        cause = self._cause(request) if self._config.learns else None
        if cause is None or not self._holding.skip(request, cause, self._slot(request)):
            return False
        self._note_end(request, cause)
        return True

    def defers(self, request: Request) -> Request | None:
        if not self._config.learns or LEARNED in request.meta:
            return None
        if self._barren_steps(request.meta.get(PARENT), request.url) < _SUSPECT_STEPS:
            return None
        self._reporter.count("linknorm/learning/deferred")
        later = past_the_dupefilter(request).replace(priority=request.priority - _BACK_OF_THE_QUEUE)
        later.meta[LEARNED] = "deferred"
        return later

    def owns(self, cause: Cause) -> bool:
        return self._config.learns and super().owns(cause) and cause.reason == ENDLESS

    def review(self, cause: Cause) -> None:
        def judge(request: Request) -> Cause | None:
            if new_cause := self._cause(request):
                self._note_end(request, new_cause)
            return new_cause

        self._holding.review(cause, judge)

    def saw_request(self, response: Response, request: Request, is_duplicate: bool) -> None:
        """The dupefilter drops this one, although a shorter chain may lead to the page."""
        entry = self._ended.get(request.url)
        if entry and not self._is_at_the_end(response.url, request.url):
            self._ended[request.url] = (*entry[:2], response.url)

    def saw_item(self, response: Response, item: Any) -> None: ...

    def saw_end(self, response: Response) -> None: ...

    def _cause(self, request: Request) -> Cause | None:
        site = self._watcher.sites.site_of(request.url)
        if site and self._is_at_the_end(request.meta.get(PARENT), request.url):
            return None if carried(request) else Cause(self.name, site.name, ENDLESS)
        return None

    def _note_end(self, request: Request, cause: Cause) -> None:
        self._ended[request.url] = cause, self._slot(request), request.meta[PARENT]

    def _is_at_the_end(self, parent: str | None, url: str) -> bool:
        steps = self._barren_steps(parent, url)
        if parent is None or steps < _SUSPECT_STEPS:
            return False
        return steps >= MAX_BARREN_STEPS or _grows_by_repeating(parent, url)

    def _barren_steps(self, parent: str | None, url: str) -> int:
        """A link of a kind that the chain has not tried may lead out of it."""
        found = self._watcher.sites.find(parent) if parent else None
        if not found:
            return 0
        site, page = found
        above = site.find(page.parent) if page.parent else None
        if not any(older and _continues(older.url, url) for older in (page, above)):
            return 0
        # A link can leave the queue before the callback of its page has ended.
        if page.end is End.PENDING:
            return above.barren_steps if above else 0
        return page.barren_steps

    def _measure_chain(self, site: Site, fetch: Fetch, rules: object) -> None:
        parent = site.find(fetch.parent) if fetch.parent else None
        if parent is None or fetch.end is not End.PAGE:
            return
        above = site.find(parent.parent) if parent.parent else None
        # Only such pages are read, which spares most of a crawl.
        if not any(older and _continues(older.url, fetch.url) for older in (parent, above)):
            return
        news = sum(self._had.add((site.name, offer)) for offer in _offers(fetch))
        fetch.barren_steps = 0 if news else parent.barren_steps + 1
        if fetch.barren_steps == MAX_BARREN_STEPS and not self._config.learns:
            self._warn(fetch.url, "LINKNORM_LEARN would end them.")

    def _spider_idle(self) -> None:
        for url, (cause, slot, parent) in list(self._ended.items()):
            if self._watcher.sites.find(parent) and not self._is_at_the_end(parent, url):
                del self._ended[url]
                self._holding.unskip(cause, slot)

    def _spider_closed(self) -> None:
        # Only now is it sure that they are not released.
        for url, (_, _, parent) in self._ended.items():
            self._warn(parent, f"Its link to {quoted(url)} and others like it were not followed.")

    def _warn(self, url: str, outcome: str) -> None:
        if self._reporter.is_new(ENDLESS, url.split("/")[2] + _kind(url), limit=20):
            self._reporter.count("linknorm/endless_spaces")
            self._reporter.log(
                logging.WARNING,
                "The links around %s seem to go on without end, and bring nothing new. %s",
                quoted(url),
                outcome,
            )


def _kind(url: str) -> str:
    """The shape, less the order in which a growing path has taken its segments."""
    path, question_mark, names = spelling_of(url).shape.partition("?")
    return "/".join(sorted(path.split("/"))) + question_mark + names


def _continues(older: str, newer: str) -> bool:
    return spelling_of(older).family == spelling_of(newer).family or _kind(older) == _kind(newer)


def _parts(url: str) -> list[str]:
    return [part for part in re.split("[/?&;]|%3B", url.partition("#")[0])[3:] if part]


def _grows_by_repeating(parent: str, url: str) -> bool:
    added = Counter(_parts(url)) - Counter(_parts(parent))
    return len(_parts(url)) > len(_parts(parent)) and not added.keys().isdisjoint(_parts(parent))


def _offers(fetch: Fetch) -> Iterator[object]:
    """Yield all that a page has and gave, less its own URL and year, and the chain's own links."""
    own = OwnUrl(fetch.url, fetch.url)
    years = {int(year) + step for year in _YEAR.findall(fetch.spelling.path) for step in (-1, 0, 1)}
    years |= {
        int(y) + step for y in _YEAR.findall(fetch.url.partition("?")[2]) for step in (-1, 0, 1)
    }

    def plain(text: str) -> str:
        return _YEAR.sub(lambda year: "" if int(year[0]) in years else year[0], text)

    def is_exit(url: str) -> bool:
        return not _continues(fetch.url, url) and not url.startswith(fetch.url)

    for kind, _, text in read(fetch.snapshot).blocks if fetch.snapshot else ():
        if kind != LINK or is_exit(text):
            yield plain(text if kind == LINK else own.masked(text))
    if yields := fetch.yields:
        yield tuple(yields.values)
        yield from ((plain(url), how) for url, how, _ in yields.requests if is_exit(url))
