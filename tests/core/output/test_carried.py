"""Values that a request carries from one page to the next."""

import copy
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from scrapy import Request
from scrapy.loader import ItemLoader

from ...support.crawling import EX, Start, once
from ...support.server import links

SITE = {f"{EX}/one/": '<img src="i/a.png">' + links("/login"), f"{EX}/two/": '<img src="b.png">'}
FIRST = f"{EX}/one/i/a.png"
LOGIN = {"login_url": "/login"}


def two_pages(crawl, carry, second, site=SITE, **attributes):
    """*carry* makes the arguments of the request for /two/ from the response of /one/."""
    spider = once(lambda r: [r.follow("/two/", second, **carry(r))], **attributes)
    return crawl(spider, site, start_urls=[f"{EX}/one/"])


def loader(response):
    made = ItemLoader({}, response=response)
    made.add_css("image_url", "img::attr(src)")
    return made


@dataclass
class Options:
    next_url: str


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cfg", {"product_link": "a::attr(href)", "image_url": "//img/@src", "next_url": "a.b"}),
        ("payload", {"return_url": "/login", "cancel_url": ""}),
        ("data", {"return_url": "/done", "cancel_url": ""}),
        ("options", Options("/login")),
    ],
)
def test_configuration_and_payloads_are_no_items(crawl, name, value):
    def second(response, **arguments):
        yield {"same": arguments[name] == value}

    result = two_pages(crawl, lambda r: {"cb_kwargs": {name: copy.deepcopy(value)}}, second)
    assert result.items == [{"same": True}]


def test_objects_of_the_spider_are_never_changed(crawl):
    own = {"shop": {"url": "/login"}}
    carried = {"item": own["shop"], "product": {"url": "i/a.png", "site": LOGIN}}

    def second(response, item, product):
        yield {"seen": product["url"]}

    result = two_pages(crawl, lambda r: {"cb_kwargs": carried}, second, own=own, login=LOGIN)
    assert (own, LOGIN) == ({"shop": {"url": "/login"}}, {"login_url": "/login"})
    assert result.items == [{"seen": FIRST}]


@pytest.mark.parametrize(
    ("carry", "take"),
    [
        (loader, lambda carried: carried.load_item()["image_url"][0]),
        (lambda response: {"image_url": "i/a.png"}, lambda carried: carried["image_url"]),
        (lambda response: "i/a.png", str),
        (lambda response: SimpleNamespace(all=["i/a.png"]), lambda carried: carried.all[0]),
    ],
    ids=["loader", "dict", "string", "object"],
)
def test_carried_link_is_resolved_against_its_own_page(crawl, carry, take):
    def second(response):
        yield response.follow("/three/", third, meta=response.meta)

    def third(response):
        yield {"image_url": take(response.meta["product"]), "url": "own"}

    result = two_pages(crawl, lambda response: {"meta": {"product": carry(response)}}, second)
    assert result.items == [{"image_url": FIRST, "url": f"{EX}/three/own"}]


def test_link_from_a_carried_selector_or_closure_is_left_as_it_is(crawl):
    def first(response):
        source = response.css("img::attr(src)").get()
        yield response.follow("/two/", lambda response: {"url": source})
        yield response.follow("/three/", third, cb_kwargs={"row": response.css("img")[0]})

    def third(response, row):
        yield {"url": row.attrib["src"]}

    result = crawl(once(first), SITE, start_urls=[f"{EX}/one/"])
    assert sorted(item["url"] for item in result.items) == [FIRST, "i/a.png"]
    assert result.stats["linknorm/item_links_unresolved"] == len(result.logged("WARNING")) == 1


def test_link_that_both_pages_have_is_left_as_it_is(crawl):
    site = SITE | {f"{EX}/two/": SITE[f"{EX}/one/"]}
    carry = {"cb_kwargs": {"a": "i/a.png", "b": "/login"}}
    result = two_pages(crawl, lambda r: carry, lambda r, a, b: {"urls": [a, b]}, site)
    assert result.items == [{"urls": ["i/a.png", f"{EX}/login"]}]


def test_item_that_several_requests_fill(crawl):
    class Spider(Start):
        def parse(self, response):
            item = {"urls": []}
            for folder in "ab":
                yield response.follow(f"/{folder}/", self.fill, cb_kwargs={"item": item})

        def fill(self, response, item):
            item["urls"].append(response.css("a::attr(href)").get())
            if len(item["urls"]) == 2:
                yield item

    (item,) = crawl(Spider, {f"{EX}/a/": links("1.png"), f"{EX}/b/": links("2.png")}).items
    assert sorted(item["urls"]) == [f"{EX}/a/1.png", f"{EX}/b/2.png"]


def test_request_that_is_kept_for_later(crawl):
    result = two_pages(
        crawl, lambda r: {"meta": {"rest": [Request("c")]}}, lambda r: r.meta["rest"]
    )
    assert result.paths == ["/one/", "/one/c", "/two/"]


@pytest.mark.parametrize(
    "build", [lambda r, **k: r.follow("tel:1", **k), lambda r, **k: Request("tel:1", **k)]
)
def test_dropping_a_request_with_an_item_is_warned_of_once(crawl, build):
    def parse(response):
        yield build(response, cb_kwargs={"page": 2, "config": {}})
        yield build(response, cb_kwargs={"product": {"name": "a"}})
        yield build(response, meta={"item": {"name": "b"}})

    result = crawl(once(parse), {})
    (warning,) = result.logged("WARNING")
    assert "carried an item" in warning and result.stats["linknorm/dropped_with_item"] == 2


@pytest.mark.parametrize(
    "key",
    "download_url redirect_url _url dont_url retry_link playwright_link zyte splash_page".split(),
)
def test_link_in_meta_is_carried_whatever_its_key(crawl, key):
    carried = {"meta": {key: "files/a.pdf"}}
    result = two_pages(crawl, lambda r: carried, lambda r: {"url": r.meta[key]})
    assert result.items == [{"url": f"{EX}/one/files/a.pdf"}]


def test_link_under_a_key_of_scrapys_stays_unless_the_page_has_it(crawl):
    def second(response):
        yield {"url": response.meta["link_text"][0], "image_url": response.meta["rule"]}

    result = two_pages(crawl, lambda r: {"meta": {"link_text": ["a.pdf"], "rule": "b.png"}}, second)
    assert result.items == [{"url": "a.pdf", "image_url": f"{EX}/two/b.png"}]
    assert "not known for sure" in result.logged("WARNING")[0]
