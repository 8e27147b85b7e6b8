"""What release 0.4 promised. Its history is from the two days of release 0.3's shop."""

import json
import shutil
from pathlib import Path

import pytest
from scrapy import Request
from scrapy.http import Response
from scrapy.settings import Settings

from scrapy_linknorm import HistoryPolicy

from ..support.commands import scrapy
from ..support.crawling import EX
from ..support.promises import assert_arguments
from ..support.release_0_3 import FOR_EVER, LISTS, Shopper, shop

SAMPLES = Path(__file__).with_name("samples_0_4")
ARGUMENTS = {
    "HistoryPolicy": "settings",
    "HistoryPolicy.is_cached_response_fresh": "self cachedresponse request",
    "HistoryPolicy.is_cached_response_valid": "self cachedresponse response request",
    "HistoryPolicy.should_cache_request": "self request",
    "HistoryPolicy.should_cache_response": "self response request",
}


@pytest.fixture
def history(tmp_path, monkeypatch):
    for module in ("session", "unmet"):
        monkeypatch.setattr(f"scrapy_linknorm.history.{module}.DAYS_KEPT", 10**5)
    return {"LINKNORM_HISTORY": str(shutil.copy(SAMPLES / "history.db", tmp_path))}


@pytest.mark.parametrize(("name", "arguments"), ARGUMENTS.items())
def test_names_and_arguments(name, arguments):
    assert_arguments(name, arguments)


def test_history_still_holds_its_pages(crawl, history):
    result = crawl(Shopper, shop(2), FOR_EVER | history)
    assert (result.paths, result.logged("WARNING")) == (sorted([*LISTS, "/down", "/p/deleted"]), [])


def test_history_knows_its_items_again(crawl, history):
    result = crawl(Shopper, shop(2), history | {"LINKNORM_ITEM_IGNORE": ["seen_at"]})
    assert result.group("history") == {"unchanged": 19, "failed": 2}


def test_history_has_the_fields_that_changed(history, tmp_path):
    scrapy("linknorm", "report", history["LINKNORM_HISTORY"], "-o", "a.jsonl", cwd=tmp_path)
    rows = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    changed = {row["url"]: row["fields"] for row in rows if row["change"] == "changed"}
    assert changed == {f"{EX}/p/1": {"price": {"before": "10", "after": "9"}}}


def test_copy_in_the_http_cache_is_known_by_its_digest():
    note = {"copy": "29ecc0923c93c535", "is_fresh": True}
    request = Request(EX, headers={"Accept-Language": "de"}, meta={"linknorm_replay": note})
    copy = Response(EX, headers={"Content-Type": "text/html"}, body=b"<h1>Hat</h1>")
    policy = HistoryPolicy(Settings({"LINKNORM_HISTORY": "history.db"}))
    assert policy.is_cached_response_fresh(copy, request)
