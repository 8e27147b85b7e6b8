"""What the report says of a page that has changed, and the fields that do not count."""

import csv
import json

import pytest
from parsel import Selector

from ..support.commands import scrapy
from ..support.crawling import EX
from ..support.daily import WALL, Buyer, news_of, report_of
from ..support.settings import IN_ORDER, IN_STEP, PRUNE
from ..support.sites import shop as shop_with_views
from ..support.spiders import Scraper

DUE = {"LINKNORM_RECRAWL_AFTER": 0}
SCRIPT = "<script>alert(1)</script>"


def with_field(name, value):
    return type("Spider", (Buyer,), {"more": lambda self, response: {name: value(response)}})


def report(tmp_path, name):
    assert scrapy("linknorm", "report", "history.db", "-o", name, cwd=tmp_path).returncode == 0
    return (tmp_path / name).read_text()


def test_each_format_names_the_fields(run, shop, tmp_path):
    run()
    shop.prices["/p/1"] = 12
    shop.answers["/p/2"] = "<h1>&lt;script>alert(1)&lt;/script>;=1+1</h1><b>10</b>"
    run(DUE)
    rows = sorted(map(json.loads, report(tmp_path, "a.jsonl").splitlines()), key=str)
    assert rows[0]["fields"] == {"price": {"before": "10", "after": "12"}}
    cells = sorted(row["details"] for row in csv.DictReader(report(tmp_path, "a.csv").splitlines()))
    assert cells == [f"name: Product 2 -> {SCRIPT};'=1+1", "price: 10 -> 12"]
    page = Selector(report(tmp_path, "a.html"))
    assert page.css("#changed ins::text").getall() == ["12", f"{SCRIPT};=1+1"]
    assert page.css("h2::text").get().endswith("was sound") and not page.css("script")


def test_page_says_first_that_the_run_was_not_sound(run, shop, tmp_path):
    run()
    shop.answers["/list/1"] = WALL
    run()
    page = Selector(report(tmp_path, "a.html"))
    assert page.css("h2::text").get().endswith("was not sound")
    assert page.css("#doubtful a::text").getall() == [f"{EX}/list/1"]


def test_long_and_nested_values(run, history):
    for end in "ab":
        text = "word " * 1000 + end
        spider = with_field("offer", lambda r, t=text, e=end: {"tags": [e], "text": t})
        run(DUE, spider)
    texts = report_of(history)["changed"]["/p/1"]["fields"]["offer"]
    assert texts["before"].startswith("tags.0: a, text: word") and len(texts["after"]) < 200
    assert b"word " * 50 not in history.read_bytes()


def test_rows_that_came_and_went(day, history):
    class Rows(Buyer):
        def parse(self, response):
            yield from ({"row": row} for row in response.css("li::text").getall())

    def changes(rows):
        day({f"{EX}/": "".join(f"<li>{row}" for row in rows)}, spider=Rows)
        return report_of(history).get("changed")

    assert (changes("abc"), changes("cab")) == (None, None)
    assert changes("cdea") == {"/": {"fields": {}, "items": {"came": 2, "went": 1}}}


def test_field_that_changes_everywhere_is_named_and_can_be_ignored(run, shop, history):
    def on(date, **more):
        return run(DUE | more, with_field("seen", lambda response: date)).summary

    assert "LINKNORM_ITEM_IGNORE" not in on("Monday")
    assert "'seen' has changed on 30 of 30 pages; if it is" in on("Tuesday")
    for date in ("Wednesday", "Thursday"):
        shop.prices["/p/1"] += 1
        assert "IGNORE" not in on(date, LINKNORM_ITEM_IGNORE=["seen"])
        assert list(report_of(history)["changed"]["/p/1"]["fields"]) == ["price"]
        assert news_of(history) == {"changed": ["/p/1"]}


@pytest.mark.parametrize("feature", [PRUNE, {"LINKNORM_LEARN": True}], ids=str)
def test_ignored_field_does_not_count_for_pruning_and_learning(crawl, feature):
    class Spider(Scraper):
        def parse(self, response):
            for output in super().parse(response):
                yield output | {"id": response.url[::-1]} if isinstance(output, dict) else output

    # Learning needs many values to drop a parameter, and pruning needs few.
    tabs = [n // 20 if "LINKNORM_PRUNE" in feature else n for n in range(120)]
    site = shop_with_views([f"/p/{n % 20}?tab=t{tab}" for n, tab in enumerate(tabs)])
    settings = feature | IN_ORDER | IN_STEP | {"CONCURRENT_REQUESTS": 1}
    assert len(crawl(Spider, site, settings).asked) == 142
    assert len(crawl(Spider, site, settings | {"LINKNORM_ITEM_IGNORE": "id"}).asked) < 100
