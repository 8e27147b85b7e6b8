from collections import OrderedDict, defaultdict, namedtuple
from dataclasses import dataclass, field

import attrs
import pydantic
import pytest
import scrapy
from itemadapter import ItemAdapter
from scrapy.http import HtmlResponse
from scrapy.pipelines.files import FilesPipeline

from scrapy_linknorm import callback_output

from ...support.crawling import EX, Start, flags, once
from ...support.server import Reply, links


class Classic(scrapy.Item):
    url = scrapy.Field()
    name = scrapy.Field()


@dataclass(frozen=True, slots=True)
class Frozen:
    url: str
    name: str


@attrs.frozen
class Validated:
    url: str = attrs.field(validator=attrs.validators.instance_of(str))
    name: str


class Model(pydantic.BaseModel, frozen=True):
    url: str
    name: str


def scraped(crawl, *items, settings=None):
    return crawl(once(lambda response: items), {}, settings, start_urls=[f"{EX}/shop/"])


@pytest.mark.parametrize("cls", [dict, Classic, Frozen, Validated, Model])
def test_every_item_type(crawl, cls):
    originals = [cls(url="a", name="a"), cls(url="tel:1", name="tel:1")]
    result = scraped(crawl, *originals, {"nested": [cls(url="b", name="b")]})
    found = [item.get("nested", [item])[0] if type(item) is dict else item for item in result.items]
    assert {type(item) for item in found} == {cls}
    assert {ItemAdapter(item)["name"]: ItemAdapter(item)["url"] for item in found} == {
        "a": f"{EX}/shop/a",
        "tel:1": None,
        "b": f"{EX}/shop/b",
    }
    assert ItemAdapter(originals[0])["url"] == "a"


def test_fields_lists_and_odd_values(crawl):
    untouched = {"curl": "a", "url_text": "a", "tags": ["a"], "next_url": 5, "href": None, 7: "a"}
    item = {"image_urls": ["a", "", "tel:1", ["b\0"]], "Links": ("\ud800",), **untouched}
    result = scraped(crawl, item, item)
    expected = {
        "image_urls": [f"{EX}/shop/a", [f"{EX}/shop/b"]],
        "Links": (f"{EX}/shop/%EF%BF%BD",),
        **untouched,
    }
    assert result.items == [expected, expected]
    assert len([line for line in result.logged("INFO") if "taken as a link" in line]) == 2


def test_items_that_hold_themselves_or_nest_without_end(crawl):
    looped = {"url": "a", "links": []}
    looped["self"] = looped
    looped["links"].append(looped["links"])
    deep = {}
    for _ in range(300):
        deep = {"inner": deep}
    result = scraped(crawl, looped, deep | {"url": "b"})
    assert sorted(item["url"] for item in result.items) == [f"{EX}/shop/a", f"{EX}/shop/b"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"url": f"{EX}/shop/a?b=1&a=2#c"}),
        ({"LINKNORM_ITEM_CANONICAL": "1"}, {"url": f"{EX}/shop/a?a=2&b=1"}),
        ({"LINKNORM_ITEM_FIELDS": "pho*"}, {"photo": f"{EX}/shop/p"}),
        (
            {"LINKNORM_ITEM_FIELDS_EXTRA": ["photo"]},
            {"url": f"{EX}/shop/a?b=1&a=2#c", "photo": f"{EX}/shop/p"},
        ),
        ({"LINKNORM_ITEM_FIELDS": []}, {}),
        ({"LINKNORM_ITEM_FIELDS_EXCLUDE": ["url"]}, {}),
    ],
)
def test_settings(crawl, settings, expected):
    item = {"url": "a?b=1&a=2#c", "photo": "p"}
    assert scraped(crawl, item, settings=settings).items == [item | expected]


def test_carried_item_is_resolved_against_the_page_that_sent_it(crawl):
    class Spider(Start):
        def parse(self, response):
            carried = {"meta": {"item": {"url": "a"}}, "cb_kwargs": {"item": Frozen("b", "")}}
            yield response.follow("/other/", self.second, **carried)

        def second(self, response, item):
            yield response.meta["item"] | {"link": item.url, "href": "c"}

    assert crawl(Spider, {}, start_urls=[f"{EX}/shop/"]).items == [
        {"url": f"{EX}/shop/a", "link": f"{EX}/shop/b", "href": f"{EX}/other/c"}
    ]


def test_files_pipeline_gets_the_item_with_its_one_good_file(crawl, tmp_path):
    settings = {
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
        "FILES_STORE": str(tmp_path),
    }
    result = scraped(crawl, {"file_urls": ["a.pdf", "mailto:a@example.com", ""]}, settings=settings)
    assert [file["url"] for file in result.items[0]["files"]] == [f"{EX}/shop/a.pdf"]
    assert result.paths == ["/shop/", "/shop/a.pdf"]


def test_images_pipeline(crawl, tmp_path):
    settings = {
        "ITEM_PIPELINES": {"scrapy.pipelines.images.ImagesPipeline": 1},
        "IMAGES_STORE": str(tmp_path),
    }
    site = {f"{EX}/a.pbm": Reply("P1 1 1 0", content_type="image/x-portable-bitmap")}
    result = crawl(once(lambda response: [{"image_urls": ["a.pbm", "data:,"]}]), site, settings)
    (image,) = result.items[0]["images"]
    assert (tmp_path / image["path"]).is_file()


def test_excluded_field_is_left_with_all_that_it_holds(crawl):
    item = {"raw": {"url": "a"}, "other": {"url": "a"}}
    result = scraped(crawl, item, settings={"LINKNORM_ITEM_FIELDS_EXCLUDE": ["raw"]})
    assert result.items == [item | {"other": {"url": f"{EX}/shop/a"}}]
    assert result.stats["linknorm/resolved/items"] == 1


def test_named_tuples_and_sets_keep_their_kind(crawl):
    pair = namedtuple("Pair", "first second")
    (item,) = scraped(crawl, {"urls": pair("tel:1", "a"), "links": {"a", "tel:1"}}).items
    assert (item["urls"].first, item["urls"].second) == (None, f"{EX}/shop/a")
    assert item["links"] == {f"{EX}/shop/a"}


def test_field_that_cannot_be_written_is_counted_and_the_item_goes_on(crawl):
    @dataclass
    class ReadOnly:
        url: str = field(init=False)

    ReadOnly.url = property(lambda self: "a")
    result = scraped(crawl, ReadOnly())
    assert [item.url for item in result.items] == ["a"]
    assert result.stats["linknorm/unwritable_item_fields"] == 1


NO_LINKS = ["N/A", "Read more", "12", "$4.50", "--", "Unknown", "暂无", "www.example.com"]
NO_LINKS += ["example.co.uk/a", "git@example.com:a/b.git", "ann@example.com", "//img/@src"]
ABSOLUTE = [EX, f"{EX}/München", f"{EX}/issues{{/number}}", "https://[bad", "ftp://example.com/a"]
ABSOLUTE += ["s3://bucket/key", "magnet:?xt=urn:btih:1", f"data:text/plain,{'a' * 70_000}"]


def test_only_relative_links_are_rewritten(crawl):
    item = {"urls": NO_LINKS + ABSOLUTE, "links": ["p/1", "a.jpg", "b@2x.png", "42", "my file.pdf"]}
    page = links("42", "my file.pdf") + '<a title="Read more" colspan="12">'
    result = crawl(once(lambda response: [item]), {f"{EX}/": page})
    resolved = [f"{EX}/{href}".replace(" ", "%20") for href in item["links"]]
    assert result.items == [item | {"links": resolved}]
    assert result.stats["linknorm/item_values_kept"] == len(NO_LINKS)
    assert len([line for line in result.logged("INFO") if "is no link" in line]) == 1


def test_absolute_urls_change_only_when_asked(crawl):
    item = {"urls": ["http://example.com", "http://other.example", "s3://b/k?z&a"]}
    forced = scraped(crawl, item, settings=flags("example.com", force_https=True))
    assert forced.items == [{"urls": [f"{EX}/", *item["urls"][1:]]}]
    keys = scraped(crawl, item, settings={"LINKNORM_ITEM_CANONICAL": True})
    assert keys.items == [
        {"urls": ["http://example.com/", "http://other.example/", "s3://b/k?z&a"]}
    ]


@pytest.mark.parametrize(("keep", "start"), [(False, []), (True, [None] * 6)])
def test_junk_is_removed_with_one_warning_for_each_field(crawl, keep, start):
    junk = ["", "#a", "mailto:a@example.com", "tel:1", "javascript:x()", "data:,"]
    item = {"urls": [*junk, "a"], "link": "tel:1"}
    result = scraped(crawl, item, item, settings={"LINKNORM_ITEM_KEEP_POSITIONS": keep})
    assert result.items[0] == {"urls": [*start, f"{EX}/shop/a"], "link": None}
    assert ["LINKNORM_ITEM_FIELDS_EXCLUDE" in w for w in result.logged("WARNING")] == [True] * 2


def test_camel_case_names(crawl):
    item = dict.fromkeys(["imageUrl", "imageURLs", "PDFLink", "permalink", "rawUrl"], "a")
    (found,) = scraped(crawl, item, settings={"LINKNORM_ITEM_FIELDS_EXCLUDE": "raw_*"}).items
    assert [name for name in item if found[name] == "a"] == ["permalink", "rawUrl"]


class Extras:
    __slots__ = ("_extras",)


@attrs.define
class WithExtras(Extras):
    url: str


class Private(pydantic.BaseModel, extra="allow"):
    url: str
    _note: str = ""


class Sourced(Classic):
    def __init__(self, source, **fields):
        super().__init__(**fields)
        self._source = source


def test_items_keep_the_state_beside_their_fields(crawl):
    slotted, model = WithExtras("a"), Private(url="a", colour="red")
    slotted._extras, model._note = {"a": 1}, "note"
    originals = [slotted, model, Sourced("s", url="a"), defaultdict(list, url="a")]
    (item,) = scraped(crawl, {"all": [*originals, OrderedDict(b=1, url="a")]}).items
    slotted, model, classic, default, ordered = item["all"]
    assert {ItemAdapter(found)["url"] for found in item["all"]} == {f"{EX}/shop/a"}
    assert {ItemAdapter(original)["url"] for original in originals} == {"a"}
    assert (slotted._extras, model._note, model.colour) == ({"a": 1}, "note", "red")
    assert (classic._source, default["new"], list(ordered)) == ("s", [], ["b", "url"])


def test_files_pipeline_stores_a_data_url(crawl, tmp_path):
    settings = {
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
        "FILES_STORE": str(tmp_path),
    }
    (item,) = scraped(crawl, {"file_urls": ["data:,hello"]}, settings=settings).items
    assert (tmp_path / item["files"][0]["path"]).read_text() == "hello"


def test_none_keeps_its_place_in_a_list_that_changes():
    response = HtmlResponse(f"{EX}/")
    (item,) = callback_output(lambda _: [{"urls": [None, "tel:1", "/a"]}], response)
    assert item == {"urls": [None, f"{EX}/a"]}


def through_the_plugin(item):
    return callback_output(lambda _: item, HtmlResponse(f"{EX}/"))[0]


@pytest.mark.parametrize(
    ("beside", "kept"),
    [({"titles": ["A", "B"]}, [None]), ({"titles": ["A"]}, []), ({"title": "AB"}, [])],
)
def test_junk_keeps_its_place_beside_a_list_of_the_same_length(beside, kept):
    assert through_the_plugin(beside | {"urls": ["#", "a"]})["urls"] == [*kept, f"{EX}/a"]


class Photos(FilesPipeline):
    def get_media_requests(self, item, info):
        return [scrapy.Request(url) for url in item["photo_urls"]]


@pytest.mark.parametrize(("pipeline", "name"), [(FilesPipeline, "file"), (Photos, "photo")])
def test_media_pipeline_gets_no_none_and_no_local_file(crawl, tmp_path, pipeline, name):
    secret = tmp_path / "secret.txt"
    secret.write_text("secret")
    hrefs = ["a.pdf", "#", secret.as_uri()]
    item = {f"{name}_urls": hrefs, "titles": list("ABC"), "links": ["#", "b", "c"]}
    settings = {"ITEM_PIPELINES": {pipeline: 1}, "FILES_STORE": str(tmp_path / "files")}
    (found,) = crawl(once(lambda response: [item]), {f"{EX}/": links(*hrefs)}, settings).items
    assert [file["url"] for file in found["files"]] == [f"{EX}/a.pdf"]
    assert (None in found["links"]) is (pipeline is FilesPipeline)


def test_base_on_the_disk_makes_no_file_url():
    response = HtmlResponse(EX, body=b'<base href="file:///etc/">')
    assert callback_output(lambda _: {"url": "a.txt"}, response) == [{"url": "a.txt"}]


@pytest.mark.parametrize(
    ("item", "is_kept"),
    [
        ({"email_link": "mailto:a@example.com"}, True),
        ({"sellerEMailUrls": ["MAILTO:a@example.com"]}, True),
        ({"phone_href": "tel:1"}, True),
        ({"telephone": {"href": "tel:1"}}, True),
        ({"email_link": "#"}, False),
        ({"email_link": "mailto:"}, False),
        ({"phone_link": "mailto:a@example.com"}, False),
        ({"hotel_link": "tel:1"}, False),
    ],
)
def test_field_that_is_named_for_an_address_keeps_it(item, is_kept):
    assert (through_the_plugin(item) == item) is is_kept
