"""Flags by domain, and what each kind does to a crawl."""

import json

import pytest
from scrapy import Request

from scrapy_linknorm.core.urls.domains import Domains
from scrapy_linknorm.core.urls.flags import MERGING_FLAGS

from ...support.cases import needs_start_up_errors
from ...support.crawling import EX, Follower, flags, once
from ...support.server import Reply, links, redirect

SLASHES = {f"{EX}/": links("/a", "/a/", "/a?ref=1")}


@pytest.mark.parametrize(
    ("host", "params", "slash"),
    [
        ("example.com", ("a",), True),
        ("WWW.Example.com.:8080", ("a",), True),
        ("notexample.com", (), True),
        ("x.shop.example.com", ("a",), False),
        ("xn--bcher-kva.example", ("b",), True),
        ("[::1]:80", ("c",), True),
    ],
)
def test_specific_entries_extend_general_ones(host, params, slash):
    table = {
        "*": {"strip_trailing_slash": True},
        "Example.COM": {"strip_params": ["a"]},
        "shop.example.com": {"strip_trailing_slash": False},
        "BÜCHER.example": {"strip_params": ["b"]},
        "[::1]": {"strip_params": ["c"]},
    }
    found = Domains({"test": table}).for_url(f"http://{host}/")
    assert (found.strip_params, found.strip_trailing_slash) == (params, slash)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([], "dict of domains"),
        ({"https://example.com/": {}}, "not a URL or a port; write 'example.com'"),
        ({"example.com:8080": {}}, "not a URL or a port"),
        ({"*.example.com": {}}, "covers its subdomains"),
        ({"a b": {}}, "not a valid domain"),
        ({"ignore_www": True}, "dict of flags"),
        ({"*": {"ignore_www": "no"}}, "True or False"),
        ({"*": {"strip_params": "ref"}}, "list of parameter names"),
        ({"*": {"max_segment_repeats": True}}, "whole number"),
        ({"*": {"rewrite_key": ["a", "b"]}}, "pairs"),
        ({"*": {"rewrite_key": [["(", ""]]}}, "bad pair"),
        ({"*": {"rewrite_key": [["a", r"\1"]]}}, "bad pair"),
    ],
)
def test_bad_table(table, message):
    with pytest.raises(ValueError, match=message):
        Domains({"test": table})


def test_spider_extends_the_setting_and_shares_nothing_with_another(crawl):
    class Own(Follower):
        linknorm_domains = {"example.com": {"strip_params": ["ref"]}}

    class Custom(Follower):
        custom_settings = flags(strip_params=["ref"])

    setting = {"LINKNORM_DOMAINS": json.dumps({"*": {"strip_trailing_slash": True}})}
    argument = {"linknorm_domains": json.dumps({"*": {"strip_trailing_slash": False}})}
    jobs = [(Own, {}), (Follower, {}), (Custom, {}), (Follower, argument)]
    results = crawl.together(SLASHES, *((spider, setting, given) for spider, given in jobs))
    assert [result.pages for result in results] == [
        ["/", "/a"],
        ["/", "/a", "/a?ref=1"],
        ["/", "/a", "/a/"],
        ["/", "/a", "/a/", "/a?ref=1"],
    ]


def test_bad_spider_argument_stops_the_crawl(crawl):
    with pytest.raises(ValueError, match="linknorm_domains is not valid JSON"):
        crawl(Follower, {}, linknorm_domains="{")


def test_each_merge_is_counted_under_its_flag(crawl):
    site = {f"{EX}/": links("/a/?gclid=1", "/a?gclid=1", "/a/?gclid=2", "/a/?gclid=1#x", "/a")}
    result = crawl(Follower, site, flags(strip_trailing_slash=True, strip_tracking_params=True))
    assert result.paths == ["/", "/a/?gclid=1"]
    assert result.group("merged") == {"strip_trailing_slash": 2, "strip_tracking_params": 2}
    assert result.stats["linknorm/duplicates"] == result.stats["dupefilter/filtered"] == 4


@pytest.mark.parametrize(
    ("flag", "hrefs", "without", "with_it"),
    [
        ("keep_fragments", ["/app#/a", "/app#/b", "#!/c", "#top"], 1, 3),
        ("keep_query_order", ["/?s=a&s=b", "/?s=b&s=a"], 1, 2),
        (
            "strip_session_ids",
            ["/p;jsessionid=A1", "/p;jsessionid=B2", "/q?osCsid=a1", "/q?osCsid=b2"],
            4,
            2,
        ),
        ("keep_escapes", ["/a%2Bb", "/a+b", "/x?a", "/x?a=", "/x?a#b"], 2, 4),
        ("ignore_www", ["/a", "https://www.example.com/a", "https://shop.example.com/a"], 3, 2),
        ("ignore_scheme", ["/a", "http://example.com/a"], 2, 1),
    ],
)
def test_fetches(crawl, flag, hrefs, without, with_it):
    spider = once(lambda response: response.follow_all(hrefs))
    assert len(crawl(spider, {}, flags("other.example", **{flag: True})).asked) == 1 + without
    assert len(crawl(spider, {}, flags("example.com", **{flag: True})).asked) == 1 + with_it


def test_merging_flags_respect_method_body_and_dont_filter(crawl):
    def parse(response):
        yield response.follow("/a")
        yield response.follow("/a/", dont_filter=True)
        for href, body in [("/a/", "1"), ("/a", "2"), ("/a", "1")]:
            yield response.follow(href, method="POST", body=body)

    result = crawl(once(parse), {}, flags(strip_trailing_slash=True))
    assert result.paths == ["/", "/a", "/a", "/a/", "/a/"]


def test_force_https_upgrades_links_and_cannot_loop(crawl):
    site = {
        f"{EX}/": links("http://example.com/a", "http://other.example/b"),
        f"{EX}/a": redirect("http://example.com/a"),
        "http://example.com/a": links("/a"),
    }
    result = crawl(Follower, site, flags("example.com", force_https=True))
    assert result.paths == ["/", "/a", "http://example.com/a", "http://other.example/b"]


def test_ignore_base(crawl):
    site = {f"{EX}/": '<base href="http://localhost.example/">' + links("a")}
    result = crawl(Follower, site, flags(ignore_base=True))
    assert (result.paths, result.logged("WARNING")) == (["/", "/a"], [])


@pytest.mark.parametrize(("hrefs", "fetches"), [(["www.example.com/x/"], 3), (["a/", "b/"], 19)])
@pytest.mark.parametrize("builds_requests", [False, True])
def test_max_segment_repeats_ends_a_trap(crawl, hrefs, fetches, builds_requests):
    class Builder(Follower):
        def parse(self, response):
            return [Request(response.urljoin(href)) for href in hrefs]

    spider = Builder if builds_requests else Follower
    result = crawl(spider, lambda url: links(*hrefs), flags(max_segment_repeats=2))
    assert len(result.asked) == fetches
    assert set(result.group("dropped")) == {"max_segment_repeats"}
    (warning,) = result.logged("WARNING")
    assert "max_segment_repeats" in warning


def test_files_that_differ_by_a_slash_stay_two_files(crawl, tmp_path):
    settings = flags(strip_trailing_slash=True) | {
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
        "FILES_STORE": str(tmp_path),
    }
    site = {f"{EX}/f": Reply("file"), f"{EX}/f/": Reply("folder")}
    (item,) = crawl(once(lambda response: [{"file_urls": ["/f", "/f/"]}]), site, settings).items
    assert [(tmp_path / file["path"]).read_text() for file in item["files"]] == ["file", "folder"]


def test_force_https_spares_a_redirect_that_the_spider_follows(crawl):
    def parse(response):
        yield response.follow(response.headers["Location"].decode())

    spider = once(parse, handle_httpstatus_list=[301])
    result = crawl(spider, {f"{EX}/": redirect("http://example.com/")}, flags(force_https=True))
    assert result.asked == [f"{EX}/", "http://example.com/"]


def test_stored_ids_never_change():
    released = "strip_session_ids strip_tracking_params strip_params keep_only_params "
    released += "ignore_path_case strip_index_page strip_trailing_slash ignore_www ignore_scheme "
    released += "rewrite_key split_on_semicolon collapse_repeated_params strip_params_at "
    released += "strip_default_params replace_params replace_path_prefixes"
    assert sorted(MERGING_FLAGS, key=MERGING_FLAGS.get) == released.split()
    assert sorted(MERGING_FLAGS.values()) == list(range(len(MERGING_FLAGS)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", ["%s\r\n", '{"domains": %s}'])
def test_flags_from_a_typed_file(crawl, tmp_path, form, encoding):
    path = tmp_path / "flags.json"
    path.write_text(form % '{"example.com": {"strip_params": ["ref"]}}', encoding)
    site = {f"{EX}/": links("/a", "/a?ref=1")}
    assert crawl(Follower, site, {"LINKNORM_DOMAINS": str(path)}).paths == ["/", "/a"]


@needs_start_up_errors
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot be read: No such file"),
        ('{"example.com": {},\n}', "is not valid JSON.* line [12]"),
        ('{"a.com": {}, "a.com": {}}', "one name twice"),
        ("null", "must hold a JSON object"),
        ('{"format": 2, "domains": {}}', "later release"),
        ('{"example.com": {"strip_parms": []}}', "strip_parms"),
    ],
)
def test_flags_file_that_cannot_be_used_is_named_with_the_cause(crawl, tmp_path, text, cause):
    path = tmp_path / "flags.json"
    if text:
        path.write_text(text)
    with pytest.raises(ValueError, match=f"LINKNORM_DOMAINS.*flags.json.*{cause}"):
        crawl(Follower, {}, {"LINKNORM_DOMAINS": path})
