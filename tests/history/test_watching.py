"""What a machine can learn of a run: stats, a signal, an exit status and a report of many runs."""

import asyncio
import csv
import json
from datetime import UTC, datetime
from time import time

import pytest
from parsel import Selector
from scrapy import signals

from scrapy_linknorm.signals import page_changed

from ..support.commands import scrapy
from ..support.crawling import EX
from ..support.daily import LISTS, PRODUCTS, Buyer, news_of
from ..support.news import let_pass
from ..support.server import Reply, links, redirect

RECORD_ONLY = {"LINKNORM_RECRAWL_AFTER": 0}


@pytest.fixture
def report(tmp_path):
    return lambda *options: scrapy("linknorm", "report", "history.db", *options, cwd=tmp_path)


def test_stats_are_final_when_others_hear_of_the_close(run, shop):
    seen = []

    class Monitor:
        @classmethod
        def from_crawler(cls, crawler):
            monitor = cls()
            monitor.stats = crawler.stats
            crawler.signals.connect(monitor.closed, signals.spider_closed)
            return monitor

        def closed(self):
            seen.append(dict(self.stats.get_stats()))

    class Spider(Buyer):
        def closed(self, reason):
            seen.append(dict(self.crawler.stats.get_stats()))

    run()
    shop.unlisted = {"/p/1", "/p/2"}
    final = run({"EXTENSIONS": {Monitor: -1}}, Spider).group("history")
    assert (final["gone"], final["sound"], final["unreached"], len(seen)) == (2, 1, 0, 2)
    for stats in seen:
        assert {name: stats[f"linknorm/history/{name}"] for name in final} == final


def test_check_and_the_stat_agree_and_the_log_says_why(run, shop, report, tmp_path):
    shop.answers["/"] = links("/list/0", *(f"/list/dead{number}" for number in range(9)))
    assert run().group("history")["sound"] == 1 and report("--check").returncode == 0
    assert not (tmp_path / "history.html").exists()
    shop.answers["/list/2"] = Reply(status=503)
    result, checked = run(), report("--check")
    assert (result.group("history")["sound"], result.counts["unreached"]) == (0, 10)
    assert "not sound. Known item pages that it did not get to: 10." in result.logged("WARNING")[0]
    assert checked.returncode == 1 and "did not get to: 10." in checked.stderr


def test_feed_that_fails_makes_the_run_unsound_afterwards(run, tmp_path):
    (tmp_path / "file").touch()
    result = run({"FEEDS": {str(tmp_path / "file/a.jsonl"): {"format": "jsonlines"}}}, errors=True)
    assert (
        result.group("history")["sound"] == 0 and "feed has failed" in result.logged("WARNING")[-1]
    )


def test_resumed_run_has_only_the_rest(run, report, tmp_path):
    job = {"JOBDIR": str(tmp_path / "job"), "CONCURRENT_REQUESTS": 1}
    assert run(job | {"CLOSESPIDER_ITEMCOUNT": 3}).group("history")["sound"] == 0
    assert "only the rest" in run(job).logged("WARNING")[0]
    assert "only the rest" in report("-o-").stdout
    assert run(job).group("history")["sound"] == 1


def test_page_changed_reaches_an_open_pipeline(run, shop, history):
    heard = []

    class Database:
        is_open = True

        @classmethod
        def from_crawler(cls, crawler):
            pipeline = cls()
            crawler.signals.connect(pipeline.changed, page_changed)
            return pipeline

        async def changed(self, change, url, before, after):
            await asyncio.sleep(0)
            heard.append((change, url.removeprefix(EX), before, after, self.is_open))

        def process_item(self, item, spider=None):
            return item

        def close_spider(self, spider=None):
            self.is_open = False

    def item(number, price):
        return {"page": f"{EX}/p/{number}", "name": f"Product {number}", "price": str(price)}

    settings = RECORD_ONLY | {"ITEM_PIPELINES": {Database: 1}}
    run(settings)
    assert (
        sorted(path for _, path, *_ in heard) == news_of(history)["new"] == sorted(LISTS + PRODUCTS)
    )
    heard.clear()
    shop.prices |= {"/p/1": 9, "/p/30": 8}
    shop.unlisted = {"/p/2"}
    run(settings)
    run(settings)
    assert sorted(heard) == [
        ("changed", "/p/1", item(1, 10), item(1, 9), True),
        ("gone", "/p/2", item(2, 10), {}, True),
        ("new", "/p/30", {}, item(30, 8), True),
    ]


def test_since_has_the_changes_of_every_run(run, shop, report):
    run(RECORD_ONLY)
    since = datetime.now(UTC).isoformat()
    for price, unlisted in ((9, {"/p/2"}), (9, set()), (10, set()), (10, set())):
        shop.prices["/p/1"], shop.unlisted = price, unlisted
        run(RECORD_ONLY)
    assert not Selector(report("-o-").stdout).css("section")
    page = Selector(report("-o-", "--since", since).stdout)
    assert page.css("#changed del::text, #changed ins::text").getall() == ["10", "9", "9", "10"]
    assert page.css("#gone td:first-child a::attr(href)").getall() == [f"{EX}/p/2"]
    assert page.css("#new td div::text").getall() == ["name: Product 2", "price: 10"]


def test_since_in_files_and_with_a_bad_date(run, shop, report, tmp_path):
    run(RECORD_ONLY)
    shop.prices["/p/1"] = 9
    run(RECORD_ONLY)
    for name in ("a.csv", "a.jsonl"):
        report("-o", name, "--since", "2020-01-01")
    table = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    rows = list(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines()))
    assert [row["date"] for row in rows] == [row["date"] for row in table] and len(rows) == 35
    new, changed = (row for row in rows if row["url"] == f"{EX}/p/1")
    assert (new["item"]["price"], changed["fields"]["price"]["after"]) == ("10", "9")
    refused = report("--since", "monday")
    assert refused.returncode == 2 and "--since must be a date" in refused.stderr


def test_report_and_item_say_how_fresh_they_are(run, history, cache, report):
    class Spider(Buyer):
        def more(self, response):
            return {"at": response.meta.get("linknorm_downloaded_at", time())}

    run(cache, Spider)
    let_pass(0.5, history)
    hours = [round((time() - item["at"]) / 3600) for item in run(cache, Spider).items]
    assert sorted(hours) == [0] * 5 + [12] * 25
    assert "Replayed pages: 25. The oldest of them was 12.0 hours old." in report("-o-").stdout


def test_trial_run_takes_one_option(run, shop, cache, tmp_path):
    def stored():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    run(cache)
    before, shop.prices["/p/1"] = stored(), 9
    trial = run(cache | {"LINKNORM_HISTORY": ""})
    assert len(trial.paths) == 34 and not trial.logged("WARNING", "") and stored() == before


@pytest.mark.parametrize("answer", [redirect("/login", 302), Reply(status=404)], ids=str)
def test_products_that_are_all_away_for_days(run, shop, answer):
    run(RECORD_ONLY)
    shop.answers = dict.fromkeys(PRODUCTS, answer) | {"/login": "<p>Log in"}
    spider = type("Careful", (Buyer,), {"product": lambda self, response: None})
    assert [run(RECORD_ONLY, spider).group("history")["sound"] for _ in "12"] == [0, 0]


@pytest.mark.parametrize("failing", ["listener", "close"])
@pytest.mark.parametrize("next_price", [9, 10])
def test_no_change_is_lost_to_a_night_without_the_database(run, shop, failing, next_price):
    heard, down = [], set()

    class Database:
        @classmethod
        def from_crawler(cls, crawler):
            pipeline = cls()
            crawler.signals.connect(pipeline.changed, page_changed)
            return pipeline

        def changed(self, after):
            assert "listener" not in down
            heard.append(after.get("price"))

        def process_item(self, item, spider=None):
            return item

        def close_spider(self, spider=None):
            assert "close" not in down

    settings = RECORD_ONLY | {"ITEM_PIPELINES": {Database: 1}}
    run(settings)
    shop.prices["/p/1"], down = 9, {failing}
    assert run(settings, errors=True).group("history")["sound"] == 0
    shop.prices["/p/1"], down, heard = next_price, set(), []
    assert run(settings).group("history")["sound"] == 1 and heard == [str(next_price)]


def test_since_keeps_what_a_failed_run_found_and_lists_it_once(run, shop, report, tmp_path):
    run(RECORD_ONLY)
    since = datetime.now(UTC).isoformat()
    shop.prices |= {"/p/1": 1, "/p/2": 2}
    run(RECORD_ONLY | {"FEEDS": {"/dev/null/a.jl": {"format": "jsonlines"}}}, errors=True)
    shop.prices["/p/1"] = 10
    run(RECORD_ONLY)
    texts = Selector(report("-o-", "--since", since).stdout).css("del::text, ins::text").getall()
    assert texts == ["10", "1", "1", "10", "10", "2"]


def test_feed_that_has_failed_during_the_run_counts_before_the_close(run):
    seen = []

    class Spider(Buyer):
        def closed(self, reason):
            seen.append(self.crawler.stats.get_value("linknorm/history/sound"))

    result = run({"FEEDS": {"/dev/null/a.jl": {"format": "jsonlines"}}}, Spider, errors=True)
    assert seen == [0] and len(result.logged("WARNING")) == 1
