"""Code that trips over a changed item gets one warning, which says how to undo the change."""

import pytest
from scrapy import Request
from scrapy.exceptions import DropItem
from scrapy.pipelines.files import FilesPipeline

from ...support.commands import scrapy
from ...support.crawling import EX, once

EXCLUDE = 'LINKNORM_ITEM_FIELDS_EXCLUDE = ["image_url"]'


def piped(crawl, process, *items, **settings):
    class Pipeline:
        def process_item(self, item, spider=None):
            process(item)
            return item

    settings["ITEM_PIPELINES"] = {Pipeline: 1}
    return crawl(once(lambda response: items), {}, settings, errors=True)


def explanations(result):
    return [line for line in result.logged("WARNING") if "The plugin had changed" in line]


def test_pipeline_that_raises_on_none(crawl):
    items = [{"url": "/a", "site_url": ""}] * 3
    (warning,) = explanations(piped(crawl, lambda item: item["site_url"].strip(), *items))
    assert "changed the field 'site_url' from '' to None. " in warning
    assert "LINKNORM_ITEM_KEEP_JUNK = True" in warning
    undone = piped(crawl, lambda item: item["site_url"].strip(), *items, LINKNORM_ITEM_KEEP_JUNK=1)
    assert undone.items == [{"url": f"{EX}/a", "site_url": ""}] * 3


def test_pipeline_that_raises_on_an_absolute_link_or_a_shorter_list(crawl):
    def number_of(item):
        return int(item["image_url"].split("/")[1])

    item = {"url": "/a", "image_url": "/7/a.jpg", "links": ["#"]}
    (warning,) = explanations(piped(crawl, number_of, item))
    assert f"from '/7/a.jpg' to '{EX}/7/a.jpg'" in warning and "from '#' to None" in warning
    assert 'EXCLUDE = ["image_url", "links", "url"]' in warning


def test_item_that_the_plugin_left_alone_is_not_blamed_on_it(crawl):
    def process(item):
        if item["is_bad"]:
            raise ValueError

    result = piped(crawl, process, {"url": "", "is_bad": False}, {"url": None, "is_bad": True})
    assert result.logged("ERROR", "") and not explanations(result)


@pytest.mark.parametrize(("message", "warnings"), [("Missing site_url", 1), ("Too cheap", 0)])
def test_dropped_item(crawl, message, warnings):
    def drop(item):
        raise DropItem(message)

    assert len(explanations(piped(crawl, drop, {"site_url": "#"}))) == warnings


def test_prefix_in_a_media_pipeline(crawl, tmp_path):
    class Files(FilesPipeline):
        def get_media_requests(self, item, info):
            yield Request("http:" + item["image_url"])

    settings = {"ITEM_PIPELINES": {Files: 1}, "FILES_STORE": str(tmp_path)}
    spider = once(lambda response: [{"image_url": f"//example.com/é{n}.jpg"} for n in range(3)])
    (warning,) = explanations(crawl(spider, {}, settings, errors=True))
    assert f"from '//example.com/é0.jpg' to '{EX}/%C3%A90.jpg'" in warning and EXCLUDE in warning


@pytest.mark.parametrize(
    ("use", "warnings"),
    [
        (lambda item: Request(EX + item["image_url"]), 1),
        (lambda item: Request(f"{EX}:8443{item['image_url']}?size=2"), 1),
        (lambda item: Request(f"{EX}/thumb?of={item['image_url']}"), 0),
        (lambda item: Request(item["image_url"]), 0),
        (lambda item: int(item["image_url"][1]), 1),
    ],
)
def test_callback_that_gets_a_carried_item(crawl, use, warnings):
    def parse(response):
        carried = {"item": {"image_url": "/1.jpg"}}
        yield response.follow("/a", lambda response, item: [use(item)], cb_kwargs=carried)

    found = explanations(crawl(once(parse), {}, errors=True, allowed_domains=["example.com"]))
    assert [EXCLUDE in warning for warning in found] == [True] * warnings


def test_junk_is_kept_on_request(crawl, tmp_path):
    junk = ["", " ", "#a", "mailto:a@example.com", "tel:1", "javascript:;"]
    spider = once(lambda response: {"urls": [*junk, "a"], "url": "#"})
    result = crawl(spider, {}, {"LINKNORM_ITEM_KEEP_JUNK": True})
    assert result.items == [{"urls": [*junk, f"{EX}/a"], "url": "#"}]
    assert not result.logged("WARNING")
    options = ["--base", EX, "-s", "LINKNORM_ITEM_KEEP_JUNK=1"]
    done = scrapy("linknorm", "resolve", "-", *options, cwd=tmp_path, stdin=b'{"url": "#"}\n')
    assert done.stdout == '{"url": "#"}\n'
