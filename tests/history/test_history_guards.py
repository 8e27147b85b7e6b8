"""The guards that keep a history from holding, or taking for gone, a page that it must not."""

import time
from datetime import UTC, datetime

import pytest

from scrapy_linknorm.history import session, stores

from ..support.crawling import EX
from ..support.news import Reader, SitemapReader, let_pass
from ..support.server import Reply, links

OTHERS = [f"/p/{number}" for number in range(12)]
A = "<h1>A</h1>"


def shop(*hrefs, **pages):
    """The start page links to *hrefs*, and to a dozen ordinary products."""
    own = {f"/{name}": page for name, page in pages.items()} | {"/": links(*hrefs, *OTHERS)}
    return lambda url: own.get(url.removeprefix(EX), f"<h1>{url[::-1]}</h1>")


@pytest.mark.parametrize("key", ["linknorm", "verbatim_url"])
def test_request_that_has_opted_out_is_never_held(day, key):
    class Spider(Reader):
        def parse(self, response):
            for output in super().parse(response):
                if getattr(output, "url", "").endswith("/a"):
                    output.meta[key] = key != "linknorm"
                yield output

    day(shop("/a"), spider=Spider)
    assert day(shop("/a"), spider=Spider).paths == ["/", "/a"]


def test_worker_that_joins_leaves_what_busy_workers_have_skipped(crawl, day, store):
    history = store.settings | {"LINKNORM_HISTORY": store.settings["REDIS_URL"]}
    day(shop(), history)
    assert day(shop(), history).stats["linknorm/history/skipped"] == len(OTHERS)
    leases, hands = (f"test:dupefilter:linknorm:4:{name}" for name in ("leases", "hands"))
    store.client.hset(leases, "other", f"{store.client.time()[0]}.0 1")
    store.client.hset(hands, "other 0", "0")
    assert crawl(Reader, shop(), store.settings | {"CLOSESPIDER_TIMEOUT": 0.3}).paths == []
    store.client.delete(leases, hands)
    assert crawl(Reader, shop(), store.settings).paths == sorted(OTHERS)


def test_passwords_are_not_stored(day, history):
    moved = Reply(status=301, headers={"Location": "/c?password=secret"})
    pages = shop("http://ann:secret@example.com/a", "/b?pwd=secret", "/old", old=moved)
    day(pages)
    assert day(pages).paths == ["/"]
    assert b"secret" not in history.read_bytes() and b"pwd=***" in history.read_bytes()


def test_off_site_request_is_not_awaited(day, history):
    pages = shop("/a", a=A + links("https://other.example/"))
    day(pages, allowed_domains=["example.com"])
    assert day(pages, allowed_domains=["example.com"]).paths == ["/"]


def test_page_that_gave_two_results_in_one_run_is_always_read(day):
    class Spider(Reader):
        def parse(self, response):
            yield from super().parse(response)
            if response.url.endswith("/a"):
                yield response.follow("/a", self.reviews, dont_filter=True)

        def reviews(self, response):
            yield {"reviews": 3}

    day(shop("/a"), spider=Spider)
    assert {"reviews": 3} in day(shop("/a"), spider=Spider).items


def test_item_from_an_answer_that_is_no_page_is_not_held(day):
    pages = shop("/a", a=Reply(A, 300))
    day(pages, handle_httpstatus_list=[300])
    assert day(pages, handle_httpstatus_list=[300]).paths == ["/", "/a"]


def test_pages_are_due_if_the_clock_has_gone_back(day, history):
    day(shop())
    let_pass(-0.5, history)
    assert day(shop()).paths == sorted(["/", *OTHERS])


def test_date_stands_for_its_whole_day(day):
    # Still true if midnight passes meanwhile.
    dates = {"/a": datetime.fromtimestamp(time.time() + 600, UTC).date()}
    dates |= dict.fromkeys(OTHERS, "2020-01-01")
    entries = (f"<url><loc>{EX}{p}</loc><lastmod>{d}</lastmod></url>" for p, d in dates.items())
    sitemap = Reply(f"<urlset>{''.join(entries)}</urlset>", content_type="application/xml")
    pages = shop(**{"sitemap.xml": sitemap})
    day(pages, spider=SitemapReader)
    assert day(pages, spider=SitemapReader).paths == ["/a", "/sitemap.xml"]


@pytest.fixture
def failing_for(monkeypatch):
    """Let the history refuse to write one page, and work again at once."""
    put = stores.HistoryStore.put

    def fail(path):
        def put_or_fail(self, key, record):
            if record and record.url == EX + path:
                raise stores.HistoryError("the disk is full")
            put(self, key, record)

        monkeypatch.setattr(stores.HistoryStore, "put", put_or_fail)
        monkeypatch.setattr(session, "_SECONDS_BETWEEN_TRIES", -1)

    return fail


def test_held_pages_are_released_once_the_store_has_failed(day, failing_for):
    day(shop())
    failing_for("/new")
    result = day(shop("/new"), errors=True)
    assert result.paths == sorted(["/", "/new", *OTHERS])
    assert result.stats["linknorm/history/released"] == len(OTHERS)


def test_nothing_is_gone_once_the_store_has_failed(day, failing_for):
    day(shop("/a", "/b"))
    # The run meets "/a", but cannot write that down.
    failing_for("/a")
    result = day(shop("/a"), {"LINKNORM_RECRAWL_AFTER": 0}, errors=True)
    assert "/a" in result.paths and "gone" not in result.counts
