import asyncio

import pytest
import redis
from scrapy import Request, signals
from scrapy.exceptions import DontCloseSpider

from scrapy_linknorm import compat
from scrapy_linknorm.redis import RedisDupeFilter

from .support.crawling import EX, Follower, Start, flags
from .support.server import links
from .support.spellings import ALL_PAGES, Shuffler, reached, spelled_site

SET = "test:dupefilter"
ALIASES = f"{SET}:linknorm:1:aliases"


@pytest.fixture
def dupefilter(crawl, store):
    crawler = crawl(Start, {}, store.settings, start_urls=[]).crawler
    return RedisDupeFilter.from_spider(crawler.spider)


@pytest.mark.parametrize("seed", range(4))
def test_two_workers_reach_every_page_and_fetch_nothing_twice(crawl, store, seed):
    engines = []

    class Worker(Shuffler):
        async def start(self):
            engines.append(self.crawler.engine)
            self.crawler.signals.connect(self.wait_for_work, signals.spider_idle)
            yield Request(f"{EX}/")

        def wait_for_work(self):
            if any(engine.downloader.active or engine.scraper.slot.active for engine in engines):
                asyncio.get_running_loop().call_later(0.001, compat.wake_engine, self.crawler)
                raise DontCloseSpider

    job = (Worker, store.settings | {"CONCURRENT_REQUESTS": 1}, {"seed": seed})
    one, other = crawl.together(spelled_site(seed), job, job)
    assert one.items and other.items
    assert reached(one, other) == ALL_PAGES
    assert len(set(one.asked)) == len(one.asked) < 3 * len(ALL_PAGES)


def test_format_1_is_written(dupefilter, store):
    assert not dupefilter.request_seen(Request(f"{EX}/a/?gclid=1"))
    assert store.client.smembers(SET) == {"22bf2c062e4e321032012870ffa529ca4655a0f9"}
    assert store.client.hgetall(ALIASES) == {
        "1277d787182aacac:295872306680fe2427f31444361e3fc012bcbe4a": "1:3319d95c,6:79d3d2d4"
    }
    assert store.client.get(f"{SET}:linknorm:1:flags") == "1277d787182aacac"


@pytest.mark.parametrize(("changed", "paths"), [({}, ["/"]), (flags(ignore_www=True), ["/", "/a"])])
def test_later_run(crawl, store, changed, paths):
    crawl(Follower, {}, store.settings, start_urls=[f"{EX}/a/"])
    result = crawl(Follower, {f"{EX}/": links("/a", "/a/")}, store.settings | changed)
    assert result.paths == paths
    assert result.group("merged") == ({} if changed else {"strip_trailing_slash": 1})
    assert len(result.logged("WARNING")) == bool(changed)


def test_keys_are_removed_unless_they_persist(crawl, store):
    assert crawl(Follower, {}, store.settings | {"SCHEDULER_PERSIST": False}).paths == ["/"]
    assert store.client.keys() == []


def test_one_round_trip_for_each_request(dupefilter, monkeypatch):
    sent = []
    original = dupefilter.server.execute_command
    monkeypatch.setattr(
        dupefilter.server, "execute_command", lambda *args: sent.append(args) or original(*args)
    )
    verdicts = [dupefilter.request_seen(Request(EX + path)) for path in ("/a", "/a/", "/b")]
    assert (verdicts, len(sent)) == ([False, True, False], 3)
    # The client sends a command again if its answer is lost.
    assert original(*sent[-1]) == 0


def test_outage_is_loud_and_makes_no_duplicate(dupefilter, store, caplog):
    store.process.kill()
    store.process.wait()
    with pytest.raises(redis.ConnectionError):
        dupefilter.request_seen(Request(EX))
    assert f"Redis failed, and '{EX}/' was not scheduled" in caplog.text


def test_stock_dupefilter_cannot_apply_flags_and_that_is_said(crawl, store):
    settings = store.settings | {"DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter"}
    assert "NO EFFECT" in crawl(Follower, {}, settings).logged("WARNING")[0]


def test_deleting_the_set_drops_the_aliases(dupefilter, store):
    assert not dupefilter.request_seen(Request(f"{EX}/a/"))
    store.client.delete(SET)
    assert not dupefilter.request_seen(Request(f"{EX}/a"))
    assert dupefilter.request_seen(Request(f"{EX}/a/"))
