"""Each way to undo a change that the manual names gives what plain Scrapy gives."""

from pathlib import Path
from typing import NamedTuple

import pytest
from scrapy import Request
from scrapy.downloadermiddlewares.redirect import RedirectMiddleware
from scrapy.dupefilters import RFPDupeFilter
from scrapy.linkextractors import LinkExtractor

from .support.cases import ROOT
from .support.changing import in_turn, refresh
from .support.crawling import EX, PLAIN, Start, flags
from .support.server import Reply, links, redirect

OPT_OUT = {"meta": {"linknorm": False}}
NO_FIELDS = [{"LINKNORM_ITEM_FIELDS_EXCLUDE": ["url"]}, {"LINKNORM_ITEM_FIELDS": []}]
STOCK_REDIRECTS = "scrapy.downloadermiddlewares.redirect.RedirectMiddleware"


class OwnDupeFilter(RFPDupeFilter):
    pass


class OwnRedirects(RedirectMiddleware):
    pass


class Case(NamedTuple):
    #: Words of the change's row in the manual.
    row: str
    #: The callback for /a//b/. It takes the response, and the arguments of its requests.
    parse: object
    #: Each is settings; or "first", the arguments of the first request; or "next", of the others.
    ways: list
    answers: dict = {}
    settings: dict = {}


def catches(response, arguments):
    try:
        yield Request("c")
    except ValueError:
        yield {"refused": True}


def follows(*hrefs, **own):
    return lambda response, arguments: [response.follow(h, **own, **arguments) for h in hrefs]


def follows_once(*hrefs):
    """The page goes to the callback that has just had it."""

    def parse(response, arguments):
        again = response.request.callback
        if not response.meta.get("depth"):
            yield from (response.follow(href, again, **arguments) for href in hrefs)

    return parse


def carries(response, arguments):
    return response.follow("/c", cb_kwargs={"item": {"url": "d"}})


def extracts(response, arguments):
    return [Request(link.url) for link in LinkExtractor().extract_links(response)]


def says_where_it_is(response, arguments):
    return {"page": response.url}


CASES = [
    Case("accept a relative", catches, [{"LINKNORM_LENIENT_REQUESTS": False}]),
    Case(
        "own `LinkExtractor`",
        extracts,
        [{"LINKNORM_WRAP_EXTRACTOR": False}],
        {"/a//b/": [links("c")]},
    ),
    Case("go where a browser goes", follows("c"), [{"first": OPT_OUT}]),
    Case(
        "empty href",
        follows_once("", "#top"),
        [{"next": {"dont_filter": True}}],
        settings={"DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter"},
    ),
    Case(
        "`#/a`",
        follows_once("#/route"),
        [flags(keep_fragments=True), {"DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter"}],
        settings={"first": {"dont_filter": True}},
    ),
    Case(
        "`file:`",
        follows(Path(__file__).as_uri()),
        [{"LINKNORM_SCHEMES": ["https", "file"]}],
    ),
    Case(
        "`<base href>`",
        follows("/c"),
        [flags(ignore_base=True)],
        {"/a//b/": [f"<!--{'x' * 5000}--><base href='https://other.example/'>"]},
    ),
    Case(
        "`allowed_domains`",
        follows("https://other.example/"),
        [{"allowed": ["example.com"]}],
        settings={"allowed": ["example.com", "OTHER.example"]},
    ),
    Case("become absolute", lambda response, _: {"url": "/c"}, NO_FIELDS),
    Case(
        "become None",
        lambda response, _: {"url": ["", "#a", "mailto:a@b.c"]},
        [*NO_FIELDS, {"LINKNORM_ITEM_KEEP_JUNK": True}],
    ),
    Case("a request carries", carries, NO_FIELDS),
    Case("one fingerprint", follows(f"{EX}/c", f"{EX}:443/c"), [{"next": OPT_OUT}]),
    Case(
        "The dupefilter is",
        follows("/1", "/2"),
        [{"DUPEFILTER_CLASS": OwnDupeFilter}],
        {
            "/1": [redirect("/gate", 302)],
            "/2": [redirect("/gate", 302)],
            "/gate": [redirect("/c", 302), redirect("/d", 302)],
        },
    ),
    Case(
        "and back to `/a`",
        follows("/1"),
        [{"next": OPT_OUT}],
        {"/1": [redirect("/1", 302), "<p>page"]},
    ),
    Case(
        "two redirect middlewares",
        says_where_it_is,
        [
            {"first": OPT_OUT},
            {"DOWNLOADER_MIDDLEWARES": {STOCK_REDIRECTS: None, OwnRedirects: 600}},
        ],
        {"/a//b/": [redirect("c")]},
    ),
    Case(
        "refreshes to itself",
        says_where_it_is,
        [{"first": OPT_OUT}],
        {"/a//b/": [Reply(refresh(f"1;url={EX}/a//b/").body + links("/c"))]},
    ),
]


def outcome(crawl, case, way):
    settings = case.settings | way
    domains = settings.pop("allowed", None)
    first, following = settings.pop("first", {}), settings.pop("next", {})

    class Spider(Start):
        async def start(self):
            yield Request(f"{EX}/a//b/", self.first, **first)

        def first(self, response):
            return case.parse(response, following)

        def parse(self, response, item=None):
            return {"carried": repr(item)}

    result = crawl(Spider, in_turn(case.answers), settings, allowed_domains=domains)
    return result.paths, sorted(map(repr, result.items))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.row)
def test_change_is_undone(crawl, case):
    plain = outcome(crawl, case, PLAIN)
    assert outcome(crawl, case, {}) != plain
    for way in (*case.ways, {"LINKNORM_ENABLED": False}):
        assert outcome(crawl, case, way) == plain, way


def test_each_way_in_the_manual_has_a_case():
    table = (ROOT / "docs/turning-it-on.md").read_text().partition("| How to undo it |\n")[2]
    rows = table.partition("\n\n")[0].splitlines()[1:]
    # test_trying_it_out.py has the one about contracts.
    untested = [row for row in rows if not any(case.row in row for case in CASES)]
    assert ["scrapy check" in row for row in untested] == [True]
