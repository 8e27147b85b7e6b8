"""Whether two fetches are one page, as a table."""

import time
import tracemalloc

import pytest
from scrapy.http import HtmlResponse, TextResponse

from scrapy_linknorm.advice.pages.comparison import compare
from scrapy_linknorm.advice.pages.fetch import End, Fetch, Yields
from scrapy_linknorm.advice.pages.reading import Snapshot, read

from ..support.crawling import EX
from ..support.server import links

ONE, OTHER = f"{EX}/p?v=one", f"{EX}/p?v=two"
NOW = int(time.time())
SAME = None


def fetch(url, body="", values=(), requests=(), cls=HtmlResponse, **more):
    head = "<title>Shop</title><h1>Boots</h1>" * (cls is HtmlResponse)
    snapshot = Snapshot.of(cls(url, body=head + body, encoding="utf-8"), NOW)
    yields = Yields(list(values), list(requests)).packed()
    more = {"end": End.PAGE, "callback": "parse"} | more
    return Fetch(url, snapshot=snapshot, packed_yields=yields, **more)


def verdict(one, other, noise=()):
    kinds = [
        next((d.kind for d in compare(a, b).unexplained(noise)), SAME)
        for a, b in ((one, other), (other, one))
    ]
    assert kinds[0] == kinds[1]
    return kinds[0]


def json_script(text):
    return f'<script type="application/json">{text}</script>'


CONTENT = {
    "equal": ("<p>a", "<p>a", SAME),
    "white space": ("<p>a  b", "<p>a\nb", SAME),
    "token in a form": ("<input type=hidden value=1>", "<input type=hidden value=2>", SAME),
    "script": ("<script>a</script>", "<script>b</script>", SAME),
    "own URL": (f"<p>From {ONE}.", f"<p>From {OTHER}.", SAME),
    "return address": (links("/in?to=/p%3Fv%3Done"), links("/in?to=/p%3Fv%3Dtwo"), SAME),
    "own query as a value": (links("/in?q=v%3Done"), links("/in?q=v%3Dtwo"), SAME),
    "own query in a link": (links("?v=one&page=2"), links("?v=two&page=2"), SAME),
    "own query in data": (json_script('{"v": "one"}'), json_script('{"v": "two"}'), SAME),
    "the time": (f"<p>Made at {NOW}", f"<p>Made at {NOW + 1}", SAME),
    "timed address": (f"<img src=/b?v=one&{NOW}>", f"<img src=/b?v=two&{NOW}>", SAME),
    "links of a menu": (f"<nav>{links('/a')} > </nav>", f"<nav>{links('/b', '/c')}</nav>", SAME),
    "heading": ("<h1>a</h1>", "<h1>b</h1>", "heading"),
    "a word": ("<p>blue", "<p>green", "text"),
    "the value itself": ("<b>one</b>", "<b>two</b>", "text"),
    "kroner in a sidebar": ("<aside>12 kr</aside>", "<aside>14 kr</aside>", "text"),
    "dollars in a sidebar": ("<aside><span>$</span>12.00", "<aside><span>$</span>14.00", "text"),
    "price in a header": ("<header>12 kr</header>", "<header>14 kr</header>", "text"),
    "another time": ("<p>2020-01-01 10:30:00", "<p>2020-01-01 10:31:00", "text"),
    "a token": ("<p>3f9a0c1e5b7d9f02", "<p>77aa0c1e5b7d9f03", "text"),
    "image": ("<img src=/image.php?v=one>", "<img src=/image.php?v=two>", "media"),
    "small image": ("<img width=2 src=/a.png>", "<img width=2 src=/b.png>", "media"),
    "data": (json_script('{"size": 1}'), json_script('{"size": 2}'), "data"),
    "microdata": ("<meta itemprop=sku content=1>", "<meta itemprop=sku content=2>", "data"),
    "order of links": (links("/a", "/b"), links("/b", "/a"), "link"),
    "link to another host": (links("//a.example/p"), links("//b.example/p"), "link"),
    "header of an article": (
        f"<article><header>{links('/a')}",
        f"<article><header>{links('/b')}",
        "link",
    ),
    "order of parts": ("<p class=a>a<p class=b>b", "<p class=b>b<p class=a>a", "order"),
    "one canonical": ("<link rel=canonical href=/p>a", "<link rel=canonical href=/p>b", "text"),
}


@pytest.mark.parametrize(("one", "other", "kind"), CONTENT.values(), ids=CONTENT)
def test_content(one, other, kind):
    assert verdict(fetch(ONE, one), fetch(OTHER, other)) == kind


def asks(url, cargo="", is_new=True, body=""):
    return {"requests": [(EX + url, ("parse", cargo), is_new)], "body": body}


IN_MENU = [f"<nav>{links(href)}</nav>" for href in ("/a", "/b")]
YIELDS = {
    "equal items": ({"values": [("n", "1")]}, {"values": [("n", "1")]}, SAME),
    "other items": ({"values": [("n", "1")]}, {"values": [("n", "2")]}, "item"),
    "an item and none": ({"values": [("n", "1")]}, {}, "item"),
    "other callbacks": ({"callback": "reviews"}, {}, "callback"),
    "a request and none": (asks("/api/1"), {}, "request"),
    "a known request from a script": (asks("/api/1", is_new=False), {}, "request"),
    "a request with other cargo": (
        asks("/a", "1"),
        asks("/a", "2"),
        "request",
    ),
    "own URL asked again": (asks("/p?v=one", "again"), asks("/p?v=two", "again"), "request"),
    "own URL sent to an API": (asks("/api?u=/p%3Fv%3Done"), asks("/api?u=/p%3Fv%3Dtwo"), "request"),
    "new link in a menu": (asks("/a", body=IN_MENU[0]), asks("/b", body=IN_MENU[1]), "request"),
    "known link in a menu": (
        asks("/a", is_new=False, body=IN_MENU[0]),
        asks("/b", is_new=False, body=IN_MENU[1]),
        SAME,
    ),
    "page and error": ({"end": End.MISSING}, {}, "answer"),
    "redirect to the other": ({"end": End.MOVED, "target": OTHER}, {}, SAME),
    "redirect elsewhere": ({"end": End.MOVED, "target": f"{EX}/x"}, {}, "answer"),
}


@pytest.mark.parametrize(("one", "other", "kind"), YIELDS.values(), ids=YIELDS)
def test_what_the_spider_got(one, other, kind):
    assert verdict(fetch(ONE, **one), fetch(OTHER, **other)) == kind


LOGIN = {"end": End.TEMPORARILY_MOVED, "target": f"{EX}/login"}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"end": End.MISSING}, {"end": End.BROKEN}),
        (LOGIN, LOGIN),
        ({"variant": "German"}, {}),
        ({"callback": ""}, {}),
    ],
    ids=["errors", "a login", "another language", "a start request"],
)
def test_pairs_that_say_nothing(one, other):
    assert compare(fetch(ONE, **one), fetch(OTHER, **other)) is None


def test_empty_shells_show_no_page():
    shells = [fetch(url, "", cls=TextResponse) for url in (ONE, OTHER)]
    assert compare(*shells).page is None


@pytest.mark.parametrize(
    ("one", "other", "kind"),
    [
        ({"body": "<p>Seen 8 times<p>blue"}, {"body": "<p>Seen 9 times<p>blue"}, SAME),
        ({"body": "<p>Seen 8 times<p>blue"}, {"body": "<p>Seen 9 times<p>green"}, "text"),
        ({"body": "<p>Seen 8 times today"}, {"body": "<p>Seen 9 times lately"}, SAME),
        ({"body": "<p>Costs 8 kr"}, {"body": "<p>Costs 9 kr"}, "text"),
        (
            {"body": "<p>Seen 8 times", "values": [("views", "8")]},
            {"body": "<p>Seen 9 times", "values": [("views", "9")]},
            "item",
        ),
        ({"body": "<aside><p>Seen 8 times"}, {"body": "<aside><p>Seen 9 times"}, "text"),
    ],
    ids=[
        "the counter",
        "and a colour",
        "other words",
        "a price",
        "counter in the item",
        "another place",
    ],
)
def test_noise_excuses_only_what_was_shown_to_change(one, other, kind):
    shown = compare(fetch(ONE, "<p>Seen 1 times<p>red"), fetch(ONE, "<p>Seen 2 times<p>red"))
    noise = [found.slot for found in shown.differences]
    assert verdict(fetch(ONE, **one), fetch(OTHER, **other), noise) == kind


@pytest.mark.parametrize(
    "body",
    [f"<base href=/{'a' * 60_000}/>" + "<a href=x></a>" * 7000, "<main class=a>x" * 7000],
    ids=["long base", "nested main"],
)
def test_reading_takes_memory_in_proportion(body):
    tracemalloc.start()
    try:
        assert read(fetch(ONE, body).snapshot).blocks
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("<h1>a</h1>", "<h1>b</h1>"),
        ("<li>a<li>b", "<li>b<li>a"),
        ("<li>a" * 13, "<li>b" * 13),
    ],
    ids=["a heading", "an order", "many texts"],
)
def test_what_can_never_be_noise(one, other):
    assert not compare(fetch(ONE, one), fetch(OTHER, other)).may_be_noise
