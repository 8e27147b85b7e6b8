import gzip
import tracemalloc

import pytest
from scrapy import Request
from scrapy.http import Response
from scrapy.utils.test import get_crawler

from scrapy_linknorm import SitemapSpider
from scrapy_linknorm.core.pages import entities
from scrapy_linknorm.extractors.sitemap_formats import read_sitemap

from ..support.crawling import EX
from ..support.server import NOT_FOUND, Reply, redirect


def sitemap(*locations, root="urlset", entry="url"):
    entries = "".join(f"<{entry}><loc>{loc}</loc></{entry}>" for loc in locations)
    return Reply(f"<{root}>{entries}</{root}>", content_type="application/xml")


class Spider(SitemapSpider):
    name = "sitemap"
    sitemap_urls = [f"{EX}/sitemap.xml"]

    def parse(self, response):
        yield {"page": response.url}


def test_relative_and_junk_entries_do_not_end_the_sitemap(crawl):
    entries = sitemap(f"{EX}/1", "//example.com/2", "mailto:a", "http://[x", "3", f"{EX}/4")
    site = {f"{EX}/sitemap.xml": redirect("/maps/a.xml"), f"{EX}/maps/a.xml": entries}
    result = crawl(Spider, site)
    assert result.pages == ["/1", "/2", "/4", "/maps/3"]
    assert result.group("dropped") == {"mailto": 1, "malformed": 1}


def test_robots_index_gzip_rules_and_filter(crawl):
    class Choosy(Spider):
        sitemap_urls = [f"{EX}/robots.txt"]
        sitemap_follow = ["/a"]
        sitemap_rules = [(f"^{EX}/p", "parse")]

        def sitemap_filter(self, entries):
            return (entry for entry in entries if entry["loc"] != f"{EX}/p2")

    packed = gzip.compress(sitemap("p1", "p2", "q").body.encode())
    site = {
        f"{EX}/robots.txt": Reply("Sitemap: tel:1\r\nsitemap: /i.xml", content_type="text/plain"),
        f"{EX}/i.xml": sitemap("tel:1", "a.xml.gz", "b.xml", root="sitemapindex", entry="sitemap"),
        f"{EX}/a.xml.gz": Reply(packed, content_type="application/gzip"),
    }
    assert crawl(Choosy, site).paths == ["/a.xml.gz", "/i.xml", "/p1", "/robots.txt"]


def test_alternates(crawl):
    body = """<urlset xmlns:x="http://www.w3.org/1999/xhtml">
    <url><loc>a</loc><x:link href="tel:1"/><x:link href="de/a"/></url>
    <url><loc>tel:2</loc><x:link href="de/b"/></url></urlset>"""
    site = {f"{EX}/sitemap.xml": Reply(body, content_type="application/xml")}
    assert crawl(Spider, site, sitemap_alternate_links=True).pages == ["/a", "/de/a", "/de/b"]


def test_what_is_no_sitemap_is_warned_of(crawl):
    result = crawl(Spider, {})
    assert "invalid sitemap" in result.logged("WARNING", "sitemap")[0]


XML = sitemap("/1", "/é").body
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><link href="/no"/><entry xml:base="/x/">
<link rel="edit" href="/no"/><link href="../1"/></entry><entry><link href="/é"/></entry></feed>"""
RSS = f"""<rss><channel><link>/no</link><item><guid>{EX}/1</guid></item>
<item><link>/é</link></item></channel></rss>"""


@pytest.mark.parametrize(
    "pack", [str.encode, lambda text: gzip.compress(text.encode()), lambda t: t.encode("utf-16")]
)
@pytest.mark.parametrize("kind", ["text/html", "application/xml; charset=ISO-8859-1"])
@pytest.mark.parametrize(
    "body",
    [
        XML,
        f"\ufeffWarning: x\n<?xml version='1.0'?>{XML}",
        f"{EX}/1\r\n\r\n# note\n{EX}/é",
        ATOM,
        RSS,
    ],
    ids=["xml", "late xml", "text", "atom", "rss"],
)
def test_format_is_judged_by_content(crawl, body, kind, pack):
    url = f"{EX}/sitemap.xml?from=1"
    result = crawl(Spider, {url: Reply(pack(body), content_type=kind)}, sitemap_urls=[url])
    assert result.pages == ["/%C3%A9", "/1"]


@pytest.mark.parametrize(
    "body",
    [b"", b" \n", b"<?xml version='1.0'?>", b"<urlset ", b"\x1f\x8b\x08\0broken", b"Not found"],
)
def test_blank_or_broken_sitemap_is_logged(crawl, body):
    result = crawl(Spider, {f"{EX}/sitemap.xml": Reply(body, content_type="application/xml")})
    assert "invalid sitemap" in result.logged("WARNING", "sitemap")[0]


@pytest.mark.parametrize("path", ["/robots.txt", "/robots.txt?v=1"])
def test_comment_in_robots(crawl, path):
    site = {EX + path: Reply("Sitemap: /t.xml # news", content_type="text/plain")}
    assert crawl(Spider, site, sitemap_urls=[EX + path]).paths == [path, "/t.xml"]


def test_text_sitemap_of_short_lines_is_not_held_in_memory():
    body = b"/a\n" * 300_000
    spider = Spider.from_crawler(get_crawler(Spider))
    url = f"{EX}/sitemap.txt.gz"
    tracemalloc.start()
    try:
        requests = spider._parse_sitemap(
            Response(url, body=gzip.compress(body), request=Request(url))
        )
        first = next(iter(requests))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert first.url == f"{EX}/a" and peak < 4 * len(body)


def asked_for(crawl, body):
    result = crawl(Spider, {f"{EX}/sitemap.xml": Reply(body, content_type="application/xml")})
    return [path for path in result.paths if path != "/sitemap.xml"], result


@pytest.mark.parametrize(
    ("fault", "path"),
    [
        ("/q?id=7&lang=en", "/q?id=7&lang=en"),
        ("/caf&eacute;", "/caf%C3%A9"),
        ("/q?a&copy=1&nothing;", "/q?a&copy=1&nothing;"),
        ("/q&#0;", "/q&"),
        ("<![CDATA[/q?a&amp;b]]>", "/q?a&amp;b"),
        ("/q\x0b", "/q"),
        ("/q</loc><title>a<b, I <3 it</title><loc>/q", "/q"),
        ("/q</loc><x:y/><b></i></b><loc>/q", "/q"),
    ],
)
@pytest.mark.parametrize("padding", [0, 65_500])
def test_one_fault_changes_no_other_url(crawl, fault, path, padding):
    body = sitemap(fault, "/p?a=1&amp;b=2").body.replace("<url>", " " * padding + "<url>", 1)
    assert asked_for(crawl, body)[0] == sorted([path, "/p?a=1&b=2"])


@pytest.mark.parametrize(
    "body",
    [
        f"<!-- not <html> -->{XML}",
        f"<!--{'x' * 10_000}--><?xml-stylesheet href='a'?><!DOCTYPE urlset>{XML}",
        sitemap("/1</loc><loc>/é").body,
        sitemap("/1", "/é", entry="page").body,
        XML.replace("<url>", "<group><url>", 1).replace("</urlset>", "</group></urlset>"),
        XML.replace("</url>", "", 1),
        XML.removesuffix("</url></urlset>"),
        f"<?xml version='1.0' encoding='ISO-8859-1'?>{XML}".encode("latin-1"),
        f"<?xml version='1.0' encoding='UTF-16'?>{XML}".encode("utf-16-le"),
        f"<?xml version='1.0' encoding='UTF-16'?>{XML}",
        f"<?xml-stylesheet title='<html>'?>{XML}",
        f"\ufeff<?xml version='1.0' encoding='ISO-8859-1'?>{XML}",
        f"<?xml version='1.0' encoding='unknown'?>{XML}",
        "<?xml version='1.0' encoding='us-ascii'?>" + sitemap("/1</loc><b>é</b><loc>/&#233;").body,
        "\ufeff/1\r\xa0/é",
    ],
    ids=range(15),
)
def test_whatever_scrapys_spider_reads_and_more(crawl, body):
    assert asked_for(crawl, body)[0] == ["/%C3%A9", "/1"]


@pytest.mark.parametrize(
    "body",
    [
        sitemap("", "/1", "tel:1").body.replace("<url>", "<url><lastmod/></url><url>", 1),
        "Our pages\n# note\n/1\nwww.example.com/2\nhttp://[\n",
        "<rss><item/><item><link>/1</link></item><item><guid>7</guid></item><item/></rss>",
    ],
)
def test_entries_that_cannot_be_used_are_counted_and_logged(crawl, body):
    paths, result = asked_for(crawl, body)
    assert (paths, result.stats["linknorm/unusable_sitemap_entries"]) == (["/1"], 3)
    assert sum("leads to no page" in line for line in result.logged("WARNING")) == 1


def test_large_xml_sitemap_is_read_as_it_is_needed(monkeypatch):
    fed = []

    def noted(*arguments):
        return (fed.append(one) or one for one in entities.mended_chunks(*arguments) if one)

    monkeypatch.setattr("scrapy_linknorm.extractors.sitemap_formats.mended_chunks", noted)
    body = sitemap(*(f"/{number}" for number in range(50_000))).body.encode()
    entries = iter(read_sitemap(body).entries)
    assert (next(entries), len(fed)) == ({"loc": "/0"}, 1)
    assert sum(1 for _ in entries) == 49_999 and len(fed) > 10


def test_sitemap_that_cannot_be_read_to_its_end_says_so(crawl):
    paths, result = asked_for(crawl, sitemap("/1", "/1" + "</b>" * 200, "/2").body)
    assert paths == ["/1"] and "too broken" in result.logged("WARNING", "sitemap")[0]


@pytest.mark.parametrize(
    "robots", [Reply("User-agent: *", content_type="text/plain"), NOT_FOUND, redirect("/")]
)
def test_usual_place_is_tried_if_robots_txt_names_no_sitemap(crawl, robots):
    site = {f"{EX}/robots.txt": robots, f"{EX}/sitemap.xml": sitemap("/1")}
    result = crawl(Spider, site, sitemap_urls=[f"{EX}/robots.txt"])
    (warning,) = result.logged("WARNING", "sitemap")
    assert result.pages == ["/1"] and "/sitemap.xml' is tried" in warning
