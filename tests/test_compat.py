"""Each private of Scrapy that compat.py names still does what the plugin expects."""

import inspect

import pytest
from scrapy import Request, linkextractors, signals, spiders
from scrapy.core.scheduler import Scheduler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.http import HtmlResponse, XmlResponse
from scrapy.spidermiddlewares.depth import DepthMiddleware

from scrapy_linknorm import LinkNormDupeFilter, LinkNormSpiderMiddleware, compat

from .support.crawling import EX, Start


def test_url_of_a_request():
    request = Request(EX)
    compat.set_url(request, "a b")
    assert request.url == compat.request_for_escaped("a b").url == "a b"
    with pytest.raises(ValueError) as refusal:
        Request("/a")
    assert compat.is_refused_url(refusal.value) and not compat.is_refused_url(ValueError())


def test_fingerprints_of_a_dupefilter():
    dupefilter, request = RFPDupeFilter(), Request(EX)
    holds = compat.fingerprint_lookup(dupefilter)
    fingerprint = dupefilter.fingerprinter.fingerprint(request)
    assert not holds(fingerprint) and not dupefilter.request_seen(request) and holds(fingerprint)


def test_parts_of_the_engine(crawl):
    found = {}

    class Spider(Start):
        def parse(self, response):
            crawler = self.crawler
            found["scheduler"] = type(compat.scheduler(crawler))
            found["dupefilter"] = type(compat.dupefilter(crawler))
            found["closing"] = [compat.is_closing(crawler)]
            found["wakes"] = callable(crawler.engine._slot.nextcall.schedule)
            order = list(map(type, compat.spider_middlewares(crawler)))
            found["order"] = order.index(DepthMiddleware) < order.index(LinkNormSpiderMiddleware)
            found["heard"] = self.closed in compat.listeners(crawler, signals.spider_closed)

        def closed(self, reason):
            found["closing"].append(compat.is_closing(self.crawler))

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
