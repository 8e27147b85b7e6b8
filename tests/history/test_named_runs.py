"""LINKNORM_RUN, on one machine and on Redis."""

from datetime import date

import pytest

from ..support.cases import needs_start_up_errors
from ..support.daily import PRODUCTS, news_of
from ..support.server import Reply

ONE_BY_ONE = {"LINKNORM_RECRAWL_AFTER": 0, "CONCURRENT_REQUESTS": 1}


@pytest.fixture(params=["job", "redis"])
def named(request, run, tmp_path):
    in_redis = request.getfixturevalue("store").settings if request.param == "redis" else {}
    settings = ONE_BY_ONE | (in_redis or {"JOBDIR": str(tmp_path / "job")})
    return lambda name, **more: run(settings | {"LINKNORM_RUN": name} | more)


def test_finished_run_is_left_as_it_is(named, shop, history, tmp_path):
    feed = tmp_path / "items.jl"
    feeds = {str(feed): {"format": "jsonlines", "overwrite": True}}
    named("sunday")
    shop.prices["/p/1"] = 9
    named(date(2026, 12, 28), FEEDS=feeds)
    late = named("2026-12-28", FEEDS=feeds)
    assert (late.asked, late.stats["finish_reason"]) == ([], "linknorm_run_finished")
    assert "'2026-12-28' has finished" in late.logged("WARNING")[0]
    assert news_of(history) == {"changed": ["/p/1"]} and len(feed.read_text().splitlines()) == 30
    assert named("tuesday").pages == sorted(PRODUCTS)


def test_run_that_got_no_page_leaves_its_name_free(named, shop):
    shop.answers["/"] = Reply(status=503)
    named("monday")
    shop.answers = {}
    assert named("monday").pages == sorted(PRODUCTS)


def test_pause_is_resumed_under_its_own_name(named):
    named("sunday")
    first = named("monday", CLOSESPIDER_ITEMCOUNT=3)
    assert named("sunday").asked == []
    assert sorted(first.pages + named("monday").pages) == sorted(PRODUCTS)


def test_another_name_does_not_resume_a_pause(named):
    named("monday", CLOSESPIDER_ITEMCOUNT=3)
    assert named("tuesday").pages == sorted(PRODUCTS)


@needs_start_up_errors
def test_bad_name(run):
    with pytest.raises(ValueError, match="LINKNORM_RUN must be"):
        run({"LINKNORM_RUN": ["monday"]})
