"""Several links in one string, a srcset and a placeholder stay as they are."""

import pytest

from ...support.commands import scrapy
from ...support.crawling import EX, once
from ...support.server import Reply, links

HREFS = ["../../en/", "../../de/", "/x", "/y", "p/1", "p/2", "#", "mailto:a@example.com"]
PAGE = links(*HREFS, "/a,/b", "d/../e") + '<img srcset="/s.jpg 1x, /l.jpg 2x">'
BY_THEIR_LOOKS = [
    "../../en/@@../../de/",
    "../../en/../../de/",
    "/x,/y",
    "/x /y",
    "/x\n/y",
    "/x?a=1|/y?a=2",
    "a.jpg;b.jpg",
    "#, /y",
    "#,p1.html",
    "#@@p2",
    "#../../en/",
    "../../en/, #top",
    "mailto:a@example.com,/y",
    "i/1.jpg|j/2.png",
    "/1.jpg?v=1|2.png?v=1",
    "q/1|q/2",
    "x/1|y/2",
    "[i/1.jpg]",
    "['i/1.jpg']",
]
SRCSETS = [
    "/s.jpg 1x, /l.jpg 2x",
    "a.jpg 480w,b.jpg 800w",
    "/a.jpg 1.5x",
    " /i/7 80w",
    "/a.png?w=80 80w",
    "/a.jpg, /b.jpg 2x",
    "/my files/a.jpg 2x",
    "//cdn.example.com/w_1,h_2/a 480w 320h",
    f"{EX}/a.jpg 2x",
]
TEMPLATES = [
    "{{ product.url }}",
    "/p/{{id}}",
    "{{.URL}}",
    "/p/${item.id}",
    "#{url}",
    "{% url 'home' %}",
    "/p/<%=id%>",
    "/p/<?php echo $id ?>",
    "{$url}",
]
VARIABLES = "/u/{id} /a_{width}x.jpg [[url]] /p/{a-b} /p/{} /p{?q} /p/<int:id> /p/%(id)s".split()


def stored(crawl, page, value, settings=None, warning="several links"):
    site, spider = {f"{EX}/a/b/c/": page}, once(lambda response: [{"url": value}] * 2)
    result = crawl(spider, site, settings, start_urls=[f"{EX}/a/b/c/"])
    return result.items[0]["url"], [warning in line for line in result.logged("WARNING")]


@pytest.mark.parametrize("value", [*BY_THEIR_LOOKS, "p/1*p/2", "/x+p/1+/y", "p/1@@p/2"])
def test_links_of_the_page(crawl, value):
    assert stored(crawl, PAGE, value) == (value, [True])


@pytest.mark.parametrize("value", BY_THEIR_LOOKS)
def test_links_of_no_page(crawl, value):
    assert stored(crawl, Reply("{}", content_type="application/json"), value) == (value, [True])


def test_absolute_ones_get_no_key(crawl):
    value = f"{EX}/a?b=1#c, {EX}/d"
    assert stored(crawl, PAGE, value, {"LINKNORM_ITEM_CANONICAL": True}) == (value, [True])


@pytest.mark.parametrize(
    ("value", "path"),
    [
        ("/a,/b", "/a,/b"),
        ("d/../e", "/a/b/c/e"),
        ("/f/../g", "/g"),
        ("/w_1,h_2/a.jpg", "/w_1,h_2/a.jpg"),
        ("/x;jsessionid=1?to=/y", "/x;jsessionid=1?to=/y"),
        ("/web/2020/https://example.com/", "/web/2020/https://example.com/"),
    ],
)
def test_one_link_is_still_resolved(crawl, value, path):
    assert stored(crawl, PAGE, value) == (EX + path, [])


def test_carried_ones_stay_too(crawl):
    def parse(response):
        yield response.follow("/next", lambda r, url: {"url": url}, cb_kwargs={"url": "/x,/y"})

    assert crawl(once(parse), {}).items == [{"url": "/x,/y"}]


def test_stored_ones_stay_too(tmp_path):
    row = '{"url": "../../en/@@../../de/"}\n'
    options = ["--base", f"{EX}/a/b/c/"]
    assert (
        scrapy("linknorm", "resolve", "-", *options, cwd=tmp_path, stdin=row.encode()).stdout == row
    )


@pytest.mark.parametrize("value", SRCSETS)
@pytest.mark.parametrize("page", ['<img srcset="{}">', '<img data-src="{}">', "<p>"])
def test_srcset(crawl, page, value):
    assert stored(crawl, page.format(value), value, warning="a srcset") == (value, [True])


@pytest.mark.parametrize("value", ["i/a, j/b", "/i?n=1 80w"])
def test_srcset_is_known_by_its_attribute(crawl, value):
    page = '<img srcset="i/a, j/b"><img srcset="/i?n=1 80w, /i?n=2 160w">'
    assert stored(crawl, page, value, warning="a srcset") == (value, [True])


@pytest.mark.parametrize("value", TEMPLATES)
@pytest.mark.parametrize("is_an_href", [True, False])
def test_placeholder(crawl, value, is_an_href):
    page = links(value) * is_an_href
    assert stored(crawl, page, value, warning="placeholder") == (value, [True])


@pytest.mark.parametrize("value", [*VARIABLES, "/p/' + id + '"])
def test_placeholder_that_a_real_link_could_have(crawl, value):
    page = f'<img data-src="{value}">'
    assert stored(crawl, page, value, warning="placeholder") == (value, [True])


@pytest.mark.parametrize(
    ("href", "path", "is_on_the_page"),
    [
        ("/bulbs/led 60w", "/bulbs/led%2060w", True),
        ("/a.jpg 2x", "/a.jpg%202x", True),
        ("/sets/{a}", "/sets/%7Ba%7D", True),
        ("/q?m={{1,2},{3,4}}", "/q?m={{1,2},{3,4}}", True),
        ("/p/{3F25-04E0}", "/p/%7B3F25-04E0%7D", False),
        ('/q?f={"a":{"b":1}}', "/q?f={%22a%22:{%22b%22:1}}", False),
        ("/search?q=bulb 60w", "/search?q=bulb%2060w", False),
        ("/bulbs/LED 9W", "/bulbs/LED%209W", False),
        ("/api?fields={name}", "/api?fields={name}", False),
        ("/a 2x.jpg", "/a%202x.jpg", False),
        ("/a@2x.jpg", "/a@2x.jpg", False),
    ],
)
def test_real_link_that_looks_like_one_is_resolved(crawl, href, path, is_on_the_page):
    assert stored(crawl, links(href) * is_on_the_page, href) == (EX + path, [])


def test_carried_srcset_and_placeholder_stay_and_a_real_link_does_not(crawl):
    def parse(response):
        urls = ["/a.jpg 2x", "/p/{{id}}", "/led 60w"]
        yield response.follow("/next/", lambda r, urls: {"urls": urls}, cb_kwargs={"urls": urls})

    (item,) = crawl(once(parse), {f"{EX}/": links("/p/{{id}}", "/led 60w")}).items
    assert item["urls"] == ["/a.jpg 2x", "/p/{{id}}", f"{EX}/led%2060w"]
