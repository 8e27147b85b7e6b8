"""Each kind of waste and of noise that real applications have, on a small site."""

import random
import time
from collections import Counter
from urllib.parse import urlsplit

import pytest

from scrapy_linknorm.advice.evidence import sites

from ..support.cases import needs_whole_semicolons
from ..support.crawling import EX, Follower, flags
from ..support.dust import WORDS
from ..support.server import Reply, links
from ..support.sites import PAGES, article, both, params, site_with, with_refs

NAMES = [f"{a}-{b}" for a in WORDS[:2] for b in WORDS]


def advised(result):
    return result.domains.get("example.com", {})


def wiki(url):
    """Every page shows its id, and the login form does too."""
    given = params(url)
    frame = f"<header>{links('/w?do=login&id=' + given['id'], '/w?id=' + given['id'])}</header>"
    text = "<h1>Log in</h1><form></form>" if "do" in given else f"<h1>On {given['id'][::-1]}</h1>"
    return f"{frame}<main><span>{given['id']}.txt</span>{text}</main>"


def test_parameter_that_is_noise_beside_another(advise):
    result = advise(site_with([f"/w?id={name}" for name in NAMES], wiki))
    assert advised(result) == {"strip_params_at": {"/w?do=login": ["id"]}}
    assert result.rows["id"]["verdict"] == "ruled out"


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
            {"split_on_semicolon": True, "strip_default_params": ["h=HEAD"]},
            marks=needs_whole_semicolons,
        ),
    ],
)
def test_defaults_repeats_and_semicolons(advise, queries, rules):
    def page(url):
        given = {"page": "1", "do": "", "f": ""} | params(url)
        return f"{article(url)}<h1>{[v for name, v in given.items() if name not in 'ph']}</h1>"

    assert advised(advise(site_with([p + q for p in PAGES for q in queries], page))) == rules


def test_path_prefixes(advise):
    def page(url):
        number = url.rpartition("/")[2]
        crumbs = f"<nav><a href=/>{urlsplit(url).path.split('/')[1]}</a></nav>"
        return f'<link rel="canonical" href="/item/{number}">{crumbs}<h1>Product {number}</h1>'

    hrefs = [f"{prefix}/item/{n}" for prefix in ("", "/sale", "/new") for n in range(10)]
    prefixes = advised(advise(site_with(hrefs, page)))["replace_path_prefixes"]
    assert prefixes == {"/new/item/": "/item/", "/sale/item/": "/item/"}


def teasers(rng):
    return lambda url: (
        article(url) + f'<ul class="box"><li>{rng.random():.5f} {rng.random():.5f}</ul>'
    )


def test_second_fetch_shows_what_is_noise(advise):
    site = site_with(with_refs(), teasers(random.Random(0)))
    unaided = advise(site)
    assert (advised(unaided), unaided.rows["ref"]["verdict"]) == ({}, "not enough evidence")
    assert "'ref' still needs a second fetch" in unaided.logged("INFO")[-1]
    result = advise(site, {"LINKNORM_ADVICE_PROBES": 1})
    assert advised(result) == {"strip_params": ["ref"]}
    assert len(result.asked) == len(set(result.asked)) + 1


@pytest.mark.parametrize("probes", [1, 2, 8])
def test_true_flag_is_never_called_harmful_over_noise(advise, probes):
    site = site_with(with_refs(), teasers(random.Random(0)))
    result = advise(site, flags(strip_params=["ref"]) | {"LINKNORM_ADVICE_PROBES": probes})
    assert not result.logged("WARNING")
    assert result.domains["*"] == {"strip_params": ["ref"]}
    assert "strip_params" not in advised(result)


def test_different_items_are_different_pages(advise):
    class Scraper(Follower):
        def parse(self, response):
            yield {
                "url": response.url,
                "at": time.time(),
                "stock": response.css("p::attr(title)").get(),
            }
            yield from super().parse(response)

    site = site_with(
        [*both("?size=L"), *with_refs()], lambda u: f"<p title=in-{'size' in u}>{article(u)}"
    )
    assert advised(advise(site))["strip_default_params"] == ["size=L"]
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
    assert "cut short" in "".join(result.logged("INFO"))
    assert "still needs a second fetch" in (log := result.logged("INFO")[-1])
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


def tracker(shown):
    """Six projects, whose lists have the rows that *shown* picks for the parameters."""

    def page(url):
        rows = [f"{urlsplit(url).path}-{n}" for n in range(3)]
        return "<h1>Issues</h1>" + "".join(f"<li>{row}" for row in shown(rows, params(url)))

    return page


@pytest.mark.parametrize(
    "hrefs",
    [
        both("?status_id=1"),
        [*both("?status=open"), "/oak?status=closed"],
        [*both("?sort=name"), "/oak?sort=closed"],
        [*PAGES, *(f"{page}?category_id={n}" for n, page in enumerate(PAGES))],
        [f"/empty?status={n}" for n in NAMES] + ["/oak", "/oak?status=closed"],
    ],
    ids=["one number", "a filter", "an order", "a number for each page", "an empty list"],
)
def test_rule_that_holds_by_coincidence_is_not_advised(advise, hrefs):
    page = tracker(lambda rows, given: rows[1:] if "closed" in given.values() else rows)
    assert advised(advise(site_with(hrefs, page))) == {}


def test_one_value_speaks_for_itself_alone(advise):
    result = advise(site_with(both("?from=feed")))
    assert advised(result) == {"strip_default_params": ["from=feed"]}
    assert result.rows["from"]["missing"] == "pairs with a second value"


def test_advice_names_a_kind_of_url_that_it_did_not_try(advise):
    result = advise(site_with([*with_refs(), "/shop/hats/1?ref=a"]))
    assert f"URLs like '{EX}/shop/hats/1?ref=a'" in result.rows["ref"]["not_covered"]


def test_many_ids_with_one_answer_are_no_rule(advise):
    site = site_with([f"/p?id={n}" for n in range(30)], lambda url: "<h1>No such product</h1>")
    assert advised(advise(site)) == {}


def test_failures_can_outweigh_pairs(advise):
    hrefs = [*with_refs(), *(f"{page}?ref=slow" for page in PAGES)]
    site = site_with(hrefs, lambda url: Reply(status=429) if "slow" in url else article(url))
    assert "for each one that failed" in advise(site).rows["ref"]["missing"]


def test_rule_is_tried_on_pages_that_made_no_pair(advise):
    # These two differ in two parameters, so that neither is blamed by itself.
    hrefs = [*with_refs(), *both("?gclid=1"), "/x?ref=a&gclid=1", "/x?ref=b&gclid=2"]
    site = site_with(hrefs, lambda url: article(url) + "<h1>Other</h1>" * ("gclid=2" in url))
    assert advised(advise(site)) == {"strip_tracking_params": True}


def test_rule_for_one_page_must_not_strand_the_links_that_take_its_value_along(advise):
    def page(url):
        if "/view" in url:
            return "<h1>Viewer</h1>" + links(f"/file?name={params(url)['name']}")
        return f"<h1>{url[::-1]}</h1>"

    assert advised(advise(site_with([f"/view?name={name}" for name in NAMES], page))) == {}


def test_text_that_goes_by_a_tracking_label_is_no_noise(advise):
    site = site_with(both("?gclid=1"), lambda url: f"{article(url)}<p>Get {5 * ('?' in url)}% off")
    assert advised(advise(site)) == {}


def test_page_that_changes_wholly_teaches_no_noise(advise):
    rng = random.Random(0)
    asked = set()

    def page(url):
        is_again = url in asked
        asked.add(url)
        rows = [rng.random() if is_again else n + ("?" in url and not n) for n in range(20)]
        return article(url) + "".join(f"<li>{row}" for row in rows)

    assert advised(advise(site_with(with_refs(), page), {"LINKNORM_ADVICE_PROBES": 2})) == {}


@pytest.mark.parametrize("probes", [0, 5])
def test_view_counter_is_settled_by_a_second_fetch_or_asks_for_one(advise, probes):
    views = Counter()

    def page(url):
        views[path := urlsplit(url).path] += 1
        return f"{article(url)}<p>Viewed {views[path] if path in PAGES else 0} times"

    result = advise(
        site_with(both("?page=1", [*PAGES, *NAMES]), page), {"LINKNORM_ADVICE_PROBES": probes}
    )
    if probes:
        assert advised(result)["strip_default_params"] == ["page=1"]
    else:
        assert result.rows["strip_default_params"]["verdict"] == "not enough evidence"
        assert "LINKNORM_ADVICE_PROBES allows" in result.logged("INFO")[-1]


def test_probe_is_sent_as_the_request_that_it_repeats(advise):
    sent = []

    class Listener:
        def process_request(self, request, spider=None):
            meta, headers = request.meta, request.headers
            sent.append((meta.get("proxy"), meta.get("cookiejar"), headers.get("Authorization")))

    class Member(Follower):
        def request(self, response, href):
            meta = {"proxy": self.settings["TEST_SERVER"], "cookiejar": "ann"}
            return response.follow(href, meta=meta, headers={"Authorization": "Bearer 1"})

    settings = {"LINKNORM_ADVICE_PROBES": 4, "DOWNLOADER_MIDDLEWARES": {Listener: 900}}
    result = advise(site_with(with_refs(), teasers(random.Random(0))), settings, Member)
    assert result.stats["linknorm/advice/probes"] == 4
    assert set(sent[1:]) == {(result.crawler.settings["TEST_SERVER"], "ann", b"Bearer 1")}


@pytest.mark.parametrize("way", ["cookie jar", "POST"])
def test_rule_is_not_advised_that_would_merge_other_kinds_of_request(advise, way):
    class Spider(Follower):
        def request(self, response, href):
            own = {"method": "POST"} if way == "POST" else {"meta": {"cookiejar": href}}
            return response.follow(href, **own if "/p/" in href else {})

    result = advise(site_with([*with_refs(), "/p/1?ref=a", "/p/1?ref=b"]), spider=Spider)
    assert "strip_params" not in advised(result) and result.rows["ref"]["verdict"] == "ruled out"


def test_rule_for_a_part_of_the_site_needs_more_pairs(advise):
    def page(url):
        return article(url) + f"<h1>{params(url)}</h1>" * ("/shop" in url)

    hrefs = [*with_refs([f"/forum{path}" for path in PAGES]), "/shop", "/shop?ref=a"]
    assert advised(advise(site_with(hrefs, page))) == {}


def test_one_page_does_not_speak_for_its_folder(advise):
    hrefs = [f"/members/{n % 3}?tab={name}" for n, name in enumerate(NAMES)]
    assert advised(advise(site_with(hrefs, lambda url: "<h1>Please log in</h1>"))) == {}


def test_empty_pages_are_no_evidence(advise):
    site = site_with([f"/app?route={name}" for name in NAMES], lambda url: "<script></script>")
    assert advised(advise(site)) == {}


def test_pair_against_a_narrow_rule_counts_although_its_pages_are_forgotten(advise, monkeypatch):
    monkeypatch.setattr(sites, "MAX_FETCHES_PER_SITE", 8)
    hrefs = ["/in?to=x", "/in?to=y", *(f"/{n}" for n in range(9)), *(f"/in?to={n}" for n in NAMES)]
    site = site_with(hrefs, lambda url: article(url) + "<h1>Other</h1>" * url.endswith("=y"))
    order = {"CONCURRENT_REQUESTS": 1, "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue"}
    assert advised(advise(site, order)) == {}


def test_flag_is_not_blamed_for_a_page_that_is_never_the_same(advise):
    rng = random.Random(0)
    site = site_with(with_refs(), lambda url: f"<h1>Quote {rng.random()}</h1>")
    result = advise(site, flags(strip_params=["ref"]) | {"LINKNORM_ADVICE_PROBES": 8})
    assert not result.logged("WARNING")


def test_probes_stay_with_the_origin_that_was_asked(advise):
    hrefs = [f"http://www.example.com{path}" for path in PAGES]
    result = advise(site_with(hrefs), {"LINKNORM_ADVICE_PROBES": 30})
    assert all(url.startswith("http://www.") for url in result.asked[1:])


def test_spelling_that_robots_txt_forbids_is_against_a_rule(advise):
    def page(url):
        robots = Reply("User-agent: *\nDisallow: /oak?", content_type="text/plain")
        return robots if url.endswith("robots.txt") else article(url)

    result = advise(site_with(with_refs(), page), {"ROBOTSTXT_OBEY": True})
    assert result.rows["ref"]["verdict"] == "ruled out"
