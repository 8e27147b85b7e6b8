"""A daily crawl's bad days. Each verdict needs evidence, and doubt only costs a fetch."""

import sqlite3
from datetime import datetime
from functools import partial
from urllib.parse import parse_qsl, quote, urlsplit

import pytest
from scrapy import Request
from scrapy.pipelines.files import FilesPipeline

import scrapy_linknorm
from scrapy_linknorm.core.compat.steering import download
from scrapy_linknorm.history.dates import latest_moment

from ..support.cases import needs_start_up_errors
from ..support.crawling import EX, RequestMiddleware, Start, flags
from ..support.daily import LISTS, PRODUCTS, WALL, Buyer, Shop, news_of
from ..support.news import SitemapReader, killed_run, let_pass
from ..support.server import NOT_FOUND, Reply, links, redirect
from ..support.settings import IN_ORDER, LEARN

ALL = sorted(LISTS + PRODUCTS)
DUE = {"LINKNORM_RECRAWL_AFTER": 0}


def products_of(result):
    return sorted(set(result.paths) - set(LISTS), key=lambda path: (len(path), path))


@pytest.mark.parametrize("path", ["/", "/list/1"])
@pytest.mark.parametrize(
    "wall", [WALL, WALL + links("/help"), WALL + links("/p/0"), NOT_FOUND], ids=str
)
def test_list_that_is_a_wall_for_one_run_loses_nothing(run, shop, history, path, wall):
    run()
    shop.answers = {path: wall, "/help": "<p>Help"}
    warning, verdict = run().logged("WARNING")
    assert "not sound" in verdict
    assert "1 page is doubtful" in warning and f"'{EX}{path}'" in warning
    assert news_of(history).get("gone", []) == [path] * (wall is NOT_FOUND)
    assert news_of(history)["doubtful"] == [path]
    shop.answers, shop.unlisted = {}, {"/p/25"}
    assert not products_of(run())
    assert set(news_of(history)["gone"]) - {"/help"} == {"/p/25"}


@pytest.mark.parametrize("days_before", [0, 1, 3])
@pytest.mark.parametrize(
    ("remedy", "doubtful"),
    [
        ({}, 2),
        (flags(strip_trailing_slash=True), 0),
        ({"LINKNORM_ITEM_IGNORE": ["maker"]}, 0),
        ({"LINKNORM_ITEM_IGNORE": ["date"]}, 2),
    ],
)
def test_remedies_for_a_sound_page_that_is_doubtful(day, remedy, doubtful, days_before):
    class Spider(Start):
        def parse(self, response):
            return response.follow_all(css="a", callback=self.product)

        def product(self, response):
            yield {"name": response.css("h1::text").get(), "maker": response.css("b::text").get()}

    site = {f"{EX}/": links("/1", "/1/", "/2"), f"{EX}/2": "<h1>Cap</h1><b>Acme</b>"}
    site |= dict.fromkeys([f"{EX}/1", f"{EX}/1/"], "<h1>Hat</h1>")
    for _ in range(days_before):
        day(site, {}, Spider)
    for _ in range(2):
        assert day(site, remedy, Spider).counts.get("doubtful", 0) == doubtful


def test_list_that_stays_empty_has_lost_its_pages(run, shop, history):
    run()
    shop.unlisted = set(PRODUCTS[20:])
    assert "gone" not in run().counts
    assert run().counts["gone"] == 10
    assert not run().logged("WARNING") and news_of(history) == {}


FIELDS = {
    "none": lambda response: {},
    "a constant": lambda response: {"shop": "Trail Goods"},
    "the wall's title": lambda response: {"title": response.css("title::text").get("A product")},
    "a part of the URL": lambda response: {"sku": response.url.rpartition("/")[2]},
    "carried": lambda response: {"listed as": response.meta["listed as"]},
}


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("is_first", [True, False])
def test_products_that_are_walls(run, shop, history, field, is_first):
    class Spider(Buyer):
        more = staticmethod(FIELDS[field])

        def request(self, response, href):
            return response.follow(href, self.product, meta={"listed as": href[::-1]})

    if not is_first:
        run(spider=Spider)
        let_pass(1, history)
    shop.answers = dict.fromkeys(PRODUCTS[:20], WALL)
    result = run(spider=Spider)
    assert "20 pages are doubtful" in result.logged("WARNING")[0]
    counts, news = result.counts, news_of(history)
    assert (counts["doubtful"], counts.get("changed", 0)) == (20, 0)
    assert counts.get("new", 0) == len(news.pop("new", ())) == 14 * is_first
    assert news == {"doubtful": sorted(PRODUCTS[:20])}
    shop.answers = {}
    assert products_of(run(spider=Spider)) == PRODUCTS[:20]
    assert news_of(history) == ({"new": sorted(PRODUCTS[:20])} if is_first else {})


@pytest.mark.parametrize("field", ["a constant", "a part of the URL"])
@pytest.mark.parametrize("is_first", [True, False])
def test_walls_that_leave_a_field_that_is_not_the_pages(run, shop, history, field, is_first):
    spider = type("Spider", (Buyer,), {"more": staticmethod(FIELDS[field])})
    if not is_first:
        run(spider=spider)
        let_pass(1, history)
    walled = PRODUCTS if is_first else ["/p/4"]
    shop.answers = dict.fromkeys(walled, WALL)
    assert run(spider=spider).counts["doubtful"] == len(walled)
    shop.answers = {}
    assert products_of(run(spider=spider)) == walled


@pytest.mark.parametrize(
    "wall",
    [
        lambda path: "<h1>Checking your browser</h1><b>0.0</b>",
        lambda path: f"<h1>Access denied, ref x{path[::-1]}</h1>",
        lambda path: redirect("/blocked", 301),
        lambda path: redirect("/blocked", 302),
    ],
    ids=["fills each field", "with an id", "behind a 301", "behind a 302"],
)
def test_walls_of_other_shapes(run, shop, history, wall):
    run()
    let_pass(1, history)
    shop.answers = {path: wall(path) for path in PRODUCTS[:20]}
    shop.answers["/blocked"] = "<h1>Checking your browser</h1><b>0</b>"
    result = run()
    assert "doubtful" in result.logged("WARNING")[0] and "changed" not in news_of(history)
    assert "LINKNORM_ITEM_IGNORE" not in result.summary
    shop.answers = {}
    assert products_of(run()) == PRODUCTS[:20]
    assert not {"changed", "new"} & news_of(history).keys()


def test_pages_that_have_moved_are_no_twins_of_their_old_selves(run, shop):
    class Spider(Buyer):
        def more(self, response):
            return {"old_price": 12} if response.url.endswith("/29") else {}

    run(spider=Spider)
    shop.answers = {f"{path}-new": shop(path) for path in PRODUCTS[:5]}
    shop.answers["/list/0"] = links(*shop.answers, *PRODUCTS[5:10], "/list/1")
    assert not run(spider=Spider).logged("WARNING")
    assert not products_of(run(spider=Spider))


@pytest.mark.parametrize("answer", [Reply(status=503), WALL, None], ids=["503", "wall", "depth"])
def test_products_pushed_on_to_a_list_that_is_not_read(run, shop, history, answer):
    run()
    shop.prices["/p/30"] = 10
    first = {"/list/0": links("/p/30", *PRODUCTS[:8], "/list/1")}
    shop.answers = first | ({"/list/1": answer} if answer else {})
    run({} if answer else {"DEPTH_LIMIT": 2})
    assert "gone" not in news_of(history)
    shop.answers = first | {"/list/1": links(*PRODUCTS[9:20], "/list/2")}
    run()
    assert news_of(history) == {"gone": ["/p/8"]}


def test_list_that_redirects_for_now_loses_its_pages_in_the_second_run(run, shop, history):
    run()
    shop.answers = {"/list/2": redirect("/list/0", 302)}
    assert [run().counts.get("gone", 0) for _ in "123"] == [0, 10, 0]


def test_trial_run_is_told_that_its_pages_are_held(run, tmp_path):
    assert "no feed and no pipeline" in run().summary
    feed = {"FEEDS": {tmp_path / "a.jl": {"format": "jsonlines"}}}
    assert not any("no feed" in line for line in run(feed | DUE).logged("INFO"))


def test_wall_that_stays_is_a_change_and_is_never_held(run, shop, history):
    spider = type("Spider", (Buyer,), {"more": staticmethod(FIELDS["a constant"])})
    run(spider=spider)
    let_pass(1, history)
    shop.answers = dict.fromkeys(PRODUCTS, WALL)
    for changed in (0, 30, 0, 0, 0):
        result = run(spider=spider)
        assert (result.paths, result.counts.get("changed", 0)) == (ALL, changed)


def test_walls_of_a_killed_run_are_not_held(crawl, run, shop, history, tmp_path):
    run()
    let_pass(1, history)
    shop.answers = dict.fromkeys(PRODUCTS, "<h1>Checking your browser</h1>")
    settings = {"LINKNORM_HISTORY": str(history), "CONCURRENT_REQUESTS": 1}
    assert len(killed_run(crawl, shop, settings, tmp_path, 20, "Buyer")) > 10
    shop.answers = {}
    assert run().paths == ALL


def test_many_pages_may_rightly_give_one_item(run):
    class Watch(Buyer):
        def product(self, response):
            yield {"page": response.url, "in_stock": False}

    assert not run(spider=Watch).logged("WARNING")
    assert not products_of(run(spider=Watch))


def test_product_that_comes_back_is_fetched_and_new(run, shop, history):
    run()
    shop.unlisted = {"/p/3"}
    run()
    assert news_of(history) == {"gone": ["/p/3"]}
    shop.unlisted, shop.prices["/p/3"] = set(), 5
    assert [item["price"] for item in run().items] == ["5"]
    assert news_of(history) == {"new": ["/p/3"]}


class Choosy(Buyer):
    only, without = "", ()

    def parse(self, response):
        for request in super().parse(response):
            if self.only in request.url and request.url not in self.without:
                yield request


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        ({"DEPTH_LIMIT": 2}, {}),
        ({"URLLENGTH_LIMIT": len(f"{EX}/list/0") - 1}, {}),
        ({"CLOSESPIDER_PAGECOUNT": 2, "CONCURRENT_REQUESTS": 1}, {}),
        ({}, {"start_urls": [f"{EX}/list/2"]}),
        ({}, {"only": "0"}),
        ({}, {"without": {f"{EX}/p/3"}}),
    ],
    ids=str,
)
def test_narrower_run_takes_nothing_for_gone(run, history, settings, arguments):
    run(spider=Choosy)
    narrow = []
    for _ in range(2):
        narrow += products_of(run(settings, Choosy, **arguments))
        assert news_of(history) == {}
    # A page is held only under the arguments with which it was stored.
    assert products_of(run(spider=Choosy)) == narrow
    assert news_of(history) == {}


def test_list_that_answers_304_loses_nothing(run, shop, history):
    accepting = {"HTTPERROR_ALLOWED_CODES": [304]}

    class Spider(Buyer):
        def parse(self, response):
            return super().parse(response) if response.status == 200 else None

    run(accepting, Spider)
    shop.answers = {"/list/1": Reply(status=304)}
    for _ in range(2):
        (warning,) = run(accepting, Spider).logged("WARNING")
        assert "did not get to: 20" in warning and news_of(history) == {}


@pytest.mark.parametrize("status", [301, 302])
def test_product_that_redirects_to_a_404_is_gone(run, shop, history, status):
    run()
    shop.answers = dict.fromkeys(PRODUCTS[:2], redirect("/sorry", status))
    assert run(DUE).counts["gone"] == 2
    assert news_of(history)["gone"] == PRODUCTS[:2]


def test_list_that_had_one_row(day):
    class Tenders(Buyer):
        def parse(self, response):
            yield response.follow("/tenders", self.rows)

        def rows(self, response):
            yield from ({"row": row} for row in response.css("li::text").getall())

    first = day({f"{EX}/tenders": "<li>a"}, spider=Tenders)
    assert "Nothing can be held, since the callback 'rows' has fewer" in first.summary
    assert len(day({f"{EX}/tenders": "<li>a<li>b"}, spider=Tenders).items) == 2


class OwnUrls(FilesPipeline):
    def get_media_requests(self, item, info):
        return [Request(f"{item['page']}.pdf")]

    def item_completed(self, results, item, info):
        return item


@pytest.mark.parametrize(
    ("pipeline", "answer"),
    [(FilesPipeline, Reply(status=503)), (FilesPipeline, Reply("")), (OwnUrls, Reply(status=503))],
    ids=["503", "empty", "own URLs"],
)
def test_product_without_its_file_is_fetched_again(run, shop, tmp_path, pipeline, answer):
    class Spider(Buyer):
        def more(self, response):
            return {"file_urls": [f"{response.url}.pdf"]} if pipeline is FilesPipeline else {}

    more = {"ITEM_PIPELINES": {pipeline: 1}, "FILES_STORE": str(tmp_path), "ROBOTSTXT_OBEY": True}
    shop.answers = {f"{path}.pdf": "%PDF" for path in PRODUCTS} | {"/p/7.pdf": answer}
    run(more, Spider, errors=True)
    shop.answers["/p/7.pdf"] = "%PDF"
    fetched = products_of(run(more, Spider))
    assert {"/p/7", "/p/7.pdf"} <= set(fetched)
    assert pipeline is OwnUrls or fetched == ["/p/7", "/p/7.pdf", "/robots.txt"]
    assert products_of(run(more, Spider)) == ["/robots.txt"]


@pytest.mark.filterwarnings("ignore:The `FEED_URI`")
@pytest.mark.parametrize("fault", ["format", "scheme", "FEED_URI", "second feed"])
def test_run_whose_feed_fails_stores_nothing_and_uses_up_no_news(
    run, shop, history, tmp_path, fault
):
    (tmp_path / "file").touch()
    good = {str(tmp_path / "a.jl"): {"format": "jsonlines"}}
    bad = {
        "format": {"FEEDS": {str(tmp_path / "a.jl"): {"format": "jsonline"}}},
        "scheme": {"FEEDS": {"s4://bucket/a.jl": {"format": "jsonlines"}}},
        "FEED_URI": {"FEED_URI": str(tmp_path / "file/a.jl"), "FEED_FORMAT": "jsonlines"},
        "second feed": {"FEEDS": good | {str(tmp_path / "file/b.jl"): {"format": "jsonlines"}}},
    }[fault]
    run({"FEEDS": good})
    let_pass(1, history)
    shop.prices |= {"/p/1": 9, "/p/30": 10}
    del shop.prices["/p/2"]
    assert "A feed has failed" in run(bad, errors=True).logged("WARNING")[-1]
    result = run({"FEEDS": good})
    assert len(result.items) == 30 and not result.logged("WARNING")
    assert news_of(history) == {"changed": ["/p/1"], "new": ["/p/30"], "gone": ["/p/2"]}
    assert not run({"FEEDS": good}).items and news_of(history) == {}


@pytest.mark.parametrize(
    "options", [{"batch_item_count": 7}, {"item_classes": ["scrapy.Item"]}, {"store_empty": False}]
)
def test_feeds_that_work_let_pages_be_held(run, tmp_path, options):
    more = {"FEEDS": {f"{tmp_path}/a%(batch_id)d.jl": {"format": "jsonlines"} | options}}
    for items in (30, 0):
        result = run(more)
        assert (len(result.items), result.logged("WARNING")) == (items, [])


def test_killed_run_with_feed_uri_has_stored_nothing(crawl, run, shop, history, tmp_path):
    settings = {"LINKNORM_HISTORY": str(history), "FEED_URI": str(tmp_path / "a.jl")}
    killed_run(crawl, shop, settings | {"CONCURRENT_REQUESTS": 1}, tmp_path, 25, "Buyer")
    assert len(run().items) == 30


def test_copy_from_the_cache_leaves_a_page_due(run, shop, history, tmp_path):
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    run(cache)
    let_pass(1, history)
    shop.prices["/p/1"] = 9
    assert "the HTTP cache has answered" in run(cache).summary
    assert run().paths == ALL and news_of(history) == {"changed": ["/p/1"]}


@pytest.mark.parametrize(
    ("arguments", "is_the_same"),
    [
        (lambda value: {"headers": {"Accept-Language": value}}, False),
        (lambda value: {"cookies": {"currency": value}}, False),
        (lambda value: {"headers": {"User-Agent": value, "X-CSRF-Token": value}}, True),
        (lambda value: {"cookies": [{"name": "PHPSESSID", "value": value}]}, True),
    ],
    ids=["language", "currency", "agent and token", "session"],
)
def test_request_with_other_headers_or_cookies(run, arguments, is_the_same, monkeypatch):
    class Spider(Buyer):
        def request(self, response, href):
            return response.follow(href, self.product, **arguments(self.settings["VALUE"]))

    run({"VALUE": "de", "COOKIES_ENABLED": False}, Spider)
    result = run({"VALUE": "fr", "COOKIES_ENABLED": False}, Spider)
    assert products_of(result) == ([] if is_the_same else PRODUCTS)
    assert is_the_same or "meta, headers or cookies" in result.summary


def test_other_default_language(run):
    run()
    assert run({"DEFAULT_REQUEST_HEADERS": {"Accept-Language": "fr"}}).paths == ALL


@pytest.mark.parametrize("argument", [lambda v: {"a": v}, lambda v: {v: 1}], ids=["value", "name"])
def test_partial_whose_arguments_have_changed(run, argument):
    class Spider(Buyer):
        def request(self, response, href):
            return response.follow(href, partial(self.take, **argument(self.settings["VALUE"])))

        def take(self, response, **arguments):
            return self.product(response)

    assert [len(run({"VALUE": value}, Spider).items) for value in "xxy"] == [30, 0, 30]


def rss(dates):
    rows = (f"<item><link>{EX}{p}</link><pubDate>{d}</pubDate></item>" for p, d in dates.items())
    return Reply(f"<rss><channel>{''.join(rows)}</channel></rss>", content_type="application/xml")


def sitemap(dates):
    rows = (f"<url><loc>{EX}{p}</loc><lastmod>{d}</lastmod></url>" for p, d in dates.items())
    return Reply(f"<urlset>{''.join(rows)}</urlset>", content_type="application/xml")


class Mapped(scrapy_linknorm.SitemapSpider, SitemapReader):
    pass


@pytest.mark.parametrize(
    ("form", "old", "new"),
    [
        (rss, "Sun, 01 Mar 2020 10:00:00 GMT", "Mon, 2 Mar 2020 10:00 -0500"),
        (sitemap, "2020-02", "2020-03"),
        (sitemap, "2020-02-01Z", "2020-03-01+01:00"),
        (sitemap, "2019", "2020-03-01T10:00:00.123456789z"),
    ],
)
def test_date_that_moves_on(run, shop, form, old, new):
    for dates, fetched in (({}, 30), ({"/p/1": new}, 1), ({"/p/1": new}, 0)):
        shop.answers = {"/sitemap.xml": form(dict.fromkeys(PRODUCTS, old) | dates)}
        result = run(spider=Mapped)
        assert (len(result.items), result.logged("WARNING")) == (fetched, [])


def test_sitemap_that_is_cut_off_loses_nothing(run, shop, history):
    whole = sitemap(dict.fromkeys(PRODUCTS, "2020"))
    for reply in (whole, Reply(whole.body[:-300], content_type="application/xml")):
        shop.answers = {"/sitemap.xml": reply}
        run(spider=Mapped)
    assert news_of(history) == {}


def test_date_that_cannot_be_read_makes_its_page_due(run, shop):
    shop.answers = {"/sitemap.xml": sitemap(dict.fromkeys(PRODUCTS, "2020") | {"/p/1": "lately"})}
    run(spider=Mapped)
    result = run(spider=Mapped)
    assert result.paths == ["/p/1", "/sitemap.xml"] and "'lately'" in result.logged("WARNING")[0]
    assert [latest_moment(text) for text in ("2020-13", "0000", "9" * 5000, object())] == [None] * 4


def test_filter_that_makes_a_datetime_of_the_date(run, shop):
    class Spider(Mapped):
        def sitemap_filter(self, entries):
            for entry in entries:
                yield entry | {"lastmod": datetime.fromisoformat(entry["lastmod"])}

    for date, fetched in (("2020-01-01", 30), ("2020-01-01", 0), ("2020-01-02", 30)):
        shop.answers = {"/sitemap.xml": sitemap(dict.fromkeys(PRODUCTS, date))}
        assert len(run(spider=Spider).items) == fetched


def test_skip_is_no_failure(run):
    class Stubborn:
        def process_exception(self, request, exception, spider=None):
            return request.replace(dont_filter=True)

    class Spider(Buyer):
        def request(self, response, href):
            return response.follow(href, self.product, errback=self.failed)

        def failed(self, failure):
            yield {"failed": True}

    run(spider=Spider)
    result = run({"DOWNLOADER_MIDDLEWARES": {Stubborn: 500}}, Spider)
    assert (result.paths, result.items) == (LISTS, [])
    assert not any("exception" in name or "offsite" in name for name in result.stats)


@pytest.mark.parametrize("keeps_meta", [True, False])
def test_proxy_service(day, shop, history, keeps_meta):
    class Service:
        def process_request(self, request, spider=None):
            if "proxy.example" in request.url:
                return None
            url = f"https://proxy.example/?key=secret&url={quote(request.url, safe='')}"
            return request.replace(url=url, meta=request.meta if keeps_meta else {})

        def process_response(self, request, response, spider=None):
            return response.replace(url=dict(parse_qsl(urlsplit(request.url).query))["url"])

    def site(url):
        return shop(dict(parse_qsl(urlsplit(url).query))["url"])

    more = {"DOWNLOADER_MIDDLEWARES": {Service: 500}}
    assert [len(day(site, more, Buyer).asked) for _ in "12"] == [34, 4]
    assert b"secret" not in history.read_bytes()


def test_summary_says_why_nothing_can_be_held(run):
    class Unfiltered(Buyer):
        def request(self, response, href):
            return response.follow(href, self.product, dont_filter=True)

    assert "without dont_filter" in run(spider=Unfiltered).summary
    assert "Nothing" not in run(DUE, Unfiltered).summary


def test_inline_download_is_not_taken_for_its_page(run, shop):
    class Spider(Buyer):
        async def product(self, response):
            request = response.request.replace(headers={"X-Api": "1"})
            assert (await download(self.crawler, request)).status == 404
            return list(super().product(response))

    for path in PRODUCTS:
        shop.answers[path] = lambda asked, p=path: NOT_FOUND if asked["X-Api"] else f"<h1>{p}!"
    assert run(spider=Spider).counts == {"new": 34}
    assert not products_of(run(spider=Spider))


def test_error_on_an_item_that_a_middleware_adds(run):
    class Adding(RequestMiddleware):
        def _process(self, output):
            return {"added": True} if getattr(output, "url", "").endswith("/9") else output

    class Failing:
        def process_item(self, item, spider=None):
            assert "added" not in item
            return item

    more = {"SPIDER_MIDDLEWARES": {Adding: 500}, "ITEM_PIPELINES": {Failing: 1}}
    assert run(more, errors=True).counts["failed"] == 1


def test_guesses_of_learning_end_when_it_is_turned_off(day):
    hrefs = [f"/p/{number}?ref={ref}" for number in range(40) for ref in "ab"]

    def site(url):
        return links(*hrefs) if url == f"{EX}/" else f"<h1>{urlsplit(url).path[::-1]}</h1>"

    fetched = day(site, LEARN | IN_ORDER).paths
    assert day(site).paths == sorted({"/", *hrefs} - set(fetched[1:])) != ["/"]


@pytest.fixture
def in_redis(store):
    return {"LINKNORM_HISTORY": store.settings["REDIS_URL"], "CONCURRENT_REQUESTS": 1}


def snapshot_of(client):
    """Return what puts Redis back as it is now."""
    raw = type(client)(port=client.connection_pool.connection_kwargs["port"], host="127.0.0.1")
    dumps = {key: raw.dump(key) for key in raw.keys()}  # noqa: SIM118

    def restore():
        raw.flushall()
        for key, dump in dumps.items():
            raw.restore(key, 0, dump)

    return restore


@pytest.mark.usefixtures("short_leases")
@pytest.mark.parametrize("has_its_queue_there", [False, True])
def test_redis_goes_back_and_the_run_is_killed(
    crawl, run, shop, store, in_redis, tmp_path, has_its_queue_there
):
    more = in_redis | (store.settings if has_its_queue_there else {})
    run(more | {"SCHEDULER_PERSIST": False})
    let_pass(1, more["LINKNORM_HISTORY"])
    restore = snapshot_of(store.client)
    shop.answers["/list/0"] = lambda asked: restore() or Shop()(f"{EX}/list/0")
    feed = {"FEEDS": {str(tmp_path / "a.jl"): {"format": "jsonlines"}}}
    killed_run(crawl, shop, more | feed, tmp_path, 20, "Buyer")
    shop.answers = {}
    assert sorted(set(run(more).pages)) == sorted(PRODUCTS)


def test_redis_comes_back_empty(run, shop, store, in_redis):
    run(in_redis)
    shop.answers["/list/1"] = lambda asked: store.client.flushall() and Shop()(f"{EX}/list/1")
    result = run(in_redis | DUE, errors=True)
    assert "has lost what this run stored" in result.logged("ERROR")[0]
    assert "gone" not in result.counts
    shop.answers = {}
    run(in_redis)
    assert not products_of(run(in_redis))


@pytest.mark.usefixtures("short_leases")
def test_killed_job_with_scrapys_own_scheduler_starts_afresh(
    crawl, run, shop, store, in_redis, tmp_path
):
    more = store.settings | in_redis | {"SCHEDULER": "scrapy.core.scheduler.Scheduler"}
    items = killed_run(crawl, shop, more, tmp_path, 15, "Buyer") + run(more).items
    assert {item["page"].removeprefix(EX) for item in items} == set(PRODUCTS)


@pytest.mark.parametrize("size", [0, 50, 1000, 4096])
def test_file_that_was_half_made_is_begun_anew(run, history, size):
    run()
    history.write_bytes(history.read_bytes()[:size])
    assert [len(run().items) for _ in "12"] == [30, 0]


@needs_start_up_errors
def test_history_that_cannot_be_written_is_refused(run, history, store, in_redis, monkeypatch):
    run()
    # Permissions would not stop root.
    connect = sqlite3.connect
    monkeypatch.setattr(
        sqlite3, "connect", lambda path, **k: connect(f"file:{path}?mode=ro", uri=True, **k)
    )
    with pytest.raises(ValueError, match=r"LINKNORM_HISTORY.*readonly"):
        run()
    store.client.config_set("maxmemory", 1)
    with pytest.raises(ValueError, match=r"LINKNORM_HISTORY.*maxmemory"):
        run(in_redis)
