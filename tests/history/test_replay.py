"""HistoryPolicy: all the items, for the price of the pages that are due."""

import gzip
import shutil

import pytest
from scrapy import Request

from ..support.cases import needs_start_up_errors
from ..support.commands import scrapy
from ..support.crawling import EX
from ..support.daily import LISTS, PRODUCTS, WALL, Buyer, confirmable, news_of, prices
from ..support.news import DAY, let_pass
from ..support.server import HANG_UP, Reply, redirect

CHECKS = 5
STORAGES = {
    "files": {},
    "gzip": {"HTTPCACHE_GZIP": True},
    "dbm": {"HTTPCACHE_STORAGE": "scrapy.extensions.httpcache.DbmCacheStorage"},
}


def has_fetched(result, due, checks=CHECKS):
    """Whether the site was asked for the lists, the *due* pages and the checks, and no more."""
    others = sorted(set(result.paths) - {*LISTS, *due})
    return result.paths == sorted([*LISTS, *due, *others]) and len(others) <= checks


@pytest.mark.parametrize("storage", STORAGES)
def test_feed_is_whole_and_only_what_is_due_is_fetched(crawl, run, shop, history, cache, storage):
    class Spider(Buyer):
        def more(self, response):
            self.crawler.stats.inc_value("flagged", "replayed" in response.flags)
            return {}

    cache |= STORAGES[storage]
    before = prices(run(cache, Spider))
    shop.prices["/p/30"] = 8
    let_pass(0.6, history)
    second = run(cache, Spider)
    assert has_fetched(second, ["/p/30"]) and prices(second) == before | {"/p/30": 8}
    assert second.counts == {"replayed": 25, "new": 1, "unchanged": 9}
    assert second.stats["flagged"] == 25
    # The replay has not renewed their age.
    let_pass(0.6, history)
    shop.prices[changed := min(set(PRODUCTS) - set(second.paths))] = 9
    third = run(cache, Spider)
    assert prices(third) == shop.prices and news_of(history) == {"changed": [changed]}
    assert sum("If-None-Match" in asked for asked in crawl.server.headers) == 25
    assert third.counts == {"replayed": 1, "changed": 1, "unchanged": 33}
    fourth = run(cache, Spider)
    assert has_fetched(fourth, []) and prices(fourth) == shop.prices
    assert not fourth.logged("WARNING")
    assert not any("were not due" in day.summary for day in (second, third, fourth))


def test_changed_spider_needs_no_forget(run, cache):
    run(cache)
    later = type("Later", (Buyer,), {"more": lambda self, response: {"new": 1}})
    assert [item["new"] for item in run(cache, later).items] == [1] * 30
    assert has_fetched(run(cache, later), [])


def test_advice_warns_if_pages_were_replayed(run, cache, tmp_path):
    advice = cache | {"LINKNORM_ADVICE": tmp_path / "advice.json"}
    assert not run(advice).logged("WARNING")
    (warning,) = run(advice).logged("WARNING")
    assert "advice may be wrong" in warning and "replayed: 25" in warning
    remedy = {"LINKNORM_HISTORY": ""}
    assert not run(advice | remedy).logged("WARNING")


def test_compressed_page_and_last_modified(run, shop, history, cache):
    date = "Sun, 01 Mar 2020 10:00:00 GMT"
    packed = Reply(gzip.compress(b"<h1>Packed</h1><b>7</b>"))
    packed.headers = {"Content-Encoding": "gzip", "Last-Modified": date}
    shop.answers["/p/21"] = lambda asked: (
        Reply(status=304, content_type="text/plain")
        if asked["If-Modified-Since"] == date
        else packed
    )
    for days, is_asked in ((0, True), (0, False), (1, True), (0, False)):
        let_pass(days, history)
        result = run(cache)
        assert (prices(result)["/p/21"], "/p/21" in result.paths) == (7, is_asked)


@pytest.mark.parametrize("status", [301, 302])
def test_behind_redirects(crawl, run, shop, history, cache, status):
    shop.answers = {"/p/1": redirect("/moved", status), "/moved": confirmable("<h1>M</h1><b>1</b>")}
    first = prices(run(cache))
    second = run(cache)
    assert prices(second) == first and has_fetched(second, ["/p/1"] * (status == 302), CHECKS + 1)
    # The target would say 304 to any validator that a hop takes along.
    shop.answers["/p/2"] = redirect("/other", status)
    shop.answers["/other"] = lambda asked: Reply("<b>2</b>", 304 if asked["If-None-Match"] else 200)
    let_pass(1, history)
    third = prices(run(cache))
    assert (len(third), third["/moved"], third["/other"]) == (30, 1, 2)


@pytest.mark.parametrize("harm", ["lost", "body", "meta", "read-only"])
def test_lost_or_damaged_cache_costs_fetches_and_no_item(run, shop, cache, tmp_path, harm):
    run(cache)
    folder = tmp_path / "cache"
    for path in folder.rglob({"body": "response_body", "meta": "pickled_meta"}.get(harm, "none")):
        path.write_bytes(path.read_bytes()[:10])
    if harm in ("lost", "read-only"):
        shutil.rmtree(folder)
    if harm == "read-only":
        folder.touch()
    result = run(cache)
    assert prices(result) == shop.prices and len(result.paths) == 34
    assert "although they were not due: 25." in result.summary
    assert len(run(cache).paths) == (34 if harm == "read-only" else 4 + CHECKS)


def test_workers_copy_that_another_has_outdated_is_not_replayed(
    run, shop, history, cache, tmp_path
):
    run(cache)
    let_pass(1, history)
    shop.prices["/p/1"] = 9
    run(cache | {"HTTPCACHE_DIR": str(tmp_path / "other")})
    result = run(cache)
    assert prices(result) == shop.prices and has_fetched(result, ["/p/1"])


def test_three_workers_with_a_cache_each(crawl, shop, store, cache, tmp_path, quick_heartbeat):
    settings = store.settings | cache | {"LINKNORM_HISTORY": store.settings["REDIS_URL"]}
    settings |= {"LINKNORM_RECRAWL_AFTER": DAY, "CONCURRENT_REQUESTS": 2}
    jobs = [(Buyer, settings | {"HTTPCACHE_DIR": str(tmp_path / name)}, {}) for name in "abc"]
    for _ in range(3):
        results = crawl.together(shop, *jobs)
        assert sorted(page for result in results for page in result.pages) == sorted(PRODUCTS)
    assert sum(result.counts.get("replayed", 0) for result in results) > 0


@pytest.mark.parametrize("answer", [WALL, Reply(status=503), HANG_UP], ids=str)
def test_page_that_failed_or_was_doubtful_is_never_replayed(run, shop, history, cache, answer):
    run(cache)
    let_pass(1, history)
    shop.answers["/p/1"] = answer
    bad = run(cache, errors=True)
    assert not prices(bad).get("/p/1") and "/p/1" in str(news_of(history))
    shop.answers, shop.prices["/p/1"] = {}, 9
    good = run(cache)
    assert prices(good) == shop.prices and has_fetched(good, ["/p/1"])


def test_old_cookies_are_not_set_again(run, shop, history, cache):
    class Spider(Buyer):
        def more(self, response):
            return {"cookies": response.headers.getlist("Set-Cookie")}

    def cookies(day):
        shop.answers["/p/1"] = confirmable("<h1>One</h1>", **{"Set-Cookie": f"day={day}"})
        items = run(cache | {"COOKIES_ENABLED": False}, Spider).items
        return [cookie for item in items for cookie in item["cookies"]]

    assert (cookies(1), cookies(2)) == ([b"day=1"], [])
    let_pass(1, history)
    assert cookies(3) == [b"day=3"]


def test_other_language_is_not_answered_from_the_cache(crawl, run, cache):
    run(cache)
    assert len(run(cache | {"DEFAULT_REQUEST_HEADERS": {"Accept-Language": "fr"}}).paths) == 34
    assert not any("If-None-Match" in asked for asked in crawl.server.headers)


def test_copied_meta_replays_nothing_else(run, shop, cache):
    class Spider(Buyer):
        def product(self, response):
            yield from super().product(response)
            if response.url.endswith("/p/1"):
                yield Request(response.url, self.stock, meta=response.meta, dont_filter=True)

        def stock(self, response):
            self.crawler.stats.set_value("flags", response.flags)

    run(cache, Spider)
    assert "replayed" not in run(cache, Spider).stats["flags"]


class ProductList(Buyer):
    async def start(self):
        for path in PRODUCTS:
            meta = {"linknorm_recrawl_after": DAY} if path != "/p/0" else {}
            yield Request(EX + path, self.product, meta=meta, dont_filter=path < "/p/2")


@pytest.mark.parametrize("replays", [True, False])
@pytest.mark.parametrize("is_redirected", [False, True])
def test_start_requests_that_allow_it(run, shop, history, cache, replays, is_redirected):
    for path in PRODUCTS[1:] if is_redirected else ():
        shop.answers |= {f"{path}/": shop(path), path: redirect(f"{path}/")}
    more = cache if replays else {}
    run(more, ProductList)
    result = run(more, ProductList)
    assert result.paths[0] == "/p/0" and len(result.items) == (30 if replays else 1)
    assert len(result.paths) == 1 + replays * CHECKS * (1 + is_redirected)
    let_pass(1, history)
    assert set(run(more, ProductList).paths) >= set(PRODUCTS)


def test_cookie_of_the_start_request_counts_for_later_pages(run, cache):
    class Spider(Buyer):
        def parse(self, response):
            if response.url == f"{EX}/":
                return [response.follow("/list/0", cookies={"currency": self.settings["VALUE"]})]
            return super().parse(response)

    runs = [run(cache | {"VALUE": value}, Spider) for value in ("USD", "USD", "EUR")]
    assert [len(one.paths) for one in runs] == [34, 4 + CHECKS, 34]


def test_language_that_a_middleware_sets(run, cache):
    class Language:
        def process_request(self, request, spider=None):
            request.headers["Accept-Language"] = languages[0]

    languages = ["en"]
    run(cache := cache | {"DOWNLOADER_MIDDLEWARES": {Language: 500}})
    assert has_fetched(run(cache), [])
    languages[0] = "de"
    assert len(run(cache).paths) == 34


def test_day_of_301s_to_one_page_is_not_replayed(run, shop, history, cache):
    run(cache)
    let_pass(1, history)
    shop.answers = dict.fromkeys(PRODUCTS, redirect("/closed")) | {"/closed": "<h1>Closed</h1>"}
    assert "doubtful" in run(cache).logged("WARNING")[0]
    shop.answers = {}
    assert prices(run(cache)) == shop.prices


def test_page_that_has_lost_a_field_is_fetched_once_more(run, shop, history, cache):
    run(cache)
    let_pass(1, history)
    shop.answers["/p/1"] = "<h1>Access denied</h1>"
    run(cache)
    assert has_fetched(run(cache), ["/p/1"]) and has_fetched(run(cache), [])


def test_replay_that_gives_no_item_is_doubtful(run, history, cache):
    run(cache)
    result = run(cache, type("Broken", (Buyer,), {"product": lambda self, response: None}))
    assert any("30 pages are doubtful" in line for line in result.logged("WARNING"))
    assert news_of(history) == {"doubtful": sorted(PRODUCTS)}


def test_replay_whose_file_has_expired_is_due(run, shop, cache, tmp_path):
    class Spider(Buyer):
        def more(self, response):
            return {"file_urls": [f"{response.url}.pdf"] * response.url.endswith("/27")}

    cache |= {"ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1}}
    for day, answer in enumerate(["%PDF", Reply(status=403), "%PDF"]):
        shop.answers["/p/27.pdf"] = answer
        result = run(cache | {"FILES_STORE": str(tmp_path / str(day))}, Spider, errors=True)
    assert has_fetched(result, ["/p/27", "/p/27.pdf"])


def test_page_that_fails_makes_its_replayed_parent_due(run, shop, cache):
    class Spider(Buyer):
        def product(self, response):
            yield from super().product(response)
            yield from response.follow_all(["/stock"] * response.url.endswith("/27"))

    for answer in ("<p>3 left", Reply(status=403), "<p>3 left"):
        shop.answers["/stock"] = answer
        result = run(cache, Spider)
    assert has_fetched(result, ["/p/27", "/stock"])


def test_run_that_does_not_get_to_known_pages_is_not_sound(run, shop, history, cache, tmp_path):
    run(cache)
    shop.answers["/list/2"] = Reply(status=403)
    assert "10 unreached" in run(cache).summary
    scrapy("linknorm", "report", "history.db", cwd=tmp_path)
    assert "did not get to: 10." in (tmp_path / "history.html").read_text()


@needs_start_up_errors
@pytest.mark.parametrize("bad", [{"LINKNORM_HISTORY": None}, {"HTTPCACHE_IGNORE_MISSING": True}])
def test_settings_that_are_refused(run, cache, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        run(cache | bad)


def test_cache_that_scrapy_has_disabled_is_named(run, cache):
    """Outside a project's folder, as under Scrapyd, Scrapy may find no place for a relative one."""
    off = {
        "DOWNLOADER_MIDDLEWARES": {
            "scrapy.downloadermiddlewares.httpcache.HttpCacheMiddleware": None
        }
    }
    assert "cache middleware is disabled" in run(cache | off).logged("WARNING")[0]


def test_policy_without_the_cache_holds_nothing(run, cache):
    for _ in range(2):
        result = run(cache | {"HTTPCACHE_ENABLED": False})
        assert len(result.items) == 30 and "HTTPCACHE_ENABLED" in result.logged("WARNING")[0]
