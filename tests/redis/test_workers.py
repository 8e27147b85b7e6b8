"""Workers in processes of their own, which start in any order and get killed."""

import os
import random
import signal
import time

import pytest

from ..support.crawling import EX
from ..support.redis_server import wait_until
from ..support.workers import LISTS, PRODUCTS, Crew

pytestmark = pytest.mark.slow

OWN = "tests.support.workers"
QUEUES = [f"scrapy_redis.queue.{kind}Queue" for kind in ("Priority", "Fifo", "Lifo")]


@pytest.fixture
def crew(server, store, tmp_path):
    crew = Crew(server, store, tmp_path)
    yield crew
    crew.close()


@pytest.fixture
def with_a_history(crew, store):
    crew.settings["LINKNORM_HISTORY"] = store.settings["REDIS_URL"]


def with_a_list_in_hand(crew, **more):
    """Return a worker that waits for the second list and for nothing else, and what ends that."""
    gate = crew.shop.stall(LISTS[1])
    worker = crew.start(**more)
    wait_until(lambda: len(worker.pages) == 20)
    crew.wait_for(LISTS[1])
    # The note on the last product goes a moment after its item.
    time.sleep(0.2)
    return worker, gate


@pytest.mark.parametrize("part", [*QUEUES, f"{OWN}.OwnQueue", f"{OWN}.Copying"])
def test_one_of_two_is_killed_with_a_list_in_hand(crew, part):
    crew.settings["SCHEDULER_QUEUE_CLASS" if "Queue" in part else "SCHEDULER"] = part
    first, gate = with_a_list_in_hand(crew)
    second = crew.start().opened()
    first.kill()
    gate.set()
    stats = second.finished().stats
    assert (crew.pages, crew.fetched_again) == (PRODUCTS, [LISTS[1]])
    assert (stats["linknorm/redis/dead_workers"], stats["linknorm/redis/requeued"]) == (1, 1)
    assert "is taken for dead" in second.log


@pytest.mark.parametrize("persists", [True, False])
def test_the_only_worker_is_killed_and_started_again(crew, store, persists):
    crew.settings["SCHEDULER_PERSIST"] = persists
    crew.start(DIES_AT="/p/30").process.wait(120)
    in_hand = crew.start().finished().stats["linknorm/redis/requeued"]
    assert sorted(set(crew.pages)) == PRODUCTS and len(crew.fetched_again) <= in_hand
    assert LISTS[0] not in crew.fetched_again
    assert persists or store.client.keys() == []


def test_killed_run_with_a_history_starts_afresh(crew, with_a_history):
    crew.start(DIES_AT="/p/30").process.wait(120)
    second = crew.start().finished()
    assert second.pages == PRODUCTS and "begins a new run" in second.log
    assert second.stats["linknorm/history/sound"] == 1


def test_run_that_has_lost_a_worker_is_whole_but_not_sound(crew, with_a_history):
    crew.settings["LINKNORM_RUN"] = "monday"
    first, gate = with_a_list_in_hand(crew)
    others = [crew.start().opened(), crew.start().opened()]
    first.kill()
    gate.set()
    for worker in others:
        assert worker.finished().stats["linknorm/history/sound"] == 0
        assert "A worker was killed" in worker.log
    replacement = crew.start()
    assert replacement.process.wait(120) == 0 and "'monday' has finished" in replacement.log
    assert (crew.pages, crew.fetched_again) == (PRODUCTS, [LISTS[1]])


def test_worker_that_dies_with_nothing_in_hand_leaves_the_end_to_another(crew, with_a_history):
    first, gate = with_a_list_in_hand(crew)
    crew.start().opened().kill()
    gate.set()
    assert first.finished().pages == PRODUCTS and "A worker was killed" in first.log


def test_worker_that_finds_the_queue_empty_waits_for_work(crew):
    gate = crew.shop.stall(LISTS[0])
    crew.start()
    crew.wait_for(LISTS[0])
    crew.start().opened()
    crew.shop.delay = 0.1
    gate.set()
    assert all(worker.finished().pages for worker in crew.workers)
    assert (crew.pages, crew.fetched_again) == (PRODUCTS, [])


def test_closed_connections_are_no_death(crew, store, with_a_history):
    _, gate = with_a_list_in_hand(crew)
    store.client.client_kill_filter(_type="normal", skipme=True)
    crew.start().opened()
    gate.set()
    assert all(worker.finished().stats["linknorm/history/sound"] for worker in crew.workers)
    assert (crew.pages, crew.fetched_again) == (PRODUCTS, [])


def test_death_between_claiming_a_link_and_queueing_it(crew):
    crew.start(DIES_BEFORE_QUEUEING=LISTS[2]).process.wait(120)
    crew.start().finished()
    assert sorted(set(crew.pages)) == PRODUCTS and LISTS[2] not in crew.fetched_again


def test_pipeline_that_blocks_is_no_death(crew):
    crew.settings["BLOCKS_AT"] = "/p/30"
    crew.shop.delay = 0.05
    for worker in [crew.start(), crew.start()]:
        assert "lease" not in worker.finished().log
    assert (crew.pages, crew.fetched_again) == (PRODUCTS, [])


def test_worker_that_was_frozen_goes_on(crew):
    first, gate = with_a_list_in_hand(crew)
    first.send(signal.SIGSTOP)
    crew.start().finished()
    first.send(signal.SIGCONT)
    gate.set()
    assert "could not renew its lease in time" in first.finished().log
    assert crew.pages == PRODUCTS


def test_request_that_kills_three_workers_is_dropped_and_takes_no_other_with_it(crew):
    crew.settings["DIES_AT"] = "/p/30"
    for _ in range(3):
        assert crew.start().process.wait(120) != 0
    last = crew.start().finished()
    assert f"ERROR: '{EX}/p/30' is dropped" in last.log
    assert last.stats["linknorm/redis/abandoned"] == 1
    assert set(PRODUCTS) - set(crew.pages) == {"/p/30"}


@pytest.mark.parametrize(
    ("setting", "push", "dies_at", "has_a_history"),
    [
        ("LIST", "LPUSH", "its start", False),
        ("SET", "SADD", "its start", True),
        ("ZSET", "ZADD 1", "its start", False),
        ("LIST", "LPUSH", "/list/2", True),
    ],
)
def test_redis_spider_loses_no_start_url(crew, store, setting, push, dies_at, has_a_history):
    crew.settings[f"REDIS_START_URLS_AS_{setting}"] = True
    if has_a_history:
        crew.settings["LINKNORM_HISTORY"] = store.settings["REDIS_URL"]
    command, *score = push.split()
    store.client.execute_command(command, "test:start_urls", *score, f"{EX}/")
    crew.start("Waiting", DIES_AT=dies_at, DIES_BEFORE_QUEUEING=dies_at).process.wait(120)
    crew.start("Waiting").finished()
    assert sorted(set(crew.pages)) == PRODUCTS and "/" not in crew.fetched_again


def test_worker_that_is_stopped_puts_back_what_its_scheduler_has_taken_ahead(crew):
    crew.settings["SCHEDULER"] = f"{OWN}.Prefetching"
    assert crew.start(CLOSESPIDER_ITEMCOUNT=1).process.wait(120) == 0
    crew.start().finished()
    assert (crew.pages, crew.fetched_again) == (PRODUCTS, [])


def test_run_that_has_lost_a_worker_can_still_be_paused(crew, with_a_history):
    first, gate = with_a_list_in_hand(crew)
    second = crew.start(CLOSESPIDER_ITEMCOUNT=1).opened()
    first.kill()
    gate.set()
    assert second.process.wait(120) == 0
    crew.start(LINKNORM_RUN="monday").finished()
    assert crew.pages == PRODUCTS


def test_flush_on_start_spares_a_crawl_that_is_going_on(crew):
    crew.settings["SCHEDULER_FLUSH_ON_START"] = True
    _, gate = with_a_list_in_hand(crew)
    crew.start().opened()
    gate.set()
    assert all(worker.finished() for worker in crew.workers) and crew.pages == PRODUCTS
    assert crew.start().finished().pages == PRODUCTS


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILL_SEEDS", 4))))
def test_random_kill_loses_no_page(crew, store, seed):
    rng = random.Random(seed)
    crew.settings["SCHEDULER_QUEUE_CLASS"] = QUEUES[seed % 3]
    if seed % 2:
        crew.settings |= {"LINKNORM_HISTORY": store.settings["REDIS_URL"], "LINKNORM_RUN": "a"}
    # The workers are all there before any page is.
    gate = crew.shop.stall("/")
    victim = rng.choice([worker.opened() for worker in [crew.start() for _ in range(3)]])
    crew.shop.delay = rng.choice([0, 0.01, 0.03])
    events = [(rng.randrange(1, 55), "kill"), *((rng.randrange(1, 60), "drop") for _ in range(3))]
    gate.set()
    for fetches, event in sorted(events):
        wait_until(lambda: len(crew.server.asked) >= fetches)  # noqa: B023
        if event == "drop":
            store.client.client_kill_filter(_type="normal", skipme=True)
        elif victim.process.poll() is None:
            victim.kill()
    crew.start()
    for worker in crew.workers:
        assert worker is victim or (worker.process.wait(120) == 0 and "ERROR" not in worker.log)
    assert {url.removeprefix(EX) for url in crew.server.asked} == {"/", *LISTS, *PRODUCTS}
    assert sorted(set(crew.pages)) == PRODUCTS
    in_hand = sum(
        w.stats.get("linknorm/redis/requeued", 0) for w in crew.workers if w is not victim
    )
    assert len(crew.fetched_again) <= in_hand
