"""Seeded crawls of generated sites, against the same crawls in plain Scrapy."""

import random
from dataclasses import dataclass

import pytest
import scrapy
from scrapy import FormRequest, Request
from scrapy.http import JsonRequest

from .support.changing import changing_site
from .support.crawling import EX, PLAIN, Start
from .support.server import links

PIECES = ["a", "B", "é", "日本", "a b", "%7E", "%2F", "{x}", "[1]", "a+b", "a,b", "1.5"]
NOTES = ["N/A", "Read more", "12", None, 3, "www.example.com", "ftp://example.com/a", EX]


@dataclass
class Product:
    url: str
    note_link: object


def good_url(rng):
    path = "/".join(rng.choices(PIECES, k=rng.randint(1, 2)))
    query = "&".join(f"{name}={rng.choice(PIECES)}" for name in rng.sample("abc", rng.randrange(3)))
    return f"{EX}/{rng.randrange(10**6)}/{path}{'?' * bool(query)}{query}{rng.choice(['', '#x'])}"


def site(url):
    rng = random.Random(url)
    return links(*(good_url(rng) for _ in range(5)))


class Spider(Start):
    def parse(self, response, **carried):
        request = response.request
        sent = (response.url, request.method, request.body, dict(request.headers), request.priority)
        rng = random.Random(response.url)
        yield {"sent": repr(sent), "carried": carried, "imageUrls": rng.sample(NOTES, 3)}
        for href in response.css("a::attr(href)").getall():
            yield Product(href, rng.choice(NOTES))
            extra = {"priority": rng.randrange(3), "cb_kwargs": {"item": {"url": href}}}
            extra["cb_kwargs"]["payload"] = {"return_url": "/done", "next_link": ""}
            if rng.random() < 0.7:
                del extra["cb_kwargs"]
            yield rng.choice(
                [
                    lambda url, **k: Request(url, **k),
                    lambda url, **k: Request(response.urljoin(url), **k),
                    lambda url, **k: response.follow(url, **k),
                    lambda url, **k: FormRequest(url, formdata={"a": "é"}, **k),
                    lambda url, **k: JsonRequest(url, data={"url": "a"}, **k),
                ]
            )(href, **extra)


@pytest.mark.parametrize("seed", range(4))
def test_same_requests_and_equal_items(crawl, seed):
    def outcome(settings):
        # What was carried is looked at, and not stored as an item's links.
        settings |= {"DEPTH_LIMIT": 2, "LINKNORM_ITEM_FIELDS_EXCLUDE": ["carried"]}
        result = crawl(Spider, site, settings, start_urls=[f"{EX}/{seed}"])
        return result.paths, sorted(map(repr, result.items))

    plain = outcome(dict(PLAIN))
    assert len(plain[0]) == 31 and outcome({}) == plain


class Patient(scrapy.Spider):
    """Begins at start_urls, and sends most of its requests with dont_filter."""

    name = "test"
    start_urls = [f"{EX}/p0"]

    def parse(self, response, asked=None):
        title = response.css("h1::text").get()
        yield {"title": title, "asked": asked}
        for href in response.css("a::attr(href)").getall():
            is_unfiltered = href != "/about" and random.Random(f"{self.seed}{href}").random() < 0.6
            yield response.follow(href, dont_filter=is_unfiltered, cb_kwargs={"asked": href})


@pytest.mark.parametrize("seed", range(12))
def test_nothing_is_lost_on_a_site_whose_answers_change(crawl, seed):
    def items(settings):
        settings = settings | {"RETRY_ENABLED": True}
        result = crawl(Patient, changing_site(seed), settings, seed=seed, errors=True)
        assert not result.logged("ERROR")
        return {(item["title"], item["asked"]) for item in result.items}

    plain = items(PLAIN)
    assert plain and plain <= items({})
