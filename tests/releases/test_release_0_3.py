"""The state that release 0.3 stored still opens."""

import csv
import json
import shutil

import pytest

from ..support.commands import scrapy
from ..support.crawling import EX, Follower
from ..support.promises import copy_of_job, restore_redis
from ..support.release_0_3 import (
    FOR_EVER,
    LISTS,
    LOGIN_SITE,
    PRODUCTS,
    SAMPLES,
    STEP_BY_STEP,
    VIEWS,
    Shopper,
    shop,
)

ALWAYS_FETCHED = sorted([*LISTS, "/down", "/p/deleted"])
REPORT = [
    ["broken", "/down", "500", "/", ""],
    ["broken", "/p/deleted", "404", "/more", ""],
    ["changed", "/p/1", "200", "/list", ""],
    ["gone", "/p/deleted", "404", "/more", ""],
    ["gone", "/p/unlinked", "", "/more", ""],
    ["new", "/p/new", "200", "/more", ""],
    ["redirect", "/old", "301", "/", "/p/moved"],
]


@pytest.fixture(autouse=True)
def samples_are_never_too_old(monkeypatch):
    for module in ("recorder", "session", "unmet"):
        monkeypatch.setattr(f"scrapy_linknorm.history.{module}.DAYS_KEPT", 10**5)


@pytest.fixture(params=["file", "redis"])
def history(request, tmp_path):
    """It has had both days of the shop."""
    if request.param == "file":
        return str(shutil.copy(SAMPLES / "history.db", tmp_path))
    store = request.getfixturevalue("store")
    restore_redis(store.client, SAMPLES / "history-redis.json")
    return store.settings["REDIS_URL"]


def test_history_still_holds_its_pages(crawl, history):
    for _ in range(2):
        result = crawl(Shopper, shop(2), FOR_EVER | {"LINKNORM_HISTORY": history})
        assert (result.paths, result.logged("WARNING")) == (ALWAYS_FETCHED, [])
        assert result.counts == {"held": 14, "skipped": 14, "unchanged": 5, "failed": 2}


def test_history_knows_its_items_again(crawl, history):
    result = crawl(Shopper, shop(2), {"LINKNORM_HISTORY": history})
    assert result.counts == {"unchanged": 19, "failed": 2}


def test_history_is_reported_and_forgets(crawl, history, tmp_path):
    assert scrapy("linknorm", "report", history, "-o", "a.csv", cwd=tmp_path).returncode == 0
    header, *rows = csv.reader((tmp_path / "a.csv").read_text().replace(EX, "").splitlines())
    assert header[:5] == ["change", "url", "status", "linked_from", "redirects_to"]
    assert sorted(row[:5] for row in rows) == REPORT
    scrapy("linknorm", "forget", f"{EX}/p/3", "-s", f"LINKNORM_HISTORY={history}", cwd=tmp_path)
    result = crawl(Shopper, shop(2), FOR_EVER | {"LINKNORM_HISTORY": history})
    assert result.paths == sorted([*ALWAYS_FETCHED, "/p/3"])


@pytest.mark.parametrize("holds", [True, False])
def test_job_with_a_history_resumes(crawl, tmp_path, holds):
    """On day 2 it had read "/", "/list" and "/more", and held the products of "/list"."""
    job = copy_of_job(SAMPLES, "history", tmp_path)
    settings = STEP_BY_STEP | {"JOBDIR": str(job), "LINKNORM_HISTORY": job / "history.db"}
    result = crawl(Shopper, shop(2), settings | (FOR_EVER if holds else {}))
    expected = ["/down", "/p/new", "/rows/1", "/rows/2"]
    expected += [] if holds else [*PRODUCTS, "/old", "/p/deleted", "/p/moved"]
    (warning,) = result.logged("WARNING")
    assert result.paths == sorted(expected) and "only the rest" in warning
    counts = result.counts
    assert counts["new"] == 1 and counts.get("changed", 0) == counts.get("gone", 0) == (not holds)


@pytest.mark.parametrize("place", ["job directory", "redis"])
@pytest.mark.parametrize("prunes", [True, False])
def test_job_with_pruning_resumes(crawl, request, tmp_path, place, prunes):
    """It had skipped 57 views, and had 10 more in its queue."""
    if place == "redis":
        store = request.getfixturevalue("store")
        restore_redis(store.client, SAMPLES / "redis.json")
        settings = store.settings | {"LINKNORM_HISTORY": store.settings["REDIS_URL"]}
    else:
        settings = {"JOBDIR": str(copy_of_job(SAMPLES, "pruning", tmp_path))}
    settings |= STEP_BY_STEP | {"LINKNORM_PRUNE": prunes}
    result = crawl(Shopper, shop(1, has_views=True), settings)
    assert set(result.paths) <= set(VIEWS)
    assert ["only the rest" in line for line in result.logged("WARNING")] == [True] * (
        place == "redis"
    )
    # Each has a value of its own, so pruning now takes it for a page.
    assert len(result.paths) == 67


@pytest.mark.parametrize("learns", [True, False])
def test_job_with_learning_resumes(crawl, tmp_path, learns):
    """It had skipped 44 requests."""
    job = copy_of_job(SAMPLES, "learning", tmp_path)
    settings = STEP_BY_STEP | {"JOBDIR": str(job), "LINKNORM_LEARN": learns}
    result = crawl(Follower, LOGIN_SITE, settings)
    assert len(result.paths) + result.stats["linknorm/learning/skipped"] == 44
    assert len(result.paths) < 5 if learns else len(result.paths) == 44
    assert not result.logged("WARNING")


def test_advice_still_serves_as_flags_keeps_its_fields_and_is_shown(crawl, advise, tmp_path):
    sample = SAMPLES / "advice.json"
    assert len(crawl(Follower, LOGIN_SITE, {"LINKNORM_DOMAINS": sample}).paths) == 2
    stored, written = json.loads(sample.read_text()), advise(LOGIN_SITE).advice
    assert written["format"] == stored["format"]
    for part in ["evidence"]:
        assert stored[part][0].keys() <= written[part][0].keys()
    assert "/login" in scrapy("linknorm", "report", sample, "-o-", cwd=tmp_path).stdout
