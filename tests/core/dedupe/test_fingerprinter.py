from hashlib import sha1

import pytest
import scrapy
from hypothesis import given
from hypothesis import strategies as st
from scrapy import Request
from scrapy.utils.request import RequestFingerprinter, fingerprint

from scrapy_linknorm import LinkNormFingerprinter
from scrapy_linknorm.core.urls.domains import Domains
from scrapy_linknorm.core.urls.whatwg import join

from ...support import cases
from ...support.crawling import EX, PLAIN, Follower, Start, flags, once
from ...support.server import Reply, links, redirect

OURS = LinkNormFingerprinter()


@pytest.mark.parametrize(
    ("request_", "on", "expected"),
    [
        (Request(f"{EX}/p?b=2&a=1"), {}, "22a307eab87614f39190ad74b6da23a23cbd4a59"),
        (
            Request("HTTP://Bücher.example:80/a/../é?q=é#x"),
            {},
            "a2158765eb047c8f959ea4de4f32eaf5b7f73606",
        ),
        (Request(EX, method="POST", body="a=1"), {}, "d858e977a5230ec08824b0fd1e49c384575ddcd3"),
        (
            Request(f"{EX}/p?b=2&a=1"),
            {"keep_query_order": True},
            "8b5a6974cec85bced90be6b39808aafbfe0aa48a",
        ),
        (
            Request(f"{EX}/app#/a"),
            {"keep_fragments": True},
            "12730df929364e571158bc3e1da07201de67fcef",
        ),
        (
            Request(f"{EX}/p", meta={"redirect_urls": [f"{EX}/p"]}),
            {},
            "e2bbdb33949eaf4d544193b6ab14505131c54822",
        ),
    ],
)
def test_stored_fingerprints_stay_valid(request_, on, expected):
    fingerprinter = LinkNormFingerprinter(domains=Domains({"test": {"*": on}}))
    assert fingerprinter.fingerprint(request_).hex() == expected


@given(cases.urls, st.sampled_from(["GET", "POST"]), st.binary(max_size=2))
def test_equals_scrapys_on_the_whatwg_form(url, method, body):
    request = Request(url, method=method, body=body)
    assert OURS.hashes_like_scrapy
    assert OURS.fingerprint(request) == fingerprint(request.replace(url=join(request.url)))


def test_cache_filled_without_the_plugin_is_hit(crawl, tmp_path):
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path)}
    site = {f"{EX}/": links("/p?b=1&a=é", "/old", "/a b"), f"{EX}/old": redirect("/new")}
    before = crawl(Follower, site, PLAIN | cache)
    after = crawl(Follower, site, cache | flags(strip_trailing_slash=True))
    assert (after.asked, after.pages) == ([], before.pages)


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize(
    "chain",
    [
        ["/p?b=2&a=1", "/p?a=1&b=2"],
        ["/p", "/p"],
        ["/p", "/cookie", "/p"],
        ["/p", "/p", "/p"],
        ["/caf%c3%a9", "/caf%C3%A9"],
    ],
)
def test_redirect_is_no_duplicate_of_its_own_chain(crawl, tmp_path, chain, cached):
    settings = {"HTTPCACHE_ENABLED": cached, "HTTPCACHE_DIR": str(tmp_path)}
    for fetches in (len(chain), 0) if cached else (len(chain),):
        replies = iter(map(redirect, chain[1:]))
        site = lambda url, replies=replies: next(replies, links(chain[0]))  # noqa: E731
        result = crawl(Follower, site, settings, start_urls=[EX + chain[0]])
        assert (result.pages, len(result.asked)) == ([chain[-1]], fetches)


def test_real_loop_still_ends(crawl):
    result = crawl(Follower, lambda url: redirect("/"))
    assert (len(result.asked), result.items) == (3, [])


def test_copied_meta_does_not_make_a_request_a_hop(crawl):
    class Copier(Start):
        def parse(self, response):
            yield from response.follow_all(css="a", meta=dict(response.meta))

    site = {f"{EX}/": redirect("/a"), f"{EX}/a": links("/", "/a", "/a/", "/b", "/b/")}
    assert crawl(Copier, site, flags(strip_trailing_slash=True)).paths == ["/", "/a", "/b"]


class ByLanguage:
    """Stands for the fingerprinters of browsers and APIs, which read more than Scrapy's."""

    def fingerprint(self, request):
        return sha1(request.url.encode() + request.headers.get("Accept-Language", b"")).digest()


@pytest.mark.parametrize("priority", ["project", "spider"])
def test_configured_fingerprinter_is_wrapped(crawl, priority):
    def parse(response):
        for url in (f"{EX}/a", f"{EX}:443/x/../a", f"{EX}/a/", f"{EX}/a#route"):
            yield Request(url)
        yield Request(f"{EX}/a/", headers={"Accept-Language": "de"})

    own = {"REQUEST_FINGERPRINTER_CLASS": ByLanguage}
    spider = once(parse, custom_settings=own if priority == "spider" else {})
    settings = flags(strip_trailing_slash=True) | (own if priority == "project" else {})
    assert crawl(spider, {f"{EX}/a": Reply()}, settings).paths == ["/", "/a", "/a", "/a/"]


@given(cases.urls, st.sampled_from(["GET", "POST"]))
def test_cached_alias_equals_the_plain_one(url, method):
    domains = Domains({"test": {"*": {"strip_trailing_slash": True, "strip_params": ["a"]}}})
    # A splitting flag, even on another host, turns the caches off.
    uncached = Domains({"test": domains.entries | {"x.example": {"keep_fragments": True}}})
    request, on = Request(url, method=method), domains.for_url(url)
    fast, plain = (LinkNormFingerprinter(domains=table) for table in (domains, uncached))
    assert fast.alias(request, on) == plain.alias(request, on)
    assert fast.fingerprint(request) == plain.fingerprint(request)


def test_wrapped_fingerprinter_may_name_ours_as_its_fallback(crawl):
    class WithFallback:
        @classmethod
        def from_crawler(cls, crawler):
            wrapped = cls()
            wrapped.fingerprint = LinkNormFingerprinter.from_crawler(crawler).fingerprint
            return wrapped

    site = {f"{EX}/": links("/a", "/a#x")}
    result = crawl(Follower, site, {"REQUEST_FINGERPRINTER_CLASS": WithFallback})
    assert result.paths == ["/", "/a"]


def test_opted_out_request_has_scrapys_fingerprint():
    request = Request(f"{EX}:443/a", meta={"linknorm": False})
    assert OURS.fingerprint(request) == fingerprint(request) != fingerprint(Request(f"{EX}/a"))


@pytest.mark.skipif(scrapy.version_info >= (2, 12), reason="only Scrapy 2.11 has this default")
@pytest.mark.filterwarnings("ignore:'2.6' is a deprecated value")
def test_old_default_of_scrapy_2_11_is_kept_and_is_quick():
    scrapys = RequestFingerprinter()
    ours = LinkNormFingerprinter(scrapys)
    request = Request(f"{EX}/p?b=2&a=1", method="POST", body="c=3")
    assert ours.hashes_like_scrapy
    assert ours.fingerprint(request) == scrapys.fingerprint(request) != fingerprint(request)
