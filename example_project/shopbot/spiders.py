from collections.abc import AsyncIterator, Iterator
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response

from .server import ShopServer


class ShopSpider(Spider):
    """An ordinary spider, which knows nothing of the plugin."""

    name = "shop"
    allowed_domains = ["127.0.0.1"]
    shop_url: str

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        # A real spider's site is there already.
        spider.shop_url = f"{ShopServer.open_for(crawler).origin}/"
        return spider

    async def start(self) -> AsyncIterator[Request]:
        yield Request(self.shop_url)

    def start_requests(self) -> Iterator[Request]:
        """For a Scrapy before 2.13."""
        yield Request(self.shop_url)

    def parse(self, response: Response) -> Iterator[Any]:
        for product in response.css(".product"):
            yield {
                "name": product.css("h1::text").get(),
                "price": product.css(".price::text").get(),
                "image_url": product.css("img::attr(src)").get(),
            }
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href)


class TunedShopSpider(ShopSpider):
    """With the flags from ``scrapy crawl shop -s LINKNORM_ADVICE=advice.json`` pasted in."""

    name = "shop_tuned"
    linknorm_domains = {
        "127.0.0.1": {
            "strip_tracking_params": True,
            "strip_params": ["ref"],
            "strip_trailing_slash": True,
        }
    }


class ThroughTheShopsPort:
    """Has the shop's server act as a proxy, so that the URLs are the same on any port."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request, spider: Spider | None = None) -> None:
        request.meta["proxy"] = self._crawler.settings["SHOP_PROXY"]


class DailyShopSpider(ShopSpider):
    """With the README's recipe for a daily crawl."""

    name = "shop_daily"
    allowed_domains = ["shop.example"]
    linknorm_domains = {"shop.example": TunedShopSpider.linknorm_domains["127.0.0.1"]}
    custom_settings = {
        "LINKNORM_HISTORY": "%(name)s.db",
        "LINKNORM_RECRAWL_AFTER": 7 * 24 * 60 * 60,
        "HTTPCACHE_ENABLED": True,
        "HTTPCACHE_POLICY": "scrapy_linknorm.HistoryPolicy",
        # These two only stand in for a real site.
        "SHOP_PORT": 0,
        "DOWNLOADER_MIDDLEWARES": {ThroughTheShopsPort: 700},
    }

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.settings.set("SHOP_PROXY", spider.shop_url)
        spider.shop_url = "http://shop.example/"
        return spider
