import asyncio
import pickle
import re
from itertools import count

import pytest
import redis
from scrapy import Request
from scrapy.core.scheduler import Scheduler

from scrapy_linknorm.redis import RedisDupeFilter, outage
from scrapy_linknorm.redis.lease import Lease

from ..support.crawling import EX, Follower, Start, flags
from ..support.server import NOT_FOUND, links
from ..support.spellings import ALL_PAGES, reached, spelled_site, two_workers

SET = "test:dupefilter"
ALIASES = f"{SET}:linknorm:1:aliases"


@pytest.fixture
def dupefilter(crawl, store):
    crawler = crawl(Start, {}, store.settings, start_urls=[]).crawler
    return RedisDupeFilter.from_spider(crawler.spider)


@pytest.mark.parametrize("seed", range(4))
def test_two_workers_reach_every_page_and_fetch_nothing_twice(crawl, store, seed):
    one, other = two_workers(crawl, spelled_site(seed), store.settings, seed)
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
    # The first call loads the script.
    dupefilter.request_seen(Request(EX))
    original = dupefilter.server.execute_command
    monkeypatch.setattr(
        dupefilter.server, "execute_command", lambda *args: sent.append(args) or original(*args)
    )
    verdicts = [dupefilter.request_seen(Request(EX + path)) for path in ("/a", "/a/", "/a", "/b")]
    assert (verdicts, len(sent)) == ([False, True, True, False], 4)
    # The client sends a command again if its answer is lost, and must not hear of a duplicate.
    assert original(*sent[-1])[-1][0] == b"0|-|-"


def test_format_2_is_written(dupefilter, store):
    for path in ("/a/?gclid=1", "/a"):
        dupefilter.request_seen(Request(EX + path))
    alias = "295872306680fe2427f31444361e3fc012bcbe4a"
    assert store.client.hgetall(f"{SET}:linknorm:2:records") == {
        f"1277d787182aacac:{alias}": "1:3319d95c,6:79d3d2d4 pu 0 2"
    }
    assert store.client.smembers(f"{SET}:linknorm:2:held") == {alias}
    depth, _, request = store.client.hget(f"{SET}:linknorm:2:held:{alias}", alias).split()
    assert (depth, pickle.loads(bytes.fromhex(request))["url"]) == ("0", f"{EX}/a")


def test_format_4_is_written(crawl, store):
    found = {}

    def look(url):
        found.update(
            {name: store.client.hgetall(f"{SET}:linknorm:4:{name}") for name in ("leases", "hands")}
        )
        return "<p>page"

    crawl(Start, look, store.settings | {"SCHEDULER_SERIALIZER": __name__})
    ((worker, lease),) = found["leases"].items()
    assert len(worker) == 32 and re.fullmatch(r"\d{10}\.\d{6} \d+", lease)
    assert found["hands"] == {f"{worker} 0": f"0{EX}/"}
    assert not store.client.keys("*:linknorm:4:*")


def dumps(request):
    """This module is the serializer of the test above."""
    return request["url"]


def loads(url):
    return {"url": url.decode(), "callback": None}


def test_fingerprints_of_an_earlier_crawl_are_named(crawl, store):
    class Spider(Follower):
        async def start(self):
            yield Request(f"{EX}/", dont_filter=True)

    site = {f"{EX}/": links("/a", "/a")}
    for spider in (Follower, Spider):
        store.client.flushall()
        assert not crawl(spider, site, store.settings).logged("WARNING")
        (warning,) = crawl(spider, site, store.settings).logged("WARNING")
        assert f"the Redis set {SET} still has" in warning


def test_requests_that_are_scheduled_before_a_run_begins_are_kept(crawl, store):
    class Early:
        @classmethod
        def from_crawler(cls, crawler):
            early = cls()
            early.open_spider = lambda spider=None: crawler.engine.crawl(Request(f"{EX}/early"))
            return early

    more = {"LINKNORM_HISTORY": store.settings["REDIS_URL"], "ITEM_PIPELINES": {Early: 1}}
    # In an older Scrapy, that middleware is not ready so early.
    more["DOWNLOADER_MIDDLEWARES"] = {
        "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware": None
    }
    for _ in range(2):
        assert crawl(Follower, {}, store.settings | more).paths == ["/", "/early"]


@pytest.mark.usefixtures("quick_heartbeat")
@pytest.mark.parametrize("lost_answer", range(1, 13))
def test_answer_that_is_lost_neither_loses_nor_doubles_a_page(
    crawl, store, monkeypatch, lost_answer
):
    send, writes = Lease._send, count(1)

    def lose_one(self, name, *arguments):
        answer = send(self, name, *arguments)
        if answer[0] != answer[1] and next(writes) == lost_answer:
            raise redis.TimeoutError
        return answer

    monkeypatch.setattr(Lease, "_send", lose_one)
    site = {f"{EX}/": links("/a", "/b"), f"{EX}/a": links("/c")}
    settings = store.settings | {"SCHEDULER_QUEUE_CLASS": "scrapy_redis.queue.FifoQueue"}
    result = crawl(Follower, site, settings)
    assert result.paths == ["/", "/a", "/b", "/c"] and "Redis failed" in result.logged("WARNING")[0]


@pytest.mark.usefixtures("quick_heartbeat")
@pytest.mark.parametrize("scheduler", ["scrapy_redis", "scrapy.core"])
def test_outage_loses_no_request(crawl, store, scheduler):
    class Spider(Follower):
        def parse(self, response):
            if response.url == f"{EX}/b":
                store.client.save()
                store.stop()
                asyncio.get_running_loop().call_later(0.3, store.start)
                yield Request(f"{EX}/unfiltered", dont_filter=True)
            yield from super().parse(response)

    site = {f"{EX}/": links("/a", "/b"), f"{EX}/b": links("/c", "/c/", "/a", "/d")}
    site[f"{EX}/c"] = NOT_FOUND
    settings = store.settings | {"SCHEDULER": f"{scheduler}.scheduler.Scheduler"}
    result = crawl(Spider, site, settings)
    assert result.pages == ["/", "/a", "/b", "/c/", "/d", "/unfiltered"]
    assert result.stats["linknorm/redis/delayed"] >= 4
    assert ["Redis failed" in warning for warning in result.logged("WARNING")] == [True]


def test_requests_past_the_bound_or_at_close_are_logged(dupefilter, store, caplog, monkeypatch):
    monkeypatch.setattr(outage, "MAX_WAITING", 1)
    store.stop()
    for path in ("/a", "/b"):
        dupefilter.request_seen(Request(EX + path))
    assert f"'{EX}/b' was not scheduled" in caplog.text and f"{EX}/a" not in caplog.text
    dupefilter.close()
    assert f"'{EX}/a' was not scheduled: the crawl closed" in caplog.text
    assert dupefilter._crawler.stats.get_value("linknorm/redis/lost") == 2


@pytest.mark.usefixtures("short_leases")
@pytest.mark.parametrize("persists", [False, True])
def test_killed_run_under_scrapys_scheduler_hides_no_page(crawl, store, monkeypatch, persists):
    settings = store.settings | {"SCHEDULER": Scheduler, "SCHEDULER_PERSIST": persists}
    site = {f"{EX}/": links("/a")}
    with monkeypatch.context() as killed:
        killed.setattr(Lease, "end", lambda self: False)
        killed.setattr(RedisDupeFilter, "clear", lambda self: None)
        crawl(Follower, site, settings)
    if persists:
        with pytest.raises(ValueError, match=f"{SET} was killed"):
            crawl(Follower, site, settings)
        store.client.delete(SET)
    assert crawl(Follower, site, settings).paths == ["/", "/a"]
    assert crawl(Follower, site, settings).paths == ([] if persists else ["/", "/a"])


def test_stock_dupefilter_cannot_apply_flags_and_that_is_said(crawl, store):
    settings = store.settings | {"DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter"}
    assert "NO EFFECT" in crawl(Follower, {}, settings).logged("WARNING")[0]


def test_deleting_the_set_drops_the_aliases(dupefilter, store):
    assert not dupefilter.request_seen(Request(f"{EX}/a/"))
    store.client.delete(SET)
    assert not dupefilter.request_seen(Request(f"{EX}/a"))
    assert dupefilter.request_seen(Request(f"{EX}/a/"))
