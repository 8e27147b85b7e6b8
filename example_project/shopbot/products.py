import scrapy


class ProductsSpider(scrapy.Spider):
    name = "products"
    allowed_domains = ["127.0.0.1"]
    start_urls = ["http://127.0.0.1:8000/"]

    def parse(self, response):
        for product in response.css(".product"):
            yield {
                "name": product.css("h1::text").get(),
                "price": product.css(".price::text").get(),
                "image_url": product.css("img::attr(src)").get(),
            }
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href)
