"""Several links in one string stay as they are."""

import pytest

from .support.commands import scrapy
from .support.crawling import EX, once
from .support.server import Reply, links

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
    "/s.jpg 1x, /l.jpg 2x",
]


def stored(crawl, page, value, settings=None):
    site, spider = {f"{EX}/a/b/c/": page}, once(lambda response: {"url": value})
    result = crawl(spider, site, settings, start_urls=[f"{EX}/a/b/c/"])
    return result.items[0]["url"], ["several links" in line for line in result.logged("WARNING")]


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
