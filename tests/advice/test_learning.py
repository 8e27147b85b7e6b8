import json
from hashlib import sha1
from urllib.parse import urlsplit

import pytest

from scrapy_linknorm.watch.values import values_of

from ..support.cases import needs_start_up_errors
from ..support.crawling import EX, Follower
from ..support.dust import DustSite
from ..support.server import NOT_FOUND, Reply, links, redirect
from ..support.settings import IN_ORDER, LEARN
from ..support.sites import LOGINS, article, params, site_with
from ..support.spiders import OwnFilter, PoliteFollower

RULE = '"strip_params_at": {"/login": ["next"]}'


def turning_at(number):
    return lambda url: (
        f"<h1>{url[::-1]}</h1>" if int(params(url)["next"][2:]) >= number else article(url)
    )


def test_skips_quietly_and_says_so(crawl, tmp_path):
    class Careful(Follower):
        def request(self, response, href):
            return response.follow(href, errback=lambda failure: [{"page": "failed"}])

    log = tmp_path / "links.jsonl"
    result = crawl(Careful, site_with(LOGINS), LEARN | {"LINKNORM_LINK_LOG": log})
    skipped = result.stats["linknorm/learning/skipped"]
    assert len(result.asked) == 201 - skipped < 40
    assert "failed" not in result.pages
    assert result.stats["linknorm/learning/spot_checks"] > 3
    assert result.stats["linknorm/learning/rules"] == 1
    assert (
        f"skipped {skipped} requests.\n  {skipped} on example.com: {RULE}"
        in result.logged("INFO")[-1]
    )
    last = {line["url"]: line for line in map(json.loads, log.read_text().splitlines())}
    unasked = [line for url, line in last.items() if url not in result.asked]
    assert {(line["outcome"], line["reason"], line["source"]) for line in unasked} == {
        ("skipped", RULE, f"{EX}/")
    }
    assert {last[url]["outcome"] for url in result.asked[1:]} == {"kept"}


def test_is_off_by_default(crawl):
    assert len(crawl(Follower, site_with(LOGINS[:40])).asked) == 41


@pytest.mark.parametrize("number", [100, 199])
def test_one_counter_example_releases_everything(crawl, number):
    result = crawl(Follower, site_with(LOGINS, turning_at(number)), LEARN | IN_ORDER)
    assert result.pages == result.paths == sorted(["/", *LOGINS])
    assert result.stats["linknorm/learning/rules_dropped"] == 1
    assert result.stats["linknorm/learning/released"] > 50
    assert result.stats["linknorm/learning/skipped"] == 0


def test_first_request_in_a_new_section_is_checked(crawl):
    hrefs = [f"/doc/{n}{query}" for n in range(30) for query in ("", "?v=a", "?v=b")]
    hrefs[80:80] = ["/about", "/about?v=b"]
    site = site_with(hrefs, lambda url: article(url) + "<h1>Other</h1>" * ("about?" in url))
    assert "/about?v=b" in crawl(Follower, site, LEARN | IN_ORDER).pages


def test_spelling_is_fetched_if_its_twin_fails(crawl):
    hrefs = [f"/p{n}?ref={ref}" for n in range(40) for ref in "ab"]
    site = site_with(hrefs, lambda url: NOT_FOUND if url.endswith("p35?ref=a") else article(url))
    result = crawl(Follower, site, LEARN | IN_ORDER)
    assert result.stats["linknorm/learning/rules"] == 1
    assert {urlsplit(page).path for page in result.pages} == {"/", *(f"/p{n}" for n in range(40))}


def test_request_that_cannot_be_kept_is_fetched(crawl, tmp_path):
    class Careful(Follower):
        def request(self, response, href):
            return response.follow(href, errback=lambda failure: None)

    result = crawl(Careful, site_with(LOGINS[:40]), LEARN | {"JOBDIR": str(tmp_path)})
    assert len(result.asked) == 41
    assert "cannot be stored" in result.logged("WARNING")[0]


@pytest.mark.parametrize(
    "more",
    [{}, {"LINKNORM_SEEN_STORE": "disk"}, {"DUPEFILTER_CLASS": OwnFilter}],
    ids=["memory", "disk", "own"],
)
@pytest.mark.parametrize(("turn", "learns_on"), [(999, True), (190, True), (999, False)])
@pytest.mark.slow
def test_across_a_pause(crawl, tmp_path, turn, learns_on, more):
    site, job = site_with(LOGINS, turning_at(turn)), LEARN | IN_ORDER | {"JOBDIR": str(tmp_path)}
    job |= more
    first = crawl(Follower, site, job | {"CLOSESPIDER_PAGECOUNT": 17})
    assert first.stats["linknorm/learning/skipped"] > 10
    header, *lines, end = (tmp_path / "linknorm.learned").read_text().splitlines()
    assert (header, end) == ("scrapy-linknorm learned 2", "end")
    fields = "url parent depth callback variant is_plain target item_digest end yields body".split()
    assert {tuple(json.loads(line)) for line in lines} == {tuple(fields)}
    second = crawl(Follower, site, job | {"LINKNORM_LEARN": learns_on})
    if turn == 999 and learns_on:
        assert len(second.asked) < 15
    else:
        assert sorted(first.paths + second.paths) == sorted(["/", *LOGINS])


@needs_start_up_errors
def test_damaged_job_file_stops_the_crawl(crawl, tmp_path):
    (tmp_path / "linknorm.learned").write_text("scrapy-linknorm learned 1\n{")
    with pytest.raises(ValueError, match=r"linknorm\.learned is damaged"):
        crawl(Follower, {}, LEARN | {"JOBDIR": str(tmp_path)})


@pytest.mark.slow
def test_generated_sites_lose_no_page(crawl):
    for seed in range(25):
        site = DustSite(seed)
        plain = crawl(PoliteFollower, site, start_urls=site.start_urls).asked
        learning = crawl(
            PoliteFollower, site, {"LINKNORM_LEARN": True}, start_urls=site.start_urls
        ).asked
        assert site.pages(learning) == site.pages(plain), seed


# One page, /a, and a request for /b that was held.
FORMAT_1 = """\
scrapy-linknorm learned 1
{"url": "https://example.com/a", "end": "page", "parent": null, "depth": 0, "flavor": "", \
"target": null, "extracted": [], "body": {"is_html": true, "encoding": "utf-8", "size": 4, \
"digest": 1, "zlib": "eAGzKbBLBAADIQFM"}}
{"request": "gASVIgAAAAAAAAB9lIwDdXJslIwVaHR0cHM6Ly9leGFtcGxlLmNvbS9ilHMu"}
"""


def test_format_1_is_read(crawl, tmp_path):
    (tmp_path / "linknorm.learned").write_text(FORMAT_1)
    assert crawl(Follower, {}, LEARN | {"JOBDIR": str(tmp_path)}).pages == ["/", "/b"]


def test_request_that_the_fingerprinter_tells_apart_is_not_skipped(crawl):
    class ByLanguage:
        def fingerprint(self, request):
            return sha1(request.url.encode() + request.headers.get("Lang", b"")).digest()

    class Polyglot(Follower):
        def request(self, response, href):
            return response.follow(href, headers={"Lang": "de" if href == LOGINS[45] else "en"})

    settings = LEARN | IN_ORDER | {"REQUEST_FINGERPRINTER_CLASS": ByLanguage}
    result = crawl(Polyglot, site_with(LOGINS[:60]), settings)
    assert LOGINS[45] in result.pages and len(result.pages) < 40


def test_released_requests_reach_a_redis_queue(crawl, store):
    hrefs = LOGINS[:100]
    site = site_with(
        hrefs, lambda url: article(url) + "<h1>Late</h1>" * (len(crawl.server.asked) > 17)
    )
    result = crawl(Follower, site, store.settings | LEARN)
    assert result.stats["linknorm/learning/released"] > 5
    assert result.pages == sorted(["/", *hrefs])


@pytest.mark.parametrize("way", ["item", "request"])
def test_shells_whose_id_the_spider_uses_are_different_pages(crawl, way):
    class Spider(Follower):
        def parse(self, response):
            if number := params(response.url).get("id"):
                return [{"id": number} if way == "item" else response.follow(f"/api/{number}")]
            return super().parse(response)

    hrefs = [f"/app?id={n}" for n in range(100, 140)]
    result = crawl(Spider, site_with(hrefs, lambda url: "<p>Loading"), LEARN)
    assert set(hrefs) <= set(result.paths)


@pytest.mark.parametrize(
    "odd",
    [
        {"cb_kwargs": {"note": 1}},
        {"meta": {"note": 1}},
        {"meta": {"_note": 1}},
        {"meta": {"download_name": 1}},
        {"headers": {"X-Region": "north"}},
        {"cookies": {"region": "north"}},
        {"meta": {"cookiejar": 2}},
        {"dont_filter": True},
        {"method": "POST"},
        {"callback": "other"},
    ],
    ids=str,
)
def test_only_a_plain_request_is_skipped(crawl, odd):
    class Spider(Follower):
        def request(self, response, href):
            own = odd | {"callback": self.other} if "callback" in odd else odd
            return response.follow(href, **own if href == LOGINS[45] else {})

        def parse(self, response, note=None):
            return super().parse(response)

        def other(self, response):
            return super().parse(response)

    assert LOGINS[45] in crawl(Spider, site_with(LOGINS[:60]), LEARN | IN_ORDER).paths


def test_spelling_is_fetched_if_the_callback_of_its_twin_fails(crawl):
    class Brittle(Follower):
        def parse(self, response):
            assert not response.url.endswith("p35?ref=a")
            return super().parse(response)

    hrefs = [f"/p{n}?ref={ref}" for n in range(40) for ref in "ab"]
    assert "/p35?ref=b" in crawl(Brittle, site_with(hrefs), LEARN | IN_ORDER, errors=True).pages


def test_new_value_is_checked_while_few_are_known(crawl):
    hrefs = [f"/p{n}?ref={ref}" for n in range(40) for ref in "ab"]
    hrefs[70:70] = ["/p34?ref=print"]
    site = site_with(hrefs, lambda url: article(url) + "<h1>Print</h1>" * ("print" in url))
    assert "/p34?ref=print" in crawl(Follower, site, LEARN | IN_ORDER).pages


def test_page_that_is_met_nearer_the_start_is_fetched_under_a_depth_limit(crawl):
    pairs = [f"/p{n}?ref={ref}" for n in range(20) for ref in "ab"]
    own = {"/": links(*pairs, "/a", "/x?ref=b", "/z?ref=a", "/z?ref=b"), "/a": links("/x?ref=a")}

    class Spider(Follower):
        def request(self, response, href):
            return response.follow(href, priority={"/x?ref=b": -5, "/z?ref=b": -9}.get(href, 0))

    def site(url):
        return own.get(url.removeprefix(EX)) or article(url) + links("/deep") * ("/x" in url)

    assert "/deep" in crawl(Spider, site, LEARN | IN_ORDER | {"DEPTH_LIMIT": 2}).pages


@pytest.mark.parametrize(("limit", "probes"), [({}, 1), ({"LINKNORM_ADVICE_PROBES": 0}, 0)])
def test_second_fetches_only_if_they_are_allowed(crawl, limit, probes):
    site = site_with(LOGINS[:60], lambda url: f"{article(url)}<p>Visitor {len(crawl.server.asked)}")
    result = crawl(Follower, site, LEARN | limit)
    assert len(result.asked) - len(set(result.asked)) == probes
    assert (len(result.asked) < 50) == bool(probes)


def test_released_request_stays_on_the_site(crawl):
    settings = LEARN | IN_ORDER
    away = redirect("https://other.example/", 302)
    site = site_with(LOGINS[:60], lambda url: away if url.endswith("to59") else article(url))
    result = crawl(Follower, site, settings, allowed_domains=["example.com"])
    assert result.stats["linknorm/learning/released"] > 10
    assert result.paths == sorted(["/", *LOGINS[:60]])


def test_first_page_is_checked_in_a_list_that_counts_from_zero(crawl):
    hrefs = [f"/blog/{n}{query}" for n in range(7) for query in ("", "?page=1")]
    hrefs += ["/shop", "/shop?page=1", "/blog/7", "/blog/7?page=1"]
    site = site_with(hrefs, lambda url: article(url) + "<h1>Second</h1>" * ("shop?" in url))
    assert "/shop?page=1" in crawl(Follower, site, LEARN | IN_ORDER).pages


def test_objects_that_hold_each_other_are_read_once():
    variants = [{"n": n} for n in range(12)]
    for variant in variants:
        variant["siblings"] = list(variants)
    assert len(values_of(variants[0])) < 200


def test_rule_is_dropped_once_its_parameter_is_seen_to_filter_rows(crawl):
    hrefs = [*LOGINS[:30], "/list", "/list?next=none"]
    site = site_with(hrefs, lambda url: article(url) + "<li>A row" * url.endswith("/list"))
    assert crawl(Follower, site, LEARN | IN_ORDER).pages == sorted(["/", *hrefs])


def test_spot_check_counts_although_it_differs_from_its_twin_in_two_parameters(crawl):
    hrefs = [f"/p{n}{query}" for n in range(20) for query in ("", "?a=x", "?a=y", "?b=x", "?b=y")]
    hrefs += ["/other?a=x&b=x", "/other?a=y&b=y"]
    site = site_with(hrefs, lambda url: article(url) + "<h1>Odd</h1>" * ("y&" in url))
    assert crawl(Follower, site, LEARN | IN_ORDER).paths == sorted(["/", *hrefs])


def test_request_is_fetched_whose_twin_has_failed_long_before(crawl):
    hrefs = ["/gone?ref=a", *(f"/p{n}?ref={ref}" for n in range(30) for ref in "ab")]
    hrefs[56:56] = ["/gone?ref=b"]
    site = site_with(hrefs, lambda url: Reply(status=503) if "gone?ref=a" in url else article(url))
    assert "/gone?ref=b" in crawl(Follower, site, LEARN | IN_ORDER).pages
