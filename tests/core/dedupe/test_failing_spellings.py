"""A request that a flag skips is held until another spelling has brought its page."""

import json

import pytest
from scrapy import Request

from scrapy_linknorm import signals
from scrapy_linknorm.core.dedupe.rule import MAX_SPELLINGS_WITH_PARAMS

from ...support.crawling import EX, PLAIN, Follower, Start, once
from ...support.server import HANG_UP, NOT_FOUND, Reply, links, redirect
from ...support.spellings import FLAGS, Shuffler, failing_site, reached, two_workers

ON_SITE = {"allowed_domains": ["example.com"]}
ROBOTS = {f"{EX}/robots.txt": Reply("User-agent: *\nDisallow: /*?utm_", content_type="text/plain")}
ONE_BY_ONE = {"CONCURRENT_REQUESTS": 1}


@pytest.mark.parametrize(
    "failure",
    [
        NOT_FOUND,
        Reply(status=503),
        HANG_UP,
        redirect("https://other.example/"),
        redirect("/login", 302),
        redirect("/", 302),
        redirect("/gone"),
        redirect("/guide"),
        '<meta http-equiv="refresh" content="0;url=/login">',
    ],
)
def test_next_spelling_is_tried_with_its_own_callback_meta_and_priority(crawl, failure):
    def second(response):
        yield {"got": (response.url, response.meta["note"], response.request.priority)}

    def parse(response):
        yield response.follow("/guide", lambda response: None)
        yield response.follow("/guide/", second, meta={"note": 1}, priority=7)

    site = {f"{EX}/guide": failure, f"{EX}/gone": NOT_FOUND}
    result = crawl(once(parse), site, FLAGS | {"RETRY_ENABLED": True}, errors=True, **ON_SITE)
    assert result.items == [{"got": (f"{EX}/guide/", 1, 7)}]
    assert result.stats["linknorm/held"] == result.stats["linknorm/released"] == 1


@pytest.mark.parametrize("failure", [NOT_FOUND, HANG_UP])
def test_next_spelling_does_not_wait_for_the_end_of_the_crawl(crawl, failure):
    def parse(response):
        yield from response.follow_all(["/a", "/a/"], priority=1)
        yield from response.follow_all(f"/{number}" for number in range(20))

    result = crawl(once(parse), {f"{EX}/a": failure}, FLAGS | ONE_BY_ONE, errors=True)
    assert result.asked.index(f"{EX}/a/") < 15


def test_plain_url_is_tried_however_many_that_robots_txt_forbids_came_first(crawl):
    site = ROBOTS | {f"{EX}/": links(*(f"/a?utm_source={n}" for n in range(100)), "/a")}
    result = crawl(Follower, site, FLAGS | {"ROBOTSTXT_OBEY": True})
    assert result.pages == ["/", "/a"]


def test_limit_on_spellings_is_warned_of(crawl):
    page = links(*(f"/a?gclid={number}" for number in range(100)))
    result = crawl(Follower, lambda url: page if url == f"{EX}/" else NOT_FOUND, FLAGS)
    assert len(result.asked) == 1 + MAX_SPELLINGS_WITH_PARAMS
    (warning,) = result.logged("WARNING")
    assert "16 spellings" in warning and result.stats["linknorm/spelling_limit_reached"] == 1


def test_stats_signals_and_link_log_tell_what_became_of_each(crawl, tmp_path):
    heard = []

    class Spider(Follower):
        async def start(self):
            self.hooks = {
                name: lambda request, name=name: heard.append((name, request.url[len(EX) :]))
                for name in ("held", "released", "merged")
            }
            for name, hook in self.hooks.items():
                self.crawler.signals.connect(hook, getattr(signals, f"link_{name}"))
            yield Request(f"{EX}/")

    site = {f"{EX}/": links("/a", "/a/", "/a?gclid=1"), f"{EX}/a": NOT_FOUND}
    result = crawl(Spider, site, FLAGS | {"LINKNORM_LINK_LOG": tmp_path / "log"})
    assert heard == [
        ("held", "/a/"),
        ("held", "/a?gclid=1"),
        ("released", "/a/"),
        ("merged", "/a?gclid=1"),
    ]
    lines = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert [(line["href"], line["outcome"], line["reason"]) for line in lines] == [
        ("/a", "kept", None),
        ("/a/", "kept", "released"),
        ("/a?gclid=1", "duplicate", "strip_tracking_params"),
    ]
    assert [result.stats[f"linknorm/{name}"] for name in ("held", "released", "duplicates")] == [
        2,
        1,
        1,
    ]


def test_page_that_has_moved_for_good_is_asked_for_once(crawl):
    def parse(response):
        yield response.follow("/new", priority=-1)
        yield from response.follow_all(["/old", "/old/", "/old?gclid=1"])

    site = lambda url: redirect("/new") if "old" in url else "<p>page"  # noqa: E731
    assert crawl(once(parse), site, FLAGS | ONE_BY_ONE).paths == ["/", "/new", "/old"]


@pytest.mark.parametrize("hrefs", [["/a"], ["/a", "/a/"]])
def test_redirect_that_the_spider_follows_is_a_hop(crawl, hrefs):
    class Spider(Follower):
        handle_httpstatus_list = [301]

        def parse(self, response):
            if response.status == 301:
                return [response.follow(response.headers["Location"].decode())]
            return super().parse(response)

    site = {f"{EX}/": links(*hrefs, "/a?gclid=1"), f"{EX}/a": redirect("/a/")}
    result = crawl(Spider, site, FLAGS)
    assert (result.pages, result.paths) == (["/", "/a/"], ["/", "/a", "/a/"])


@pytest.mark.parametrize("nearer", ["/a", "/a/", "/old"])
def test_spelling_nearer_the_start_is_no_duplicate(crawl, nearer):
    class DeepFirst(Start):
        async def parse(self, response):
            yield {"page": response.url}
            for href in response.css("a::attr(href)").getall():
                yield response.follow(href)
            if response.url == f"{EX}/a/" and not hasattr(self, "has_gone_back"):
                self.has_gone_back = True
                self.crawler.engine.crawl(Request(f"{EX}/late", meta={"depth": 1}))

    site = {f"{EX}/": links("/1"), f"{EX}/1": links("/2"), f"{EX}/2": links("/a/")}
    site |= {f"{EX}/late": links(nearer), f"{EX}/old": redirect("/a/")}
    site |= dict.fromkeys([f"{EX}/a", f"{EX}/a/"], links("/child"))
    assert "/child" in crawl(DeepFirst, site, FLAGS | {"DEPTH_LIMIT": 3}).pages


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("way", ["memory", "paused", "redis"])
def test_random_sites_lose_no_page_against_plain_scrapy(crawl, request, tmp_path, way, seed):
    site = failing_site(seed)
    settings = {"ROBOTSTXT_OBEY": True, "DEPTH_LIMIT": 4 * (seed % 2)}
    plain = crawl(Shuffler, site, settings | PLAIN, errors=True, **ON_SITE)
    settings |= FLAGS
    if way == "redis":
        redis = request.getfixturevalue("store").settings
        results = two_workers(crawl, site, settings | redis, seed, **ON_SITE)
    else:
        job = {} if way == "memory" else {"JOBDIR": str(tmp_path)}
        pauses = [{"CLOSESPIDER_PAGECOUNT": 7, "CONCURRENT_REQUESTS": 2}] * 2 * bool(job)
        results = [
            crawl(Shuffler, site, settings | job | pause, errors=True, seed=seed, **ON_SITE)
            for pause in (*pauses, {})
        ]
    assert reached(*results) >= reached(plain) and len(reached(plain)) > 5
    assert not any(result.logged("ERROR", "scrapy.utils.signal") for result in results)
