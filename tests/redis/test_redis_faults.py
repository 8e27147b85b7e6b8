"""Real Redis servers that refuse, fail over, forget, and withhold permissions."""

import asyncio
import re

import pytest
from redis.sentinel import Sentinel
from scrapy.core.scheduler import Scheduler
from scrapy_redis.spiders import RedisSpider

from scrapy_linknorm.redis.outage import Outage

from ..support.cases import ROOT, needs_start_up_errors
from ..support.crawling import EX, Follower, Start
from ..support.ports import free_port
from ..support.redis_server import OneAddress, RedisServer, wait_until
from ..support.server import NOT_FOUND, links

pytestmark = pytest.mark.usefixtures("quick_heartbeat")

#: 41 pages. Each of the first ten links to three more, and one of those has a spelling that fails.
SITE = {f"{EX}/": links(*(f"/{n}" for n in range(10)))}
for n in range(10):
    SITE[f"{EX}/{n}"] = links(f"/{n}/a", f"/{n}/b", f"/{n}/c?gclid=1", f"/{n}/c")
    SITE[f"{EX}/{n}/c?gclid=1"] = NOT_FOUND
LOST = "linknorm_redis_state_lost"


def at_page(events, base=Follower):
    """Return a spider that calls each of *events* as it begins the page with that number."""

    class Spider(base):
        custom_settings = {"CONCURRENT_REQUESTS": 2}
        parsed = 0

        def parse(self, response):
            self.parsed += 1
            events.get(self.parsed, lambda: None)()
            return Follower.parse(self, response)

        request = Follower.request

    return Spider


def outcome(result):
    return len(set(result.pages)), result.stats["finish_reason"]


@pytest.fixture
def replica(store, tmp_path):
    server = RedisServer(tmp_path / "replica")
    server.follow(store)
    yield server
    server.stop()


def fail_to_save(store):
    (store.folder / "dump.rdb").mkdir()
    store.client.config_set("save", "3600 1")
    store.client.bgsave()
    wait_until(lambda: store.client.info()["rdb_last_bgsave_status"] == "err")


def lose_the_primary(store):
    store.client.config_set("replica-serve-stale-data", "no")
    # Itself, which is a primary that never answers as one.
    store.client.replicaof("127.0.0.1", store.port)


def setting(name, value):
    return lambda store: store.client.config_set(name, value)


def permission(rule):
    return lambda store: store.client.execute_command("ACL SETUSER default", rule)


REFUSALS = {
    "MISCONF": (fail_to_save, setting("save", "")),
    "NOREPLICAS": (setting("min-replicas-to-write", 1), setting("min-replicas-to-write", 0)),
    "MASTERDOWN": (lose_the_primary, lambda store: store.client.replicaof("NO", "ONE")),
    "OOM": (setting("maxmemory", 1), setting("maxmemory", 0)),
    "NOPERM in a script": (permission("-sadd"), permission("+sadd")),
    "NOPERM in the queue": (permission("-zadd"), permission("+zadd")),
}


@pytest.mark.parametrize("refusal", REFUSALS)
def test_refusal_that_passes_is_an_outage(crawl, store, refusal):
    begin, end = REFUSALS[refusal]

    def refuse():
        begin(store)
        asyncio.get_running_loop().call_later(0.3, end, store)

    result = crawl(at_page({3: refuse}), SITE, store.settings)
    assert outcome(result) == (41, "finished")
    assert "Redis failed" in result.logged("WARNING")[0]
    assert any("Redis is back" in line for line in result.logged("INFO"))


def test_refusal_that_meets_the_waiting_requests_again_loses_none(crawl, store, monkeypatch):
    begin, end = REFUSALS["NOPERM in a script"]
    note_failure, failures = Outage._note_failure, []

    def end_at_the_second(self, error):
        note_failure(self, error)
        failures.append(error)
        if len(failures) == 2:
            end(store)

    monkeypatch.setattr(Outage, "_note_failure", end_at_the_second)
    # The first is claimed half-way, and the second is held for it half-way.
    site = {f"{EX}/": links("/c?gclid=1", "/c"), f"{EX}/c?gclid=1": NOT_FOUND}
    result = crawl(at_page({1: lambda: begin(store)}), site, store.settings)
    assert (result.pages, len(failures)) == (["/", "/c"], 2)


def test_failover_behind_one_address_reconnects(crawl, store, replica):
    def fail_over():
        replica.catch_up_with(store)
        replica.client.replicaof("NO", "ONE")
        store.follow(replica)
        address.target = replica

    with OneAddress(store) as address:
        result = crawl(at_page({3: fail_over}), SITE, store.settings | {"REDIS_URL": address.url})
    assert outcome(result) == (41, "finished")
    assert sum("Redis is back" in line for line in result.logged("INFO")) == 1


def test_failover_to_a_replica_that_lagged_is_lost_state(crawl, store, replica):
    def cut_off():
        replica.catch_up_with(store)
        replica.client.replicaof("NO", "ONE")

    def fail_over():
        address.target = replica
        store.stop()

    with OneAddress(store) as address:
        settings = store.settings | {"REDIS_URL": address.url}
        result = crawl(at_page({2: cut_off, 8: fail_over}), SITE, settings, errors=True)
    assert result.stats["finish_reason"] == LOST
    assert "lost the latest state" in result.logged("ERROR")[0]


def test_sentinel_as_the_manual_sets_it_up(crawl, store, replica, tmp_path):
    config = tmp_path / "sentinel.conf"
    config.write_text(f"sentinel monitor crawl 127.0.0.1 {store.port} 1\n")
    sentinel = RedisServer(tmp_path / "sentinel", config, "--sentinel")
    manual = (ROOT / "docs/redis.md").read_text()
    code = next(
        code for code in re.findall("```python(.*?)```", manual, re.S) if "Sentinel" in code
    )
    names = {}
    exec(re.sub(r"SENTINELS = .*", f"SENTINELS = [('127.0.0.1', {sentinel.port})]", code), names)
    asked = Sentinel([("127.0.0.1", sentinel.port)])

    def fail_over():
        replica.catch_up_with(store)
        wait_until(lambda: sentinel.client.sentinel_failover("crawl"))
        wait_until(lambda: asked.discover_master("crawl")[1] == replica.port)
        store.stop()

    try:
        settings = store.settings | {"REDIS_URL": None, "REDIS_PARAMS": names["REDIS_PARAMS"]}
        assert outcome(crawl(at_page({3: fail_over}), SITE, settings)) == (41, "finished")
    finally:
        sentinel.stop()


class Waiting(RedisSpider):
    name = "test"

    start_urls, start, start_requests = Start.start_urls, Start.start, Start.start_requests


@pytest.mark.parametrize("spider", [Follower, Waiting])
@pytest.mark.parametrize("page", [2, 41])
def test_redis_that_comes_back_empty_is_an_error_with_its_own_reason(crawl, store, spider, page):
    def restart():
        store.stop()
        store.start()

    result = crawl(at_page({page: restart}, spider), SITE, store.settings, errors=True)
    (error,) = result.logged("ERROR", "")
    assert "lost all the state" in error and result.stats["finish_reason"] == LOST


def test_deleting_the_set_in_mid_crawl_loses_nothing(crawl, store):
    spider = at_page({6: lambda: store.client.delete("test:dupefilter")})
    assert outcome(crawl(spider, SITE, store.settings)) == (41, "finished")


def as_user(store, *changes):
    """Return the settings of a user who has the permissions that the manual lists."""
    manual = (ROOT / "docs/redis.md").read_text()
    rules = re.search("ACL SETUSER (.*?)```", manual, re.S)[1].replace("myspider", "test").split()
    store.client.execute_command("ACL SETUSER", *rules, *changes)
    url = store.settings["REDIS_URL"].replace("//", "//crawler:password@")
    return store.settings | {"REDIS_URL": url}


@pytest.mark.parametrize(
    "other",
    [
        {},
        {"SCHEDULER_PERSIST": False, "SCHEDULER_QUEUE_CLASS": "scrapy_redis.queue.FifoQueue"},
        {"SCHEDULER": Scheduler},
    ],
)
def test_permissions_in_the_manual_are_enough(crawl, store, other):
    result = crawl(Follower, SITE, as_user(store) | other)
    assert (outcome(result), result.logged("WARNING")) == ((41, "finished"), [])


@needs_start_up_errors
@pytest.mark.parametrize("names", ["evalsha", "sadd", "hdel lpush time zremrangebyrank"])
def test_missing_permissions_are_named_at_start_up(crawl, store, tmp_path, names):
    settings = as_user(store, *(f"-{name}" for name in names.split()))
    with pytest.raises(ValueError, match="(?i)cannot use Redis: .*" + names.replace(" ", ", ")):
        crawl(Follower, SITE, settings | {"JOBDIR": str(tmp_path / "job")})
    assert store.client.keys() == [] and not list(tmp_path.glob("job/*"))


@needs_start_up_errors
def test_cluster_with_one_shard_is_refused(crawl, tmp_path):
    options = ("--save", "", "--cluster-enabled", "yes", "--cluster-port", str(free_port()))
    cluster = RedisServer(tmp_path, *options)
    try:
        cluster.client.execute_command("CLUSTER ADDSLOTS", *range(16384))
        wait_until(lambda: cluster.client.set("a", 1))
        with pytest.raises(ValueError, match=r"same slot.*Redis Cluster"):
            crawl(Follower, SITE, cluster.settings)
    finally:
        cluster.stop()


def test_scripts_declare_each_key_that_they_touch(crawl, store):
    with store.client.monitor() as monitor:
        crawl(Follower, SITE, store.settings)
        store.client.echo("end")
        declared, touched = [], set()
        while (seen := monitor.next_command())["command"] != "ECHO end":
            name, *arguments = seen["command"].split(" ")
            if name == "EVALSHA":
                declared = arguments[2 : 2 + int(arguments[1])]
            elif seen["client_type"] == "lua":
                keys = arguments if name in ("DEL", "EXISTS") else arguments[:1]
                assert set(keys) <= set(declared), seen
                touched.update(keys)
    assert any(":held:" in key for key in touched)


def test_worker_that_stops_leaves_the_queue_to_the_others(crawl, store):
    settings = store.settings | {"SCHEDULER_PERSIST": False}
    leaves, stays = crawl.together(
        SITE,
        (at_page({}), settings | {"CLOSESPIDER_PAGECOUNT": 2}, {}),
        (at_page({}), settings, {}),
    )
    assert len(leaves.pages + stays.pages) == 41 and store.client.keys() == []
