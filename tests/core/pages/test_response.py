"""``follow``, ``follow_all`` and ``urljoin`` in real crawls."""

import copy
import inspect
import pickle
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import pytest
from hypothesis import given
from parsel import Selector
from scrapy import Request
from scrapy.http import HtmlResponse, Response, TextResponse
from scrapy.link import Link

from scrapy_linknorm.core.compat.requests import request_for_escaped
from scrapy_linknorm.core.urls import joining
from scrapy_linknorm.core.urls.escaping import escape_for_request
from scrapy_linknorm.core.urls.whatwg import join
from scrapy_linknorm.request import PLACEHOLDER

from ...support import cases
from ...support.crawling import EX, IDIOMS, PLAIN, Follower, RequestMiddleware, Start, once
from ...support.server import NOT_FOUND, Reply, links, redirect

PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")
JUNK = ["javascript:void(0)", "https://[example.com/", "https://example.com:port/"]


@pytest.mark.parametrize("page", cases.BROWSER_PAGES, ids=lambda page: page["url"])
def test_links_lead_where_chromium_goes(crawl, page):
    followed = []

    def parse(response):
        for link in page["links"]:
            yield response.follow(link["href"])

    class Watch(RequestMiddleware):
        def get_processed_request(self, request, response):
            followed.append(request.url)
            return request

    replies = iter([cases.browser_reply(page)])
    settings = {"SPIDER_MIDDLEWARES": {Watch: 500}}
    result = crawl(once(parse), lambda url: next(replies, ""), settings, start_urls=[page["url"]])
    expected = [cases.browser_target(link) for link in page["links"]]
    assert sorted(followed) == sorted(filter(None, expected))
    assert sum(result.group("dropped").values()) == expected.count(None)
    assert len(result.asked) + result.stats.get("linknorm/duplicates", 0) == 1 + sum(
        map(bool, expected)
    )


@pytest.mark.slow
@pytest.mark.parametrize("idiom", IDIOMS)
def test_every_linked_page_of_the_python_docs_is_reached(crawl, idiom):
    cases.require(PYTHON_DOCS.is_dir(), "python3.11-doc")

    def file_of(url):
        path = PYTHON_DOCS / unquote(urlsplit(url).path).lstrip("/")
        return path / "index.html" if path.is_dir() else path

    def site(url):
        path = file_of(url)
        if not path.is_file():
            return NOT_FOUND
        kind = "text/html" if path.suffix == ".html" else "application/octet-stream"
        return Reply(path.read_bytes(), content_type=kind)

    linked, waiting = set(), ["http://docs.example/index.html"]
    while waiting:
        url = waiting.pop()
        if (path := file_of(url)) not in linked and path.is_file():
            linked.add(path)
            html = path.read_text("utf-8") if path.suffix == ".html" else ""
            hrefs = {h.partition("#")[0] for h in Selector(html).xpath("//a/@href").getall()}
            waiting += [urljoin(url, href) for href in hrefs if ":" not in href]

    start = {"start_urls": ["http://docs.example/index.html"], "allowed_domains": ["docs.example"]}
    result = crawl(IDIOMS[idiom], site, **start)
    assert len(linked) > 500
    assert {file_of(item["page"]) for item in result.items} == linked
    assert not any(name.startswith("spider_exceptions") for name in result.stats)


@pytest.mark.parametrize(
    ("start", "final", "href", "url"),
    [
        ("/listing", "https://store.example.com/listing", "/p", "https://store.example.com/p"),
        ("/old/", f"{EX}/new/", "images/a.png", f"{EX}/new/images/a.png"),
    ],
)
def test_base_is_the_url_after_redirects(crawl, start, final, href, url):
    site = {EX + start: redirect(final), final: links(href)}
    assert crawl(Follower, site, start_urls=[EX + start]).asked == [EX + start, final, url]


def test_junk_is_counted_and_the_other_links_go_on(crawl):
    junk = ["", " ", "#reviews", "mailto:a@example.com", "tel:1", "about:blank", "app://open"]
    site = {f"{EX}/": links("/one", *junk, *JUNK, f"javascript:go('{EX}/x')", "/two")}
    result = crawl(Follower, site)
    assert result.paths == ["/", "/one", "/two"]
    assert result.group("dropped") == {
        **dict.fromkeys(["empty", "blank", "anchor_only", "mailto", "tel"], 1),
        **dict.fromkeys(["other_scheme", "javascript", "malformed"], 2),
    }
    assert "/two" not in crawl(Follower, site, PLAIN, errors=True).paths


@pytest.mark.parametrize(
    "follow_all",
    [
        lambda response: response.follow_all(["/one", None, *JUNK, "/two"]),
        lambda response: response.follow_all(css="a"),
        lambda response: response.follow_all(xpath="//a/@href"),
        lambda response: response.follow_all(response.css("a")),
    ],
)
def test_follow_all_leaves_junk_out(crawl, follow_all):
    def parse(response):
        requests = list(follow_all(response))
        return [*requests, {"count": len(requests)}]

    result = crawl(once(parse), {f"{EX}/": links("/one", *JUNK, "/two") + "<a name=x></a>"})
    assert (result.paths, result.items) == (["/", "/one", "/two"], [{"count": 2}])


def response_in_crawl(crawl, reply=None, settings=None):
    responses = []
    crawl(once(responses.append), {f"{EX}/": reply or links("/a")}, settings)
    return responses[0]


def test_follow_takes_what_scrapy_takes(crawl):
    response = response_in_crawl(crawl)
    for link in (Link(f"{EX}/a"), response.css("a")[0], response.css("a::attr(href)")[0]):
        assert response.follow(link).url == f"{EX}/a"
    for refused in (None, response.css("a"), response.css("body")[0]):
        with pytest.raises(ValueError):
            response.follow(refused)
    names = inspect.signature(TextResponse.follow).parameters
    assert list(inspect.signature(type(response).follow).parameters) == list(names)
    arguments = (None, "PUT", {"A": "1"}, "b", {"c": "1"}, {"m": 1}, "latin-1", 3, True, None)
    arguments += ({"k": 1}, ["flag"])
    ours, theirs = response.follow("a", *arguments), TextResponse.follow(response, "a", *arguments)
    assert type(ours) is Request
    assert ours.to_dict() == theirs.to_dict()


def test_urljoin_is_always_an_honest_string(crawl):
    response = response_in_crawl(crawl)
    hrefs = ["a//b", "#x", "", "mailto:a@example.com", "https://[bad"]
    assert list(map(response.urljoin, hrefs)) == [f"{EX}/a//b", f"{EX}/#x", f"{EX}/", *hrefs[3:]]


def test_binary_response_follows_too(crawl):
    response = response_in_crawl(crawl, Reply(b"\x89PNG\1", content_type="image/png"))
    assert not isinstance(response, TextResponse)
    assert [request.url for request in response.follow_all(["a", "tel:1"])] == [f"{EX}/a"]


def test_response_can_still_be_copied_and_pickled(crawl):
    response = response_in_crawl(crawl)
    assert response.replace(url=f"{EX}/b/").follow("tel:1").url == PLACEHOLDER
    assert copy.copy(response).body == response.body
    restored = pickle.loads(pickle.dumps(response.replace(request=None, certificate=None)))
    assert (type(restored), restored.body) == (HtmlResponse, response.body)
    assert HtmlResponse.follow is TextResponse.follow is not type(response).follow


class RenderedResponse(HtmlResponse):
    def __init__(self, *args, screenshot, **kwargs):
        super().__init__(*args, **kwargs)
        self.screenshot = screenshot


class SigningResponse(RenderedResponse):
    def follow(self, url, **kwargs):
        return super().follow(f"{url}?signed", **kwargs)


@pytest.mark.parametrize(
    ("cls", "path"), [(RenderedResponse, "/a"), (SigningResponse, "/a?signed")]
)
def test_third_party_response_class(crawl, cls, path):
    class Renderer:
        def process_response(self, request, response, spider=None):
            return cls(response.url, body=response.body, screenshot="png")

    def parse(response):
        yield {"kept": isinstance(response, cls) and response.screenshot}
        yield from map(response.follow, ["tel:1", "a"])

    result = crawl(once(parse), {}, {"DOWNLOADER_MIDDLEWARES": {Renderer: 500}})
    assert (result.paths, result.items) == (["/", path], [{"kept": "png"}])


def test_files_link_to_files_but_the_web_does_not(crawl, tmp_path):
    (tmp_path / "a.html").write_text(links("b.html"))
    (tmp_path / "b.html").write_text("<p>b")
    a, b = (tmp_path / "a.html").as_uri(), (tmp_path / "b.html").as_uri()
    assert crawl(Follower, {}, start_urls=[a]).pages == [a, b]
    result = crawl(Follower, {f"{EX}/": f'<base href="{a}">' + links(a, "b.html")})
    assert (result.pages, result.group("dropped")) == (["/"], {"other_scheme": 2})


def test_schemes_setting(crawl):
    site = {f"{EX}/": links("http://example.com/a", "data:,b", "/c")}
    result = crawl(Follower, site, {"LINKNORM_SCHEMES": "data"})
    assert result.pages == ["/", "/c", "data:,b"]


def test_opting_out_of_a_request_covers_its_response(crawl):
    class Spider(Start):
        async def start(self):
            yield Request(EX, meta={"linknorm": False})

        def parse(self, response):
            yield {"url": "a", "class": type(response)}

    assert crawl(Spider, {}).items == [{"url": "a", "class": HtmlResponse}]


@given(cases.hrefs, cases.urls)
def test_escaping_equals_that_of_request(href, base):
    if url := join(href, base):
        try:
            expected = Request(url)
        except ValueError:
            assert escape_for_request(url) is None
        else:
            assert request_for_escaped(escape_for_request(url)).to_dict() == expected.to_dict()


def test_plain_responses_are_not_patched():
    with pytest.raises(ValueError):
        Response(EX).follow("mailto:a@example.com")


def test_links_in_json_are_utf_8(crawl):
    site = {f"{EX}/": Reply('{"next": "/s?q=\\u00e9"}', content_type="application/json")}
    spider = once(lambda response: [response.follow(response.json()["next"])])
    assert crawl(spider, site).paths == ["/", "/s?q=%C3%A9"]


_plain_hrefs = cases.joined(*"a b.c / / ../ ./ . ? # = & % %2e : ; @ ~".split(), max_size=6)


@given(cases.hrefs | _plain_hrefs, cases.urls | _plain_hrefs.map(f"{EX}/{{}}".format))
def test_urljoin_is_scrapys_unless_that_makes_another_request(href, base):
    if url := join(href, join(base)):
        assert joining.as_scrapy_joins(base, href, url) == joining._compared(base, href, url)


def test_urljoin_gives_strings_to_format_and_search(crawl):
    response = response_in_crawl(crawl)
    assert response.urljoin("/page/{}").format(2) == f"{EX}/page/2"
    assert "/категория/" in response.urljoin("категория/1")
    assert response.urljoin("https://other.example") == "https://other.example"


@pytest.mark.parametrize(
    ("content_type", "build", "query"),
    [
        ("text/html", lambda r: Request(r.urljoin("/s?q=日本")), "%E6%97%A5%E6%9C%AC"),
        ("text/html", lambda r: r.follow("/s?q=é"), "%C3%A9"),
        ("text/html; charset=latin-1", lambda r: r.follow("/s?q=日"), "%E6%97%A5"),
        ("text/html; charset=latin-1", lambda r: r.follow("/s?q=é"), "%E9"),
        ("text/html; charset=latin-1", lambda r: Request("/s?q=é"), "%C3%A9"),
        ("text/html; charset=latin-1", lambda r: Request("/s?q=ü"), "%FC"),
        ("text/html; charset=latin-1", lambda r: Request(r.urljoin("/s?q=ü")), "%FC"),
        ("application/json; charset=latin-1", lambda r: r.follow("/s?q=ü"), "%C3%BC"),
    ],
)
def test_encoding_of_the_page_is_for_its_own_links(crawl, content_type, build, query):
    body = '["a"]' if "json" in content_type else '<a href="/s?q=&uuml;">'
    site = {f"{EX}/": Reply(body, content_type=content_type)}
    assert crawl(once(lambda response: [build(response)]), site).paths == ["/", f"/s?q={query}"]


@pytest.mark.parametrize(
    "build", [lambda r, *a, **k: r.follow(*a, **k), lambda r, *a, **k: Request(*a, **k)]
)
def test_request_for_the_page_itself_is_sent_if_it_is_plainly_meant(crawl, build):
    def parse(response):
        yield build(response, "", method="POST", body="a=1")
        yield build(response, "#/a", dont_filter=True)
        yield from (build(response, href) for href in ("", "#/b", "#c"))
        yield from response.follow_all([None], dont_filter=True)

    result = crawl(once(parse), {})
    assert (result.paths, result.group("dropped")) == (["/"] * 3, {"empty": 2, "anchor_only": 2})
    (warning,) = result.logged("WARNING")
    assert "'#/b'" in warning and "keep_fragments" in warning


@pytest.mark.parametrize(
    ("charset", "query", "sent"),
    [
        ("EUC-JP", "～①丂", "%A1%C1%AD%A1%26%2319970%3B"),
        ("Shift_JIS", "髙ｱ", "%FB%FC%B1"),
        ("GBK", "€中ÿ", "%80%D6%D0%26%23255%3B"),
        ("GB18030", "€", "%A2%E3"),
    ],
)
def test_legacy_queries_are_encoded_as_the_standard_says(crawl, charset, query, sent):
    body = f'<meta charset="{charset}"><a href="/s?q={query}">'.encode("ascii", "xmlcharrefreplace")
    site = {f"{EX}/": Reply(body, content_type="text/html")}
    assert crawl(Follower, site).paths == ["/", f"/s?q={sent}"]
