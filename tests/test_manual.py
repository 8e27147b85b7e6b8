"""The examples of the manual, run as they are printed. companions.py has the one for Scrapyd."""

import json
import re

import pytest

from scrapy_linknorm.core.plugin import Plugin

from .support.cases import ROOT
from .support.commands import EXAMPLE
from .support.crawling import Start
from .support.manual import blocks_of

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "page",
    ["item-links.md", "duplicates.md", "repairing-exports.md", "links.md"],
)
@pytest.mark.slow
def test_example(reader, page):
    assert "console" in dict(blocks_of(page))
    reader.follow(blocks_of(page))


def test_turning_it_on(reader):
    settings = reader.project / "shopbot/settings.py"
    settings.write_text(re.sub("ADDONS = .*", "", settings.read_text()))
    reader.follow(blocks_of("turning-it-on.md"))


def test_trial_run_leaves_the_daily_data_alone(reader):
    settings = blocks_of("daily-crawl.md", "")[0]
    reader.follow([settings, blocks_of("daily-crawl.md", "Trial runs")[0]])
    assert len((reader.project / "trial.jsonl").read_text().splitlines()) == 96
    assert not (reader.home / "crawls").exists()


@pytest.mark.slow
def test_daily_crawl_from_cron(reader):
    reader.follow(blocks_of("daily-crawl.md", "") + blocks_of("daily-crawl.md", "From cron"))
    log = (reader.home / "products.log").read_text()
    assert "92 replayed" in log and "ERROR" not in log
    feed = max((reader.home / "crawls").glob("*.jsonl"))
    items = [json.loads(line) for line in feed.read_text().splitlines()]
    assert len(items) == 97
    assert {item["price"] for item in items if item["name"] == "Amber hats"} == {"$70"}


@pytest.mark.slow
def test_several_machines(reader, store):
    reader.stand_ins |= {":6379": f":{store.port}", "redis-cli": f"redis-cli -p {store.port}"}
    *crawl, start_afresh = blocks_of("redis.md", "")
    reader.follow([*crawl, blocks_of("daily-crawl.md", "Trial runs")[-1], start_afresh])
    assert (reader.project / "first.jsonl").read_text()
    assert not store.client.exists("products:dupefilter")
    # The manual says that the site can now be crawled again.
    reader.follow([("console", "$ scrapy crawl products\n'item_scraped_count': 96")])


def test_spider_is_printed_as_it_is():
    source = (EXAMPLE / "shopbot/products.py").read_text()
    assert ("python", f"# shopbot/products.py\n{source}") in blocks_of("examples.md")


def test_reference_has_every_setting(crawl):
    listed = re.findall(r"^\| `(LINKNORM_\w+)`", (ROOT / "docs/reference.md").read_text(), re.M)
    assert sorted(listed) == sorted(Plugin.of(crawl(Start, {}).crawler).known_settings - {"JOBDIR"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / name if name else page
        titles = re.findall("^#+ (.*)", target.read_text().lower(), re.M)
        anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
        assert anchor in ("", *anchors), name
