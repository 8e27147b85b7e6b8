import json
import random
import time
from urllib.parse import urlencode, urlsplit

import pytest
from scrapy import Request
from scrapy.http import Response

from scrapy_linknorm.pruning import policy
from scrapy_linknorm.watch.values import ItemFacts

from ..support.crawling import EX, flags
from ..support.server import Reply, links, redirect
from ..support.settings import IN_ORDER, IN_STEP, PRUNE
from ..support.sites import PRODUCTS, SORTS, params, shop, view_number
from ..support.spiders import OwnFilter, Scraper

ORDERS = pytest.mark.parametrize("order", [{}, IN_ORDER], ids=["depth-first", "breadth-first"])


def names(*results):
    return sorted(
        {item["name"].replace("Product ", "/p/") for result in results for item in result.items}
    )


def filtered_list(path):
    given = params(path)
    free = [name for name in "abcd" if name not in given]
    views = [sorted((given | {name: value}).items()) for name in free for value in "vwxyz"]
    return links(*PRODUCTS, *(f"/list?{urlencode(view)}" for view in views))


@ORDERS
def test_filters_that_combine_are_pruned_and_nothing_is_silent(crawl, tmp_path, order):
    log = tmp_path / "links.jsonl"
    site = shop([], lambda path: filtered_list(path) * (path != "/"))
    result = crawl(Scraper, site, PRUNE | order | {"LINKNORM_LINK_LOG": log})
    assert names(result) == sorted(PRODUCTS) and len(result.asked) < 200
    skipped = result.stats["linknorm/pruning/skipped"]
    info = "\n".join(result.logged("INFO"))
    assert "Pruning the views with 'example.com/list?a', since" in info
    assert f"Pruning skipped {skipped} requests." in info and f"such as '{EX}/list?" in info
    lines = [
        line
        for line in map(json.loads, log.read_text().splitlines())
        if line["outcome"] == "skipped"
    ]
    assert len(lines) == skipped and {line["url"] for line in lines}.isdisjoint(result.asked)
    assert all(line["reason"].startswith("pruned example.com/list?") for line in lines)


def test_is_off_by_default(crawl):
    assert set(SORTS[:60]) <= set(crawl(Scraper, shop(SORTS[:60])).paths)


def test_without_an_item_nothing_is_pruned(crawl):
    result = crawl(Scraper, lambda url: links("/list", *SORTS[:60]), PRUNE)
    assert len(result.asked) == 62
    assert "the spider yielded none" in result.logged("INFO")[-1]


@ORDERS
def test_spot_check_that_leads_to_an_item_releases_the_feature(crawl, order):
    def more(path):
        return links("/p/hidden") if 70 <= view_number(path) < 130 else ""

    result = crawl(Scraper, shop(more=more), PRUNE | order)
    assert set(SORTS) <= set(result.paths) and "/p/hidden" in names(result)
    assert any("Released the views with" in line for line in result.logged("INFO"))
    assert result.stats["linknorm/pruning/skipped"] == 0


def test_item_at_the_end_of_a_way_counts_for_the_view_at_its_start(crawl):
    ways = {SORTS[0]: links("/a"), "/a": links("/b"), "/b": links("/p/far")}
    result = crawl(Scraper, shop(more=lambda path: ways.get(path, "")), PRUNE | IN_ORDER)
    assert set(SORTS) <= set(result.paths)


@pytest.mark.parametrize(
    ("hrefs", "only_way"),
    [
        ([f"/list?brand={n}" for n in range(48)], "/list?brand=44"),
        (
            [*(f"/list?a=log&id={n}" for n in range(90)), "/list?a=commit&id=1"],
            "/list?a=commit&id=1",
        ),
        ([f"/item?id={n}&x=1" for n in range(150)], "/item?id=133&x=1"),
    ],
    ids=["one brand of many", "a late value", "no view"],
)
def test_the_only_way_to_an_item_is_tried(crawl, hrefs, only_way):
    site = shop(hrefs, lambda path: links("/p/hidden") * (path == only_way))
    assert "/p/hidden" in names(crawl(Scraper, site, PRUNE | IN_ORDER))


@pytest.mark.parametrize(("step", "window"), [(1, 1), (20, 1), (1, 5)])
def test_paging_goes_on_across_a_gap(crawl, step, window):
    def more(path):
        number = int(params(path).get("at", 0)) // step
        after = [
            f"/list?q=1&at={n * step}" for n in range(number + 1, min(number + window, 90) + 1)
        ]
        return links(*after) + links("/p/late") * (number == 90) if number else ""

    assert "/p/late" in names(crawl(Scraper, shop([f"/list?q=1&at={step}"], more), PRUNE))


def test_chain_of_next_pages_has_an_end(crawl, monkeypatch):
    monkeypatch.setattr(policy, "MAX_NEXT_PAGES", 50)
    site = shop([], lambda path: links(f"/list?q=1&at={int(params(path).get('at', 0)) + 1}"))
    result = crawl(Scraper, site, PRUNE | {"CLOSESPIDER_PAGECOUNT": 300})
    assert result.stats["finish_reason"] == "finished"


@pytest.mark.parametrize(
    "odd",
    [{"cb_kwargs": {"note": 1}}, {"meta": {"note": 1}}, {"dont_filter": True}, {"method": "POST"}],
    ids=str,
)
def test_only_a_plain_get_is_pruned(crawl, odd):
    class Spider(Scraper):
        def request(self, response, href):
            return response.follow(href, **odd if href == SORTS[60] else {})

        def parse(self, response, note=None):
            return super().parse(response)

    paths = crawl(Spider, shop(), PRUNE | IN_ORDER | IN_STEP).paths
    assert SORTS[60] in paths and SORTS[61] not in paths


def test_redirect_to_a_pruned_view_is_followed(crawl):
    hop = "/go?a=1&b=1&c=1"
    site = shop([*SORTS, hop])
    result = crawl(
        Scraper, lambda u: redirect("/list?sort=9&way=1") if "/go" in u else site(u), PRUNE
    )
    assert "/list?sort=9&way=1" in result.paths


def test_never_prune_spares_a_parameter(crawl):
    others = [f"/list?tab={n % 10}&x={(n + n // 10) % 10}" for n in range(100)]
    paths = crawl(
        Scraper, shop(SORTS + others), PRUNE | flags("example.com", never_prune=["sort"])
    ).paths
    assert set(SORTS) <= set(paths) and not set(others) <= set(paths)


def test_fewer_parameters_go_first_unless_the_spider_says_otherwise(crawl):
    class Spider(Scraper):
        def request(self, response, href):
            return response.follow(href, priority={"/c?a=1&b=1&c=1": 1, "/z": -1}.get(href, 0))

        def parse(self, response):
            yield {"priority": response.request.priority}
            self.crawler.engine.pause()
            yield from super().parse(response)
            self.crawler.engine.unpause()

    site = {f"{EX}/": links("/z", "/a", "/c?a=1&b=1&c=1", "/b?a=1&b=1", "/b?a=1")}
    result = crawl(Spider, site, PRUNE | {"CONCURRENT_REQUESTS": 1})
    order = ["/", "/c?a=1&b=1&c=1", "/a", "/b?a=1", "/b?a=1&b=1", "/z"]
    assert result.asked == [EX + path for path in order]
    assert [item["priority"] for item in result.items] == [0, 1, 0, 0, 0, -1]


@pytest.mark.parametrize(
    ("extra", "key", "is_pruned"),
    [
        (time.time, [], True),
        (random.random, [], False),
        (random.random, ["name"], True),
    ],
    ids=["the time", "a random id", "with a key"],
)
def test_views_that_repeat_an_item_bring_nothing(crawl, extra, key, is_pruned):
    class Spider(Scraper):
        def parse(self, response):
            for output in super().parse(response):
                yield output | {"extra": extra()} if isinstance(output, dict) else output

    site = shop([f"/p/1?tab={n % 10}&x={(n + n // 10) % 10}" for n in range(100)])
    settings = PRUNE | IN_ORDER | IN_STEP | {"LINKNORM_ITEM_KEY": key, "CONCURRENT_REQUESTS": 1}
    result = crawl(Spider, site, settings)
    assert (len(result.asked) < 100) == is_pruned


def test_item_that_is_only_its_url_is_known_by_that(crawl):
    class Spider(Scraper):
        def parse(self, response):
            yield {"page": response.url}
            yield from response.follow_all(css="a")

    assert set(SORTS[:60]) <= set(crawl(Spider, shop(SORTS[:60]), PRUNE).pages)


@pytest.mark.parametrize(
    "more",
    [{}, {"LINKNORM_SEEN_STORE": "disk"}, {"DUPEFILTER_CLASS": OwnFilter}],
    ids=["memory", "disk", "own"],
)
@pytest.mark.parametrize("then", ["the same", "an item", "off"])
@pytest.mark.slow
def test_across_a_pause(crawl, tmp_path, more, then):
    def late(path):
        return links("/p/late") * (then == "an item" and view_number(path) > 170)

    job = PRUNE | IN_ORDER | more | {"JOBDIR": str(tmp_path), "CONCURRENT_REQUESTS": 1}
    pause = IN_STEP | {"CLOSESPIDER_PAGECOUNT": 54}
    first = crawl(Scraper, shop(more=late), job | pause)
    assert first.stats["linknorm/pruning/skipped"] > 20
    second = crawl(Scraper, shop(more=late), job | {"LINKNORM_PRUNE": then != "off"})
    if then == "the same":
        assert len(second.asked) < 10 and second.stats["linknorm/pruning/skipped"] > 150
    else:
        assert set(SORTS) <= set(first.paths + second.paths)


JOURNAL = """\
scrapy-linknorm pruning 2
["fetch", "https://example.com/list", ""]
["item", "0123456789abcdef", [], null]
["next", "https://example.com/list?p=1", "https://example.com/list?p=2", "00"]
"""
JOURNAL += "".join(f'["fetch", "{EX}{path}", ""]\n' for path in SORTS[10:40])


@pytest.mark.parametrize("end", ["end\n", ""], ids=["whole", "cut short"])
def test_format_of_the_journal(crawl, tmp_path, end):
    (tmp_path / "linknorm.pruning").write_text(JOURNAL + end)
    result = crawl(Scraper, {f"{EX}/": links(*SORTS[:10])}, PRUNE | {"JOBDIR": str(tmp_path)})
    assert (len(result.asked), len(result.logged("WARNING"))) == ((1, 0) if end else (11, 1))


@pytest.mark.parametrize("has_late_item", [False, True])
def test_workers_share_what_they_find(crawl, store, quick_heartbeat, has_late_item):
    def late(path):
        return links("/p/late") * (has_late_item and 70 <= view_number(path) < 130)

    settings = store.settings | PRUNE | IN_STEP | {"CONCURRENT_REQUESTS": 2}
    results = crawl.together(shop(more=late), *[(Scraper, settings, {})] * 3)
    assert set(PRODUCTS) <= set(names(*results))
    if has_late_item:
        assert set(SORTS) <= set(results[0].paths)
    else:
        assert len(results[0].asked) < 22 + 30 + 25


def test_item_of_one_worker_counts_for_the_next(crawl, store):
    settings = store.settings | PRUNE | {"CONCURRENT_REQUESTS": 1}
    site = shop(
        SORTS[:3],
        lambda path: links("/p/x") * (path == SORTS[0]) + links(*SORTS) * (path == "/more"),
    )
    crawl(Scraper, site, settings)
    assert set(SORTS[3:]) <= set(crawl(Scraper, site, settings, start_urls=[f"{EX}/more"]).paths)


@pytest.mark.parametrize("values", ["vwxyz", "12345", ["10", "20", "30", "40", "50"]], ids=str)
def test_filters_are_no_next_pages_whatever_their_values(crawl, values):
    def lists(path):
        views = [params(path) | {name: value} for name in "abcd" for value in values]
        return links(*(f"/list?{urlencode(sorted(view.items()))}" for view in views)) * (
            path != "/"
        )

    assert len(crawl(Scraper, shop([], lists), PRUNE).asked) < 200


@ORDERS
def test_filter_is_tried_on_the_one_list_that_is_cut_off(crawl, order):
    def site(url):
        path, colour = urlsplit(url).path, params(url).get("colour")
        if path == "/":
            return links("/c/large", *(f"/c/{n}" for n in range(20)), "/c/large2")
        if path.startswith("/p/"):
            return shop()(url)
        name = path[3:]
        rows = [f"/p/{name}-{n}" for n in range(12 if "large" in name else 2)]
        rows += [f"/p/hidden-{colour}"] * bool(colour and name == ("large2" if order else "large"))
        return links(*rows, *(f"{path}?colour={c}" for c in "vwxyz"))

    assert {f"/p/hidden-{c}" for c in "vwxyz"} <= set(names(crawl(Scraper, site, PRUNE | order)))


@pytest.mark.parametrize(
    "cursor", [lambda n: f"t3_{n * 7}", lambda n: 10 * n + 1, lambda n: 999 - n]
)
def test_paging_by_a_cursor_goes_on_across_a_gap(crawl, cursor):
    pages = [f"/list?after={cursor(n)}" for n in range(90)]
    after = dict(zip(pages, [*pages[1:], "/p/late"], strict=True))
    site = shop(pages[:1], lambda path: links(after[path]) if path in after else "")
    assert "/p/late" in names(crawl(Scraper, site, PRUNE))


def test_view_with_a_callback_of_its_own_is_fetched(crawl):
    class Spider(Scraper):
        def request(self, response, href):
            return response.follow(href, self.reviews if "tab" in href else None)

        def reviews(self, response):
            pass

    hrefs = [f"/q/{n}{query}" for query in ("", "?tab=reviews") for n in range(50)]
    assert set(hrefs) <= set(crawl(Spider, shop(hrefs), PRUNE).paths)


def test_key_tells_kinds_of_item_apart_and_is_missed_aloud(crawl):
    page = Response(EX)
    product, review = ({"id": 1, name: "a"} for name in ("name", "text"))
    assert (
        ItemFacts.of(product, page, ["id"]).identity != ItemFacts.of(review, page, ["id"]).identity
    )
    result = crawl(Scraper, shop([]), PRUNE | {"LINKNORM_ITEM_KEY": "typo"})
    assert "LINKNORM_ITEM_KEY" in result.logged("WARNING")[0]


def test_url_of_another_scheme_is_left_alone(advise):
    class Spider(Scraper):
        def parse(self, response):
            yield {"name": response.text}
            yield Request("data:,a?b")

    assert len(advise({}, PRUNE, Spider).items) == 2


def test_retry_is_not_another_fetch(crawl):
    """Twelve views that are each tried three times are not the 30 fetches that it takes."""
    site, views = shop(SORTS[:20]), SORTS[:12]
    result = crawl(
        Scraper,
        lambda url: Reply(status=503) if url.removeprefix(EX) in views else site(url),
        PRUNE
        | IN_ORDER
        | {"RETRY_ENABLED": True, "CONCURRENT_REQUESTS": 1, "RETRY_PRIORITY_ADJUST": 1},
        errors=True,
    )
    assert len(result.asked) == 22 + 3 * 12 + 8


@pytest.mark.parametrize("seed", range(2))
def test_no_item_is_lost_that_a_plain_list_leads_to(crawl, seed):
    """A random site whose views only repeat the links of their lists."""
    rng, lists, products = random.Random(seed), {}, set()
    for number in range(15):
        own = [f"/p/{number}-{k}" for k in range(rng.randint(0, 5))]
        views = [f"/c/{number}?sort={sort}&way={way}" for sort in "abc" for way in "ud"]
        products.update(own)
        for path in (f"/c/{number}", *views):
            lists[EX + path] = links(*rng.sample(own + views, len(own + views)))
    lists[f"{EX}/"] = links(*(f"/c/{number}" for number in range(15)))
    result = crawl(Scraper, lambda url: lists.get(url) or shop()(url), PRUNE | IN_STEP)
    assert set(names(result)) == products and result.group("pruning")["skipped"] > 20


def test_spot_checks_do_not_keep_a_crawl_going(crawl):
    def boxes(path):
        """A list with 12 values of a filter, of which any number can be ticked."""
        ticked = set(path.partition("?")[2].split("&")) - {""}
        return links(*(f"/list?{'&'.join(sorted(ticked | {f'f={n}'}))}" for n in range(12)))

    assert len(crawl(Scraper, shop([], boxes), PRUNE).asked) < 200
