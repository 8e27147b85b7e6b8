"""Links and requests of other schemes than the web's."""

import json

import pytest
from scrapy import Request
from scrapy.http import HtmlResponse

from scrapy_linknorm import callback_output, resolve_link

from ...support.crawling import EX, IDIOMS, Start, once
from ...support.server import Reply, links


@pytest.mark.parametrize("idiom", IDIOMS)
def test_ftp_is_fetched_and_a_local_file_is_not(crawl, tmp_path, idiom):
    (tmp_path / "my notes.txt").write_text("secret")
    hrefs = ["ftp://files.example.com/a.csv", f"FILE://{tmp_path}/my notes.txt"]
    result = crawl(IDIOMS[idiom], {f"{EX}/": links(*hrefs)})
    assert result.pages == ["/", "http://files.example.com/a.csv"]
    assert result.group("dropped") == {"other_scheme": 1}
    assert resolve_link(hrefs[0], EX) is None


def test_local_file_in_json_is_not_read_but_the_spiders_own_is(crawl, tmp_path):
    theirs, own = tmp_path / "theirs.txt", tmp_path / "own.txt"
    for path in (theirs, own):
        path.write_text(path.stem)

    def parse(response):
        for url in (response.json()["url"], own.as_uri()):
            yield Request(url, lambda response: {"text": response.text})

    body = json.dumps({"url": theirs.as_uri()}).replace("/", "\\/")
    site = {f"{EX}/": Reply(body, content_type="application/json")}
    assert crawl(once(parse), site).items == [{"text": "own"}]


@pytest.mark.parametrize(
    ("settings", "followed"),
    [
        ({}, ["ftp", "s3"]),
        ({"DOWNLOAD_HANDLERS": {"sftp": "own.Handler", "ftp": None}}, ["s3", "sftp"]),
        ({"LINKNORM_SCHEMES": ["https"]}, []),
    ],
)
def test_link_is_followed_if_its_scheme_has_a_handler(settings, followed):
    hrefs = [f"{scheme}://example.com/a" for scheme in ("ftp", "s3", "sftp")]
    requests = callback_output(lambda r: r.follow_all(hrefs), HtmlResponse(EX), settings)
    assert [request.url.partition(":")[0] for request in requests] == followed


def test_misspelled_scheme_is_never_silent(crawl):
    failed = []

    class Spider(Start):
        start_urls = ["htps://example.com/", EX]

        def parse(self, response):
            yield Request("htps://example.com/a", errback=failed.append)
            yield Request("htps://example.com/b")

    result = crawl(Spider, {}, errors=True)
    assert ["htps://example.com/>" in line for line in result.logged("ERROR", "")] == [True]
    assert [failure.request.url for failure in failed] == ["htps://example.com/a"]
    assert ["example.com/b" in line for line in result.logged("WARNING")] == [True]
