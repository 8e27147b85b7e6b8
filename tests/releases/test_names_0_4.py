"""Each name in names_0_4.toml still works, or at least is still known to the plugin."""

import json
import re
from pathlib import Path

import pytest
from scrapy import Request
from scrapy.http import HtmlResponse
from scrapy.utils.misc import load_object

import scrapy_linknorm

from ..support.cases import ROOT
from ..support.commands import scrapy
from ..support.crawling import EX, Follower, Start, flags, once
from ..support.release_0_4 import NAMES
from ..support.server import NOT_FOUND, links

PAGE = '<link rel="next" href="next"><img src="small.jpg" data-zoom="large.jpg">'


@pytest.fixture(scope="module")
def source():
    files = Path(scrapy_linknorm.__file__).parent.rglob("*.py")
    return "\n".join(file.read_text("utf-8") for file in files)


def test_exports_and_class_paths():
    for path in [*(f"scrapy_linknorm.{name}" for name in NAMES["exports"]), *NAMES["class_paths"]]:
        load_object(path)


@pytest.mark.parametrize("call", NAMES["calls"])
def test_call(call):
    names = {name: getattr(scrapy_linknorm, name) for name in NAMES["exports"]} | {
        "url": f"{EX}/",
        "response": HtmlResponse(f"{EX}/", body=PAGE.encode()),
        "parse": lambda response: [{"url": "a"}],
    }
    assert eval(call, names)


def test_settings(crawl, tmp_path):
    settings = {
        name: value.format(folder=tmp_path) if isinstance(value, str) else value
        for name, value in NAMES["settings"].items()
    }
    result = crawl(Start, {}, settings)
    # An unknown setting would get a warning.
    assert (result.paths, result.logged("WARNING")) == (["/"], [])


def test_flags():
    # An unknown flag would raise an error.
    assert scrapy_linknorm.canonical_key(f"{EX}/", NAMES["flags"]) == f"{EX}/"


def test_spider_attribute(crawl):
    (name,) = NAMES["spider_attributes"]
    spider = type("Flagged", (Follower,), {name: {"*": {"strip_trailing_slash": True}}})
    assert len(crawl(spider, {f"{EX}/": links("/a", "/a/")}).paths) == 2


@pytest.mark.parametrize("key", ["linknorm", "verbatim_url"])
def test_meta_key_that_keeps_a_request_from_being_merged(crawl, key):
    meta = {key: NAMES["meta_keys"][key]}
    spider = once(lambda response: [Request(f"{EX}/a"), Request(f"{EX}/a/", meta=meta)])
    assert crawl(spider, {}, flags(strip_trailing_slash=True)).paths == ["/", "/a", "/a/"]


def test_meta_key_that_holds_start_requests(crawl, tmp_path):
    key = "linknorm_recrawl_after"

    class Products(Start):
        async def start(self):
            for number in range(12):
                yield Request(f"{EX}/{number}", meta={key: NAMES["meta_keys"][key]})

        def parse(self, response):
            yield {"name": response.text}

    settings = {"LINKNORM_HISTORY": tmp_path / "history.db"}
    fetches = [len(crawl(Products, "<p>{}".format, settings).paths) for _ in range(2)]
    assert fetches == [12, 0]


def test_signals_and_the_fields_of_the_link_log(crawl, tmp_path):
    heard = {}

    class Listener(Follower):
        def parse(self, response):
            for name in NAMES["signals"]:
                self.crawler.signals.connect(self.hear, getattr(scrapy_linknorm.signals, name))
            return super().parse(response)

        def hear(self, signal, **arguments):
            heard[signal] = arguments

    # "/a/" is held for "/a" and released when that fails, and "/?gclid=1" is merged.
    site = {f"{EX}/": links("tel:1", "/a", "/a/", "/?gclid=1"), f"{EX}/a": NOT_FOUND}
    settings = flags(strip_trailing_slash=True, strip_tracking_params=True)
    crawl(Listener, site, settings | {"LINKNORM_LINK_LOG": tmp_path / "links.jsonl"})
    for name, arguments in NAMES["signals"].items():
        assert set(arguments) <= heard[getattr(scrapy_linknorm.signals, name)].keys(), name
    line = (tmp_path / "links.jsonl").read_text().splitlines()[0]
    assert set(NAMES["link_log_fields"]) <= json.loads(line).keys()


@pytest.mark.parametrize(("command", "options"), NAMES["commands"].items())
def test_command_and_its_options(tmp_path, command, options):
    text = scrapy("linknorm", command, "--help", cwd=tmp_path).stdout
    assert f"linknorm {command} " in text
    assert set(options) <= set(text.replace(",", " ").split())


def test_stats_are_in_the_reference_and_in_the_source(source):
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    for name in NAMES["stats"]:
        assert f"`{name}`" in reference, name
        # The source may have a placeholder for either part, as in f"linknorm/history/{kind}".
        parts = [
            rf"({part}|{{[\w.]+}})" if f'"{part}"' in source else re.sub("<.*>", "{.*}", part)
            for part in name.split("/")
        ]
        assert re.search('"(linknorm/)?' + "/".join(parts) + '"', source), name


@pytest.mark.parametrize("kind", NAMES["values"])
def test_values_are_in_the_manual_and_in_the_source(source, kind):
    manual = "\n".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    for value in NAMES["values"][kind]:
        assert re.search(rf"\b{value}\b", manual), value
        assert re.search(rf'"{value}("| \{{)', source), value
