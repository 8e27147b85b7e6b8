"""Sites that change over many days, with runs that are paused and killed."""

import pytest

from ..support.news import DAY, News, Reader, killed_run, let_pass

DAYS_HELD = 3


def check_days(crawl, tmp_path, seed, settings, workers, days):
    site, history = News(seed), settings["LINKNORM_HISTORY"]
    settings = settings | {
        "LINKNORM_RECRAWL_AFTER": DAYS_HELD * DAY - 3600,
        "CONCURRENT_REQUESTS": 2,
    }
    got, since, fetches = set(), {}, 0
    for day in range(days):
        if day:
            site.next_day(day)
            let_pass(1, history)
        if day % 3 == seed % 3:
            got |= {
                item["text"]
                for item in killed_run(crawl, site, settings, tmp_path, 5 if day else 15)
            }
        runs = [{"CLOSESPIDER_PAGECOUNT": 3}, {}] if day % 3 == (seed + 1) % 3 else [{}]
        for limit in runs:
            results = crawl.together(site, *[(Reader, settings | limit, {})] * workers)
            got |= {item["text"] for result in results for item in result.items}
            fetches += len(results[0].asked)
        for number, text in site.texts.items():
            since.setdefault(text, day)
            way = [number]
            while isinstance(site.parents[way[-1]], int):
                way.append(site.parents[way[-1]])
            is_listed_and_new = len(way) == 1 and text.endswith(".0")
            is_due = is_listed_and_new or day - since[text] >= DAYS_HELD
            assert text in got or not is_due or site.down.intersection(way), (day, text)
    assert fetches < 0.9 * days * len(site.texts)


@pytest.mark.parametrize(("seed", "store_kind"), [(0, "memory"), (1, "disk")])
def test_every_change_arrives_in_time(crawl, tmp_path, seed, store_kind):
    settings = {"LINKNORM_HISTORY": str(tmp_path / "h.db"), "JOBDIR": str(tmp_path / "job")}
    check_days(crawl, tmp_path, seed, settings | {"LINKNORM_SEEN_STORE": store_kind}, 1, 5)


def test_every_change_arrives_in_time_with_three_workers(crawl, tmp_path, store, quick_heartbeat):
    settings = store.settings | {"LINKNORM_HISTORY": store.settings["REDIS_URL"]}
    check_days(crawl, tmp_path, 2, settings, 3, 5)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3, 9))
def test_more_seeds_and_days(crawl, tmp_path, store, quick_heartbeat, seed):
    alone = {"LINKNORM_HISTORY": str(tmp_path / "h.db"), "JOBDIR": str(tmp_path / "job")}
    shared = store.settings | {"LINKNORM_HISTORY": store.settings["REDIS_URL"]}
    check_days(crawl, tmp_path, seed, *((alone, 1) if seed % 2 else (shared, 3)), 12)


@pytest.mark.parametrize("has_feed", [False, True])
def test_pages_of_a_killed_run_are_had_unless_their_items_were_for_a_feed(
    crawl, tmp_path, has_feed
):
    site = News(0)
    settings = {"LINKNORM_HISTORY": str(tmp_path / "h.db"), "LINKNORM_RECRAWL_AFTER": DAY}
    settings |= {
        "CONCURRENT_REQUESTS": 1,
        "FEEDS": {str(tmp_path / "f.json"): {"format": "json"}} if has_feed else {},
    }
    stored = killed_run(crawl, site, settings, tmp_path, 18)
    items = crawl(Reader, site, settings).items
    assert {item["text"] for item in stored + items} == set(site.texts.values())
    assert (len(items) == len(site.texts)) == has_feed
