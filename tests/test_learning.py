import json
from hashlib import sha1
from urllib.parse import urlsplit

import pytest

from scrapy_linknorm.advice import shelf

from .support.cases import needs_start_up_errors
from .support.crawling import EX, Follower
from .support.dust import DustSite
from .support.server import NOT_FOUND, links
from .test_advice import article, site_with
from .test_advice_accuracy import Spider
from .test_advice_rules import params

# Downloads wait for the spider, so that no test depends on how far they get ahead of it.
LEARN = {"LINKNORM_LEARN": True, "CONCURRENT_REQUESTS": 2, "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 1}
IN_ORDER = {
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
    "SCHEDULER_DISK_QUEUE": "scrapy.squeues.PickleFifoDiskQueue",
}
LOGINS = [f"/login?next=to{n}" for n in range(200)]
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


def test_full_shelf_means_fetching(crawl, monkeypatch):
    monkeypatch.setattr(shelf, "MAX_HELD", 10)
    result = crawl(Follower, site_with(LOGINS[:60]), LEARN)
    assert len(result.asked) >= 51
    assert "its limit" in result.logged("WARNING")[0]


@pytest.mark.parametrize(("turn", "learns_on"), [(999, True), (190, True), (999, False)])
def test_across_a_pause(crawl, tmp_path, turn, learns_on):
    site, job = site_with(LOGINS, turning_at(turn)), LEARN | IN_ORDER | {"JOBDIR": str(tmp_path)}
    first = crawl(Follower, site, job | {"CLOSESPIDER_PAGECOUNT": 23})
    assert first.stats["linknorm/learning/skipped"] > 10
    header, *lines, end = (tmp_path / "linknorm.learned").read_text().splitlines()
    assert (header, end) == ("scrapy-linknorm learned 2", "end")
    assert {tuple(json.loads(line)) for line in lines} == {
        ("url", "end", "parent", "depth", "flavor", "target", "extracted", "body"),
        ("request",),
    }
    second = crawl(Follower, site, job | {"LINKNORM_LEARN": learns_on})
    if turn == 999 and learns_on:
        assert len(second.asked) < 12
    else:
        assert sorted(first.paths + second.paths) == sorted(["/", *LOGINS])


@needs_start_up_errors
def test_damaged_job_file_stops_the_crawl(crawl, tmp_path):
    (tmp_path / "linknorm.learned").write_text("scrapy-linknorm learned 1\n{")
    with pytest.raises(ValueError, match=r"linknorm\.learned is damaged"):
        crawl(Follower, {}, LEARN | {"JOBDIR": str(tmp_path)})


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
    assert sum("real" in url for url in result.asked[:-20]) == 8
    if not result.stats.get("linknorm/learning/rules"):
        assert "without end" in result.logged("WARNING")[0]
        assert (
            result.stats["linknorm/endless_spaces"] and result.stats["linknorm/learning/deferred"]
        )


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
        lambda n: f"<p>Event {n * 7}" * (n % 40 == 0),
    ],
    ids=["one row", "numbered rows", "links", "images", "long gaps"],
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


@pytest.mark.slow
def test_generated_sites_lose_no_page(crawl):
    for seed in range(25):
        site = DustSite(seed)
        plain = crawl(Spider, site, start_urls=site.start_urls).asked
        learning = crawl(Spider, site, {"LINKNORM_LEARN": True}, start_urls=site.start_urls).asked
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
    assert FORMAT_1.splitlines()[1] in (tmp_path / "linknorm.learned").read_text().splitlines()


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
        hrefs, lambda url: article(url) + "<h1>Late</h1>" * (len(crawl.server.asked) > 21)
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
