import random
from base64 import b64encode
from itertools import count
from string import ascii_lowercase
from urllib.parse import urlsplit
from zlib import crc32

import pytest

from scrapy_linknorm.advice.evidence import sites
from scrapy_linknorm.advice.pages.fetch import End, Fetch
from scrapy_linknorm.core.urls.domains import NO_DOMAINS, Domains

from ..support.crawling import EX, flags
from ..support.dust import LOOK_ALIKES, WORDS
from ..support.server import HANG_UP, NOT_FOUND, Reply, links, redirect
from ..support.sites import PAGES, article, both, site_with, with_refs


def test_format_1_and_the_table_in_the_log(advise):
    result = advise(site_with(with_refs()), {"CONCURRENT_REQUESTS": 1})
    assert (list(result.advice), result.advice["format"]) == (
        ["format", "domains", "evidence", "cut_short"],
        1,
    )
    assert result.domains == {"example.com": {"strip_params": ["ref"]}}
    examples = result.rows["ref"].pop("examples_for")
    assert [max(pair)[:-1] for pair in examples] == [f"{min(pair)}?ref=" for pair in examples] != []
    assert result.rows["ref"] == {
        "host": "example.com",
        "flag": "strip_params",
        "param": "ref",
        "verdict": "advised",
        "pairs_for": 6,
        "pairs_against": 0,
        "pairs_unclear": 0,
        "pairs_with_one_canonical": 0,
        "distinct_pages": 6,
        "fetches_saved": 6,
        "examples_against": [],
        "rule": {"strip_params": ["ref"]},
        "difference": None,
        "missing": None,
        "not_covered": "other values than 'a', 'b'; pages that this crawl did not fetch",
    }
    assert "example.com strip_params 'ref' advised 6 0 6" in " ".join(
        result.logged("INFO")[-1].split()
    )
    assert result.paths == sorted(["/", *with_refs()])
    assert "for strip_params 'ref' does not cover other values" in result.logged("INFO")[-1]


def test_redirects_are_evidence(advise):
    site = site_with(both("/"), lambda url: redirect(url[:-1]) if url[-1] == "/" else article(url))
    assert advise(site).domains == {"example.com": {"strip_trailing_slash": True}}


def test_www_and_scheme(advise):
    hrefs = [
        origin + p
        for origin in (EX, "http://example.com", "https://www.example.com")
        for p in PAGES
    ]
    domains = Domains({"advice": advise(site_with(hrefs)).domains})
    for host in ("example.com", "www.example.com"):
        assert domains.for_host(host).ignore_www and domains.for_host(host).ignore_scheme
    assert not domains.for_host("other.example").ignore_www


def test_few_pages_are_not_enough(advise):
    result = advise(site_with([f"{page}?ref={n}" for page in PAGES[:2] for n in range(10)]))
    assert (result.domains, result.rows["ref"]["verdict"]) == ({}, "not enough evidence")


@pytest.mark.parametrize("odd_one", ["<h1>Another page</h1>", NOT_FOUND, redirect("/linen")])
def test_one_counter_example_rules_a_flag_out(advise, odd_one):
    result = advise(
        site_with(both("/"), lambda url: odd_one if url == f"{EX}/oak/" else article(url))
    )
    row = result.rows["strip_trailing_slash"]
    assert (result.domains, row["verdict"]) == ({}, "ruled out")
    assert sorted(row["examples_against"][0]) == [f"{EX}/oak", f"{EX}/oak/"]


@pytest.mark.parametrize("failure", [Reply("Slow down", 429), HANG_UP])
def test_passing_failure_is_no_counter_example(advise, failure):
    site = site_with(both("/"), lambda url: failure if url == f"{EX}/oak/" else article(url))
    assert advise(site, errors=True).rows["strip_trailing_slash"]["verdict"] == "advised"


@pytest.mark.parametrize("kind", [*LOOK_ALIKES, "redirect"])
def test_look_alikes_are_no_evidence(advise, kind):
    def wall(url):
        if kind == "redirect":
            return "<h1>Welcome</h1>" if "gate" in url else redirect("/gate")
        status, body = LOOK_ALIKES[kind]
        return Reply(f"<title>{url}</title>{body}<p>You asked for {url}", status)

    assert advise(site_with(both("?id=1"), wall)).domains == {}


@pytest.mark.parametrize(
    "noise",
    [
        lambda rng: b64encode(rng.randbytes(18)).decode(),
        lambda rng: "Code " + "".join(rng.choices(ascii_lowercase, k=16)),
        lambda rng: f"{rng.randrange(10**6)} shoppers here now",
        lambda rng: f"{' '.join(WORDS * 8)} 2026-01-01 10:00:{rng.random():.6f}",
    ],
)
def test_noise_that_tracking_labels_have_shown_is_tolerated(advise, noise):
    rng = random.Random(0)
    hrefs = [*with_refs(), *both("?gclid=1")]
    result = advise(site_with(hrefs, lambda url: f"{article(url)}<p>{noise(rng)}"))
    assert result.domains["example.com"] == {"strip_params": ["ref"], "strip_tracking_params": True}


def test_number_that_follows_a_parameter_is_content(advise):
    def page(url):
        return f"{article(url)}<p>Weighs {crc32(url.partition('?gclid')[0].encode()) % 9999} grams"

    result = advise(site_with([*both("?size=2"), *both("?gclid=1")], page))
    assert result.domains["example.com"] == {"strip_tracking_params": True}


def test_canonical_link_proves_nothing(advise):
    def listing(url):
        head = f'<link rel="canonical" href="{urlsplit(url).path}">{article(url)}'
        return head + "".join(f"<li>{word}" for word in sorted(WORDS, reverse="sort" in url))

    assert advise(site_with(both("?sort=z"), listing)).rows["sort"]["verdict"] == "ruled out"


def test_subdomain_that_differs_is_exempted(advise):
    def page(url):
        return article(url) + "<p>Index" * (url.startswith("https://docs.") and url[-1] == "/")

    result = advise(site_with(both("/"), page), start_urls=[EX, "https://docs.example.com"])
    assert result.domains == {
        "example.com": {"strip_trailing_slash": True},
        "docs.example.com": {"strip_trailing_slash": False},
    }


def test_probes_test_what_the_crawl_did_not_meet(advise):
    site = site_with(with_refs()[len(PAGES) :])
    unaided = advise(site)
    assert (unaided.domains, len(unaided.asked)) == ({}, 7)
    result = advise(site, {"LINKNORM_ADVICE_PROBES": "10"})
    assert result.domains["example.com"]["strip_params"] == ["ref"]
    assert len(result.asked) == 7 + result.stats["linknorm/advice/probes"] == 17
    assert result.pages == unaided.pages


def test_probes_obey_robots_and_stay_on_site(advise):
    def page(url):
        if url.endswith("robots.txt"):
            return Reply("User-agent: *\nDisallow: /oak/", content_type="text/plain")
        return redirect("https://other.example/") if url[-1] == "/" else article(url)

    settings = {"LINKNORM_ADVICE_PROBES": 20, "ROBOTSTXT_OBEY": True}
    result = advise(site_with(PAGES[:2], page), settings)
    assert result.paths == ["/", "/linen", "/linen/", "/oak", "/robots.txt"]


def test_evidence_outlives_the_bound_on_fetchs(advise, monkeypatch):
    monkeypatch.setattr(sites, "MAX_FETCHES_PER_SITE", 20)
    hrefs = [f"/{a}-{b}{end}" for a in WORDS[:5] for b in WORDS for end in ("", "/", "?v=2")]
    site = site_with(hrefs, lambda url: article(url) + "<p>Second" * ("?" in url))
    result = advise(site, {"CONCURRENT_REQUESTS": 2})
    assert result.domains == {"example.com": {"strip_trailing_slash": True}}


def test_memory_is_bounded_on_a_broad_crawl(monkeypatch):
    monkeypatch.setattr(sites, "MAX_SITES", 50)
    monkeypatch.setattr(sites, "MAX_FETCHES", 200)
    monkeypatch.setattr(sites, "MAX_FETCHES_PER_SITE", 40)
    watched, names = sites.Sites(NO_DOMAINS, lambda site, fetch: None), count()
    for number in range(3000):
        host = f"h{number if number % 2 else 0}.example"
        for url in (f"http://{host}/{number}", f"http://{host}/{number}?p{next(names)}=1"):
            site = watched.begin(fetch := Fetch(url))
            fetch.end = End.MISSING if "?" in url else End.PAGE
            site.weigh(fetch)
    kept = watched.by_name.values()
    assert len(kept) <= 50 and sum(len(site.fetches) for site in kept) <= 200
    assert max(len(site.tallies.by_rule) for site in kept) < 110


@pytest.mark.parametrize(
    ("settings", "is_named"),
    [
        ({}, False),
        (flags(strip_trailing_slash=True), True),
        (flags(strip_trailing_slash=True) | {"LINKNORM_ADVICE_PROBES": 5}, True),
    ],
)
def test_flags_that_were_on_are_named_as_untested(advise, settings, is_named):
    log = "\n".join(advise({f"{EX}/": links("/a", "/a/")}, settings).logged("INFO"))
    assert ("the URLs that they merge: strip_trailing_slash." in log) == is_named
