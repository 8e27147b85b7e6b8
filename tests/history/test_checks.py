"""A replay is checked against the site: whatever makes copies wrong, the feed is right."""

import json
import random
import time
from urllib.parse import urlsplit

import pytest
from scrapy import Request

from scrapy_linknorm.core.compat.engine import close_spider

from ..support.crawling import EX, Start
from ..support.daily import LISTS, PRODUCTS, Buyer, confirmable, prices
from ..support.news import let_pass
from ..support.server import HANG_UP, Reply, links, redirect


def priced_by(header, shop):
    """The site's dates would confirm any copy."""

    def page(path):
        return lambda asked: (
            Reply(status=304)
            if asked["If-Modified-Since"]
            else Reply(
                f"<h1>{path[::-1]}</h1><b>{asked[header][-1]}</b>",
                headers={"Last-Modified": "Sun, 01 Mar 2020 10:00:00 GMT"},
            )
        )

    shop.answers |= {path: page(path) for path in PRODUCTS}


def test_header_that_a_middleware_sets(run, shop, cache):
    class Account:
        def process_request(self, request, spider=None):
            request.headers["Authorization"] = f"Bearer {account}"

    priced_by("Authorization", shop)
    cache |= {"DOWNLOADER_MIDDLEWARES": {Account: 500}}
    for account, downloads in ((1, 30), (1, 5), (2, 30), (2, 5)):
        result = run(cache)
        assert prices(result) == dict.fromkeys(PRODUCTS, account) and len(result.items) == 30
        assert len(result.paths) == len(LISTS) + downloads


def test_cookie_of_the_site(run, shop, cache):
    priced_by("Cookie", shop)
    for currency in (1, 2):
        shop.answers["/"] = Reply(links("/list/0"), headers={"Set-Cookie": f"currency={currency}"})
        result = run(cache)
    assert prices(result) == dict.fromkeys(PRODUCTS, 2)
    (warning,) = result.logged("WARNING")
    assert "'product'" in warning and "the field 'price'" in warning


def test_day_after_a_failed_login(run, shop, cache):
    shop.answers = {path: f"<h1>{path[::-1]}</h1>Log in to see prices" for path in PRODUCTS}
    run(cache)
    shop.answers = {}
    assert prices(run(cache)) == shop.prices


def test_wrong_copies_that_the_run_does_not_get_to_stay_wrong(run, shop, cache):
    run(cache)
    shop.prices = dict.fromkeys(PRODUCTS, 11)
    shop.unlisted = set(PRODUCTS[:2])
    run(cache)
    shop.unlisted = set()
    shop.answers["/list/2"] = Reply(status=503)
    shop.prices = dict.fromkeys(PRODUCTS, 12)
    run(cache)
    shop.answers = {}
    assert prices(run(cache)) == shop.prices


class KeepsItsArgument(Buyer):
    def __init__(self, user, **arguments):
        super().__init__(**arguments)
        self._login = user


@pytest.mark.parametrize("spider", [Buyer, KeepsItsArgument])
@pytest.mark.parametrize("replays", [True, False])
def test_other_arguments(run, shop, cache, spider, replays):
    more = cache if replays else {}
    run(more, spider, user="first", _job="a")
    assert len(run(more, spider, user="first", _job="b").paths) < 10
    shop.prices["/p/13"] = 7
    assert prices(run(more, spider, user="second")) == shop.prices


@pytest.mark.parametrize("place", ["url", "header"])
def test_token_that_lasts_a_day(run, shop, cache, place):
    class Spider(Buyer):
        def product(self, response):
            yield from super().product(response)
            token, url = response.css("i::text").get(), f"{response.url}/reviews"
            if place == "url":
                yield Request(f"{url}?token={token}", self.reviews)
            else:
                yield Request(url, self.reviews, headers={"X-Token": token}, dont_filter=True)

        def reviews(self, response):
            self.crawler.stats.inc_value("reviews")

    def site(url):
        path = urlsplit(url).path
        if path.endswith("/reviews"):
            is_valid = url.endswith(today)
            return lambda asked: Reply(
                "Fine", 200 if is_valid or asked["X-Token"] == today else 403
            )
        return f"<h1>{path[::-1]}</h1><i>{today}</i>" if path in PRODUCTS else shop(url)

    for today in ("mon", "tue", "wed"):  # noqa: B007
        shop.answers = {}
        result = run(cache, Spider, site=site)
        assert result.stats["reviews"] == 30
    assert "its requests" in result.logged("WARNING")[0]


def test_field_that_differs_each_time_is_named_with_the_remedy(run, cache):
    spider = type("Random", (Buyer,), {"more": lambda self, response: {"id": random.random()}})
    run(cache, spider)
    (warning,) = run(cache, spider).logged("WARNING")
    assert "the field 'id'" in warning and "LINKNORM_ITEM_IGNORE" in warning
    assert run(cache | {"LINKNORM_ITEM_IGNORE": ["id"]}, spider).counts["replayed"] == 25


@pytest.mark.parametrize(
    "changed", [slice(0, 200, 50), slice(0, 200, 10), slice(-20, None)], ids=str
)
def test_few_changes_leave_the_rest_replayed(run, shop, cache, changed):
    paths = [f"/p/{number}" for number in range(200)]
    shop.prices, shop.answers["/"] = dict.fromkeys(paths, 10), links(*paths)
    run(cache)
    shop.prices |= dict.fromkeys(paths[changed], 11)
    result = run(cache)
    assert result.pages == sorted(paths) and len(result.paths) <= 16
    assert not result.logged("WARNING")


@pytest.mark.parametrize("failure", ["error", "late error", "no item"])
def test_callback_that_needs_more_than_a_copy(run, shop, cache, failure):
    class Spider(Buyer):
        def product(self, response):
            if failure == "error":
                response.meta["download_latency"]
            if "download_latency" in response.meta or failure == "late error":
                yield from super().product(response)
            if failure == "late error":
                response.meta["download_latency"]

    for _ in range(3):
        result = run(cache, Spider, errors=True)
        assert result.pages == sorted(PRODUCTS) and result.group("history")["sound"] == 1
    assert len(result.logged("ERROR", "")) == (failure != "no item")
    assert "the replay of" in result.logged("WARNING")[0]


@pytest.mark.parametrize("retries", [False, True])
@pytest.mark.parametrize("answer", [HANG_UP, Reply(status=412), Reply(status=500)], ids=str)
def test_validators_that_fail(run, shop, history, cache, answer, retries):
    run(cache)
    let_pass(1, history)
    pages = {path: shop(path) for path in PRODUCTS}
    for path, page in pages.items():
        shop.answers[path] = lambda asked, page=page: (
            answer if asked["If-None-Match"] else page(asked)
        )
    result = run(cache | {"RETRY_ENABLED": retries})
    assert result.pages == sorted(PRODUCTS) and "failed" not in result.counts


def test_page_that_fails_anyway_is_sent_twice(run, shop, history, cache):
    run(cache)
    let_pass(1, history)
    shop.answers = {"/p/1": Reply(status=403), "/p/2": Reply(status=404)}
    paths = run(cache).paths
    assert (paths.count("/p/1"), paths.count("/p/2")) == (2, 1)


def test_checks_that_all_end_at_the_login(run, shop, cache):
    run(cache)
    shop.answers = dict.fromkeys(PRODUCTS, redirect("/login", 302)) | {"/login": "<p>Log in"}
    result = run(cache)
    assert set(result.paths) >= set(PRODUCTS) and "replayed" not in result.counts
    assert result.group("history")["sound"] == 0


def test_products_behind_permanent_redirects(run, shop, cache):
    for price, downloads in ((1, 60), (1, 10), (2, 60)):
        for path in PRODUCTS:
            page = confirmable(f"<h1>{path[::-1]}</h1><b>{price}</b>")
            shop.answers |= {path: redirect(f"{path}/"), f"{path}/": page}
        result = run(cache)
        assert list(prices(result).values()) == [price] * 30
        assert len(result.paths) == len(LISTS) + downloads


@pytest.mark.parametrize("place", ["job", "redis"])
def test_pause_when_nothing_is_left_but_pages_that_wait(run, shop, cache, tmp_path, request, place):
    shop.answers["/"] = links(*PRODUCTS)
    in_redis = request.getfixturevalue("store").settings if place == "redis" else {}
    cache |= in_redis or {"JOBDIR": str(tmp_path / "job")}
    run(cache)

    class Stopped(Buyer):
        def more(self, response):
            close_spider(self.crawler, "shutdown")
            return {}

    def slow(url):
        time.sleep(0.5 * ("/p/" in url))
        return shop(url)

    first = run(cache, Stopped, slow)
    assert len(first.pages) == 5 and sorted(first.pages + run(cache).pages) == sorted(PRODUCTS)


def test_pages_that_wait_when_a_job_is_paused(run, shop, cache, tmp_path):
    run(cache)
    cache |= {"JOBDIR": str(tmp_path / "job")}
    first = run(cache | {"CLOSESPIDER_ITEMCOUNT": 1})
    assert set(first.pages + run(cache).pages) == set(PRODUCTS)


class Api(Start):
    def parse(self, response):
        yield (page := response.json())
        yield from response.follow_all(filter(None, [page["next"], page["previous"]]))


@pytest.mark.parametrize("replays", [True, False])
@pytest.mark.parametrize("form", ["/?page={}", "/page/{}"])
def test_chain_is_a_list_to_its_last_page(day, cache, form, replays):
    def site(url):
        number = pages.index(url.removeprefix(EX))
        page = {
            "rows": rows[number * 10 :][:10],
            "next": pages[number + 1] if rows[number * 10 + 10 :] else None,
            "previous": pages[number - 1] if number else None,
        }
        return Reply(json.dumps(page), content_type="application/json")

    pages = ["/", *map(form.format, range(1, 20))]
    for count in (145, 152, 153):
        rows = list(range(count))
        result = day(site, cache if replays else {}, Api)
        assert sorted(row for item in result.items for row in item["rows"]) == rows


def test_listed_pages_that_link_to_the_next_are_no_chain(day, cache):
    paths = [f"/story/{number}" for number in range(30)]
    site = {f"{EX}/": links("/story/0", "/all"), f"{EX}/all": links(*paths)}
    for path, after in zip(paths, [*paths[1:], "/"], strict=True):
        site[EX + path] = f"<h1>{path[::-1]}</h1>{links(after)}"
    day(site, cache)
    assert day(site, cache).counts["replayed"] == 25
