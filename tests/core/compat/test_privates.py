"""Each private of Scrapy that runtime/ names still does what the plugin expects."""

import inspect

import pytest
from scrapy import Request, linkextractors, signals, spiders
from scrapy.core.scheduler import Scheduler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.http import HtmlResponse, XmlResponse
from scrapy.spidermiddlewares.depth import DepthMiddleware
from scrapy.statscollectors import MemoryStatsCollector

from scrapy_linknorm import (
    LinkExtractor,
    LinkNormDupeFilter,
    LinkNormSpiderMiddleware,
    SitemapSpider,
)
from scrapy_linknorm.core.compat import engine, listeners
from scrapy_linknorm.core.compat.engine import (
    SLOT,
    dupefilter_of,
    is_closing,
    scheduler_of,
    spider_middlewares,
)
from scrapy_linknorm.core.compat.fingerprints import fingerprint_lookup
from scrapy_linknorm.core.compat.listeners import _can_list_receivers, listeners_of
from scrapy_linknorm.core.compat.requests import is_refused_url, request_for_escaped, set_url
from scrapy_linknorm.signals import link_dropped

from ...support.cases import needs_start_up_errors
from ...support.crawling import EX, Follower, Start
from ...support.server import links


def test_url_of_a_request():
    request = Request(EX)
    set_url(request, "a b")
    assert request.url == request_for_escaped("a b").url == "a b"
    with pytest.raises(ValueError) as refusal:
        Request("/a")
    assert is_refused_url(refusal.value) and not is_refused_url(ValueError())


def test_fingerprints_of_a_dupefilter():
    dupefilter, request = RFPDupeFilter(), Request(EX)
    holds = fingerprint_lookup(dupefilter)
    fingerprint = dupefilter.fingerprinter.fingerprint(request)
    assert not holds(fingerprint) and not dupefilter.request_seen(request) and holds(fingerprint)


def test_parts_of_the_engine(crawl):
    found = {}

    class Spider(Start):
        def parse(self, response):
            crawler = self.crawler
            found["scheduler"] = type(scheduler_of(crawler))
            found["dupefilter"] = type(dupefilter_of(crawler))
            found["closing"] = [is_closing(crawler)]
            found["wakes"] = callable(getattr(crawler.engine, SLOT).nextcall.schedule)
            order = list(map(type, spider_middlewares(crawler)))
            found["order"] = order.index(DepthMiddleware) < order.index(LinkNormSpiderMiddleware)
            found["heard"] = self.closed in listeners_of(crawler, signals.spider_closed)

        def closed(self, reason):
            found["closing"].append(is_closing(self.crawler))

        async def start(self):
            self.crawler.signals.connect(self.closed, signals.spider_closed)
            yield Request(EX)

    crawl(Spider, {})
    assert found.pop("closing")[:2] == [False, True]
    assert (found.pop("scheduler"), found.pop("dupefilter")) == (Scheduler, LinkNormDupeFilter)
    assert found == {"wakes": True, "order": True, "heard": True}


def test_privates_of_the_link_extractor():
    extractor = linkextractors.LinkExtractor()
    root = HtmlResponse(EX, body=b"<a href=a>").selector.root
    assert [found[1:] for found in extractor.link_extractor._iter_links(root)] == [("href", "a")]
    assert list(inspect.signature(extractor._process_links).parameters) == ["links"]
    assert list(inspect.signature(extractor._link_allowed).parameters) == ["link"]


def test_privates_of_the_sitemap_spider():
    spider = spiders.SitemapSpider("name")
    assert [(pattern.pattern, callback) for pattern, callback in spider._cbs] == [
        ("", spider.parse)
    ]
    assert [pattern.pattern for pattern in spider._follow] == [""]
    assert spider._get_sitemap_body(XmlResponse(EX, body=b"<a/>")) == b"<a/>"
    assert "self._parse_sitemap" in inspect.getsource(spiders.SitemapSpider)


def without_fingerprints(monkeypatch):
    monkeypatch.setattr(RFPDupeFilter, "request_seen", lambda self, request: False)


@needs_start_up_errors
@pytest.mark.parametrize(
    ("change", "private"),
    [
        (without_fingerprints, "RFPDupeFilter._fingerprints"),
        (lambda patch: patch.delattr(Request, "_set_url"), "Request._set_url"),
        (lambda patch: patch.setattr(Request, "url", property(lambda self: EX)), "Request._url"),
        (lambda patch: patch.delattr("scrapy.utils.response._metaref_cache"), "_metaref_cache"),
    ],
)
def test_missing_private_stops_the_crawl(crawl, monkeypatch, change, private):
    change(monkeypatch)
    with pytest.raises(ValueError, match=f"needs .*{private}, which Scrapy .* has changed"):
        crawl(Start, {})


def test_missing_private_of_the_engine_closes_the_crawl(crawl, monkeypatch):
    monkeypatch.setattr(engine, "_SLOT_PARTS", ("a.b",))
    result = crawl(Start, {}, errors=True)
    assert result.stats["finish_reason"] == "linknorm_unsupported_scrapy"
    assert "a.b, which Scrapy" in result.logged("ERROR", "")[0]


def test_missing_private_of_an_extractor_or_spider(monkeypatch):
    monkeypatch.delattr(linkextractors.lxmlhtml.LxmlParserLinkExtractor, "_iter_links")
    monkeypatch.delattr(spiders.SitemapSpider, "_get_sitemap_body")
    with pytest.raises(ValueError, match="_iter_links"):
        LinkExtractor()
    with pytest.raises(ValueError, match="_get_sitemap_body"):
        SitemapSpider("name")


def test_listeners_are_called_if_they_cannot_be_listed(crawl, monkeypatch):
    heard = []

    class Spider(Follower):
        async def start(self):
            self.crawler.signals.connect(self.dropped, link_dropped)
            self.crawler.signals.connect(self.scheduled, signals.request_scheduled)
            yield Request(f"{EX}/")

        def dropped(self, href):
            heard.append(href)

        def scheduled(self, request):
            heard.append(request.url.removeprefix(EX))

    # Scrapy has bound the real one, and goes on as it would with another library.
    monkeypatch.setattr("pydispatch.dispatcher.liveReceivers", lambda receivers: ())
    monkeypatch.setattr(listeners, "_can_list_receivers", _can_list_receivers.__wrapped__)
    crawl(Spider, {f"{EX}/": links("/a", "tel:1", "/a", "/a")})
    assert sorted(heard) == ["/", "/a", "/a", "/a", "tel:1"]


def test_stats_reach_a_collector_that_hands_out_copies(crawl):
    class Copying(MemoryStatsCollector):
        def get_stats(self, spider=None):
            return dict(super().get_stats())

    class Spider(Follower):
        def closed(self, reason):
            self.at_close = self.crawler.stats.get_value("linknorm/duplicates")

    result = crawl(Spider, {f"{EX}/": links("/a", "tel:1", "/a", "/a")}, {"STATS_CLASS": Copying})
    assert (result.group("dropped"), result.crawler.spider.at_close) == ({"tel": 1}, 2)
