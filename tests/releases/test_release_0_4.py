"""What release 0.4 stored still opens. The names that it promised are in test_names_0_4.py."""

import json
import shutil

import pytest
from scrapy import Request, Selector, version_info

from ..support.commands import scrapy
from ..support.crawling import EX, Follower, Start, flags
from ..support.promises import copy_of_job, restore_redis, set_clock
from ..support.release_0_3 import LISTS, PRODUCTS, STEP_BY_STEP, Shopper
from ..support.release_0_4 import (
    DAY,
    DAY_1,
    FLAGS,
    LOGGED_SITE,
    LOGIN_SITE,
    LOGINS,
    SAMPLES,
    SITE,
    VIEW_SITE,
    VIEWS,
    Browser,
    Carrier,
    Logged,
    Nester,
    shop,
)

WEEKLY = {"LINKNORM_RECRAWL_AFTER": 7 * DAY}
ALWAYS_FETCHED = sorted([*LISTS, "/down", "/p/deleted"])
PRICES = dict.fromkeys([*PRODUCTS, "/p/moved", "/p/new"], "10") | {"/p/1": "9"}
REPORT = [
    ("broken", "/down"),
    ("broken", "/p/deleted"),
    ("changed", "/p/1"),
    ("gone", "/p/deleted"),
    ("gone", "/p/unlinked"),
    ("new", "/p/new"),
    ("redirect", "/old"),
]
# The default queue has changed since Scrapy 2.13, which wrote the samples for versions before 2.19.
OLD_QUEUE = {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue"}
if version_info >= (2, 19):
    OLD_QUEUE = {}


@pytest.fixture(autouse=True)
def day_3(monkeypatch):
    """A history forgets what is months old, so these tests run just after the samples' days."""
    set_clock(monkeypatch, DAY_1 + 2 * DAY)


@pytest.fixture
def daily(tmp_path):
    """A history and its HTTP cache, which have had both days of the shop."""
    folder = shutil.copytree(SAMPLES / "daily", tmp_path / "daily")
    return WEEKLY | {
        "LINKNORM_HISTORY": str(folder / "history.db"),
        "HTTPCACHE_ENABLED": True,
        "HTTPCACHE_DIR": str(folder / "cache"),
        "HTTPCACHE_POLICY": "scrapy_linknorm.HistoryPolicy",
    }


@pytest.fixture(params=["file", "redis"])
def history(request, tmp_path):
    """It has had both days of the shop, and comes without a cache."""
    if request.param == "file":
        return str(shutil.copy(SAMPLES / "daily/history.db", tmp_path))
    store = request.getfixturevalue("store")
    restore_redis(store.client, SAMPLES / "daily-redis.json")
    return store.settings["REDIS_URL"]


@pytest.fixture
def paused(request, tmp_path):
    """Brings back a paused crawl, and gives the settings with which it resumes."""

    def restore(name):
        if not name.endswith("-redis"):
            return OLD_QUEUE | {"JOBDIR": str(copy_of_job(SAMPLES, name, tmp_path))}
        store = request.getfixturevalue("store")
        restore_redis(store.client, SAMPLES / f"{name}.json")
        return store.settings | {"LINKNORM_DOMAINS": {}}

    return restore


def prices(result):
    return {item["url"].removeprefix(EX): item["price"] for item in result.items if "url" in item}


def report(history, folder):
    assert scrapy("linknorm", "report", history, "-o", "a.jsonl", cwd=folder).returncode == 0
    rows = map(json.loads, (folder / "a.jsonl").read_text().splitlines())
    return {(row["change"], row["url"].removeprefix(EX)): row for row in rows}


def test_pages_are_replayed_from_the_cache(crawl, daily):
    result = crawl(Shopper, shop(2), daily)
    assert (prices(result), result.logged("WARNING")) == (PRICES, [])
    # One of the five checks may be behind a redirect.
    assert set(result.paths) >= set(ALWAYS_FETCHED) and len(result.paths) <= len(ALWAYS_FETCHED) + 6


def test_due_pages_are_confirmed_by_their_etags(crawl, daily):
    result = crawl(Shopper, shop(2), daily | {"LINKNORM_RECRAWL_AFTER": DAY / 2})
    asked = zip(result.asked, crawl.server.headers, strict=True)
    confirmed = {url.removeprefix(EX) for url, headers in asked if "If-None-Match" in headers}
    # The site has answered these with 304, so their items can only come from the cache.
    assert confirmed >= PRICES.keys()
    assert (prices(result), result.logged("WARNING")) == (PRICES, [])


def test_history_still_holds_its_pages(crawl, history):
    result = crawl(Shopper, shop(2), WEEKLY | {"LINKNORM_HISTORY": history})
    assert (result.paths, prices(result), result.logged("WARNING")) == (ALWAYS_FETCHED, {}, [])


def test_history_knows_its_items_again(crawl, history):
    result = crawl(Shopper, shop(2), {"LINKNORM_HISTORY": history})
    assert result.counts == {"unchanged": 19, "failed": 2}


def test_report_has_the_changes_of_the_last_run(history, tmp_path):
    rows = report(history, tmp_path)
    assert sorted(rows) == REPORT
    assert rows["changed", "/p/1"]["fields"] == {"price": {"before": "10", "after": "9"}}


def test_history_that_was_written_with_an_ignored_field(crawl, tmp_path):
    history = shutil.copy(SAMPLES / "history.db", tmp_path)
    assert sorted(report(history, tmp_path)) == REPORT
    settings = {"LINKNORM_HISTORY": history, "LINKNORM_ITEM_IGNORE": ["seen_at"]}
    assert crawl(Shopper, shop(2), settings | WEEKLY).paths == ALWAYS_FETCHED
    assert crawl(Shopper, shop(2), settings).counts == {"unchanged": 19, "failed": 2}


@pytest.mark.parametrize("name", ["memory", "disk", "carrier-redis"])
def test_job_resumes_with_its_aliases_held_requests_and_carried_links(crawl, paused, name):
    result = crawl(Carrier, SITE, paused(name) | FLAGS)
    fetched = ["/a/", "/a?gclid=1", "/b/", "/c/", "/new"]
    assert (result.paths, result.logged("WARNING")) == (fetched, [])
    assert sorted(result.items, key=lambda item: item["page"]) == [
        {"page": f"{EX}/a/", "image_url": f"{EX}/list/hat.jpg"},
        {"page": f"{EX}/b/", "image_url": f"{EX}/list/hat.jpg"},
        {"page": f"{EX}/c/", "manual_url": f"{EX}/list/hat.pdf"},
    ]


@pytest.mark.skipif(
    version_info[:2] not in [(2, 13), (2, 19)],
    reason="a pickled Request only loads in the Scrapy that wrote it",
)
def test_job_resumes_with_requests_that_are_carried_in_meta(crawl, paused):
    result = crawl(Nester, SITE, paused("nested"))
    assert (result.paths, result.logged("WARNING")) == (["/d/", "/e", "/list/maker"], [])


@pytest.mark.parametrize("name", ["pruning", "pruning-redis"])
@pytest.mark.parametrize("prunes", [True, False])
def test_job_with_pruning_resumes(crawl, paused, name, prunes):
    """It had fetched 30 views and skipped 5, and had 10 more in its queue."""
    result = crawl(Browser, VIEW_SITE, paused(name) | STEP_BY_STEP | {"LINKNORM_PRUNE": prunes})
    assert set(result.paths) <= set(VIEWS) and not result.logged("WARNING")
    # Without the evidence of the first run, pruning would fetch all that are left.
    assert len(result.paths) < 5 if prunes else len(result.paths) == 15


@pytest.mark.parametrize("learns", [True, False])
def test_job_with_learning_resumes(crawl, paused, learns):
    """It had fetched 12 logins and skipped 5, and had 13 more in its queue."""
    settings = paused("learning") | STEP_BY_STEP | {"LINKNORM_LEARN": learns}
    result = crawl(Follower, LOGIN_SITE, settings)
    assert set(result.paths) <= set(LOGINS) and not result.logged("WARNING")
    assert len(result.paths) < 5 if learns else len(result.paths) == 18


@pytest.mark.parametrize(
    ("name", "unread_lists"),
    [("history", []), ("history-redis", ["/more", "/rows/1", "/rows/2"])],
)
@pytest.mark.parametrize("holds", [True, False])
def test_job_with_a_history_resumes(crawl, paused, tmp_path, name, unread_lists, holds):
    """It was paused on day 2, when it had held 4 pages and fetched no product."""
    settings = paused(name) | STEP_BY_STEP | (WEEKLY if holds else {})
    history = settings.get("REDIS_URL") or f"{settings['JOBDIR']}/history.db"
    result = crawl(Shopper, shop(2), settings | {"LINKNORM_HISTORY": history})
    expected = [*unread_lists, "/p/new"]
    expected += [] if holds else [*PRODUCTS, "/old", "/p/deleted", "/p/moved"]
    (warning,) = result.logged("WARNING")
    assert result.paths == sorted(expected) and "only the rest" in warning
    # Both halves are one run, whose report has what was found before the pause.
    assert {("broken", "/down"), ("new", "/p/new")} <= report(history, tmp_path).keys()


def test_link_log_goes_on_with_the_same_lines(crawl, tmp_path):
    log = tmp_path / "links.jsonl"
    stored = shutil.copy(SAMPLES / "links.jsonl", log).read_text()
    crawl(Logged, LOGGED_SITE, flags(strip_trailing_slash=True) | {"LINKNORM_LINK_LOG": log})
    assert log.read_text().startswith(stored)
    added = [json.loads(line) for line in log.read_text().removeprefix(stored).splitlines()]
    # A later release may add fields.
    for old in map(json.loads, stored.splitlines()):
        assert any(old.items() <= new.items() for new in added), old


def test_advice_still_serves_as_flags_and_is_shown(crawl, tmp_path):
    sample = SAMPLES / "advice.json"
    assert len(crawl(Follower, LOGIN_SITE, {"LINKNORM_DOMAINS": sample}).paths) == 2
    assert "/login" in scrapy("linknorm", "report", sample, "-o-", cwd=tmp_path).stdout


class OwnFingerprinter:
    def fingerprint(self, request):
        return request.url.encode()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "5e921108b7ed013981125b437dd8ec5381d6759b"),
        (
            {"REQUEST_FINGERPRINTER_CLASS": OwnFingerprinter},
            "14772c638b6257d794cdba0734407da0c100436b",
        ),
    ],
)
def test_fingerprint_under_keep_escapes(crawl, settings, expected):
    """test_fingerprinter.py pins the other ways in which a fingerprint differs from Scrapy's."""
    crawler = crawl(Start, {}, flags(keep_escapes=True) | settings).crawler
    assert crawler.request_fingerprinter.fingerprint(Request(f"{EX}/a%2Bb?c")).hex() == expected


def test_changes_of_its_last_run_outlast_later_runs(crawl, daily, tmp_path):
    history = daily["LINKNORM_HISTORY"]
    for _ in range(2):
        crawl(Shopper, shop(2), daily | {"LINKNORM_RECRAWL_AFTER": 0})
    report = scrapy("linknorm", "report", history, "--since", "2020-01-01", "-o-", cwd=tmp_path)
    page = Selector(text=report.stdout)
    assert page.css("#changed a::text").getall() == [f"{EX}/p/1"] and page.css("#changed del")
    assert f"{EX}/p/unlinked" in page.css("#gone a::text").getall()
