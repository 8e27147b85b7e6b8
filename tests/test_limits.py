"""Input past a stated limit is refused, in a process with little memory."""

import gzip
import subprocess
import sys

import pytest

from scrapy_linknorm import SitemapSpider
from scrapy_linknorm.extractors import sitemap
from scrapy_linknorm.extractors.sitemap_formats import read_sitemap

from .support.cases import ROOT
from .support.crawling import EX
from .support.server import Reply

MEGABYTE = 1_000_000
CAPPED = """
import resource, runpy
resource.setrlimit(resource.RLIMIT_DATA, (700_000_000, 700_000_000))
"""


class Spider(SitemapSpider):
    name = "test"
    sitemap_urls = [f"{EX}/a.xml.gz", f"{EX}/b.xml"]

    def parse(self, response):
        yield {"page": response.url}


def urlset(*locations):
    return f"<urlset>{''.join(f'<url><loc>{one}</loc></url>' for one in locations)}</urlset>"


def sitemaps(packed):
    return {
        f"{EX}/a.xml.gz": Reply(gzip.compress(packed.encode(), 1), content_type="application/gzip"),
        f"{EX}/b.xml": Reply(urlset("/b"), content_type="text/xml"),
    }


@pytest.mark.parametrize(
    ("form", "sign", "size"), [("{}", "&", 30), ("<![CDATA[{}]]>", "a", 2), ("/{} ", "<", 2)]
)
def test_location_past_the_limit_costs_only_its_entry(crawl, form, sign, size):
    result = crawl(Spider, sitemaps(urlset("/1", form.format(sign * size * MEGABYTE), "/2")))
    (warning,) = result.logged("WARNING")
    assert result.pages == ["/1", "/2", "/b"] and "limit of 1,000,000 bytes" in warning


@pytest.mark.parametrize(
    ("settings", "pages"), [({}, ["/b"]), ({"DOWNLOAD_MAXSIZE": 0}, ["/1", "/b"])]
)
def test_sitemap_past_the_limit(crawl, monkeypatch, settings, pages):
    monkeypatch.setattr(sitemap, "_MAX_BYTES", MEGABYTE)
    result = crawl(Spider, sitemaps(urlset("/1") + " " * MEGABYTE), settings)
    warnings = "".join(result.logged("WARNING", "test"))
    assert result.pages == pages and ("limit of 1,000,000 bytes" in warnings) == (not settings)


def test_what_is_repeated_for_each_entry_is_bounded():
    details = "".join(f"<a{number}/>" for number in range(1000))
    xml = f"<urlset><url>{details}<loc>/1</loc></url></urlset>"
    assert [len(entry) for entry in read_sitemap(xml.encode()).entries] == [101]
    with pytest.raises(ValueError, match="xml:base above the limit"):
        read_sitemap(f"<feed xml:base='{'a' * MEGABYTE}'></feed>".encode())


@pytest.mark.slow
def test_entities_cost_no_more_memory_than_their_text():
    code = f"""{CAPPED}
from scrapy_linknorm.extractors.sitemap_formats import read_sitemap
xml = b"<urlset><!-- <![CDATA[ -->" + (b"<x>" + b"& " * 499 + b"</x>") * 12000
print(*(entry["loc"] for entry in read_sitemap(xml + b"<url><loc>/1</loc></url>").entries))"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "/1\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "start", "filling"),
    [
        ("a.jl", '{"url": "', "a"),
        ("a.json", '[{"url": "/a"},\n{"url": "', "a"),
        ("a.json", "[", " "),
        ("a.csv", "url,name\n/a,", "a"),
        ("a.csv", "url,name\n/a", ',"' + "a" * 9996 + '\n"'),
        ("a.xml", "<items><item><url>", "a"),
        ("a.xml", "<items><item>", f"<a>{'a' * 9993}</a>"),
        ("a.txt", "/a\n/", "a"),
    ],
    ids=lambda text: text[:12],
)
def test_row_of_gigabytes_is_refused(tmp_path, name, start, filling):
    block = gzip.compress((filling * (10 * MEGABYTE // len(filling))).encode())
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(start.encode()) + block * 250)
    code = f"{CAPPED}runpy.run_module('scrapy.cmdline', run_name='__main__')"
    command = [sys.executable, "-c", code, "linknorm", "resolve", f"{name}.gz", "--base", EX]
    done = subprocess.run([*command, "-o", name], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, (tmp_path / name).exists()) == (2, False), done.stderr[-500:]
    assert "the limit of 64,000,000 characters" in done.stderr
