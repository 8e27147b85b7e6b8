import pytest
from hypothesis import given

from scrapy_linknorm.core.urls import base
from scrapy_linknorm.core.urls.base import find_base

from ...support import cases
from ...support.crawling import EX, Follower, once
from ...support.server import Reply, links

BASE = '<base href="/shop/">'
MANY_TAGS = "<p>x</p>" * base._MAX_TAGS_FOR_FROSTWORK


@pytest.mark.parametrize("filler", ["", MANY_TAGS], ids=["small", "large"])
@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (BASE, "/shop/"),
        ("<BASE target=x><Base HREF=/shop/>", "/shop/"),
        (f'{BASE}<base href="/second/">', "/shop/"),
        (f"\ud800{BASE}", "/shop/"),
        (f"<!-- {BASE} -->", None),
        (f"<script>'{BASE}'</script>", None),
        (f"<template>{BASE}</template>", None),
        (f"<p title='{BASE}'>", None),
        ('<base href="">', None),
        ('<base href="javascript:x">', None),
        ('<base href="https://[bad">', None),
    ],
)
def test_first_usable_base(filler, html, expected):
    assert find_base(filler + html, f"{EX}/page") == (expected and EX + expected)


@given(
    cases.joined(
        # No stray end tags: unlike browsers, w3lib lets them close a template.
        *"<p></p> <div> <!-- --> <script> </script> <title> </title> < > text".split(),
        *["<template>", "</template>", "<textarea>", "</textarea>", "<svg/>", "<svg><g></g></svg>"],
        *("<base href=/a/>", '<base href="/b/">', "<base>", '<a title="', '">'),
    )
)
def test_scanner_for_large_pages_agrees_with_w3lib(html):
    assert find_base("".join(base._base_tags(html)), EX) == find_base(html, EX)


def test_sloppy_page_does_not_reach_frostwork(monkeypatch):
    given = []
    original = base.navigation
    monkeypatch.setattr(
        base, "navigation", lambda *args, **more: given.append(args[0]) or original(*args, **more)
    )
    html = "<svg>" + "<g>" * 40_000 + "</x>" * 40_000 + "</svg>" + BASE
    assert find_base(html, EX) == f"{EX}/shop/"
    assert given == [BASE.encode()]


def test_late_base_is_used_and_warned_of_once_for_each_host(crawl):
    page = f"<!-- {'x' * 5000} -->{BASE}{links('item', '/second')}"
    result = crawl(Follower, {f"{EX}/": page, f"{EX}/second": page})
    assert result.paths == ["/", "/second", "/shop/item"]
    assert result.stats["linknorm/base_changed"] == 2
    assert len(result.logged("WARNING")) == 1


def test_base_on_another_host(crawl):
    page = '<base href="https://cdn.example.com/catalog/">' + links("/products/42")
    assert crawl(Follower, {f"{EX}/": page}).asked[1:] == ["https://cdn.example.com/products/42"]


@pytest.mark.parametrize(
    ("body", "content_type", "expected"),
    [
        (BASE, "text/plain", "/shop/a"),
        (f'<html xmlns="http://www.w3.org/1999/xhtml">{BASE[:-1]}/></html>', "text/xml", "/shop/a"),
        (f"{'Prose. ' * 1000}{BASE}", "text/plain", "/a"),
    ],
    ids=["text", "xhtml", "late in text"],
)
def test_base_counts_wherever_scrapy_honours_it(crawl, body, content_type, expected):
    spider = once(lambda response: [response.follow("a")])
    result = crawl(spider, {f"{EX}/": Reply(body, content_type=content_type)})
    assert result.paths == ["/", expected]
