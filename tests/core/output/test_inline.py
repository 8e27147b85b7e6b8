"""Links of the responses that a callback fetches by itself."""

import pytest
from scrapy import Request

from scrapy_linknorm.core.compat.steering import download

from ...support.crawling import EX, Start
from ...support.server import Reply, links

PAGE, GALLERY = f"{EX}/shop/hats/1", f"{EX}/media/gallery/1"


def after_fetching(crawl, reply, output, settings=None, times=1):
    class Spider(Start):
        async def parse(self, response):
            if response.url != PAGE:
                return
            await download(self.crawler, Request(GALLERY, meta=response.meta))
            for _ in range(times - 1):
                await download(self.crawler, Request(f"{EX}/shop/hats/2"))
            yield output()

    site = {PAGE: links("1.jpg", "both.jpg"), GALLERY: reply}
    return crawl(Spider, site, settings, start_urls=[PAGE])


@pytest.mark.parametrize("is_lenient", [True, False])
def test_each_link_is_resolved_against_the_page_that_has_it(crawl, is_lenient):
    hrefs = ["big.png", "1.jpg", "/built/7", "both.jpg", "built/7"]
    settings = {"LINKNORM_LENIENT_REQUESTS": is_lenient}
    gallery = links("big.png", "both.jpg", "11.jpg")
    result = after_fetching(crawl, gallery, lambda: {"urls": hrefs}, settings)
    resolved = [f"{EX}/media/gallery/big.png", f"{EX}/shop/hats/1.jpg", f"{EX}/built/7"]
    assert result.items == [{"urls": [*resolved, "both.jpg", "built/7"]}]
    assert result.stats["linknorm/item_links_unresolved"] == 2


def test_request_for_such_a_link(crawl):
    result = after_fetching(crawl, links("next"), lambda: Request("next"))
    assert result.asked[-1] == f"{EX}/media/gallery/next"


def test_values_of_json_stay(crawl):
    reply = Reply('{"url": "\\/big.png", "next_url": ""}', content_type="application/json")
    item = {"url": "/big.png", "next_url": "", "own_url": "1.jpg"}
    result = after_fetching(crawl, reply, lambda: item)
    assert result.items == [item | {"own_url": f"{EX}/shop/hats/1.jpg"}]


def test_link_of_a_response_that_is_no_longer_kept_stays(crawl, monkeypatch):
    monkeypatch.setattr("scrapy_linknorm.core.output.inline._MAX_KEPT", 2)
    result = after_fetching(crawl, links("big.png"), lambda: {"url": "big.png"}, times=3)
    assert result.items == [{"url": "big.png"}]
