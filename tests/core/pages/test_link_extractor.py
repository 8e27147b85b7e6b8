import gc
import re
import weakref
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy import linkextractors
from scrapy.http import HtmlResponse, XmlResponse
from scrapy.spiders import CrawlSpider, Rule

from scrapy_linknorm import LinkExtractor, resolve_link
from scrapy_linknorm.core.urls.escaping import escape_for_request

from ...support import cases
from ...support.crawling import EX, Start, flags, once
from ...support.extracting import ARGUMENTS, ORDINARY, html
from ...support.server import links


@pytest.mark.parametrize("arguments", ARGUMENTS)
def test_finds_what_scrapys_finds(arguments):
    theirs = linkextractors.LinkExtractor(**arguments).extract_links(html(ORDINARY))
    assert LinkExtractor(**arguments).extract_links(html(ORDINARY)) == theirs


_ordinary_hrefs = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "/", "../", "//other.example/", f"{EX}/"]),
    cases.joined("a", "b/", "é", ".zip", ".tar", ".gz", "%20", "-", max_size=4).map("p{}".format),
    st.sampled_from(["", "?a=1&b=2", "?b=2&a=1", "#x", "?f=a.zip", "#a.zip"]),
)


@given(st.lists(_ordinary_hrefs, max_size=8), st.booleans(), st.booleans())
def test_equals_scrapys_on_ordinary_links(hrefs, unique, canonicalize):
    arguments = {"unique": unique, "canonicalize": canonicalize}
    theirs = linkextractors.LinkExtractor(**arguments).extract_links(html(links(*hrefs)))
    assert LinkExtractor(**arguments).extract_links(html(links(*hrefs))) == theirs


@given(st.lists(cases.hrefs, max_size=6))
def test_equals_the_plain_resolver_on_any_link(hrefs):
    response = html("".join(f'<a href="{escape(href)}"></a>' for href in hrefs * 2))
    resolved = [resolve_link(href, response.url) for href in response.xpath("//@href").getall()]
    expected = [escaped for url in resolved if url and (escaped := escape_for_request(url))]
    extractor = LinkExtractor(unique=False, deny_extensions=[])
    assert [link.url for link in extractor.extract_links(response)] == expected


@pytest.mark.parametrize("page", cases.BROWSER_PAGES, ids=lambda page: page["url"])
@pytest.mark.parametrize("cls", [LinkExtractor, linkextractors.LinkExtractor])
def test_links_lead_where_chromium_goes(crawl, page, cls):
    def parse(response):
        found = cls(unique=False, deny_extensions=[]).extract_links(response)
        yield {"found": [request.url for request in response.follow_all(found)]}

    result = crawl(once(parse), lambda url: cases.browser_reply(page), start_urls=[page["url"]])
    expected = list(filter(None, map(cases.browser_target, page["links"])))
    # An empty link that leads where an ordinary one does may come a second time.
    assert list(dict.fromkeys(result.items[0]["found"])) == list(dict.fromkeys(expected))


def test_process_value_can_rescue_a_script():
    def from_script(value):
        return match[1] if (match := re.search(r"go\('(.*?)'", value)) else value

    response = html(links("javascript:go('../a b')", "#top", "javascript:void(0)"))
    found = LinkExtractor(process_value=from_script).extract_links(response)
    assert [link.url for link in found] == [f"{EX}/a%20b"]


def test_xhtml():
    body = b'<html xmlns="http://www.w3.org/1999/xhtml"><a href="a">A</a></html>'
    (link,) = LinkExtractor().extract_links(XmlResponse(EX, body=body))
    assert (link.url, link.text) == (f"{EX}/a", "A")


def test_crawl_spider_follows_the_flags(crawl):
    class Spider(CrawlSpider):
        name = "rules"
        start_urls = [f"{EX}/"]
        rules = [Rule(LinkExtractor(allow="/a")), Rule(LinkExtractor(canonicalize=True))]

    hrefs = [
        "http://example.com/a",
        "tel:1",
        "https://[x",
        "#top",
        "#/route",
        "b?y=1&x=2",
        "b?x=2&y=1",
    ]
    on = flags(force_https=True, keep_fragments=True, keep_query_order=True, ignore_base=True)
    replies = iter(['<base href="/wrong/">' + links(*hrefs)])
    result = crawl(Spider, lambda url: next(replies, ""), on)
    assert result.paths == ["/", "/", "/a", "/b?x=2&y=1", "/b?y=1&x=2"]
    assert result.group("dropped") == {"tel": 1, "malformed": 1, "anchor_only": 1}


def test_long_base_does_not_multiply():
    body = f'<base href="/{"a" * 200_000}/"><a href="x">long</a><a href="/{"." * 60_000}y">dots</a>'
    response = HtmlResponse("https://example.com/", body=body, encoding="utf-8")
    assert [link.text for link in LinkExtractor().extract_links(response)] == ["dots"]


@pytest.mark.parametrize("settings", [{}, {"LINKNORM_LEARN": True}])
def test_pages_are_freed_during_the_crawl(crawl, settings):
    earlier, alive = [], []

    class Spider(Start):
        def parse(self, response):
            gc.collect()
            alive.append(sum(page() is not None for page in earlier))
            earlier.append(weakref.ref(response))
            return response.follow_all(LinkExtractor().extract_links(response))

    crawl(Spider, lambda url: f'<a href="/{min(len(earlier), 9)}">next</a>', settings)
    assert len(alive) == 11 and max(alive) < 5
