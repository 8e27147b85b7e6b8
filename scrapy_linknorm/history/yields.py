"""What a visit has given, in the terms in which a history compares and judges it."""

import re
from collections.abc import Iterable

from scrapy.http import Response

from ..watch.clock import without_now
from ..watch.values import Value, digest_of
from ..watch.visit import REPLAYED, Visit
from .migration import comparable, is_of_version_1
from .notes import note_of
from .record import PageRecord
from .result import Result, result_of, texts_of
from .verdict import Evidence

_ROOT_OF_A_LIST = re.compile(rb"<(urlset|sitemapindex|rss|feed)[\s>]")


def evidence_of(
    visit: Visit, record: PageRecord, delivered_run: int, ignored: Iterable[str]
) -> Evidence:
    before = record.last_reported(delivered_run)
    if (response := visit.response) is None:
        return Evidence(before=before, has_error=True)
    now = items_of(visit, ignored)
    if visit.scraped is None and now.digest == record.result.digest:
        # A pipeline may drop each item that it has had before.
        now = now._replace(texts=record.result.texts)
    if before and record.last.changed > delivered_run and before.digest == now.digest:
        # A run that has failed may still have told of the change that is now undone.
        before = record.result
    if before and is_of_version_1(before):
        before = comparable(before, now, _values_of(visit))
    is_a_copy = "cached" in response.flags
    return Evidence(
        now,
        before,
        # A cache may answer in place of a site that is down.
        visit.site_status if is_a_copy and visit.site_status >= 400 else response.status,
        has_error=bool(visit.error),
        is_read=visit.is_read
        and not _is_cut_off(response)
        and (not is_a_copy or visit.site_status == 304),
        has_arrived=visit.passed >= now.items and not (visit.dropped or visit.lacks_files),
        same_doubt=record.doubt_that_stays(now),
    )


def items_of(visit: Visit, ignored: Iterable[str]) -> Result:
    result = result_of(_values_of(visit), note_of(visit.meta)["url"], visit.carried, ignored)
    if result.items != 1 or visit.scraped is None:
        return result
    return result._replace(texts=texts_of(*visit.scraped))


def altered_fields(visit: Visit) -> set[str]:
    """Return the fields of its one item that the pipelines have removed or replaced."""
    if len(visit.items) != 1 or visit.scraped is None:
        return set()
    yielded, scraped = texts_of(visit.items[0].values, ()), texts_of(*visit.scraped)
    return {name for name, text in yielded.items() if scraped.get(name) != text}


def is_failed_replay(visit: Visit) -> bool:
    """Whether the callback has raised an error on a stored copy, or has taken no item from it."""
    if not visit.response or REPLAYED not in visit.response.flags or visit.response.status >= 300:
        return False
    return not (visit.is_read and visit.items)


def has_given_all(replay: Visit, record: PageRecord) -> bool:
    """A callback may fail after its last yield. A download would then only double its item."""
    return bool(replay.items) and links_of(replay) == record.links


def links_of(visit: Visit) -> str:
    """Sum up the requests that a page has yielded, in any order."""
    links = {
        (without_now(link.request.url, visit.ended_at), repr((link.purpose, link.credentials)))
        for link in visit.links
    }
    return digest_of(sorted(links)) if links else ""


def _values_of(visit: Visit) -> list[tuple[Value, ...]]:
    items = [item.values for item in visit.items]
    if not visit.payload:
        return items
    # An item that the request has carried may have the time of its list.
    at = note_of(visit.meta).get("at", 0)
    return [tuple((path, without_now(text, at)) for path, text in one) for one in items]


def _is_cut_off(response: Response) -> bool:
    """Scrapy reads half a sitemap without an error."""
    root = _ROOT_OF_A_LIST.search(response.body, 0, 1000)
    lacks_its_end = root is not None and response.body.rfind(b"</" + root[1]) < 0
    return lacks_its_end or not {"dataloss", "download_stopped"}.isdisjoint(response.flags)
