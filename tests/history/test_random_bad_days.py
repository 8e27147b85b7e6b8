"""Many days of a changing shop, on which the faults of bad days are drawn at random."""

import json
import random

import pytest

from ..support.crawling import EX
from ..support.daily import LISTS, WALL, Buyer, Shop, news_of
from ..support.news import DAY, killed_run, let_pass
from ..support.server import HANG_UP, Reply, redirect

DAYS_HELD = 3


def wall_for_a_list(rng, shop, folder):
    # A redirect to a 404 would rightly make the list gone.
    wall = rng.choice([WALL, Reply(status=304), redirect("/wall", 302)])
    shop.answers = {rng.choice(LISTS): wall, "/wall": WALL}


def walls_for_products(rng, shop, folder):
    wall = rng.choice([WALL, "<h1>Checking your browser</h1>"])
    shop.answers = dict.fromkeys(rng.sample(sorted(shop.prices), 25), wall)


def failures(rng, shop, folder):
    paths = rng.sample([*LISTS[1:], *sorted(shop.prices)], 12)
    shop.answers = {path: rng.choice([Reply(status=503), HANG_UP]) for path in paths}


def broken_feed(rng, shop, folder):
    return {"FEEDS": {str(folder / "feed.jl"): {"format": "jsonline"}}}


def narrow_run(rng, shop, folder):
    return rng.choice([{"DEPTH_LIMIT": 2}, {"CLOSESPIDER_PAGECOUNT": 5}])


def old_cache(rng, shop, folder):
    return {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(folder / "cache")}


def kill(rng, shop, folder):
    return {"KILL": rng.randint(2, 4)}


FAULTS = [wall_for_a_list, walls_for_products, failures, broken_feed, narrow_run, old_cache, kill]


def change(rng, shop, day):
    for path in rng.sample(sorted(shop.prices), 4):
        shop.prices[path] = 100 + day
    del shop.prices[rng.choice(sorted(shop.prices))]
    shop.prices[f"/p/{30 + day}"] = 10
    shop.unlisted = {rng.choice(sorted(shop.prices))}


def one_run(crawl, shop, settings, workers, folder):
    """Return the prices that have reached a feed."""
    feeds = [folder / f"feed{number}.jl" for number in range(workers)]
    own = [{"FEEDS": {str(feed): {"format": "jsonlines", "overwrite": True}}} for feed in feeds]
    for feed in feeds:
        feed.write_text("")
    if "KILL" in settings:
        killed_run(crawl, shop, own[0] | settings, folder, settings["KILL"], "Buyer")
        return set()
    crawl.together(shop, *((Buyer, one | settings, {}) for one in own), errors=True)
    items = [json.loads(line) for feed in feeds for line in feed.read_text().splitlines()]
    return {(item["page"].removeprefix(EX), item["price"]) for item in items}


def check_days(crawl, folder, seed, settings, workers, days):
    rng, shop, history = random.Random(seed), Shop(), settings["LINKNORM_HISTORY"]
    settings = settings | {"LINKNORM_RECRAWL_AFTER": DAYS_HELD * DAY - 3600}
    faults = rng.sample(FAULTS, len(FAULTS))
    got, since, missed, held, was_bad = set(), {}, set(), 0, False
    for day in range(days):
        if day:
            change(rng, shop, day)
            let_pass(1, history)
        is_bad = day < days - 1 and rng.random() < (0.3 if was_bad else 0.8)
        shop.answers = {}
        fault = (is_bad and faults[day % len(faults)](rng, shop, folder)) or {}
        got |= one_run(crawl, shop, settings | fault, workers, folder)
        if "CLOSESPIDER_PAGECOUNT" in fault and settings.keys() & {"SCHEDULER", "JOBDIR"}:
            # The queue is left in Redis or on disk, and that run is to be finished.
            got |= one_run(crawl, shop, settings, workers, folder)
        listed = shop.prices.keys() - shop.unlisted
        # A run that has not delivered leaves its news to the next.
        missed |= shop.unlisted
        gone = set(news_of(history).get("gone", ())) - missed
        assert gone.isdisjoint([*listed, *LISTS]) or (is_bad and was_bad), (day, fault)
        for path in listed:
            item = path, str(shop.prices[path])
            first_day = since.setdefault(item, day)
            is_due = day - first_day >= DAYS_HELD or not any(path == page for page, _ in got)
            assert item in got or is_bad or not is_due, (day, item)
        if not is_bad:
            missed = set(shop.unlisted)
            held += len(listed - {url.removeprefix(EX) for url in crawl.server.asked})
        was_bad = is_bad
    assert held > 0


def alone(tmp_path, seed):
    job = {"JOBDIR": str(tmp_path / "job")}
    ways = [{}, job, job | {"LINKNORM_SEEN_STORE": "disk"}]
    return {"LINKNORM_HISTORY": str(tmp_path / "h.db")} | ways[seed % 3], 1


def three(store):
    return store.settings | {
        "LINKNORM_HISTORY": store.settings["REDIS_URL"],
        "CONCURRENT_REQUESTS": 2,
    }, 3


@pytest.mark.parametrize("seed", range(3))
def test_one_worker(crawl, tmp_path, seed):
    check_days(crawl, tmp_path, seed, *alone(tmp_path, seed), 9)


@pytest.mark.usefixtures("short_leases")
def test_three_workers(crawl, tmp_path, store, quick_heartbeat):
    check_days(crawl, tmp_path, 3, *three(store), 8)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4, 10))
def test_more_seeds_and_days(crawl, tmp_path, store, quick_heartbeat, seed):
    check_days(crawl, tmp_path, seed, *(alone(tmp_path, seed) if seed % 4 else three(store)), 20)


@pytest.mark.parametrize("has_feed", [False, True])
def test_pages_of_a_killed_run_are_held_unless_their_items_were_for_a_feed(
    crawl, tmp_path, has_feed
):
    settings = {"LINKNORM_HISTORY": str(tmp_path / "h.db"), "LINKNORM_RECRAWL_AFTER": DAY}
    settings["CONCURRENT_REQUESTS"] = 1
    settings["FEEDS"] = {str(tmp_path / "f.json"): {"format": "json"}} if has_feed else {}
    stored = killed_run(crawl, Shop(), settings, tmp_path, 25, "Buyer")
    items = crawl(Buyer, Shop(), settings).items
    assert len({item["page"] for item in stored + items}) == 30
    assert (len(items) == 30) == has_feed
