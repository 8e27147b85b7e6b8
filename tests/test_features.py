"""The core stands alone, and each feature needs no other."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import scrapy_linknorm

from .support.crawling import QUIET
from .support.server import links

CRAWL = """
import json, sys
import scrapy, scrapy_linknorm
from scrapy.crawler import CrawlerProcess

url, settings, extracts = json.loads(sys.argv[1])

class Spider(scrapy.Spider):
    name, start_urls = "test", [url]

    def parse(self, response):
        if response.url != url:
            yield {"url": response.css("a::attr(href)").get()}
        elif extracts:
            yield from response.follow_all(scrapy_linknorm.AssetExtractor().extract_links(response))
        else:
            yield from response.follow_all(css="a")

process = CrawlerProcess(settings)
crawler = process.create_crawler(Spider)
process.crawl(crawler)
process.start()
files = [m.__file__ for n, m in sys.modules.items() if n.startswith("scrapy_linknorm")]
print(json.dumps([crawler.stats.get_stats(), files], default=str))
"""
#: The settings of each feature, and a file, a stat or a line of the log that shows it at work.
FEATURES = {
    "advice": ({"LINKNORM_ADVICE": "advice.json", "LINKNORM_LEARN": True}, "advice.json"),
    "extractors": ({}, "/picture"),
    "history": ({"LINKNORM_HISTORY": "history.db"}, "linknorm/history/new"),
    "linklog": ({"LINKNORM_LINK_LOG": "links.jsonl"}, "links.jsonl"),
    "pruning": ({"LINKNORM_PRUNE": True}, "Pruning skipped 0"),
    "redis": ({}, "scheduler/dequeued/redis"),
}


@pytest.fixture
def crawl_with(tmp_path, server):
    def run(folders, settings):
        """Crawl with a copy of the package that has only the core and these *folders*."""
        unwanted = {*FEATURES, "watch", "commands"} - set(folders)
        package = Path(scrapy_linknorm.__file__).parent
        copy = shutil.copytree(package, tmp_path / "scrapy_linknorm")
        for folder in unwanted:
            shutil.rmtree(copy / folder)
        server.serve(lambda url: links("/a", "mailto:a@example.com", "/a#b") + "<img src=picture>")
        settings = QUIET | {"ADDONS": {"scrapy_linknorm.Addon": 600}} | settings
        job = json.dumps([f"{server.url}/", settings, "extractors" in folders])
        command = [sys.executable, "-c", CRAWL, job]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        done.stats, done.files = json.loads(done.stdout or "[{}, []]")
        assert all(file.startswith(str(copy)) for file in done.files)
        return done

    return run


def test_default_crawl_needs_only_the_core_and_loads_only_a_part_of_it(crawl_with):
    done = crawl_with([], {})
    assert done.stats["item_scraped_count"] == done.stats["linknorm/dropped/mailto"] == 1
    assert "ERROR" not in done.stderr
    assert sum(len(Path(file).read_text().splitlines()) for file in done.files) <= 8000


def test_command_that_each_scrapy_crawl_imports_brings_nothing_along():
    code = "import sys, scrapy_linknorm.commands; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in modules if name.startswith("scrapy_linknorm.commands.")] == []


def test_job_directory_needs_only_the_core(crawl_with):
    done = crawl_with([], {"JOBDIR": "job"})
    assert done.stats["item_scraped_count"] == 1 and "ERROR" not in done.stderr


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.slow
def test_feature_works_alone(crawl_with, feature, request, tmp_path, server):
    settings, sign = FEATURES[feature]
    if feature == "redis":
        settings = request.getfixturevalue("store").settings
    done = crawl_with([feature, "watch"], settings)
    assert done.stats["item_scraped_count"] == 1 and "ERROR" not in done.stderr
    log = done.stderr.partition("Spider opened")[2]
    assert sign in f"{list(tmp_path.iterdir())} {server.asked} {log}"


def test_setting_of_a_feature_that_was_taken_out_stops_the_crawl(crawl_with, server):
    done = crawl_with([], {"LINKNORM_PRUNE": True})
    assert "LINKNORM_PRUNE needs the folder pruning" in done.stderr and not server.asked
