import pytest
import tinycss2
from hypothesis import given
from scrapy.http import HtmlResponse, Response, TextResponse

from scrapy_linknorm import AssetExtractor, LinkExtractor
from scrapy_linknorm.extractors.assets import srcset_urls
from scrapy_linknorm.extractors.css import css_urls

from ..support import cases
from ..support.crawling import EX, Start
from ..support.server import Reply, redirect


def assets(response):
    return [link.url.removeprefix(EX) for link in AssetExtractor().extract_links(response)]


def test_html():
    body = """<base href="/s/"><link rel="Stylesheet" href="1"><link rel="canonical" href="no">
    <link rel="shortcut icon" href="2"><script src="3"></script><style>@import "4";</style>
    <img src="5" srcset="6 1x, 7 2x"><img src="data:,x"><img src="5"><a href="no"></a>
    <video src="8" poster="9"><source src="10"><track src="11"></video>
    <p style="background: url(&quot;12&quot;)"><input type="image" src="13">"""
    found = assets(HtmlResponse(EX, body=body, encoding="utf-8"))
    assert found == [f"/s/{number}" for number in range(1, 14)]


@pytest.mark.parametrize(
    ("srcset", "urls"),
    [
        (" , a,, b 2x ,c", ["a", "b", "c"]),
        ("a,b", ["a,b"]),
        ("/w_1,h_2/a 100w,b 200w", ["/w_1,h_2/a", "b"]),
        ("a (x, y) 1x, b", ["a", "b"]),
        ("data:image/png;base64,AA 1x,\nb", ["data:image/png;base64,AA", "b"]),
    ],
)
def test_srcset(srcset, urls):
    assert srcset_urls(srcset) == urls


def test_stylesheet_behind_a_redirect(crawl):
    class Spider(Start):
        def parse(self, response):
            return response.follow_all(AssetExtractor().extract_links(response))

    sheet = "@import 'b.css'; a { background: url(img/a.png); fill: url(#gradient) }"
    site = {
        f"{EX}/": '<link rel="stylesheet" href="site.css">',
        f"{EX}/site.css": redirect("/css/site.css"),
        f"{EX}/css/site.css": Reply(sheet, content_type="text/css"),
    }
    paths = ["/", "/css/b.css", "/css/img/a.png", "/css/site.css", "/site.css"]
    assert crawl(Spider, site).paths == paths


def test_encoding_of_a_stylesheet():
    body = "a { background: url(α) }".encode("iso-8859-7")
    headers = {"Content-Type": "text/css; charset=iso-8859-7"}
    assert assets(Response(f"{EX}/a.css", body=body, headers=headers)) == ["/%CE%B1"]
    assert assets(Response(f"{EX}/a.png", body=body)) == []


def test_namespace_is_no_asset():
    assert list(css_urls("@namespace svg url(http://www.w3.org/2000/svg); a{b:url(c)}")) == ["c"]


def tinycss2_urls(tokens, takes_string=False):
    for token in tokens:
        if token.type in {"whitespace", "comment"}:
            continue
        if token.type == "url" or (token.type == "string" and takes_string):
            yield token.value
        elif token.type == "function":
            yield from tinycss2_urls(token.arguments, token.lower_name == "url")
        elif token.type.endswith(" block"):
            yield from tinycss2_urls(token.content)
        takes_string = token.type == "at-keyword" and token.lower_value == "import"


@given(
    cases.joined(
        *"url( url( URL( u\\72l( myurl( @import @import ) ) ( \" ' \"a\" 'b' /* */ a é 1".split(),
        *("\\)", "\\41 ", '\\"', "\\0", "\\110000", " ", "\n", "\r\n", ";", "{", "#", "-", "."),
        max_size=12,
    )
)
def test_css_is_read_as_tinycss2_reads_it(css):
    assert list(css_urls(css)) == list(tinycss2_urls(tinycss2.parse_component_value_list(css)))


def test_lazy_and_old_attributes():
    body = """<body background="1"><img src="data:," data-src="/2" data-srcset="3.png 1x, 4.png 2x">
    <div data-bg="url(5.jpg)" data-src="homepage" data-zoom="6"></div><img data-lazy="true">
    <svg><image href="7"/></svg><td background="8">"""
    response = HtmlResponse(EX, body=body, encoding="utf-8")
    assert assets(response) == ["/1", "/2", "/3.png", "/4.png", "/5.jpg", "/7", "/8"]
    assert f"{EX}/6" in [link.url for link in AssetExtractor(["data-zoom"]).extract_links(response)]


def test_image_set():
    css = """a { b: image-set("1" 1x, url(2) 2x, url("3") type("no"), '4'); content: "no" }
    a { b: -webkit-IMAGE-SET(/* "no" */ "5" 1x; c: "no" my-image-set("no") url(6) }"""
    assert list(css_urls(css)) == list("123456")


def test_stray_byte_does_not_change_the_encoding_of_a_stylesheet():
    body = b"/* \xff */" + "a { background: url(café.png) }".encode()
    assert assets(TextResponse(f"{EX}/a.css", body=body)) == ["/caf%C3%A9.png"]


def test_only_meta_elements_that_name_a_file_are_assets():
    body = """<meta name="viewport" content="width=device-width"><meta charset="utf-8">
    <meta property="og:image" content="/og.png"><meta property="og:image:alt" content="a.png">
    <meta property="og:url" content="/"><meta name="twitter:image" content="/card.png">"""
    assert assets(HtmlResponse(EX, body=body.encode())) == ["/og.png", "/card.png"]


@pytest.mark.parametrize("unclosed", ['<iframe src="/t">', "<STYLE>", "<textarea>", "<!--"])
def test_noscript_ends_whatever_is_open_within_it(unclosed):
    script = '<script>document.write("<noscript><iframe>")</script>'
    body = f'{script}<noscript><img src="/1">{unclosed}</noscript><img src="/2"><a href="/3">'
    response = HtmlResponse(EX, body=body.encode())
    assert assets(response) == ["/1", "/2"]
    assert [link.url for link in LinkExtractor().extract_links(response)] == [f"{EX}/3"]
