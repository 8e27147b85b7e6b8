"""Each shortcut of the history gives what the long way gives."""

import random
import sqlite3
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy import Request
from scrapy.http import Headers

from scrapy_linknorm.history import stores
from scrapy_linknorm.history.notes import Variants
from scrapy_linknorm.history.record import HELD, PAGE, QUEUED, LastRuns, PageRecord
from scrapy_linknorm.history.result import result_of
from scrapy_linknorm.history.stores import HistoryError, open_store
from scrapy_linknorm.history.verdict import Evidence, verdict
from scrapy_linknorm.watch.clock import without_now

from ..support.cases import joined
from ..support.crawling import EX


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "history.db")


def stored(path):
    store = open_store(path, "spider", create=False)
    pages = dict(store.pages())
    store.close()
    return pages


@pytest.mark.parametrize("seed", range(10))
def test_file_is_a_dict_whatever_waits_in_memory(path, monkeypatch, seed):
    monkeypatch.setattr(stores, "_ROWS_AT_ONCE", 3)
    rng, store, expected = random.Random(seed), open_store(path, "spider", create=True), {}
    for step in range(300):
        key, chance = rng.choice("abcdefghij"), rng.random()
        if chance < 0.5:
            outcome = rng.choice([QUEUED, QUEUED, PAGE, HELD])
            expected[key] = PageRecord(key, last=LastRuns(step), outcome=outcome)
            store.put(key, record := PageRecord(key, last=LastRuns(step), outcome=outcome))
            record.emptied(1)  # This change is never put.
        elif chance < 0.6:
            store.put(key, None)
            expected.pop(key, None)
        elif chance < 0.9:
            record = store.get(key)
            assert record == expected.get(key)
            assert store.of("other").get(key) is None
            (record or PageRecord("")).emptied(1)
        elif chance < 0.95:
            assert dict(store.pages()) == expected
        else:
            store.commit()
            assert stored(path) == expected
    store.close()


def test_no_page_is_committed_without_the_pages_that_it_links_to(path):
    store = open_store(path, "spider", create=True)
    store.commit()
    store.put("child", PageRecord("child"))
    store.put("list", PageRecord("list", outcome=PAGE))
    refused = sqlite3.SQLITE_INSERT
    store._file.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY * (action == refused))
    with pytest.raises(HistoryError):
        store.commit()
    assert store._file.in_transaction
    store._file.set_authorizer(None)
    store.commit()
    assert stored(path).keys() == {"list", "child"}
    store.close()


@pytest.mark.parametrize("limit", ["_SECONDS_BETWEEN_COMMITS", "_MAX_QUEUED"])
def test_queued_pages_wait_in_memory_only_up_to_a_limit(path, monkeypatch, limit):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(stores, "monotonic", lambda: clock.now)
    store = open_store(path, "spider", create=True)
    store.commit()
    store.put("first", PageRecord("first"))
    assert stored(path) == {}
    if limit == "_MAX_QUEUED":
        monkeypatch.setattr(stores, limit, 2)
    else:
        clock.now = 1.5
    store.put("second", PageRecord("second"))
    store.close()  # As in a kill, nothing is committed here.
    assert stored(path).keys() == {"first", "second"}


PAIRS = st.dictionaries(
    st.sampled_from(["Referer", "Accept-Language", "Cookie", "lang"]),
    st.sampled_from(["de", "lang=fr"]),
    max_size=2,
)


@given(PAIRS, PAIRS, PAIRS, PAIRS)
def test_usual_variant_is_the_one_that_is_worked_out(defaults, headers, cookies, jar):
    variants = Variants(Headers(defaults))
    request = Request(EX, headers=headers, cookies=cookies)
    assert variants.of(request, [*jar.items()]) == variants._sum_up(request, [*jar.items()])


RESULTS = st.lists(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["", "x", "y"])), max_size=3),
    max_size=2,
).map(lambda items: result_of(items, EX, (), ()))


@given(RESULTS, st.none() | RESULTS)
def test_lacking_field_counts_only_among_twins(now, before):
    """So the survey need not look for one elsewhere."""
    page = Evidence(now, before)
    assert verdict(page._replace(lacks_a_field=True)) == verdict(page)


@given(joined("22:13:20", "1700000000", "22", ":", "1", " ", max_size=3))
def test_short_text_has_no_time(text):
    padding = " " * 10
    assert without_now(text, 1700000000) + padding == without_now(text + padding, 1700000000)
