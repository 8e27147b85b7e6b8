"""Spiders and components that several tests crawl with."""

from scrapy.dupefilters import RFPDupeFilter

from .crawling import Start


class Scraper(Start):
    def parse(self, response):
        if name := response.css("h2::text").get():
            yield {"page": response.url, "name": name}
        for href in response.css("a::attr(href)").getall():
            yield self.request(response, href)

    def request(self, response, href):
        return response.follow(href)


class PoliteFollower(Start):
    def parse(self, response):
        return response.follow_all(css="a:not([rel=nofollow])")


class OwnFilter(RFPDupeFilter):
    pass
