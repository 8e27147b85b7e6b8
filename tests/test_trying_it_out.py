"""``scrapy check`` and ``callback_output``."""

import pytest
from scrapy import Request, Spider
from scrapy.http import HtmlResponse

from scrapy_linknorm import LinkNormDupeFilter, callback_output

from .support.commands import scrapy
from .support.crawling import EX
from .support.server import links

SETTINGS = """
SPIDER_MODULES = ["spiders"]
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = HTTPPROXY_ENABLED = False
"""
SPIDERS = '''
import scrapy

class Spider(scrapy.Spider):
    name = "own"

    def parse(self, response):
        """
        @url {url}/
        @returns requests 2 2
        """
        yield {{"url": "a"}}
        for href in response.css("a::attr(href)").getall():
            yield scrapy.Request(response.urljoin(href))
        yield response.follow("#top")
'''


@pytest.fixture
def project(tmp_path, server):
    (tmp_path / "scrapy.cfg").write_text("[settings]\ndefault = settings\n")
    (tmp_path / "settings.py").write_text(SETTINGS)
    (tmp_path / "spiders.py").write_text(SPIDERS.format(url=server.url))
    server.serve(lambda url: links("/a", "/a/", "tel:1") if url[-2] != "a" else "<p>Folder")
    return tmp_path


def test_check_counts_the_requests_that_a_crawl_would_send(project):
    (project / "settings.py").write_text(SETTINGS + "ADDONS = {'scrapy_linknorm.Addon': 600}")
    done = scrapy("check", "own", cwd=project)
    assert done.returncode == 0 and "OK" in done.stderr, done.stderr


class Own(Spider):
    name = "own"
    custom_settings = {"LINKNORM_ITEM_FIELDS": ["photo"]}
    linknorm_domains = {"example.com": {"force_https": True}}

    def parse(self, response, colour):
        yield {"photo": f"{colour}.png"}
        yield from (response.follow("tel:1"), Request("tel:2"), Request("b"))

    async def parse_async(self, response, colour):
        for output in self.parse(response, colour):
            yield output


@pytest.mark.parametrize("name", ["parse", "parse_async"])
def test_callback_output(name):
    request = Request("http://example.com/a/", cb_kwargs={"colour": "red"})
    item, found = callback_output(getattr(Own(), name), HtmlResponse(request.url, request=request))
    assert (item, found.url) == ({"photo": f"{EX}/a/red.png"}, f"{EX}/a/b")
    with pytest.raises(ValueError):
        Request("b")


def test_callback_output_leaves_the_projects_state_alone(store, tmp_path):
    before = store.client.info("stats")["total_commands_processed"]
    for settings in (store.settings, {"DUPEFILTER_CLASS": LinkNormDupeFilter}):
        own = settings | {"JOBDIR": str(tmp_path / "job")}
        assert callback_output(lambda response: {"url": "a"}, HtmlResponse(EX), own)
    assert store.client.info("stats")["total_commands_processed"] == before + 1
    assert not (tmp_path / "job").exists()
