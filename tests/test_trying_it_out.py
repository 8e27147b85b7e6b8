"""``scrapy linknorm compare``, ``scrapy check`` and ``callback_output``."""

import json
import socket

import pytest
from scrapy import Request, Spider
from scrapy.http import HtmlResponse

from scrapy_linknorm import callback_output

from .support.cases import ROOT, needs_start_up_errors
from .support.commands import EXAMPLE, scrapy
from .support.crawling import EX
from .support.server import links

SETTINGS = """
SPIDER_MODULES = ["spiders"]
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = HTTPPROXY_ENABLED = False
"""
SPIDERS = '''
import scrapy

class Store:
    def process_item(self, item, spider=None):
        open("stored", "w").close()

class Spider(scrapy.Spider):
    name = "own"
    custom_settings = {{
        "JOBDIR": "job", "FEEDS": {{"feed.json": {{}}}}, "ITEM_PIPELINES": {{Store: 1}}
    }}

    async def start(self):
        yield scrapy.Request("{url}" + self.path)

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


def test_demo_prints_what_the_readme_shows():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    done = scrapy("linknorm", "compare", "shop", "-s", f"SHOP_PORT={port}", cwd=EXAMPLE)
    table = done.stdout.partition("\n\n")[0]
    assert done.returncode == 0 and "URLs parsed" in done.stderr
    assert table in (ROOT / "README.md").read_text()
    assert f"'/img/boots-0.jpg' -> 'http://127.0.0.1:{port}/img/boots-0.jpg'" in done.stdout


def test_lost_page_exits_1_and_nothing_is_stored_or_fetched_twice(project, server):
    wrong = json.dumps({"*": {"strip_trailing_slash": True}})
    options = ["-a", "path=/", "-s", f"LINKNORM_DOMAINS={wrong}"]
    done = scrapy("linknorm", "compare", "own", *options, cwd=project)
    assert done.returncode == 1, done.stderr
    assert f"Pages lost: 1\n  '{server.url}/a/'" in done.stdout
    assert len(server.asked) == 3
    assert not {"job", "feed.json", "stored", ".scrapy"} & {path.name for path in project.iterdir()}


@needs_start_up_errors
def test_crawl_that_cannot_run_exits_2(project):
    done = scrapy("linknorm", "compare", "own", "-s", "SCHEDULER=no.Such", cwd=project)
    assert done.returncode == 2 and "No module named 'no'" in done.stderr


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
