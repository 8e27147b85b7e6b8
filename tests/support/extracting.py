"""A page and arguments on which link extractors are compared."""

import re

from scrapy.http import HtmlResponse

from .crawling import EX

ORDINARY = """
<nav><a href="/a?b=2&amp;a=1">One <b>bold</b><!-- no --></a> tail
<a href="/a?a=1&amp;b=2">Two</a></nav>
<div id="main"><a href=" b.html#part " rel="nofollow ugc">Three</a><a href="b.html">Four</a>
<a href="b.html">Four again</a><a href="/x.PDF?a">Five</a><a href="/x.tar.gz">Six</a><a>None</a>
<a href="//shop.example.com/é?q=é">Seven</a><a href="http://other.example/" data-url="/d"></a>
<map><area href="../area"></map><img src="/i"><a href="/v.zip/file">Eight</a></div>
"""
ARGUMENTS = [
    {},
    {"allow": r"\.html", "deny": [re.compile("part")]},
    {"allow_domains": "example.com", "deny_domains": ["shop.example.com"]},
    {"restrict_xpaths": "//nav", "restrict_css": ["#main", "div"]},
    {"restrict_css": "#absent"},
    {"restrict_text": "^F"},
    {"tags": ["img", "a"], "attrs": ["src", "data-url"]},
    {"tags": "img", "attrs": "src"},
    {"canonicalize": True},
    {"canonicalize": True, "unique": False},
    {"unique": False},
    {"deny_extensions": []},
    {"deny_extensions": "html"},
    {"process_value": lambda url: None if "shop" in url else url.replace("b.html", "c")},
]


def html(body):
    return HtmlResponse(f"{EX}/dir/page", body=body, encoding="utf-8")
