import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrapy_linknorm import classify_href, normalize_page_links, resolve_link
from scrapy_linknorm.core.urls.domains import Domains
from scrapy_linknorm.core.urls.escaping import escape_for_request
from scrapy_linknorm.core.urls.resolving import Resolver
from scrapy_linknorm.core.urls.whatwg import PADDING

from ...support import cases
from ...support.crawling import EX

URL_STANDARD_CASES = cases.ROOT.parent / "shared/cases/urltestdata.json"


@pytest.mark.parametrize(
    ("page", "href", "url"),
    [
        ("/listing?page=2", "/products/42", f"{EX}/products/42"),
        ("/listing?page=2", "products/42", f"{EX}/products/42"),
        ("/catalog/listing", "products/42", f"{EX}/catalog/products/42"),
        ("/listing", "//store.example.com/x", "https://store.example.com/x"),
        ("/a/b/q.html", "./", f"{EX}/a/b/"),
        ("/a/b/q.html", "../", f"{EX}/a/"),
        ("/a/b/q.html", "/", f"{EX}/"),
        ("/a/b/q.html", "../d/r.html", f"{EX}/a/d/r.html"),
        ("/", "https:////other.example.com/x", "https://other.example.com/x"),
        ("/a//b/", "c", f"{EX}/a//b/c"),
        ("/", " \n/a\tb ", f"{EX}/ab"),
        ("/", "/s?z=%2f&a=%7E", f"{EX}/s?z=%2f&a=%7E"),
        ("/", "/a\0b", f"{EX}/a%00b"),
        ("/", "/a\ud800", f"{EX}/a%EF%BF%BD"),
    ],
)
def test_resolves(page, href, url):
    assert resolve_link(href, EX + page) == url


@pytest.mark.parametrize(
    ("href", "reason"),
    [
        ("", "empty"),
        (" \t", "blank"),
        (" #reviews", "anchor_only"),
        ("MAILTO:a@example.com", "mailto"),
        ("tel:1", "tel"),
        ("java\nscript:go('https://example.com/x')", "javascript"),
        ("data:,x", "data"),
        ("app://open", "other_scheme"),
        ("about:blank", "other_scheme"),
        ("file:///etc/hostname", "other_scheme"),
        ("https://[example.com/", "malformed"),
        ("https://example.com:port/", "malformed"),
        pytest.param("a" * 65_537, "too_long", id="long"),
        pytest.param("中" * 22_000, "too_long", id="long in bytes"),
        (None, "not_a_string"),
        (b"/a", "not_a_string"),
    ],
)
def test_drops(href, reason):
    assert resolve_link(href, EX) is None
    assert classify_href(href, EX)[:2] == ("dropped", reason)


def test_without_a_base_only_absolute_links_resolve():
    assert classify_href("/a", None).reason == classify_href("/a", "junk").reason == "no_base"
    assert classify_href(f"{EX}/a", None) == ("kept", "absolute", f"{EX}/a")


@pytest.mark.parametrize(
    ("encoding", "query"),
    [("latin-1", "%E9%26%2320013%3B"), ("gbk", "%A8%A6%D6%D0"), ("utf-16", "%C3%A9%E4%B8%AD")],
)
def test_query_has_the_encoding_of_the_page(encoding, query):
    assert resolve_link("é?é中#é", EX, encoding) == f"{EX}/%C3%A9?{query}#%C3%A9"


def test_page_links_keep_order_and_first_spelling():
    hrefs = ["p?b=1&a=2", None, "tel:1", "q", "/p?a=2&b=1#x"]
    assert normalize_page_links(EX, hrefs) == [f"{EX}/p?b=1&a=2", f"{EX}/q"]
    with pytest.raises(TypeError, match="list of hrefs"):
        normalize_page_links(EX, "/a")


@pytest.mark.skipif(not URL_STANDARD_CASES.exists(), reason="urltestdata.json is absent")
def test_url_standard():
    web = ("http:", "https:")
    checked = 0
    for case in json.loads(URL_STANDARD_CASES.read_text("utf-8")):
        if isinstance(case, str):
            continue
        href = case["input"].strip(PADDING)
        if (case["base"] or "").startswith(web) or href.lower().startswith(web):
            is_document = href and href[0] != "#" and case.get("href", "").startswith(web)
            expected = case["href"] if is_document else None
            assert resolve_link(case["input"], case["base"]) == expected, case
            checked += 1
    assert checked > 400


@given(st.one_of(cases.hrefs, st.text(st.characters())), cases.urls)
def test_resolving_is_idempotent(href, base):
    url = resolve_link(href, base)
    assert url is None or resolve_link(url, "http://other.example/") == url


PIECES = [*"a a a / / .. . # # ? http: http://b.example https://B.example:443".split(), "%2e"]
PIECES += "![]'^|\xe9 \n"


@pytest.mark.parametrize("base", [f"{EX}/a/b?c/d", "http://example.com/a/a/", f"{EX}/^|/", None])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"encoding": "cp1252"},
        {"schemes": ["https"]},
        {"domains": Domains({"settings": {"*": {"force_https": True}}})},
        {"domains": Domains({"settings": {"*": {"max_segment_repeats": 1}}})},
    ],
)
def test_shortcut_for_plain_links_equals_resolving(base, options):
    rng, resolver = random.Random(0), Resolver(base, **options)
    for _ in range(5000):
        href = "".join(rng.choices(PIECES, k=rng.randrange(6)))
        if (plain := resolver.plain_url(href)) is not None:
            url, reason = resolver.resolve(href)
            assert reason is None and plain == escape_for_request(url), href


@pytest.mark.parametrize("href", ["a.html", "../a/b#c", "/", f"{EX}/a"])
def test_common_links_take_the_shortcut(href):
    assert Resolver(f"{EX}/docs/").plain_url(href) == resolve_link(href, f"{EX}/docs/")
