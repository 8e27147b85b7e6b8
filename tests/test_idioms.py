"""Spiders made of the usual idioms lose nothing to the plugin, and get no made-up URL.

``IDIOM_SEEDS=500 pytest tests/test_idioms.py`` tries more of them.
"""

import os

import pytest
from itemadapter import ItemAdapter

from .support.crawling import PLAIN
from .support.idioms import PARTS, Shop, draw, settings_for, spider_for

SEEDS = range(int(os.environ.get("IDIOM_SEEDS", 50)))


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_lost_and_no_url_is_made_up(crawl, seed):
    plan = draw(seed)
    print(plan)  # Shown if the test fails.
    shop = Shop(plan)

    def run(settings):
        result = crawl(spider_for(plan), shop, settings_for(plan) | settings)
        items = [ItemAdapter(item).asdict() for item in result.items]
        return set(result.asked), items

    plain_pages, plain_items = run(PLAIN)
    plain = {item["name"]: item for item in plain_items}
    assert set(plain) == shop.item_names, "the spider does not work in plain Scrapy"
    if plan.yields_row_first:
        assert plain["hat 1"]["row_id"] == "id of row 1"

    pages, items = run({})
    assert pages == plain_pages
    assert {item["name"] for item in items} == set(plain)
    for item in items:
        before = plain[item["name"]]
        assert list(item) == list(before)
        for field in item:
            old, new = as_list(before[field]), as_list(item[field])
            assert len(new) == len(old), f"{field} no longer matches the list beside it"
            for written, value in zip(old, new, strict=True):
                assert value in shop.urls or not str(value).startswith("http"), "made up"
                assert value in shop.allowed.get(written, {written}), f"{field} was {written!r}"


def as_list(value):
    return value if isinstance(value, list) else [value]


def test_the_seeds_draw_every_choice():
    plans = [draw(seed) for seed in SEEDS]
    for part, choices in PARTS.items():
        assert {getattr(plan, part) for plan in plans} == set(choices)
