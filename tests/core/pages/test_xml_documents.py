"""Feeds, SVG and XHTML as sources of links."""

import pytest
from scrapy.http import HtmlResponse

from scrapy_linknorm import AssetExtractor, LinkExtractor

from ...support.crawling import EX, flags, once
from ...support.server import Reply

FEED = f"{EX}/feeds/a.xml"
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><link rel="self" href="/self"/>
<entry xml:base="/posts/"><link href="hello"/><link href="mailto:a"/>
<content xml:base="2026/"><a xmlns="http://www.w3.org/1999/xhtml" href="deep"/></content></entry>
<entry><link href="plain"/></entry></feed>"""
RSS = """<rss><channel><link>/home</link><item xml:base="/posts/"><link> hello </link>
<guid isPermaLink="false">/id</guid><comments>3</comments><enclosure url="talk"/>
</item></channel></rss>"""
SVG = """<svg xmlns="http://www.w3.org/2000/svg" xmlns:l="http://www.w3.org/1999/xlink">
<g xml:base="/map/"><a l:href="north"/><image l:href="n.png"/></g><a href="south"/>
<filter><feImage href="f.png"/></filter></svg>"""
XHTML = """<html xmlns="http://www.w3.org/1999/xhtml">
<link rel="canonical" href="no"/><body><p xml:base="/x/"><a href="a"/></p></body></html>"""


def asked(crawl, body, kind, callback, settings=None):
    site = {FEED: Reply(body, content_type=kind)}
    return [
        p
        for p in crawl(once(callback), site, settings, start_urls=[FEED]).paths
        if "a.xml" not in p
    ]


def by(extractor):
    return lambda response: response.follow_all(extractor.extract_links(response))


@pytest.mark.parametrize(
    ("body", "kind", "paths"),
    [
        (ATOM, "application/atom+xml", ["/feeds/plain", "/posts/2026/deep", "/posts/hello"]),
        (RSS, "application/rss+xml", ["/home", "/posts/hello", "/posts/talk"]),
        (SVG, "image/svg+xml", ["/feeds/south", "/map/north"]),
        (XHTML, "application/xhtml+xml", ["/x/a"]),
        (XHTML, "application/xml", ["/x/a"]),
        (XHTML, "text/html", ["/feeds/a"]),
    ],
    ids=range(6),
)
def test_extractor(crawl, body, kind, paths):
    assert asked(crawl, body, kind, by(LinkExtractor())) == paths


ENTRY_LINKS = "//*[local-name()='entry' or local-name()='item']/*[local-name()='link']"


@pytest.mark.parametrize(
    "callback",
    [
        lambda response: map(response.follow, response.xpath(ENTRY_LINKS)),
        lambda response: response.follow_all(xpath=ENTRY_LINKS),
        lambda response: response.follow_all(response.xpath(ENTRY_LINKS)),
    ],
)
def test_follow_on_an_element(crawl, callback):
    assert asked(crawl, ATOM, "application/xml", callback) == ["/feeds/plain", "/posts/hello"]
    assert asked(crawl, RSS, "application/xml", callback) == ["/posts/hello"]
    assert asked(crawl, RSS, "text/xml", callback, flags(ignore_base=True)) == ["/feeds/hello"]


def test_named_tags_count_in_any_namespace(crawl):
    found = asked(crawl, ATOM, "application/xml", by(LinkExtractor(tags="link")))
    assert found == ["/feeds/plain", "/posts/hello", "/self"]


def test_assets_of_an_svg_image(crawl):
    assert asked(crawl, SVG, "image/svg+xml", by(AssetExtractor())) == [
        "/feeds/f.png",
        "/map/n.png",
    ]


@pytest.mark.parametrize("end", ["</html>", "</body></HTML >"])
def test_links_after_the_end_of_html(end):
    body = f'<html><body><a href="/a"></a>{end}<a href="/b"><img src="/c"></a>'
    response = HtmlResponse(EX, body=body, encoding="utf-8")
    for extractor in (LinkExtractor(), LinkExtractor(restrict_css="body")):
        assert [link.url for link in extractor.extract_links(response)] == [f"{EX}/a", f"{EX}/b"]
    assert [link.url for link in AssetExtractor().extract_links(response)] == [f"{EX}/c"]
