from collections.abc import AsyncIterator, Iterator
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response


class ShopSpider(Spider):
    """An ordinary spider, which knows nothing of the plugin."""

    name = "shop"
    allowed_domains = ["127.0.0.1"]
    #: Set by the extension that serves the shop.
    shop_url: str

    async def start(self) -> AsyncIterator[Request]:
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
