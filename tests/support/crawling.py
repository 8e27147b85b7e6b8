"""Running real crawls, all of whose requests end at the test server."""

import logging
from dataclasses import dataclass, field

import pytest_twisted
from scrapy import Request, Spider, signals, version_info
from scrapy.crawler import CrawlerRunner
from scrapy.http import HtmlResponse
from twisted.internet.defer import gatherResults
from twisted.internet.task import deferLater

EX = "https://example.com"
ADDON = {"ADDONS": {"scrapy_linknorm.Addon": 600}}
PLAIN = {"ADDONS": {}}
QUIET = {
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "RETRY_ENABLED": False,
    "DOWNLOAD_TIMEOUT": 120,
    # Scrapy starts this many tasks for each response, and 100 are a fifth of a crawl's time.
    "CONCURRENT_ITEMS": 8,
}
if version_info < (2, 12):
    # As in the settings.py that it writes for a new project.
    QUIET["REQUEST_FINGERPRINTER_IMPLEMENTATION"] = "2.7"


class ToTestServer:
    def __init__(self, proxy):
        self.proxy = proxy

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler.settings["TEST_SERVER"])

    def process_request(self, request, spider=None):
        request.meta["proxy"] = self.proxy
        if request.url.startswith("ftp:"):
            # Scrapy's FTP client takes no proxy.
            return request.replace(url=request.url.replace("ftp", "http", 1), dont_filter=True)
        return None


class RequestMiddleware:
    """A spider middleware for any Scrapy, whose subclasses define get_processed_request."""

    def process_spider_output(self, response, result, spider=None):
        return filter(None, map(self._process, result))

    async def process_spider_output_async(self, response, result, spider=None):
        async for output in result:
            if output := self._process(output):
                yield output

    def _process(self, output):
        return self.get_processed_request(output, None) if isinstance(output, Request) else output


class Start(Spider):
    """Unlike with ``start_urls`` alone, the first page counts as seen."""

    name = "test"
    start_urls = [f"{EX}/"]

    async def start(self):
        for url in self.start_urls:
            yield Request(url)

    def start_requests(self):
        """For a Scrapy before 2.13. The start of a test spider awaits nothing."""
        outputs = self.start()
        while True:
            try:
                anext(outputs).send(None)
            except StopIteration as step:
                yield step.value
            except StopAsyncIteration:
                return

    def parse(self, response):
        pass


class Follower(Start):
    def parse(self, response):
        yield {"page": response.url}
        if isinstance(response, HtmlResponse):
            for href in response.css("a::attr(href)").getall():
                yield self.request(response, href)

    def request(self, response, href):
        return response.follow(href)


class Builder(Follower):
    def request(self, response, href):
        return Request(href)


class Joiner(Follower):
    def request(self, response, href):
        return Request(response.urljoin(href))


IDIOMS = {"follow": Follower, "href": Builder, "urljoin": Joiner}


def once(callback, **attributes):
    """Return a spider whose first pages go to *callback*, and all others nowhere."""

    def parse(self, response):
        return callback(response) if response.meta.get("depth", 0) == 0 else None

    return type("Once", (Start,), {"parse": parse, **attributes})


def flags(domain="*", **values):
    return {"LINKNORM_DOMAINS": {domain: values}}


@dataclass
class Result:
    crawler: object
    asked: list
    records: list
    items: list = field(default_factory=list)

    @property
    def stats(self):
        return self.crawler.stats.get_stats()

    @property
    def paths(self):
        """What the server was asked, sorted, without the usual origin."""
        return sorted(url.removeprefix(EX) for url in self.asked)

    @property
    def pages(self):
        return sorted(item["page"].removeprefix(EX) for item in self.items)

    def group(self, name):
        prefix = f"linknorm/{name}/"
        return {k.removeprefix(prefix): v for k, v in self.stats.items() if k.startswith(prefix)}

    @property
    def counts(self):
        """The history's counts of pages, less those that are 0."""
        return {name: n for name, n in self.group("history").items() if n and name != "sound"}

    @property
    def summary(self):
        return next(line for line in self.logged("INFO") if "against the history" in line)

    def logged(self, level, logger="scrapy_linknorm"):
        return [
            record.getMessage()
            for record in self.records
            if record.levelname == level and record.name.startswith(logger)
        ]

    def collect(self, item):
        self.items.append(item)


class Crawls:
    def __init__(self, server, caplog):
        self.server = server
        self._caplog = caplog

    def __call__(self, spider, site, settings=None, *, errors=False, **arguments):
        return self.together(site, (spider, settings, arguments), errors=errors)[0]

    def together(self, site, *jobs, errors=False):
        """Run each (spider, settings, arguments) at once. Unless *errors*, none may be logged."""
        from twisted.internet import reactor

        self.server.serve(site)
        self._caplog.clear()
        self._caplog.set_level(logging.INFO)
        results, running = [], []
        for spider, settings, arguments in jobs:
            runner = CrawlerRunner(self.settings(settings))
            result = Result(runner.create_crawler(spider), self.server.asked, self._caplog.records)
            result.crawler.signals.connect(result.collect, signals.item_scraped)
            results.append(result)
            running.append(deferLater(reactor, 0, runner.crawl, result.crawler, **arguments))
        pytest_twisted.blockon(
            gatherResults(running, consumeErrors=True).addErrback(lambda f: f.value.subFailure)
        )
        for result in results:
            result.records = list(result.records)
        assert errors or not results[0].logged("ERROR", ""), results[0].logged("ERROR", "")
        return results

    def settings(self, own=None):
        settings = ADDON | QUIET | {"TEST_SERVER": self.server.url} | (own or {})
        middlewares = settings.get("DOWNLOADER_MIDDLEWARES", {})
        return settings | {"DOWNLOADER_MIDDLEWARES": middlewares | {ToTestServer: 999}}
