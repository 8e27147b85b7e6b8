"""Redirects and refreshes, with no flags at all."""

from collections import deque
from itertools import count

import pytest
from scrapy import Request
from scrapy.downloadermiddlewares.redirect import RedirectMiddleware

from .support.crawling import EX, Follower, Start, once
from .support.server import HANG_UP, Reply, links, redirect

THREE = ["/p1", "/p2", "/p3"]


def refresh(content, **headers):
    return Reply(f'<meta http-equiv="refresh" content="{content}"><p>page', headers=headers)


def gated_site(way_back, *other_links):
    """All three pages are asked for before the gate answers."""
    waiting = deque()
    passed = []

    def site(url):
        path = url.removeprefix(EX)
        if path == "/gate":
            passed.append(path)
            return redirect(waiting[-1] if way_back == "last" else waiting.popleft(), 302)
        if path in THREE and not passed:
            waiting.append(path)
            return redirect("/gate", 302)
        return links(*other_links, *THREE) if path == "/" else "<p>page"

    return site


@pytest.mark.parametrize("way_back", ["first", "last"])
@pytest.mark.parametrize("cached", [False, True])
def test_pages_behind_one_gate_all_arrive_with_their_own_requests(
    crawl, tmp_path, way_back, cached
):
    def arrived(response, href):
        yield {"page": response.url, "asked": href}

    spider = once(lambda r: (r.follow(h, arrived, cb_kwargs={"href": h}) for h in THREE))
    settings = {"REDIRECT_PRIORITY_ADJUST": -1, "CONCURRENT_REQUESTS": 1}
    settings |= {"HTTPCACHE_ENABLED": cached, "HTTPCACHE_DIR": str(tmp_path)}
    result = crawl(spider, gated_site(way_back), settings)
    assert result.pages == THREE
    assert all(item["page"] == EX + item["asked"] for item in result.items), (
        result.asked,
        result.items,
    )


def test_gate_that_is_linked_too(crawl):
    def parse(response):
        yield response.follow("/gate", priority=-1)
        yield from response.follow_all(THREE, lambda response: {"page": response.url})

    result = crawl(once(parse), gated_site("last"), {"CONCURRENT_REQUESTS": 1})
    assert set(result.pages) >= {"/p2", "/p3"} and result.paths.count("/p1") >= 2


def test_many_redirects_to_one_page_fetch_it_once(crawl):
    site = {f"{EX}/": links(*THREE)} | {EX + path: redirect("/login", 302) for path in THREE}
    result = crawl(Follower, site)
    assert (result.paths, result.stats["linknorm/duplicate_redirects"]) == (
        ["/", "/login", *THREE],
        2,
    )


@pytest.mark.parametrize(
    "content", ["60", "0", "5; url=/", f"0;URL='{EX}/#top'", "0; url=http://["]
)
def test_page_that_refreshes_to_itself_is_parsed(crawl, content):
    result = crawl(Follower, lambda url: refresh(content))
    assert (result.paths, result.pages) == (["/"], ["/"])


def test_refresh_that_tries_a_cookie_is_followed_once(crawl):
    result = crawl(Follower, lambda url: refresh("0;url=/", **{"Set-Cookie": "a=1"}))
    assert (result.paths, result.pages) == (["/", "/"], ["/"])


@pytest.mark.parametrize("status", [301, 302])
@pytest.mark.parametrize("dont_filter", [False, True])
def test_loop_ends_after_a_few_fetches_with_one_warning(crawl, status, dont_filter):
    site = {f"{EX}/a": redirect("/b", status), f"{EX}/b": redirect("/a", status)}
    result = crawl(once(lambda response: [response.follow("/a", dont_filter=dont_filter)]), site)
    assert (len(result.asked), result.stats["linknorm/redirect_loops"]) == (6, 1)
    assert ["loop" in warning for warning in result.logged("WARNING")] == [True]


def test_loop_that_the_spider_follows_ends_too(crawl):
    class Spider(Start):
        handle_httpstatus_list = [302]

        def parse(self, response):
            yield response.follow(response.headers["Location"].decode())

    assert crawl(Spider, lambda url: redirect("/", 302)).paths == ["/"] * 3


@pytest.mark.parametrize(
    ("start", "reply", "end"),
    [
        ("/a//b/", redirect("c"), "/a//b/c"),
        ("/a//b/", refresh("0; url = 'c'"), "/a//b/c"),
        ("/old#part", redirect("/new#"), "/new"),
        ("/old#part", redirect("/new"), "/new#part"),
        ("/old", redirect(f"{EX}:443/x/%2e%2e/new"), "/new"),
        ("/old", redirect("/caf\xe9?q=\xe9"), "/caf%E9?q=%E9"),
        ("/old", Reply(refresh("0;url=a").body + "x" * 5000 + '<base href="/b/">'), "/b/a"),
    ],
)
def test_redirect_leads_where_a_browser_goes(crawl, start, reply, end):
    site = {EX + start.partition("#")[0]: reply}
    spider = once(lambda response: {"page": response.request.url})
    assert crawl(spider, site, start_urls=[EX + start]).pages == [end]


@pytest.mark.parametrize("paused", [False, True])
def test_site_that_wants_its_url_escaped_differently(crawl, tmp_path, paused):
    wanted = "/a[1]?f[x]=a|b"
    site = lambda url: "<p>page" if url == EX + wanted else redirect(wanted)  # noqa: E731
    result = crawl(Follower, site, {"JOBDIR": paused and str(tmp_path)}, start_urls=[EX + wanted])
    assert result.asked == [f"{EX}/a%5B1%5D?f%5Bx%5D=a%7Cb", EX + wanted] and result.items


def test_credentials_do_not_follow_a_redirect_that_only_a_browser_reads_as_off_site(crawl):
    def seen(response):
        yield {"page": response.url, "key": response.request.headers.get("Authorization")}

    spider = once(lambda r: [r.follow("/a", seen, headers={"Authorization": "secret"})])
    result = crawl(spider, {f"{EX}/a": redirect("/\\other.example/")})
    assert result.items == [{"page": "https://other.example/", "key": None}]


@pytest.mark.parametrize("failure", [Reply(status=503), HANG_UP])
@pytest.mark.parametrize(("dont_filter", "times"), [(False, 1), (True, 2)])
def test_retry_does_not_let_a_redirect_escape(crawl, failure, dont_filter, times):
    tries = count()

    def site(url):
        return (redirect("/", 302) if next(tries) > 1 else failure) if "/b" in url else "<p>page"

    spider = once(lambda response: [response.follow("/b", dont_filter=dont_filter)])
    assert crawl(spider, site, {"RETRY_ENABLED": True}).paths.count("/") == times


def test_spider_that_handles_redirects_sees_the_header_as_it_was_sent(crawl):
    spider = once(lambda r: {"to": r.headers["Location"]}, handle_httpstatus_list=[301])
    assert crawl(spider, {f"{EX}/": redirect("../a")}).items == [{"to": b"../a"}]


@pytest.mark.parametrize(
    "name", [RedirectMiddleware, f"{RedirectMiddleware.__module__}.RedirectMiddleware"]
)
def test_disabled_redirect_middleware_stays_disabled(crawl, name):
    def paths(settings):
        own = {"DOWNLOADER_MIDDLEWARES": {name: None}} | settings
        return crawl(Follower, {f"{EX}/": redirect("/a")}, own).paths

    assert paths({}) == paths({"ADDONS": {}})


def test_opted_out_request_is_redirected_as_by_scrapy(crawl):
    spider = once(lambda response: [Request(f"{EX}/a//b/", meta={"linknorm": False})])
    assert "/a/b/c" in crawl(spider, {f"{EX}/a//b/": redirect("c")}).paths
