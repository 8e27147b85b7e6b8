"""A duplicate that carries other data than its twin may take an item with it."""

from functools import partial

import pytest
from scrapy import Request
from scrapy.linkextractors import LinkExtractor
from scrapy.loader import ItemLoader
from scrapy.spiders import CrawlSpider, Rule

from ...support.crawling import EX, PLAIN, Follower, Start, flags, once
from ...support.server import links, redirect
from ...support.spiders import OwnFilter

STAT = "linknorm/duplicates_with_data"
SHOP = {f"{EX}/": links("/p/1", "/p/2", "/p/3")}
EVERYWHERE = links(*(f"/{number}" for number in range(10)))


class Makers(Start):
    maker_of = "/maker/1"

    def parse(self, response):
        return response.follow_all(css="a", callback=self.product)

    def product(self, response):
        href = self.maker_of.format(response.url[-1])
        yield response.follow(href, self.maker, cb_kwargs={"item": {"page": response.url}})

    def maker(self, response, item):
        yield item


@pytest.mark.parametrize("how", ["default", "own", "disk", "redis", "flags", "redirects"])
def test_lost_items_are_counted_and_warned_of_once(crawl, request, how):
    settings = {
        "own": {"DUPEFILTER_CLASS": OwnFilter},
        "disk": {"LINKNORM_SEEN_STORE": "disk"},
        "flags": flags(strip_params=["ref"]),
    }.get(how, {})
    if how == "redis":
        settings = request.getfixturevalue("store").settings
    href = {"flags": "/maker/1?ref={}", "redirects": "/go/{}"}.get(how, "/maker/1")
    site = SHOP | {f"{EX}/go/{number}": redirect("/maker/1") for number in "123"}
    result = crawl(Makers, site, settings, maker_of=href)
    (warning,) = [line for line in result.logged("WARNING") if "NO EFFECT" not in line]
    assert f"{EX}/maker/1" in warning and "dont_filter" in warning and "'maker'" in warning
    assert (len(result.items), result.stats[STAT]) == (1, 2)
    assert len(crawl(Makers, SHOP, PLAIN).items) == 1


def loader(name):
    made = ItemLoader({})
    made.add_value("name", name)
    return made


@pytest.mark.parametrize(
    "carry",
    [
        lambda name: {"meta": {"download_name": name}},
        lambda name: {"meta": {"loader": loader(name)}},
        lambda name: {"cb_kwargs": {"item": {"tags": [{"name": name}]}}},
        lambda name: {"callback": partial(lambda response, name: None, name=name)},
        lambda name: {"callback": lambda response: [name][:0]},
    ],
    ids=["meta", "loader", "nested", "partial", "closure"],
)
def test_only_other_data_counts(crawl, carry):
    def count(*names):
        def parse(response):
            for name in names:
                arguments = carry(name) if name else {}
                yield response.follow("/a", **{"callback": lambda r, **k: None} | arguments)

        return crawl(once(parse), {}).stats.get(STAT, 0)

    assert (count("a", "a", None), count("a", "b", "a"), count(None, "a", "a")) == (0, 1, 2)


def test_copied_meta_and_the_text_of_a_rules_link_are_no_data(crawl):
    class Copying(Follower):
        def request(self, response, href):
            return response.follow(href, meta=response.meta | {"language": "en"})

    class Rules(Start, CrawlSpider):
        rules = [Rule(LinkExtractor())]

    for spider in (Copying, Rules):
        result = crawl(spider, lambda url: EVERYWHERE.replace("link", url))
        assert result.stats["linknorm/duplicates"] > 50
        assert (result.stats.get(STAT), result.logged("WARNING")) == (None, [])


def test_passing_on_a_links_text_is_one_line(crawl):
    class Spider(Follower):
        def request(self, response, href):
            return response.follow(href, meta={"text": response.url})

    result = crawl(Spider, lambda url: EVERYWHERE)
    assert result.stats[STAT] > 50 and len(result.logged("WARNING")) == 1


def test_twin_of_an_earlier_run_is_not_taken_for_a_plain_one(crawl, tmp_path):
    class Spider(Start):
        async def start(self):
            yield Request(f"{EX}/", meta={"language": "en"})

    for _ in range(2):
        result = crawl(Spider, {}, {"JOBDIR": str(tmp_path)})
    assert result.stats["linknorm/duplicates"] == 1 and STAT not in result.stats
