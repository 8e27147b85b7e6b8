"""Each kind of waste and of noise that real applications have, on a small site."""

import random
from html import escape
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from .support.cases import needs_whole_semicolons
from .support.crawling import EX, Follower, flags
from .support.dust import WORDS
from .support.server import Reply, links
from .test_advice import PAGES, article, both, site_with

NAMES = [f"{a}-{b}" for a in WORDS[:2] for b in WORDS]


def params(url):
    return dict(parse_qsl(urlsplit(url).query.replace(";", "&"), keep_blank_values=True))


def advised(result):
    return result.domains.get("example.com", {})


def wiki(url):
    """Every page shows its id, and the login form does too."""
    given = params(url)
    frame = f"<header>{links('/w?do=login&id=' + given['id'])}</header>"
    text = "<h1>Log in</h1><form></form>" if "do" in given else f"<h1>On {given['id'][::-1]}</h1>"
    return f"{frame}<main><span>{given['id']}.txt</span>{text}</main>"


def test_parameter_that_is_noise_beside_another(advise):
    result = advise(site_with([f"/w?id={name}" for name in NAMES], wiki))
    assert advised(result) == {"strip_params_at": {"/w?do=login": ["id"]}}
    assert result.rows["id"]["verdict"] == "ruled out"
    assert "23 fetches, 1 page: 'example.com/w?do&id'" in result.logged("INFO")[-1]


def test_value_that_only_one_page_shows_is_content(advise):
    site = site_with(
        [f"/shirt?color={n}" for n in NAMES], lambda u: f"<h1>Shirt</h1>In {params(u)['color']}"
    )
    assert advised(advise(site)) == {}


def test_parameter_that_is_noise_under_a_path(advise):
    def page(url):
        return article(url) + f"<h1>{params(url)}</h1>" * ("/shop/" in url)

    hrefs = [
        f"/{part}{p}{q}" for part in ("forum", "shop") for p in PAGES for q in ("", "?v=a", "?v=b")
    ]
    assert advised(advise(site_with(hrefs, page))) == {"strip_params_at": {"/forum/*": ["v"]}}


@pytest.mark.parametrize(
    ("queries", "rules"),
    [
        (["", "?page=1", "?page=2"], {"strip_default_params": ["page=1"]}),
        (["", "?page=1"], {"strip_default_params": ["page=1"]}),
        (["", "?do=", "?do=edit"], {"strip_default_params": ["do="]}),
        (["", "?f=a", "?f=a&f=a"], {"collapse_repeated_params": True}),
        pytest.param(
            ["?p=x", "?p=x;h=HEAD"],
            {"split_on_semicolon": True, "strip_params": ["h"]},
            marks=needs_whole_semicolons,
        ),
        (
            ["", "?by=name&way=up", "?by=size&way=up", "?by=name&way=down"],
            {"strip_default_params": ["by=name&way=up"]},
        ),
    ],
)
def test_defaults_repeats_and_semicolons(advise, queries, rules):
    def page(url):
        given = {"page": "1", "do": "", "f": "", "by": "name", "way": "up"} | params(url)
        return f"{article(url)}<h1>{[v for name, v in given.items() if name not in 'ph']}</h1>"

    assert advised(advise(site_with([p + q for p in PAGES for q in queries], page))) == rules


def test_path_prefixes(advise):
    def page(url):
        number = url.rpartition("/")[2]
        crumbs = f"<nav>{urlsplit(url).path.split('/')[1]}</nav>"
        return f'<link rel="canonical" href="/item/{number}">{crumbs}<h1>Product {number}</h1>'

    hrefs = [f"{prefix}/item/{n}" for prefix in ("", "/sale", "/new") for n in range(10)]
    prefixes = advised(advise(site_with(hrefs, page)))["replace_path_prefixes"]
    assert prefixes == {"/new/item/": "/item/", "/sale/item/": "/item/"}


@pytest.mark.parametrize("has_canonical", [True, False])
def test_canonical_supports_another_heading_on_a_reply_form(advise, has_canonical):
    def page(url):
        head = f'<link rel="canonical" href="{urlsplit(url).path}">' * has_canonical
        return f"{head}{article(url)}<h3>Reply{' to Ann' * ('?' in url)}</h3><form></form>"

    hrefs = [*both("?replytocom=7"), *both("?replytocom=8")]
    assert bool(advised(advise(site_with(hrefs, page)))) is has_canonical


@pytest.mark.parametrize(
    "noise",
    [
        lambda rng, url: f'<img src="/beacon?{rng.random()}" width="1">',
        lambda rng, url: f"<aside>Seen lately: {rng.sample(WORDS, 3)}</aside>",
        lambda rng, url: f'<div class="breadcrumbs">{rng.choice(WORDS)}</div>',
        lambda rng, url: f'<a rel=x href="https://sso.example/in?to={quote(url, safe="")}">In</a>',
        lambda rng, url: f"<p>Erstellt um 10:{rng.randint(10, 59)}:{rng.randint(10, 59)}",
        lambda rng, url: f"<p>Printed from {escape(url)}",
    ],
    ids=["beacon", "sidebar", "breadcrumb", "return link", "clock", "own URL"],
)
def test_noise_that_needs_no_second_fetch(advise, noise):
    rng = random.Random(0)
    site = site_with(
        both("?ref=a"), lambda url: article(url) + noise(rng, url) if EX in url else ""
    )
    assert advised(advise(site)) == {"strip_params": ["ref"]}


def teasers(rng):
    return lambda url: (
        article(url) + f'<ul class="box"><li>{rng.random():.5f} {rng.random():.5f}</ul>'
    )


def test_second_fetch_shows_what_is_noise(advise):
    site = site_with(both("?ref=a"), teasers(random.Random(0)))
    unaided = advise(site)
    assert (advised(unaided), unaided.rows["ref"]["verdict"]) == ({}, "not enough evidence")
    assert "'ref' still needs a second fetch" in unaided.logged("INFO")[-1]
    result = advise(site, {"LINKNORM_ADVICE_PROBES": 1})
    assert advised(result) == {"strip_params": ["ref"]}
    assert len(result.asked) == len(set(result.asked)) + 1


@pytest.mark.parametrize("probes", [1, 2, 8])
def test_true_flag_is_never_called_harmful_over_noise(advise, probes):
    site = site_with(both("?ref=a"), teasers(random.Random(0)))
    result = advise(site, flags(strip_params=["ref"]) | {"LINKNORM_ADVICE_PROBES": probes})
    assert not result.logged("WARNING")
    assert result.domains["*"] == {"strip_params": ["ref"]}
    assert "strip_params" not in advised(result)


def test_different_items_are_different_pages(advise):
    class Scraper(Follower):
        def parse(self, response):
            yield {
                "url": response.url,
                "at": random.random(),
                "stock": response.css("p::attr(title)").get(),
            }
            yield from super().parse(response)

    site = site_with(
        [*both("?size=L"), *both("?ref=a")], lambda u: f"<p title=in-{'size' in u}>{article(u)}"
    )
    assert advised(advise(site)) == {"strip_params": ["ref", "size"]}
    result = advise(site, spider=Scraper)
    assert advised(result) == {"strip_params": ["ref"]}
    assert result.rows["size"]["difference"]["kind"] == "item"


def test_spelling_whose_links_alone_lead_to_a_page_is_kept(advise):
    def page(url):
        path, order = urlsplit(url).path, params(url).get("by", "name")
        toggle = links(f"{path}?by=cost-down") * (order == "cost")
        return f"<nav>{toggle}</nav>{article(url)}" + "<h1>Dearest first</h1>" * ("down" in order)

    assert advised(advise(site_with(both("?by=cost"), page))) == {}


def test_first_difference_and_early_end_are_told(advise):
    site = site_with(both("?v=a"), lambda url: f"{article(url)}<p>€{len(url) % 7}\x1b[2J")
    result = advise(site, {"DEPTH_LIMIT": 1})
    assert result.advice["cut_short"] == "DEPTH_LIMIT"
    assert "cut short" in result.logged("INFO")[-2]
    assert "is ruled out: " in (log := result.logged("INFO")[-1])
    assert "differ in the text: '€" in log
    assert "\x1b" not in log


@pytest.mark.parametrize(
    "reply",
    [
        Reply("<h1>Title<h1>" * 10_000),
        Reply("<div>" * 9_000 + "deep"),
        Reply(
            '{"' + "k" * 100_000 + '": [' + "1," * 15_000 + "1]}", content_type="application/json"
        ),
        Reply("[" * 100_000, content_type="application/json"),
        Reply(b"\xff\x00" * 2_000_000, content_type="application/pdf"),
        Reply("<a href='http://[bad'>x</a><a href='//h:0?%ff=%fe;%'>y</a><!-- -->"),
    ],
    ids=["headings", "nesting", "long key", "brackets", "binary", "bad links"],
)
def test_odd_bodies_are_compared_without_an_error(advise, reply):
    class Once(Follower):
        def parse(self, response):
            return super().parse(response) if response.url == f"{EX}/" else None

    result = advise(site_with(["/a", "/a?x=%ff"], lambda url: reply), spider=Once)
    assert result.rows["x"]["pairs_against"] == 0


@pytest.mark.parametrize(
    ("part", "is_noise"),
    [
        (lambda v: f'<script type="application/json">{{"query": {{"v": "{v}"}}}}</script>', True),
        (lambda v: f'<script type="application/json">{{"size": {len(v)}}}</script>', False),
        (lambda v: f"<aside>${len(v)}</aside>", False),
        (lambda v: f'<meta itemprop="sku" content="{len(v)}">', False),
        (lambda v: links(*sorted(["//x.example/1", "//x.example/2"], reverse=not v)), False),
        (lambda v: "".join(f"<td>0{n}:0{len(v)}:00" for n in range(5)), False),
    ],
    ids=["own query", "data", "price in a sidebar", "microdata", "order of links", "timetable"],
)
def test_small_differences(advise, part, is_noise):
    site = site_with(
        both("?v=a"), lambda u: article(u) + part(params(u).get("v", "")) if EX in u else ""
    )
    assert bool(advised(advise(site))) is is_noise
