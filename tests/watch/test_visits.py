"""Each fetch gives one visit, however it ends."""

import asyncio
import random
import time

import pytest
from scrapy import Request, signals
from scrapy.exceptions import DropItem

from scrapy_linknorm.core.plugin import Plugin
from scrapy_linknorm.watch.values import values_of
from scrapy_linknorm.watch.visit import Ending, Reader
from scrapy_linknorm.watch.watch import Watch

from ..support.crawling import EX, Follower, RequestMiddleware, Start, once
from ..support.server import HANG_UP, NOT_FOUND, links, redirect
from ..support.settings import PRUNE


class Notebook(Reader, dict):
    waits_for_pipelines = True

    def visit_ended(self, visit):
        assert self.setdefault(visit.facts.url.removeprefix(EX), visit) is visit


def visits_of(crawl, spider, site, settings=None):
    notebook = Notebook()

    class Watched(spider):
        @classmethod
        def from_crawler(cls, crawler, **arguments):
            crawler.signals.connect(subscribe, signals.spider_opened)
            return super().from_crawler(crawler, **arguments)

    def subscribe(spider):
        Watch.of(Plugin.of(spider.crawler)).subscribe(notebook)

    result = crawl(Watched, site, settings, errors=True)
    assert not result.logged("ERROR")
    return notebook


class SlowPipeline:
    async def process_item(self, item, spider=None):
        await asyncio.sleep(0.02)
        if "drop" in item["page"]:
            raise DropItem("unwanted")
        assert "error" not in item["page"]
        return item


class Swallowing(RequestMiddleware):
    def _process(self, output):
        return None if isinstance(output, dict) and "swallow" in output["page"] else output


class Brittle(Follower):
    def parse(self, response):
        yield from super().parse(response)
        assert "crash" not in response.url


def test_every_ending(crawl):
    paths = "/old /missing /down /drop /error /crash /swallow".split()
    site = {f"{EX}/": links(*paths), f"{EX}/old": redirect("/new")}
    site |= {f"{EX}/missing": NOT_FOUND, f"{EX}/down": HANG_UP}
    settings = {"ITEM_PIPELINES": {SlowPipeline: 1}, "SPIDER_MIDDLEWARES": {Swallowing: 1}}
    visits = visits_of(crawl, Brittle, site, settings | PRUNE)
    assert [link.request.url for link in visits["/"].links] == [EX + path for path in paths]
    assert (visits["/old"].ending, visits.pop("/old").hop.url) == (Ending.REDIRECTED, f"{EX}/new")
    assert visits["/down"].ending is Ending.FAILED and visits.pop("/down").error
    assert {
        path: (visit.is_read, visit.error, len(visit.items), visit.passed, visit.dropped)
        for path, visit in visits.items()
    } == {
        "/": (True, "", 1, 1, 0),
        "/new": (True, "", 1, 1, 0),
        "/missing": (False, "", 0, 0, 0),
        "/drop": (True, "", 1, 0, 1),
        "/error": (True, "AssertionError", 1, 0, 0),
        "/crash": (False, "AssertionError", 1, 1, 0),
        "/swallow": (True, "", 1, 0, 0),
    }


def test_default_crawl_has_no_reader_and_leaves_no_note(crawl):
    class Spider(Start):
        def parse(self, response):
            yield Request("/a") if response.url == f"{EX}/" else {"meta": list(response.meta)}

    result = crawl(Spider, {})
    assert Plugin.of(result.crawler).watcher is None
    assert not [key for key in result.items[0]["meta"] if "linknorm" in key]


class Spiteful(str):
    def __eq__(self, other):
        raise RuntimeError

    __hash__ = None


@pytest.mark.parametrize("odd", ["10**5000", "Spiteful()", "{Spiteful: 1}", "'a1:' * 10**6"])
def test_odd_value_never_ends_a_callback(crawl, tmp_path, odd):
    spider = once(lambda response: [{"odd": eval(odd)}, {"next": 1}])
    settings = PRUNE | {"LINKNORM_HISTORY": tmp_path / "h", "LINKNORM_ADVICE": tmp_path / "a"}
    assert len(crawl(spider, {}, settings | {"LINKNORM_ITEM_KEY": ["odd"]}).items) == 2


@pytest.mark.parametrize("seed", range(5))
def test_large_values_are_few_and_still_tell_items_apart(seed):
    rng = random.Random(seed)
    rows = [{"n": rng.random(), "text": str(rng.random())} for _ in range(rng.randint(1000, 3000))]
    item = {"rows": rows, "text": "word " * 10_000, "at": time.time()}
    before = values_of(item)
    assert len(before) < 2 * len(rows)
    assert values_of(item | {"rows": [dict(row) for row in rows]}) == before
    rng.choice(rows)["n"] += 1
    assert values_of(item) != before
