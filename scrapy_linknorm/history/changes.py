"""What a history has found, as the rows of a report and as signals."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from scrapy.crawler import Crawler

from ..core.compat.closing import send_and_wait
from ..core.compat.listeners import listeners_of
from ..signals import page_changed
from .record import HELD, REDIRECT, News, PageRecord
from .result import shown_fields
from .stores import HistoryStore
from .verdict import FAILED

BROKEN, MOVED, DOUBTFUL = "broken", "redirect", "doubtful"


class Change(NamedTuple):
    """One row of the report."""

    change: str
    url: str
    status: int | str
    linked_from: str
    redirects_to: str
    #: "fields" or "items" if it has changed, "item" if it is new or gone, "reason" for a doubt.
    details: dict[str, Any]
    run: int


def changes_in(store: HistoryStore, run: int, since: int) -> Iterator[Change]:
    """Yield how each page stands in *run*. What the runs after *since* have found is still news."""
    for _, record in store.pages():
        if kind := record.news_since(since):
            yield _row(store, record, News(run, kind, record.details_of(kind)))
        yield from (_row(store, record, one) for one in _troubles(record, run))


def changes_of_all_runs(store: HistoryStore, run: int, since: int) -> Iterator[Change]:
    """Yield the news of each run after *since*, and the troubles of the last *run*."""
    for _, record in store.pages():
        news = sorted((one for one in record.all_news() if one.run > since), key=lambda n: n.run)
        # What a run has failed to deliver, the next one finds again.
        news = [next(same) for _, same in groupby(news, key=lambda one: (one.kind, one.details))]
        yield from (_row(store, record, one) for one in (*news, *_troubles(record, run)))


async def send_changes(crawler: Crawler, store: HistoryStore, since: int) -> bool:
    """Send what the runs after *since* have found, and return whether the listeners took it all."""
    if listeners_of(crawler, page_changed) == []:
        return True
    is_taken = True
    for _, record in store.pages():
        if change := record.news_since(since):
            before, after = record.results_around(change)
            is_taken &= await send_and_wait(
                crawler,
                page_changed,
                change=change,
                url=record.url,
                before=shown_fields(before, record.url),
                after=shown_fields(after, record.url),
                spider=crawler.spider,
            )
    return is_taken


def _row(store: HistoryStore, record: PageRecord, news: News) -> Change:
    parent = store.get(record.parent)
    status = record.status if not record.is_unlinked else ""
    source = parent.url if parent else ""
    return Change(news.kind, record.url, status, source, record.location, news.details, news.run)


def _troubles(record: PageRecord, run: int) -> Iterator[News]:
    if record.doubt_in(run):
        yield News(run, DOUBTFUL, {"reason": record.doubt_in(run)})
    # A link on a page that was not read is taken to be still there.
    is_linked = record.is_met_in(run) or record.last.unreached == run
    if is_linked and record.outcome == FAILED:
        yield News(run, BROKEN, {})
    if is_linked and record.location and record.outcome in (REDIRECT, HELD):
        yield News(run, MOVED, {})
