import re

import pytest
from hypothesis import given
from w3lib.url import canonicalize_url

from scrapy_linknorm import canonical_key
from scrapy_linknorm.core.urls.whatwg import join

from ...support import cases
from ...support.crawling import EX


def absolute(url):
    return EX + url if url.startswith("/") else url


@pytest.mark.parametrize(
    "urls",
    [
        ["/p?id=42&sort=asc", "/p?sort=asc&id=42"],
        ["/p", "/p#top", "/p?", "/a/../p", "/./p", f"{EX}:443/p", "HTTPS://EXAMPLE.COM/p"],
        ["/caf%c3%a9", "/caf%C3%A9", "/café"],
        ["https://bücher.example", "https://xn--bcher-kva.example/"],
    ],
)
def test_one_key(urls):
    assert len({canonical_key(absolute(url)) for url in urls}) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("/a", "https://other.example/a"),
        ("/a", "https://www.example.com/a"),
        ("/a", "http://example.com/a"),
        ("/a", "https://ann@example.com/a"),
        pytest.param(
            "https://ann:a@example.com/",
            "https://ann:A@example.com/",
            marks=pytest.mark.skipif("A" not in canonicalize_url("http://A@a"), reason="old w3lib"),
        ),
        ("/a", "/a/"),
        ("/a", "/A"),
        ("/a%2Fb", "/a/b"),
        ("/p", "/p?utm_source=x"),
        ("/p", "/p?x="),
        ("/p?q=%E9", "/p?q=%E8"),
    ],
)
def test_apart_by_default(one, other):
    assert canonical_key(absolute(one)) != canonical_key(absolute(other))


@pytest.mark.parametrize(
    ("flag", "value", "url", "key"),
    [
        ("strip_trailing_slash", True, "/a/?b=/", "/a?b=%2F"),
        ("strip_trailing_slash", True, "/", "/"),
        ("strip_tracking_params", True, "/?UTM_source=a&gclid=b&ref=c", "/?ref=c"),
        ("strip_session_ids", True, "/p;jsessionid=A1?osCsid=1&sid=2", "/p?sid=2"),
        ("strip_session_ids", True, "/app/(A(x-1)S(lit3py55))/p/(S)", "/app/p/(S)"),
        ("strip_tracking_params", True, "/?s_cid=1&itm_source=a&wt_mc=b&itm_id=1", "/?itm_id=1"),
        (
            "strip_tracking_params",
            True,
            "/?utm_x=1&utm_y=2&utm_zone=37",
            "/?utm_x=1&utm_y=2&utm_zone=37",
        ),
        ("keep_escapes", True, "/a%2Bb?x&a=%41", "/a%2Bb?a=%41&x"),
        ("strip_params", ["ref", "f[*]"], "/?ref=a&href=b&f[x]=c", "/?href=b"),
        ("keep_only_params", ["id"], "/?id=1&a=2", "/?id=1"),
        ("strip_index_page", True, "/a/index.php?b=1", "/a/?b=1"),
        ("strip_index_page", True, "/a/myindex.html", "/a/myindex.html"),
        ("ignore_www", True, "https://www.example.com/", "/"),
        ("ignore_scheme", True, "http://example.com/", "/"),
        ("ignore_path_case", True, "/A/É%2F?B=C", "/a/%C3%A9%2F?B=C"),
        ("rewrite_key", [(r"/p/(\d+)-[^?]*", r"/p/\1")], "/p/42-shoe?a=1", "/p/42?a=1"),
        ("rewrite_key", [[re.compile("^/print/"), "/"]], "/print/print/a", "/print/a"),
        ("keep_fragments", True, "/app#/a", "/app#/a"),
        ("keep_query_order", True, "/?b=1&a=2", "/?b=1&a=2"),
    ],
)
def test_flag(flag, value, url, key):
    assert canonical_key(absolute(url), **{flag: value}) == EX + key
    assert canonical_key(absolute(url), {flag: value}) == EX + key


def test_bad_input():
    assert canonical_key("no url") == "no url"
    with pytest.raises(TypeError, match="got NoneType"):
        canonical_key(None)
    with pytest.raises(ValueError, match="did you mean 'ignore_www'"):
        canonical_key(EX, www=True)


@given(cases.urls)
def test_key_equals_the_plain_way(url):
    assert canonical_key(url) == canonicalize_url(join(url))


@given(cases.urls)
def test_query_order_is_all_that_keep_query_order_keeps(url):
    assert canonical_key(canonical_key(url, keep_query_order=True)) == canonical_key(
        canonical_key(url)
    )


@given(cases.urls)
def test_flags_on_the_path_and_query_never_change_the_host(url):
    names = ["strip_trailing_slash", "strip_index_page", "strip_session_ids", "ignore_path_case"]
    key = canonical_key(url, dict.fromkeys(names, True), keep_only_params=["a"])
    assert key.split("/")[:3] == canonical_key(url).split("/")[:3]
