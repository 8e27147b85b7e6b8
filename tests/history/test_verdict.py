"""The verdict on a page, as a table."""

import pytest

from scrapy_linknorm.history.result import Result, result_of
from scrapy_linknorm.history.verdict import (
    ALIKE,
    BARE,
    EMPTIED,
    LACKING,
    STRIPPED,
    Evidence,
    Verdict,
    verdict,
)
from scrapy_linknorm.watch.values import values_of


def gave(*items, ignored=()):
    return result_of([values_of(item, ["/a"], ignored) for item in items], "/a", (), ignored)


HAT, CHEAPER = (gave({"url": "/a", "name": "Hat", "price": price}) for price in (10, 9))
EMPTY, NO_PRICE = gave({"url": "/a", "name": None}), gave({"url": "/a", "name": "Sorry"})
HOLLOW = gave({"url": "/a", "name": None, "price": None, "currency": "EUR"})
ONE, TWO = {"row": 1}, {"row": 2}
OF_0_3 = Result(1, "0123456789abcdef")
LIKE_OTHERS = {"lacks_a_field": True, "has_twins": True}
TABLE = {
    "new": (Evidence(HAT), Verdict("new", True)),
    "unchanged": (Evidence(HAT, HAT), Verdict("unchanged", True)),
    "changed": (Evidence(CHEAPER, HAT), Verdict("changed", True)),
    "rows in another order": (Evidence(gave(ONE, TWO), gave(TWO, ONE)), Verdict("unchanged", True)),
    "a row more": (Evidence(gave(ONE, TWO), gave(ONE)), Verdict("changed", True)),
    "a field is ignored from now on": (
        Evidence(gave({"url": "/a", "name": "Hat"}, ignored=["price"]), HAT),
        Verdict("unchanged", True),
    ),
    "404": (Evidence(before=HAT, status=404), Verdict("gone")),
    "410": (Evidence(before=HAT, status=410), Verdict("gone")),
    "404 of a page that never came": (Evidence(status=404), Verdict("failed")),
    "503": (Evidence(HAT, HAT, status=503), Verdict("failed")),
    "an error": (Evidence(CHEAPER, HAT, has_error=True), Verdict("failed")),
    "a cached copy": (Evidence(CHEAPER, HAT, is_read=False), Verdict()),
    "304 without a body": (Evidence(gave(), HAT, status=304), Verdict()),
    "300": (Evidence(HAT, HAT, status=300), Verdict("unchanged", False)),
    "a file is missing": (Evidence(HAT, has_arrived=False), Verdict("new", False)),
    "only its URL": (Evidence(EMPTY, HAT), Verdict(doubt=BARE)),
    "only its URL at first sight": (Evidence(EMPTY), Verdict(doubt=BARE)),
    "only its URL again": (Evidence(EMPTY, HAT, same_doubt=BARE), Verdict("changed", False, BARE)),
    "no item": (Evidence(gave(), HAT), Verdict(doubt=EMPTIED)),
    "no item, as ever": (Evidence(gave(), gave()), Verdict("unchanged", True)),
    "lacks a field, like others": (Evidence(NO_PRICE, HAT, **LIKE_OTHERS), Verdict(doubt=LACKING)),
    "lacks a field alone": (Evidence(NO_PRICE, HAT, lacks_a_field=True), Verdict("changed", False)),
    "is only like others": (Evidence(CHEAPER, HAT, has_twins=True), Verdict("changed", True)),
    "like others for days": (
        Evidence(NO_PRICE, NO_PRICE, has_twins=True, same_doubt=LACKING),
        Verdict("unchanged", False, LACKING),
    ),
    "0.3, changed": (Evidence(HAT, OF_0_3), Verdict("changed", True)),
    "has become like others": (Evidence(HAT, twins_have_differed=True), Verdict(doubt=ALIKE)),
    "most pages lose it": (Evidence(NO_PRICE, HAT, shares_a_loss=True), Verdict(doubt=STRIPPED)),
    "has become hollow": (Evidence(HOLLOW, HAT), Verdict(doubt=STRIPPED)),
    "is hollow from the start": (Evidence(HOLLOW), Verdict("new", True)),
    "is hollow like others": (Evidence(HOLLOW, has_twins=True), Verdict(doubt=LACKING)),
}


@pytest.mark.parametrize("case", TABLE)
def test_verdict(case):
    evidence, expected = TABLE[case]
    assert verdict(evidence) == expected
