from hashlib import sha1
from itertools import product

import pytest
from scrapy import Request, signals

from scrapy_linknorm import LinkNormDupeFilter

from ...support.crawling import EX, PLAIN, Follower, RequestMiddleware, Start, flags, once
from ...support.server import links, redirect
from ...support.settings import IN_STEP
from ...support.spellings import ALL_PAGES, FLAGS, Shuffler, reached, spelled_site


@pytest.mark.parametrize("seed", range(6))
def test_every_page_is_reached_with_the_cache_off_cold_and_warm(crawl, tmp_path, seed):
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    for order, settings in enumerate([{}, cache, cache]):
        result = crawl(Shuffler, spelled_site(seed), FLAGS | settings, seed=order)
        assert reached(result) == ALL_PAGES
    assert result.stats["httpcache/hit"] > 0


def test_fetches_fall_by_more_than_half(crawl):
    site = spelled_site(0)
    assert len(crawl(Shuffler, site, FLAGS).asked) < len(crawl(Shuffler, site, PLAIN).asked) / 2


class Watched(Follower):
    """A listener for dropped requests turns the shortcut for duplicates off."""

    async def start(self):
        self.dropped = []
        self.crawler.signals.connect(self.request_dropped, signals.request_dropped)
        yield Request(self.start_urls[0])

    def request_dropped(self, request):
        self.dropped.append(request.url)


@pytest.fixture
def early(monkeypatch):
    """The URLs that were dropped early."""
    hits = []
    original = LinkNormDupeFilter.discard_if_seen

    def discard_if_seen(self, request, *args):
        if is_hit := original(self, request, *args):
            hits.append(request.url)
        return is_hit

    monkeypatch.setattr(LinkNormDupeFilter, "discard_if_seen", discard_if_seen)
    return hits


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "settings",
    [
        {},
        FLAGS,
        FLAGS | {"DEPTH_LIMIT": 3},
        flags(strip_tracking_params=True) | {"URLLENGTH_LIMIT": len(f"{EX}/p1?gclid=1")},
    ],
)
def test_shortcut_changes_no_result(crawl, early, settings, seed):
    def outcome(spider):
        early.clear()
        # Strictly by depth and one at a time, so that both runs take the same course.
        in_order = IN_STEP | {"CONCURRENT_REQUESTS": 1}
        result = crawl(spider, spelled_site(seed), settings | in_order)
        names = ("linknorm/", "dupefilter/", "request_depth", "urllength/", "depth/", "scheduler/")
        return result.asked, {k: v for k, v in result.stats.items() if k.startswith(names)}

    fast = outcome(Follower)
    assert early
    assert outcome(Watched) == fast
    assert not early


@pytest.mark.parametrize("order", [543, 950])
@pytest.mark.parametrize("settings", [{}, FLAGS | {"DEPTH_LIMIT": 3}])
def test_shortcut_after_the_users_middleware_changes_no_result(crawl, early, settings, order):
    def outcome(spider):
        seen = []

        class Counting(RequestMiddleware):
            def get_processed_request(self, request, response):
                seen.append(request.url)
                return request

        early.clear()
        own = IN_STEP | {"CONCURRENT_REQUESTS": 1}
        own["SPIDER_MIDDLEWARES"] = {Counting: order}
        result = crawl(spider, spelled_site(0), settings | own)
        return result.asked, seen, result.stats["dupefilter/filtered"]

    fast = outcome(Follower)
    assert early
    assert outcome(Watched) == fast


def test_later_middleware_still_sees_duplicates(crawl):
    class Refetch:
        def process_spider_output(self, response, result, spider=None):
            raise AssertionError("the output is asynchronous")

        async def process_spider_output_async(self, response, result, spider=None):
            async for output in result:
                is_first_page = isinstance(output, Request) and response.url == f"{EX}/"
                yield output.replace(dont_filter=True) if is_first_page else output

    class Spider(Start):
        async def parse(self, response):
            for request in response.follow_all(css="a"):
                yield request

    site = {f"{EX}/": links("/a", "/a", "/a")}
    assert crawl(Spider, site, {"SPIDER_MIDDLEWARES": {Refetch: 500}}).paths.count("/a") == 3


def test_early_drop_spares_dont_filter(crawl, early):
    def parse(response):
        for dont_filter in (False, False, True):
            yield Request(response.url, dont_filter=dont_filter)

    assert (crawl(once(parse), {}).paths, early) == (["/", "/"], [f"{EX}/"])


def test_early_drop_is_off_under_a_fingerprinter_that_reads_later_headers(crawl, early):
    class ByReferer:
        def fingerprint(self, request):
            return sha1(request.url.encode() + request.headers.get("Referer", b"")).digest()

    spider = once(lambda response: response.follow_all(["/a", "/"]))
    result = crawl(spider, {}, {"REQUEST_FINGERPRINTER_CLASS": ByReferer})
    assert (result.paths, early) == (["/", "/", "/a"], [])


def test_redirect_to_a_known_page_is_counted_apart(crawl):
    result = crawl(Follower, {f"{EX}/": links("/old"), f"{EX}/old": redirect("/")})
    assert result.stats["linknorm/duplicate_redirects"] == 1
    assert "linknorm/duplicates" not in result.stats


@pytest.mark.filterwarnings("ignore:Overriding RFPDupeFilter")
def test_fingerprint_of_a_subclass_counts_for_aliases(crawl):
    class ByLanguage(LinkNormDupeFilter):
        def request_fingerprint(self, request):
            return super().request_fingerprint(request) + request.headers.get("Lang", b"").hex()

    def parse(response):
        for href, language in product(["/a", "/a/"], ["de", "en", "fr"]):
            yield response.follow(href, headers={"Lang": language})

    assert crawl(once(parse), {}, FLAGS | {"DUPEFILTER_CLASS": ByLanguage}).paths[1:] == ["/a"] * 3
