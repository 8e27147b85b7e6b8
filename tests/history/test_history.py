import csv
import json
import random
import sqlite3
import time
from contextlib import closing
from itertools import product

import pytest
from parsel import Selector
from scrapy.exceptions import CloseSpider, DropItem
from scrapy.spiders import SitemapSpider

import scrapy_linknorm
from scrapy_linknorm.history import callbacks, stores, unmet

from ..support.cases import needs_start_up_errors
from ..support.commands import scrapy
from ..support.crawling import EX, Follower, flags
from ..support.news import DAY, Reader, SitemapReader, let_pass
from ..support.server import HANG_UP, NOT_FOUND, Reply, links, redirect
from ..support.settings import IN_ORDER, LEARN, PRUNE
from ..support.sites import LOGINS, shop, site_with, with_refs
from ..support.spiders import OwnFilter, Scraper


def site(**pages):
    """The home page links to all of them but those whose names start with an underscore."""
    home = links(*(f"/{name}" for name in pages if name[0] != "_"))
    own = {f"/{name}": page for name, page in pages.items()} | {"/": home}
    return lambda url: own.get(url.removeprefix(EX).partition("?")[0], NOT_FOUND)


A, B = "<h1>A</h1>", "<h1>B</h1>"


@pytest.fixture(autouse=True)
def small_sites(monkeypatch):
    """test_bad_days.py has the sites on which it takes ten pages to trust a callback."""
    monkeypatch.setattr(callbacks, "PAGES_TO_TRUST", 1)


def test_lists_are_read_and_item_pages_held_until_they_are_due(day, history, tmp_path):
    day(site(a=A, list=links("/_b"), _b=B))
    pages = site(a="<h1>A2</h1>", list=links("/_b", "/_c"), _b=B, _c=A)
    second = day(pages, {"LINKNORM_LINK_LOG": tmp_path / "log"})
    assert second.paths == ["/", "/_c", "/list"]
    assert "1 new, 0 changed, 2 unchanged, 2 held, 0 failed, 0 gone" in second.summary
    assert (tmp_path / "log").read_text().count('"skipped", "reason": "not due"') == 2
    let_pass(1, history)
    third = day(pages)
    assert len(third.paths) == 5 and third.counts["changed"] == 1


def test_by_itself_it_only_records(day):
    day(site(a=A))
    assert day(site(a=A), {"LINKNORM_RECRAWL_AFTER": 0}).paths == ["/", "/a"]


@pytest.mark.parametrize(
    ("setting", "flag", "meta", "is_held"),
    [
        (0, DAY, None, True),
        (DAY, 0, None, False),
        (DAY, False, None, False),
        (0, 0, DAY, True),
        (DAY, DAY, 0, False),
        (DAY, None, "soon", False),
    ],
)
def test_meta_key_outranks_flag_outranks_setting(day, setting, flag, meta, is_held):
    class Spider(Reader):
        def parse(self, response):
            for output in super().parse(response):
                getattr(output, "meta", {})["linknorm_recrawl_after"] = meta
                yield output

    day(site(a=A))
    more = flags("example.com", recrawl_after=flag) | {"LINKNORM_RECRAWL_AFTER": setting}
    assert ("/a" not in day(site(a=A), more, Spider).paths) == is_held


def test_another_spelling_or_a_redirect_is_the_same_page(day):
    tracking = flags(strip_tracking_params=True)
    pages = {"a": A, "old": redirect("/_b"), "_b": B, "latest": redirect("/_c", 302), "_c": A}
    day(site(**pages), tracking)
    pages |= {"a?gclid=1": A, "new": redirect("/a")}
    assert day(site(**pages), tracking).paths == ["/", "/latest", "/new"]


def test_change_of_flags_costs_fetches_and_no_page(day):
    day({f"{EX}/": links("/a?id=1"), f"{EX}/a?id=1": A}, flags(strip_params=["id"]))
    assert day(site(a=B)).paths == ["/", "/a"]


class Pipeline:
    def process_item(self, item, spider=None):
        if item["text"] == "drop":
            raise DropItem("unwanted")
        assert item["text"] != "error"
        return item


class Brittle(Reader):
    def parse(self, response):
        yield from super().parse(response)
        assert "crash" not in response.text


@pytest.mark.parametrize(
    "answer", [Reply(A, 500), HANG_UP, "<h1>crash</h1>", "<h1>error</h1>", "<h1>drop</h1>"], ids=str
)
def test_page_that_failed_was_never_had(day, answer):
    more = {"ITEM_PIPELINES": {Pipeline: 1}}
    first = day(site(a=answer), more, Brittle, errors=True)
    assert first.counts.get("failed", 0) == (answer != "<h1>drop</h1>")
    assert day(site(a=A), more, Brittle).paths == ["/", "/a"]


@pytest.mark.parametrize("why", ["an item page", "a page that was down", "nothing"])
def test_held_page_is_read_for_the_sake_of_a_page_behind_it(day, why):
    behind = {"an item page": B, "a page that was down": Reply(status=503), "nothing": "<p>"}[why]
    day(site(a=A + links("/_b"), _b=A + links("/_c"), _c=behind, other=A))
    paths = day(site(a=A + links("/_b"), _b=A + links("/_c"), _c=B, other=A)).paths
    assert paths == (["/", "/a"] if why == "nothing" else ["/", "/_b", "/_c", "/a"])


def test_link_that_a_stopped_run_had_queued_is_followed_by_the_next(day):
    class Stopping(Reader):
        def parse(self, response):
            if response.url.endswith("/a"):
                self.crawler.engine.pause()
            yield from super().parse(response)

    pages = site(a=A + links("/_b"), _b=B)
    assert day(pages, {"CLOSESPIDER_ITEMCOUNT": 1}, Stopping).paths == ["/", "/a"]
    assert "/_b" in day(pages).paths


def test_pages_of_a_callback_that_takes_several_items_are_lists(day):
    class Rows(Reader):
        def parse(self, response):
            yield from ({"row": row} for row in response.css("li::text").getall())
            yield from response.follow_all(css="a")

    pages = site(full="<li>1<li>2", last="<li>3")
    day(pages, spider=Rows)
    assert day(pages, spider=Rows).paths == ["/", "/full", "/last"]


def test_request_is_held_only_if_it_carries_the_same_to_the_same_callback(day):
    def spider(prices, callback="detail"):
        class Carrier(Reader):
            def parse(self, response):
                for path, price in prices.items():
                    item = {"price": price, "at": time.time()}
                    yield response.follow(path, getattr(self, callback), cb_kwargs={"item": item})

            def detail(self, response, item):
                yield item

            def other(self, response, item):
                yield item

        return Carrier

    day({}, spider=spider({"/a": 1, "/b": 1}))
    assert day({}, spider=spider({"/a": 1, "/b": 2})).paths == ["/", "/b"]
    assert day({}, spider=spider({"/a": 1}, "other")).paths == ["/", "/a"]


@pytest.mark.parametrize("base", [SitemapSpider, scrapy_linknorm.SitemapSpider])
def test_newer_lastmod_makes_a_page_due(day, base):
    Spider = SitemapReader if base is SitemapSpider else type("Own", (base, SitemapReader), {})

    def pages(**dates):
        entries = "".join(
            f"<url><loc>{EX}/{n}</loc><lastmod>{d}</lastmod></url>" for n, d in dates.items()
        )
        xml = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'
        return lambda url: Reply(xml, content_type="application/xml") if "xml" in url else A

    day(pages(a="2020-01-01", b="2020-01-01", c=""), spider=Spider)
    later = pages(a="2020-01-01", b="2020-01-02T10:00:00Z", c="")
    assert day(later, spider=Spider).paths == ["/b", "/sitemap.xml"]
    assert day(later, spider=Spider).paths == ["/sitemap.xml"]


def test_spiders_that_share_a_file_do_not_share_pages(day, tmp_path):
    day(site(a=A))
    assert day(site(a=A), name="other").paths == ["/", "/a"]
    day(site(a=A), {"LINKNORM_HISTORY": str(tmp_path / "%(name)s.db")})
    assert (tmp_path / "test.db").exists()


MANY = site(**{f"p{n}": f"<h1>{n}</h1>" for n in range(12)})


@pytest.mark.parametrize("kind", ["memory", "disk", "own", "redis"])
def test_finished_job_starts_afresh_and_a_paused_one_resumes(day, request, tmp_path, kind):
    more = {
        "memory": {},
        "disk": {"LINKNORM_SEEN_STORE": "disk"},
        "own": {"DUPEFILTER_CLASS": OwnFilter},
    }.get(kind)
    more = (
        request.getfixturevalue("store").settings
        if more is None
        else more | {"JOBDIR": str(tmp_path / "job")}
    )
    more = more | {"LINKNORM_RECRAWL_AFTER": 0, "CONCURRENT_REQUESTS": 1}
    everything = day(MANY, more).paths
    paused = day(MANY, more | {"CLOSESPIDER_PAGECOUNT": 4}).paths
    resumed = day(MANY, more)
    assert len(paused) < len(everything) == 13 and sorted(paused + resumed.paths) == everything
    assert "gone" not in resumed.counts
    assert day(MANY, more).paths == everything


def test_workers_that_start_together_begin_one_run(crawl, store, quick_heartbeat):
    settings = store.settings | {"LINKNORM_HISTORY": store.settings["REDIS_URL"]}
    for _ in range(2):
        paths = crawl.together(MANY, *[(Reader, settings, {})] * 3)[0].paths
        assert len(paths) == len(set(paths)) == 13


def test_redis_history_that_goes_away_costs_only_fetches(day, store):
    more = {"LINKNORM_HISTORY": store.settings["REDIS_URL"]}
    day(MANY, more)

    def failing(url):
        store.client.set("test:linknorm:history:pages", "no hash")
        return MANY(url)

    result = day(failing, more, errors=True)
    assert len(result.paths) == 13 and "not recorded" in result.logged("ERROR")[0]


def test_what_learning_found_is_confirmed_quickly_or_dropped(day):
    class Links(Follower):
        def parse(self, response):
            return response.follow_all(css="a")

    def fetches(page=lambda url: "<h1>Log in</h1>"):
        return len(day(site_with(LOGINS[:21], page), LEARN | IN_ORDER, Links).asked)

    first = fetches()
    assert fetches() <= first - 6
    assert fetches(lambda url: f"<h1>{url[::-1]}</h1>") == 22
    assert fetches() >= first - 1


def test_spelling_that_learning_skipped_is_held_with_its_page(day):
    hrefs = [f"/p{n}?ref={ref}" for n in range(40) for ref in "ab"]
    day(site_with(hrefs), LEARN | IN_ORDER)
    assert day(site_with(hrefs), LEARN | IN_ORDER).paths == ["/"]


def test_what_pruning_found_is_confirmed_quickly_or_dropped(day):
    more = PRUNE | IN_ORDER | {"CONCURRENT_REQUESTS": 1}

    def views(pages):
        return len(set(day(pages, more, Scraper).paths) & set(few))

    # Each value has to be tried twice in any run, so these have just a few.
    few = [f"/list?a={a}&b={b}&c={c}&d={d}" for a, b, c, d in product("0123", repeat=4)]
    random.Random(0).shuffle(few)
    first = views(shop(few))
    assert views(shop(few)) < first - 10
    assert views(shop(few, more=lambda path: links("/p/new") * (path == few[1]))) == len(few)


def test_flags_from_an_advice_file(advise, crawl, tmp_path):
    advise(site_with(with_refs()))
    for path in (tmp_path / "advice.json", str(tmp_path / "advice.json")):
        assert len(crawl(Follower, site_with(with_refs()), {"LINKNORM_DOMAINS": path}).asked) == 7


def locked(path):
    store = stores.open_store(str(path), "test", create=True)
    store.lock()
    return store


def change(path, statement):
    with closing(sqlite3.connect(path)) as file, file:
        file.execute(statement)


@needs_start_up_errors
@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path: path.write_text("notes " * 100), "not a database"),
        (lambda path: path.write_bytes(path.read_bytes()[:-100]), "damaged|malformed"),
        (
            lambda path: path.write_bytes(path.read_bytes()[:4096].ljust(20480, b"x")),
            "damaged|malformed",
        ),
        (lambda path: change(path, "PRAGMA user_version = 4"), "later release"),
        (lambda path: change(path, "PRAGMA application_id = 0"), "of another kind"),
        (lambda path: change(path, "UPDATE notes SET value = '{'"), "damaged"),
        (lambda path: change(path, "UPDATE notes SET value = '{}'"), "damaged"),
        (lambda path: change(path, "UPDATE pages SET value = '{'"), "damaged"),
        (locked, "locked"),
    ],
)
def test_history_that_cannot_be_used_stops_the_crawl_and_stays(day, history, tmp_path, harm, cause):
    job = {"JOBDIR": str(tmp_path / "job")}
    day(site(a=A), job)
    other_crawl = harm(history)  # noqa: F841
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(ValueError, match=f"LINKNORM_HISTORY.*({cause})"):
        day(site(a=A), job)
    assert files == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@needs_start_up_errors
@pytest.mark.parametrize(
    "bad",
    [
        {"LINKNORM_HISTORY": "postgres://127.0.0.1/h"},
        {"LINKNORM_RECRAWL_AFTER": "a day"},
        {"LINKNORM_RECRAWL_AFTER": -1},
        {"LINKNORM_DOMAINS": "no-such-advice.json"},
        flags(recrawl_after="1"),
    ],
    ids=str,
)
def test_bad_settings(day, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        day({}, bad)


@needs_start_up_errors
def test_redis_history_of_a_later_release_is_refused(day, store):
    store.client.hset("test:linknorm:history:notes", "format version", 4)
    with pytest.raises(ValueError, match="later release"):
        day({}, {"LINKNORM_HISTORY": store.settings["REDIS_URL"]})


def test_pages_that_are_long_gone_are_removed(day, history, monkeypatch):
    day(site(a=A, b=B))
    monkeypatch.setattr(unmet, "DAYS_KEPT", 0)
    day(site(a=A))
    day(site(a=A))
    with closing(stores.open_store(str(history), "test", create=False)) as kept:
        assert sorted(record.url for _, record in kept.pages()) == [f"{EX}/", f"{EX}/a"]


# The key is the fingerprint of https://example.com/a.
KEY = "295872306680fe2427f31444361e3fc012bcbe4a"
PAGE = '{"url":"https://example.com/a","met_run":1,"outcome":"page","status":200,"had_at":1700000000.5,"had_by":"00000001","items":1,"digest":"ceff093683caee20","identity":"a52da5577cdd3709","is_item_page":true,"callback":"parse","read_run":1,"new_run":1}'
NOTES = {
    "format version": "1",
    "session 00000001": '{"run": 1, "at": 2.0, "reason": "finished", "is_unsaved": false, "new": 1, "changed": 0, "unchanged": 0, "held": 0, "failed": 0, "gone": 0}',  # noqa: E501
}


@pytest.mark.parametrize("kind", ["file", "redis"])
def test_format_1(day, history, request, kind):
    more = {"LINKNORM_RECRAWL_AFTER": 10**10}
    if kind == "redis":
        store = request.getfixturevalue("store")
        more["LINKNORM_HISTORY"] = store.settings["REDIS_URL"]
        store.client.hset("test:linknorm:history:pages", KEY, PAGE)
        store.client.hset("test:linknorm:history:notes", mapping=NOTES)
    else:
        with closing(sqlite3.connect(history)) as file, file:
            file.executescript("PRAGMA application_id = 1819175784; PRAGMA user_version = 1")
            for table, rows in (("pages", {KEY: PAGE}), ("notes", NOTES)):
                file.execute(
                    f"CREATE TABLE {table} (spider, key, value, PRIMARY KEY (spider, key))"
                )
                file.executemany(f"INSERT INTO {table} VALUES ('test', ?, ?)", rows.items())
    assert day(site(a=A), more).paths == ["/"]
    assert day(site(a=A), more | {"LINKNORM_RECRAWL_AFTER": 1}).counts == {"unchanged": 2}


SCRIPT = "/<script>alert(1)</script>"


def two_days(day, more=None):
    first = {"same": A, "edited": A, "unlinked": A, "deleted": A, "old": redirect("/same")}
    hub = {"hub": links("/_behind"), "_behind": B}
    day(site(**first, **hub), more)
    del first["unlinked"]
    second = first | {
        "edited": B,
        "deleted": NOT_FOUND,
        "new": B + links(SCRIPT),
        "hub": Reply(status=503),
    }
    day(site(**second), {"LINKNORM_RECRAWL_AFTER": 0} | (more or {}))


CHANGES = [
    ["broken", "/%3Cscript%3Ealert(1)%3C/script%3E", "404", "/new", ""],
    ["broken", "/deleted", "404", "/", ""],
    ["broken", "/hub", "503", "/", ""],
    ["changed", "/edited", "200", "/", ""],
    ["gone", "/deleted", "404", "/", ""],
    ["gone", "/unlinked", "", "/", ""],
    ["new", "/new", "200", "/", ""],
    ["redirect", "/old", "301", "/", "/same"],
]


def test_report_in_each_format(day, tmp_path):
    two_days(day)
    for name in ("r.csv", "r.jsonl"):
        assert scrapy("linknorm", "report", "history.db", "-o", name, cwd=tmp_path).returncode == 0
    header, *rows = csv.reader((tmp_path / "r.csv").read_text().replace(EX, "").splitlines())
    assert (
        header == ["change", "url", "status", "linked_from", "redirects_to", "details"]
        and sorted(row[:5] for row in rows) == CHANGES
    )
    lines = map(json.loads, (tmp_path / "r.jsonl").read_text().replace(EX, "").splitlines())
    assert sorted([str(value) for value in line.values()][:5] for line in lines) == CHANGES
    scrapy("linknorm", "report", "history.db", cwd=tmp_path)
    page = Selector((tmp_path / "history.html").read_text())
    assert not page.css("script, [src], [href]:not([href^=http])") and len(page.css(".stack")) == 2
    assert page.css("#gone td:first-child a::text").getall() == [
        f"{EX}/deleted",
        f"{EX}/unlinked",
    ]
    assert scrapy("linknorm", "report", "history.db", "-o", "r.pdf", cwd=tmp_path).returncode == 2


def test_report_from_redis_keeps_formulas_as_text(day, store, tmp_path):
    url = store.settings["REDIS_URL"]
    two_days(day, {"LINKNORM_HISTORY": url})
    name = "test:linknorm:history:pages"
    for key, text in store.client.hgetall(name).items():
        store.client.hset(name, key, text.replace(",503,", ',"=1+1",'))
    scrapy("linknorm", "report", url, "-o", "r.csv", cwd=tmp_path)
    assert f"broken,{EX}/hub,'=1+1" in (tmp_path / "r.csv").read_text()


@pytest.mark.parametrize(
    ("given", "due"),
    [
        ("/p1", ["/p1"]),
        ("/p1*", ["/p1", "/p10", "/p11"]),
        ("/", sorted(f"/p{n}" for n in range(12))),
        ("/x", []),
    ],
)
def test_forget(day, tmp_path, given, due):
    day(MANY)
    done = scrapy(
        "linknorm", "forget", EX + given, "-s", "LINKNORM_HISTORY=history.db", cwd=tmp_path
    )
    assert done.returncode == (0 if due else 1)
    assert day(MANY).paths == ["/", *due]


@pytest.mark.parametrize("fault", ["the folder", "an item"])
def test_pages_are_not_had_if_a_feed_fails(day, tmp_path, fault):
    class Spider(Reader):
        def parse(self, response):
            for output in super().parse(response):
                yield output | {"raw": object()} if isinstance(output, dict) else output

    (tmp_path / "file").touch()
    feed = tmp_path / ("file/feed.jl" if fault == "the folder" else "feed.jl")
    more = {"FEEDS": {str(feed): {"format": "jsonlines"}}}
    day(site(a=A), more, Reader if fault == "the folder" else Spider, errors=True)
    assert day(site(a=A)).paths == ["/", "/a"]


def test_fetch_command_leaves_the_history_alone(server, tmp_path):
    server.serve({})
    quiet = ["-sTELNETCONSOLE_ENABLED=0", "-sREMOTE_CONTROL_ENABLED=0", "-sHTTPPROXY_ENABLED=0"]
    options = ['-sADDONS={"scrapy_linknorm.Addon": 600}', "-sLINKNORM_HISTORY=h.db", *quiet]
    assert "<p>page" in scrapy("fetch", server.url, *options, cwd=tmp_path).stdout
    assert not (tmp_path / "h.db").exists()


def test_run_with_other_start_urls_or_flags_finds_nothing_gone(day):
    pages = {f"{EX}/": links("/a?x=1"), f"{EX}/a?x=1": A}
    day(pages)
    assert "gone" not in day(pages, start_urls=[f"{EX}/other"]).counts
    assert "gone" not in day(pages, flags(strip_params=["x"])).counts


@pytest.mark.parametrize("bad_day", [redirect("/_sorry", 302), NOT_FOUND, "<p>Empty"], ids=str)
def test_page_behind_a_held_one_is_still_reached_after_a_bad_day_of_their_list(day, bad_day):
    pages = {"list": links("/_a"), "_a": A + links("/_b"), "_b": B, "_sorry": "<p>Sorry"}
    day(site(**pages))
    day(site(**pages | {"list": bad_day}))
    assert "/_a" in day(site(**pages)).paths


def test_held_page_is_left_alone_once_it_is_known_to_have_lost_its_link(day):
    day(site(a=A + links("/_b", "/_c"), _b=B, _c=B))
    assert day(site(a=A)).counts["gone"] == 2
    assert day(site(a=A)).paths == ["/"]


@pytest.mark.parametrize("bad_day", [redirect("/_sorry", 302), "<p>Error"], ids=str)
def test_item_page_behind_a_held_one_is_tried_again_after_a_day_without_its_item(day, bad_day):
    pages = {"a": A + links("/_b"), "_b": B, "_sorry": "<p>Sorry"}
    day(site(**pages))
    day(site(**pages | {"_b": bad_day}), {"LINKNORM_RECRAWL_AFTER": 0})
    assert "/_b" in day(site(**pages)).paths


def test_job_that_its_spider_has_closed_with_an_empty_queue_starts_afresh(day, tmp_path):
    class Spider(Reader):
        def parse(self, response):
            yield from super().parse(response)
            if response.url.endswith("/a"):
                raise CloseSpider("reached_old_articles")

    job = {"JOBDIR": str(tmp_path / "job")}
    day(site(a="<p>"), job, Spider)
    assert day(site(b=B), job, Spider).paths == ["/", "/b"]


def test_url_of_its_list_is_a_part_of_what_a_request_carries(day):
    class Spider(Reader):
        def parse(self, response):
            yield response.follow("/a", self.detail, cb_kwargs={"shelf": response.url})

        def detail(self, response, shelf):
            yield {"shelf": shelf}

    day({}, spider=Spider)
    assert "/a" in day({}, spider=Spider, start_urls=[f"{EX}/sold-out"]).paths


def test_forget_and_lastmod_reach_the_end_of_a_redirect(day, tmp_path):
    def pages(date):
        xml = f"<urlset><url><loc>{EX}/a</loc><lastmod>{date}</lastmod></url></urlset>"
        own = {"sitemap.xml": Reply(xml, content_type="application/xml"), "c": A}
        return site(a=redirect("/b"), b=redirect("/c", 302), **own)

    day(pages("2020-01-01"), spider=SitemapReader)
    assert not day(pages("2020-01-01"), spider=SitemapReader).items
    assert day(pages("2020-01-02"), spider=SitemapReader).items
    scrapy("linknorm", "forget", f"{EX}/a", "-s", "LINKNORM_HISTORY=history.db", cwd=tmp_path)
    assert day(pages("2020-01-02"), spider=SitemapReader).items


@pytest.mark.parametrize("separator", [";", ","])
def test_report_has_no_formula_whatever_separates_its_cells(day, tmp_path, separator):
    day({f"{EX}/": links("/a;=1+1;@b;-1,=2")})
    scrapy("linknorm", "report", "history.db", "-o", "r.csv", cwd=tmp_path)
    rows = csv.reader((tmp_path / "r.csv").read_text().splitlines(), delimiter=separator)
    cells = [cell for row in rows for cell in row]
    assert "=1+1" in "".join(cells) and not any(cell.startswith(tuple("=+-@")) for cell in cells)


def test_history_that_is_locked_after_the_check_gives_one_error(crawl, history, monkeypatch):
    def lock(file):
        raise sqlite3.Error("it is locked")

    monkeypatch.setattr(stores, "lock", lock)
    result = crawl(Follower, site(a=A), {"LINKNORM_HISTORY": str(history)}, errors=True)
    (error,) = result.logged("ERROR", "")
    assert "it is locked" in error and result.stats["finish_reason"] == "linknorm_history_failed"
