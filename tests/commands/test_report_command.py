import json

import pytest
from parsel import Selector

from ..support.cases import ROOT
from ..support.commands import scrapy
from ..support.sites import article, both, site_with, with_refs

SCRIPT = "<script>alert(1)</script>"


def test_page_shows_evidence_as_text(advise, tmp_path):
    def page(url):
        return article(url) + "<h1>&lt;script>alert(1)&lt;/script></h1>" * ("v=" in url)

    advise(site_with([*with_refs(), *both("?v=a")], page))
    assert scrapy("linknorm", "report", "advice.json", cwd=tmp_path).returncode == 0
    report = Selector((tmp_path / "advice.html").read_text())
    assert not report.css("script, [src], [href]")
    assert sorted(report.css(".ruled-out .pair mark::text").getall()) == ["(nothing)", SCRIPT]
    assert json.loads(report.css("pre::text").get()) == {"example.com": {"strip_params": ["ref"]}}


def test_file_of_release_0_1(tmp_path):
    done = scrapy(
        "linknorm", "report", ROOT / "tests/releases/samples_0_1/advice.json", "-o-", cwd=tmp_path
    )
    report = Selector(done.stdout)
    assert report.css("article.advised .pair")


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2}', '{"format": 1, "evidence": [1]}'])
def test_other_files_are_refused(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    done = scrapy("linknorm", "report", "a.json", cwd=tmp_path)
    assert (done.returncode, "a.json is no advice file" in done.stderr) == (2, True)
    assert not (tmp_path / "a.html").exists()


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.html.gz"])
def test_page_is_never_named_as_another_format(tmp_path, name):
    advice = ROOT / "tests/releases/samples_0_1/advice.json"
    done = scrapy("linknorm", "report", advice, "-o", name, cwd=tmp_path)
    assert done.returncode == 2 and "ends in .html" in done.stderr and not any(tmp_path.iterdir())
