"""Redirects and refreshes, with no flags at all."""

from collections import deque

import pytest
from scrapy import Request, Spider
from scrapy.downloadermiddlewares.redirect import RedirectMiddleware
from scrapy.dupefilters import BaseDupeFilter, RFPDupeFilter

from scrapy_linknorm.core.compat.steering import download

from ..support.changing import in_turn, refresh
from ..support.crawling import EX, PLAIN, Follower, Start, flags, once
from ..support.server import HANG_UP, Reply, links, redirect

THREE = ["/p1", "/p2", "/p3"]
TO_REAL = refresh("0;url=/real").body
LONG = "/a?" + "&".join(f"p{number}=1" for number in range(450))


class OwnDupeFilter(RFPDupeFilter):
    pass


class ByUrl(BaseDupeFilter):
    def __init__(self):
        self.urls = set()

    def request_seen(self, request):
        is_seen = request.url in self.urls
        self.urls.add(request.url)
        return is_seen

    def log(self, request, spider):
        pass


class FromStartUrls(Spider):
    name = "test"
    start_urls = [f"{EX}/"]

    def parse(self, response):
        yield {"page": response.url, "title": response.css("h1::text").get()}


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
@pytest.mark.parametrize(("dont_filter", "fetches"), [(False, 6), (True, 22)])
def test_loop_ends_with_one_warning(crawl, status, dont_filter, fetches):
    site = {f"{EX}/a": redirect("/b", status), f"{EX}/b": redirect("/a", status)}
    result = crawl(once(lambda response: [response.follow("/a", dont_filter=dont_filter)]), site)
    assert (len(result.asked), result.stats["linknorm/redirect_loops"]) == (fetches, 1)
    assert ["loop" in warning for warning in result.logged("WARNING")] == [True]


def test_loop_that_the_spider_follows_ends_too(crawl):
    class ByHand(Start):
        handle_httpstatus_list = [302]

        def parse(self, response):
            yield response.follow(response.headers["Location"].decode())

    assert crawl(ByHand, lambda url: redirect("/", 302)).paths == ["/"] * 3
    own = {"DUPEFILTER_CLASS": OwnDupeFilter}
    assert len(crawl(ByHand, lambda url: redirect("/", 302), own).paths) == 100


@pytest.mark.parametrize(
    ("start", "reply", "end"),
    [
        ("/a//b/", redirect("c"), "/a//b/c"),
        ("/a//b/", refresh("0; url = 'c'"), "/a//b/c"),
        ("/old#part", redirect("/new#"), "/new"),
        ("/old#part", redirect("/new"), "/new#part"),
        ("/old", redirect(f"{EX}:443/x/%2e%2e/new"), "/new"),
        ("/old", redirect("/caf\xe9?q=\xe9"), "/caf%E9?q=%E9"),
        ("/old", Reply('<base href="b/">' + refresh("0;url=a").body), "/b/a"),
        ("/old", Reply(refresh("0;url=a").body + '<base href="/b/">'), "/a"),
        ("/old", Reply(refresh("600").body + refresh("0;url=/real").body), "/real"),
        ("/old", Reply(f"<template>{refresh('0;url=/a').body}</template>{TO_REAL}"), "/real"),
        ("/old", Reply(f"<noscript>{TO_REAL}</noscript>"), "/old"),
        ("/old", Reply("x" * 5000 + TO_REAL), "/old"),
        pytest.param("/old", refresh(f"0;url={LONG}"), LONG, id="450 parameters"),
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
def test_redirect_after_a_retry_goes_on_as_in_scrapy(crawl, failure):
    def items(settings):
        site = in_turn(
            {"/b": [failure, failure, redirect("/", 302)], "/": ["", "<h1>Logged in</h1>"]}
        )
        spider = once(lambda r: [r.follow("/b", lambda r: {"title": r.css("h1::text").get()})])
        return crawl(spider, site, settings | {"RETRY_ENABLED": True}).items

    assert items({}) == items(PLAIN) == [{"title": "Logged in"}]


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


@pytest.mark.parametrize("wait", [refresh("2;url=/"), redirect("/", 302)])
@pytest.mark.parametrize("times", [1, 4, 20])
@pytest.mark.parametrize("own", [{}, {"DUPEFILTER_CLASS": OwnDupeFilter}])
def test_start_url_waits_for_its_page(crawl, wait, times, own):
    result = crawl(FromStartUrls, in_turn({"/": [*[wait] * times, "<h1>Here</h1>"]}), own)
    assert result.items == [{"page": f"{EX}/", "title": "Here"}]


def test_start_url_that_refreshes_for_ever_goes_to_the_spider(crawl):
    result = crawl(FromStartUrls, lambda url: refresh("2;url=/"), {"REDIRECT_MAX_TIMES": 5})
    assert (len(result.asked), result.pages) == (6, ["/"])
    assert result.stats["linknorm/still_refreshing"] == 1


@pytest.mark.parametrize(
    ("dupefilter", "fetches"), [(BaseDupeFilter, 4), (OwnDupeFilter, 1), (ByUrl, 1)]
)
def test_dupefilter_of_the_users_says_how_long_to_wait(crawl, dupefilter, fetches):
    site = in_turn({"/": [links("/a")], "/a": [*[refresh("1;url=/a")] * 3, "<p>page"]})
    result = crawl(Follower, site, {"DUPEFILTER_CLASS": dupefilter})
    assert (result.paths.count("/a"), result.pages) == (fetches, ["/", "/a"])


def test_inline_download_waits_for_its_page(crawl):
    class Inline(Start):
        async def parse(self, response):
            yield {"text": (await download(self.crawler, Request(f"{EX}/a"))).text}

    site = in_turn({"/a": [*[refresh("1;url=/a")] * 3, "Here"]})
    assert crawl(Inline, site).items == [{"text": "Here"}]


def test_second_try_for_a_cookie_is_filtered_again_afterwards(crawl):
    cookie = refresh("0;url=/a", **{"Set-Cookie": "a=1"})
    site = in_turn({"/": [links("/a")], "/a": [cookie, redirect("https://other.example/")]})
    assert crawl(Follower, site, allowed_domains=["example.com"]).paths == ["/", "/a", "/a"]


@pytest.mark.parametrize(
    ("first", "is_the_page"),
    [
        (refresh("0;url=/p"), False),
        (refresh("600"), False),
        (Reply(refresh("5").body + links("/")), False),
        (Reply(refresh("600").body + links("/")), True),
    ],
)
def test_stub_is_not_the_page_that_other_spellings_wait_for(crawl, first, is_the_page):
    site = {f"{EX}/": links("/p", "/p/"), f"{EX}/p": first}
    result = crawl(Follower, site, flags(strip_trailing_slash=True))
    assert ("/p/" not in result.pages) == is_the_page


@pytest.mark.parametrize(
    ("page", "settings", "end"),
    [
        (f"<noscript>{TO_REAL}</noscript>", {"METAREFRESH_IGNORE_TAGS": []}, "/real"),
        (f"<div>{TO_REAL}</div>", {"METAREFRESH_IGNORE_TAGS": ["div"]}, "/"),
        (TO_REAL, {"METAREFRESH_MAXDELAY": 0}, "/"),
        (f"<base href='//other.example/'>{TO_REAL}", flags(ignore_base=True), "/real"),
    ],
)
def test_settings_for_refreshes(crawl, page, settings, end):
    assert crawl(FromStartUrls, {f"{EX}/": page}, settings).pages == [end]


def test_later_addon_that_brings_its_own_redirect_middleware(crawl):
    class Own(RedirectMiddleware):
        pass

    class Swapping:
        def update_settings(self, settings):
            stock = f"{RedirectMiddleware.__module__}.RedirectMiddleware"
            settings["DOWNLOADER_MIDDLEWARES"].update({stock: None, Own: 590})

    addons = {"ADDONS": {"scrapy_linknorm.Addon": 600, Swapping: 700}}
    result = crawl(Follower, {f"{EX}/a//b/": redirect("c")}, addons, start_urls=[f"{EX}/a//b/"])
    running = result.crawler.engine.downloader.middleware.middlewares
    assert [type(one) for one in running if isinstance(one, RedirectMiddleware)] == [Own]
    assert result.pages == ["/a/b/c"]


LIVE = Reply(refresh("30;url=#").body + "<h1>Live</h1>")


@pytest.mark.parametrize("failure", [Reply(status=429), Reply(status=410), HANG_UP])
def test_page_in_hand_is_not_lost_to_a_reload_that_fails(crawl, failure):
    result = crawl(
        FromStartUrls, in_turn({"/": [LIVE, LIVE, failure]}), {"RETRY_ENABLED": True}, errors=True
    )
    assert result.items == [{"page": f"{EX}/", "title": "Live"}] and len(result.asked) < 8


@pytest.mark.parametrize(
    "way", [{"meta": {"handle_httpstatus_all": True}}, {"errback": lambda failure: {"status": 410}}]
)
def test_spider_that_wants_the_failure_of_a_reload_gets_it(crawl, way):
    def parse(response):
        yield response.follow("/a", lambda r: {"status": r.status}, dont_filter=True, **way)

    assert crawl(once(parse), in_turn({"/a": [LIVE, Reply(status=410)]})).items == [{"status": 410}]


def test_result_of_a_post_is_not_given_up_for_a_form_that_was_fetched_before(crawl):
    spider = once(lambda r: [r.follow("/", lambda r: {"page": r.request.method}, method="POST")])
    assert crawl(spider, in_turn({"/": ["<form>", LIVE]})).pages == ["POST"]


def test_query_of_a_refresh_is_in_the_pages_encoding(crawl):
    body = refresh("0;url=/é?q=é&r=%C3%BC").body.encode("latin-1")
    site = {f"{EX}/": Reply(body, content_type="text/html; charset=latin-1")}
    assert crawl(FromStartUrls, site).pages == ["/%C3%A9?q=%E9&r=%C3%BC"]


def test_refresh_without_a_url_is_followed_as_far_as_the_installed_scrapy_does(crawl):
    def items(settings):
        return crawl(FromStartUrls, in_turn({"/": [refresh("2"), "<h1>Here</h1>"]}), settings).items

    assert items({}) == items(PLAIN)
