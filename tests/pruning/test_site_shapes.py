"""Sites whose URLs are not of the form /list?sort=price."""

import random
from hashlib import sha1
from itertools import chain, product
from urllib.parse import urlsplit

import pytest

from ..support.crawling import EX, Follower, flags
from ..support.server import links
from ..support.settings import IN_ORDER, PRUNE
from ..support.spiders import Scraper

pytestmark = pytest.mark.parametrize("order", [{}, IN_ORDER], ids=["depth-first", "breadth-first"])
NAMES = ("colour", "trim", "sole", "lace")
VALUES = ("red", "blue", "tan", "grey", "pink")


def shop_with_filters(rng, form="{}-{}", shown=60, start="/shoes"):
    """Return the links of each list, and the products that any list shows."""
    products = {f"{start}-p/{n}": [rng.choice(VALUES) for _ in NAMES] for n in range(60)}

    def path(chosen):
        return "/".join(
            [start, *(form.format(*f) for f in zip(NAMES, chosen, strict=True) if f[1])]
        )

    lists, listed = {}, set()
    for chosen in product((None, *VALUES), repeat=len(NAMES)):
        fits = [
            p
            for p, own in products.items()
            if all(c in (None, o) for c, o in zip(chosen, own, strict=True))
        ]
        free = (index for index, value in enumerate(chosen) if not value)
        narrower = [path((*chosen[:i], value, *chosen[i + 1 :])) for i in free for value in VALUES]
        lists[path(chosen)] = [*fits[:shown], *narrower]
        listed.update(fits[:shown])
    return lists, listed


def one_script(rng, on_a_page=300, form="/index.php?page=ad&id={}"):
    """Of 300 ads, four late ones have an item."""
    ads = [form.format(number) for number in range(300)]
    lists = {"/index.php": ["/index.php?page=offer", "/index.php?page=list&from=0"]}
    for first in range(0, 300, on_a_page):
        after = f"/index.php?page=list&from={first + on_a_page}"
        lists[f"/index.php?page=list&from={first}"] = [*ads[first : first + on_a_page], after]
    if on_a_page == 300:
        lists["/index.php"] += ads
    return lists, {"/index.php?page=offer", *rng.sample(ads[100:200], 4)}


def crawled(crawl, order, start, lists, items):
    def site(url):
        path = url.removeprefix(EX)
        return f"<h2>Item {path[::-1]}</h2>" if path in items else links(*lists.get(path, ()))

    result = crawl(Scraper, site, PRUNE | order, start_urls=[EX + start])
    assert set(result.pages) == items
    return len(result.asked) - len(items)


@pytest.mark.parametrize("form", ["{}-{}", "{}/{}"])
def test_filters_in_the_path(crawl, order, form):
    assert crawled(crawl, order, "/shoes", *shop_with_filters(random.Random(0), form)) < 150


@pytest.mark.slow
def test_filters_in_the_path_of_lists_that_are_cut_off(crawl, order):
    lists, items = shop_with_filters(random.Random(0), shown=5)
    assert len(items) == 60 and crawled(crawl, order, "/shoes", lists, items)


@pytest.mark.parametrize("on_a_page", [300, 10])
def test_site_that_is_one_script(crawl, order, on_a_page):
    assert crawled(crawl, order, "/index.php", *one_script(random.Random(0), on_a_page))


@pytest.mark.parametrize("has_items", [True, False], ids=["articles", "categories"])
def test_id_that_is_added_to_the_url_of_a_page(crawl, order, has_items):
    pages = [f"/?p=a{number}" for number in range(40)]
    below = {page: [f"{page}&c={page[5:]}0{number}" for number in range(4)] for page in pages}
    items = set(pages) if has_items else {"/a", below["/?p=a20"][1]}

    def site(url):
        path = url.removeprefix(EX)
        title = f"<h2>Item {path[::-1]}</h2>" * (path in items)
        return title + links(*(["/a", *pages] if path == "/" else below.get(path, ())))

    result = crawl(Scraper, site, PRUNE | order)
    assert set(result.pages) == items and (len(result.asked) < 120 or not has_items)


def test_long_list_goes_on_while_it_leads_to_pages(crawl, order):
    lists = {f"/?do=list&p={n}": [f"/?do=ad&id={n}", f"/?do=list&p={n + 1}"] for n in range(230)}
    lists["/"] = ["/a", "/?do=list&p=0"]
    assert crawled(crawl, order, "/", lists, {"/a", "/?do=ad&id=220"})


def test_id_of_a_page_without_an_item_may_lead_on_to_one(crawl, order):
    lists = {f"/company/{number}": [f"/?jobs={number}"] for number in range(120)}
    assert crawled(crawl, order, "/", lists | {"/": ["/a", *lists]}, {"/a", "/?jobs=60"})


@pytest.mark.parametrize("word", ["page", "strona"])
def test_paging_in_the_path_is_no_filter(crawl, order, word):
    firsts = ["/news", *(f"/news/{name}" for name in "abcdefghijkl")]
    lists = {first: [f"{first}/{word}/2"] for first in firsts}
    lists |= {f"{f}/{word}/{n}": [f"{f}/{word}/{n + 1}"] for f in firsts for n in range(2, 9)}
    lists["/news"] += ["/a", *firsts, *(f"/news/{word}/{n}" for n in range(2, 10))]
    lists[f"/news/f/{word}/8"] = ["/story"]
    assert crawled(crawl, order, "/news", lists, {"/a", "/story"})


def test_never_prune_spares_filters_in_the_path(crawl, order):
    lists, _ = shop_with_filters(random.Random(0))

    def site(url):
        return f"<h2>Item {url[::-1]}</h2>" if "-p/" in url else links(*lists[url[len(EX) :]])

    spared = flags("example.com", never_prune=["lace-red"])
    result = crawl(Scraper, site, PRUNE | order | spared, start_urls=[f"{EX}/shoes"])
    assert "/shoes/colour-red/lace-red" in result.paths and len(result.paths) < 700


def test_days_of_a_calendar_are_no_filters(crawl, order):
    months = [f"/2020/{month:02}" for month in range(1, 13)]
    lists = {month: [f"{month}/{day:02}" for day in range(1, 13)] for month in months}
    assert crawled(crawl, order, "/", lists | {"/": ["/a", *months]}, {"/a", "/2020/06/07"})


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 9))]
)
def test_random_shapes_lose_no_item_of_a_full_crawl(crawl, order, seed):
    rng = random.Random(seed)
    shown, form = rng.choice([3, 5, 20, 60]), rng.choice(["{}-{}", "{}/{}", "{}:{}"])
    lists, items = shop_with_filters(rng, form, shown)
    form = rng.choice(["/index.php?page=ad&id={}", "/index.php?ad={}", "/index.php?q=ads/x{}"])
    more, ads = one_script(rng, rng.choice([300, 30, 5]), form)
    lists |= more | {"/": ["/shoes", "/index.php"]}
    lists = {path: rng.sample(own, len(own)) for path, own in lists.items()}
    fetches = crawled(crawl, order, "/", lists, items | ads)
    # Where lists are cut off, filters lead to items, and all of them may be needed, once each.
    others = {*lists, *chain(*lists.values())} - items - ads
    assert fetches <= (600 if shown == 60 else len(others))


@pytest.mark.parametrize(
    "menu",
    [
        "about/ news/ help/",
        "a/ b/ c/ d/ e/ f/ g/ h/ i/ j/",
        "a/x.html b/x.html c/x.html imprint",
        "about/ news/ help/ ?lang=de /real/0?next=PATH",
    ],
)
def test_site_that_answers_every_path_with_one_page(crawl, order, menu):
    real = [f"/real/{number}" for number in range(20)]

    def site(url):
        path = urlsplit(url).path
        if path in real:
            return f"<h1>{path[::-1]}</h1>" + links(*real[real.index(path) + 1 :][:1])
        return "<h1>Welcome</h1>" + links(
            *menu.replace("PATH", urlsplit(url).path).split(), real[0]
        )

    settings = order | {"LINKNORM_LEARN": True, "CLOSESPIDER_PAGECOUNT": 500}
    result = crawl(Follower, site, settings)
    assert result.stats["finish_reason"] == "finished" and set(real) <= set(result.pages)
    assert any("answer any path with the same page" in line for line in result.logged("WARNING"))


def test_folders_that_look_alike_for_three_levels_are_no_trap(crawl, order):
    def site(url):
        return links("a/", "b/", "c/", "d/") if url.count("/") < 6 else f"<p>{url[::-1]}"

    result = crawl(Follower, site, order | {"LINKNORM_LEARN": True})
    assert len(result.pages) == 1 + 4 + 16 + 64


def test_folders_that_look_alike_and_hold_different_files_are_no_trap(crawl, order):
    def site(url):
        if not url.endswith("/"):
            return f"<p>{sha1(url.encode()).hexdigest()}"
        return links("readme", *["a/", "b/"] * (url.count("/") < 9))

    assert len(crawl(Follower, site, order | {"LINKNORM_LEARN": True}).pages) == 2 * 127


def test_trap_does_not_end_folders_of_the_same_names_elsewhere(crawl, order):
    def site(url):
        if url == f"{EX}/":
            return links("/x/", "/docs/")
        is_a_leaf = "/docs/" in url and url.count("/") == 7
        return f"<p>{sha1(url.encode()).hexdigest()}" if is_a_leaf else links("a/", "b/", "c/")

    pages = crawl(Follower, site, order | {"LINKNORM_LEARN": True}).pages
    assert sum("/docs/" in page for page in pages) == 1 + 3 + 9 + 27
