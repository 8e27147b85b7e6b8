import asyncio
from hashlib import sha1

import pytest

from scrapy_linknorm.advice.learning import endless

from ..support.crawling import EX, Follower
from ..support.server import links
from ..support.settings import IN_ORDER, LEARN
from ..support.sites import article, params, site_with


def years(url):
    year = int(params(url)["y"])
    return f"<h1>Events in {year}</h1><p>None" + links(f"?y={year - 1}", f"?y={year + 1}")


def months(url):
    year, month = map(int, url.split("/")[-2:])
    days = "".join(f"<td>{day}" for day in range(1, 29 + month % 3))
    after = f"/cal/{year + month // 12}/{month % 12 + 1}"
    name = "JFMAMJJASOND"[month - 1]
    return f"<title>{year}</title><h1>{name} {year}</h1><table>{days}</table>{links(after)}"


ENDLESS = {
    "query": ("/s?q=", lambda url: "<h1>Search</h1>" + links(f"{url}&q=")),
    "entity": ("/s?a=1&b=2", lambda url: "<h1>Search</h1>" + links(url.replace("&", "&amp;"))),
    "path": ("/a/", lambda url: "<h1>Folder</h1>" + links("b/")),
    "forking path": ("/a/", lambda url: "<h1>Folder</h1>" + links("b/", "c/")),
    "facets": ("/l?f=a", lambda url: "<h1>List</h1>" + links(*(f"{url}&f={v}" for v in "abc"))),
    "years": ("/cal?y=2026", years),
    "months": ("/cal/2026/1", months),
}


@pytest.mark.parametrize("kind", ENDLESS)
def test_endless_space_ends_and_goes_last(crawl, kind):
    start, page = ENDLESS[kind]
    site = site_with(
        [*(f"/real/{n}" for n in "abcdefgh"), start],
        lambda u: article(u) if "real" in u else page(u),
    )
    result = crawl(Follower, site, LEARN | {"CLOSESPIDER_PAGECOUNT": 400})
    assert result.stats["finish_reason"] == "finished"
    assert len(result.asked) < 200 and sum("real" in url for url in result.asked) == 8
    if kind in ("years", "months"):
        assert sum("real" in url for url in result.asked[:-20]) == 8
    if not result.stats.get("linknorm/learning/rules"):
        assert "without end" in result.logged("WARNING")[0]
        assert result.stats["linknorm/endless_spaces"]
        assert result.logged("WARNING")[0].split("'")[3] not in result.asked


def test_advice_names_an_endless_space(advise):
    result = advise(site_with(["/cal?y=2026"], years), {"CLOSESPIDER_PAGECOUNT": 150})
    assert "without end" in result.logged("WARNING")[0]
    assert result.advice["cut_short"] == "closespider_pagecount"


@pytest.mark.parametrize(
    "rows",
    [
        lambda n: f"<p>Item {n}",
        lambda n: "".join(f"<li>Row {n}.{row}" for row in range(10)),
        lambda n: links(f"/thing/{n * 7}"),
        lambda n: f"<img src=/{n}.png>",
        lambda n: f"<p>{10 + n // 60}:{n % 60:02}:00 water level 512 cm",
        lambda n: f"<p>Event {n * 7}" * (n % 40 == 0),
    ],
    ids=["one row", "numbered rows", "links", "images", "times", "long gaps"],
)
def test_long_real_list_never_ends_early(crawl, rows):
    def page(url):
        number = int(params(url).get("page", 0))
        return (
            f"<h1>List</h1>{rows(number)}" + links(f"?page={number + 1}") * (number < 130)
            if number
            else "<p>x"
        )

    result = crawl(Follower, site_with(["/list?page=1"], page), LEARN)
    assert "/list?page=130" in result.pages
    assert not result.logged("WARNING")


@pytest.mark.parametrize("order", [{}, IN_ORDER], ids=["depth-first", "breadth-first"])
def test_short_gaps_of_many_archives_do_not_add_up(crawl, order):
    def page(url):
        venue, number = params(url)["venue"], int(params(url)["page"])
        event = f"<p>Event {venue}-{number}" if number in (1, 7) else "<p>Nothing"
        return event + links(f"?venue={venue}&page={number + 1}") * (number < 7)

    site = site_with([f"/archive?venue=v{n}&page=1" for n in range(40)], page)
    result = crawl(Follower, site, LEARN | order)
    assert (len(result.pages), result.logged("WARNING")) == (1 + 40 * 7, [])


def test_chain_whose_pages_look_alike_goes_on_while_they_give_items(crawl):
    class Reader(Follower):
        def parse(self, response):
            yield {"page": response.url, "data": response.css("script::text").get()}
            yield from response.follow_all(css="a")

    def page(url):
        number = int(params(url)["n"])
        return f"<p>Loading<script>{number}</script>" + links(f"?n={number + 1}") * (number < 70)

    assert "/app?n=70" in crawl(Reader, site_with(["/app?n=1"], page), LEARN).pages


def test_filters_that_combine_get_no_false_warning(crawl):
    def page(url):
        free = [name for name in "abcd" if name not in params(url)]
        return "<h1>List</h1>" + links(*(f"{url}&{n}={v}" for n in free for v in "xy"))

    result = crawl(Follower, site_with(["/list?q=1"], page), LEARN)
    assert not result.logged("WARNING")


def test_end_of_a_chain_is_fetched_if_another_page_links_to_it(crawl):
    class Patient(Follower):
        def request(self, response, href):
            return response.follow(href, priority=-5000 * (href == "/late"))

    deep = ["/a/" + "b/" * depth for depth in range(4, 9)]
    site = site_with(["/a/", "/late"], lambda url: links(*deep) if "late" in url else links("b/"))
    assert set(deep) <= set(crawl(Patient, site, LEARN).pages)


@pytest.mark.parametrize("order", [{}, IN_ORDER], ids=["depth-first", "breadth-first"])
@pytest.mark.parametrize("layout", ["/index.php?page={} /index.php?doc={}", "/a/{} /a/{}/09"])
def test_chain_goes_on_while_the_pages_that_it_leads_to_are_new(crawl, order, layout):
    lists, rows = ([form.format(n) for n in range(1940, 2020)] for form in layout.split())

    def page(url):
        path = url.removeprefix(EX)
        if path in rows:
            return f"<p>{sha1(url.encode()).hexdigest()}"
        return links(rows[lists.index(path)], *lists[lists.index(path) + 1 :][:1])

    result = crawl(Follower, site_with(lists[:1], page), LEARN | order)
    assert set(rows) <= set(result.pages) and not result.logged("WARNING")


def test_numbers_that_repeat_in_a_date_end_no_chain(crawl):
    def page(url):
        year, *rest = url.removeprefix(f"{EX}/a/").split("/")
        if len(rest) == 2:
            return "<p>An event"
        return links(f"/a/{int(year) + 1}/09") if int(year) < 2010 else links(f"/a/{year}/09/09")

    assert "/a/2010/09/09" in crawl(Follower, site_with(["/a/2000/09"], page), LEARN).pages


def test_request_that_carries_something_is_never_the_end_of_a_chain(crawl):
    class Spider(Follower):
        def request(self, response, href):
            return response.follow(href, meta={"note": 1} if response.url.count("b/") > 3 else {})

    site = site_with(["/a/"], lambda url: "<p>Folder" + links("b/") * (url.count("b/") < 12))
    assert "/a/" + "b/" * 12 in crawl(Spider, site, LEARN).pages


def test_link_of_another_kind_leads_out_of_a_chain(crawl, monkeypatch):
    monkeypatch.setattr(endless, "MAX_BARREN_STEPS", 5)

    def page(url):
        if "story" in url:
            return "<p>A story"
        year = int(params(url)["y"])
        return links(f"?y={year + 1}", f"/story/{year}")

    pages = crawl(Follower, site_with(["/cal?y=2000"], page), LEARN).pages
    assert sum("cal" in path for path in pages) == sum("story" in path for path in pages) > 5


def test_slow_pipeline_does_not_keep_a_space_from_ending(crawl):
    class Slow:
        async def process_item(self, item, spider=None):
            await asyncio.sleep(0.05)
            return item

    more = {"LINKNORM_LEARN": True, "ITEM_PIPELINES": {Slow: 1}, "CLOSESPIDER_PAGECOUNT": 100}
    assert len(crawl(Follower, site_with(["/a/"], ENDLESS["path"][1]), more).asked) < 10
