"""Recorded cases, and generators of awkward URLs."""

import json
import os
from base64 import b64decode
from pathlib import Path

import pytest
import scrapy
from hypothesis import strategies as st
from scrapy import Request
from w3lib.url import canonicalize_url

from .server import Reply

ROOT = Path(__file__).parents[2]
BROWSER_PAGES = [
    json.loads(line) for line in (ROOT / "tests/browser.jsonl").read_text("utf-8").splitlines()
]


needs_start_up_errors = pytest.mark.skipif(
    (2, 13) <= scrapy.version_info < (2, 13, 4),
    reason="it buries a component's error under one of its own",
)


#: An old w3lib takes the brackets from an IPv6 address, so that Scrapy cannot request it.
KEEPS_IPV6 = "[" in Request("http://[::1]/").url
for _page in BROWSER_PAGES:
    _page["links"] = [
        one for one in _page["links"] if KEEPS_IPV6 or "//[" not in (one["browser"] or "")
    ]


needs_whole_semicolons = pytest.mark.skipif(
    "&" in canonicalize_url("http://a/?b;c"), reason="an older w3lib takes any ';' for '&'"
)


def browser_reply(page):
    return Reply(b64decode(page["body_base64"]), content_type=page["content_type"])


def browser_target(link):
    """Return the URL that a recorded link must be requested at, or None if it is dropped."""
    href = link["href"].strip("".join(map(chr, range(0x21))))
    if (
        not href
        or href[0] == "#"
        or not (link["browser"] or "").startswith(("http:", "https:", "ftp:"))
    ):
        return None
    return Request(link["browser"]).url


def require(condition, what):
    """Skip a test for want of a system package, but never in CI."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def joined(*pieces, max_size=8):
    return st.lists(st.sampled_from(pieces), max_size=max_size).map("".join)


_PIECES = (
    *"abZ09-._~!$&'()*+,;=:@/?#[]|^`{}\\<>\" %é中😀\t\x7f",
    *"/ / . .. /./ /../ // & = %2F %2f %2e %2E %41 %7e %20 %25 %26 %3D %2B %23 %3F %00".split(),
    *["%C3%A9", "%c3%a9", "%E9", "%zz", "%4", "a=1", "b=2", "a=", "&a", "&a=2", "x.html"],
)
tails = joined(*_PIECES, max_size=10)
origins = st.sampled_from(
    [
        *["https://example.com", "http://example.com"] * 4,
        "https://EXAMPLE.com:443",
        "http://example.com:80",
        "http://example.com:8080",
        "https://example.com.",
        "https://bücher.example",
        "https://xn--bcher-kva.example",
        "https://ann:p%40ss@example.com",
        "http://127.0.0.1:8000",
        "http://0x7f.1",
        *["http://[::1]:8000"] * KEEPS_IPV6,
        "http://a_b.example",
        "http://-a..b--c.example",
        f"http://{'a' * 70}.example",
        "http://xn--fa-hia.example",
    ]
)
urls = st.builds("{}/{}{}{}".format, origins, tails, st.sampled_from(["", "?"]), tails)
_fields = st.builds(
    "{}={}".format,
    joined("a", "b", "-", "+", "%20", "%5B", "[", "é", ".", max_size=2),
    joined(*"1 z , : / + %20 %2C %2c %2520 = %".split(), max_size=3),
)
urls |= st.builds("{}/p?{}".format, origins, st.lists(_fields, max_size=5).map("&".join))
hrefs = st.one_of(
    tails,
    tails.map("/{}".format),
    urls,
    st.builds("{}{}".format, st.sampled_from(["//", "https:", "http:", "mailto:", "c:"]), tails),
)
