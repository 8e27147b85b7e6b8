"""The pipelines get a copy of a yielded item, and the spider must not be able to tell."""

import asyncio
from dataclasses import dataclass

import pytest
from itemadapter import ItemAdapter
from scrapy import Request

from ...support.crawling import EX, PLAIN, Start


@dataclass
class Thread:
    url: str
    id: int | None = None
    replies: int = 0


class Numbering:
    def process_item(self, item, spider=None):
        if "url" in ItemAdapter(item):
            ItemAdapter(item)["id"] = 7
        return item


class Replacing:
    def process_item(self, item, spider=None):
        return ItemAdapter(item).asdict()


class Forum(Start):
    def parse(self, response):
        self.thread = self.cls(url="/t/1")
        yield self.thread
        # The spider's own object still has the link as it was written.
        yield Request(EX + ItemAdapter(self.thread)["url"], self.posts, cb_kwargs=self.carried())

    def carried(self):
        return {"thread": self.thread}

    def posts(self, response, thread=None):
        fields = ItemAdapter(thread or self.thread)
        fields["replies"] = 3
        self.has_posts = True
        yield {"thread_id": fields.get("id")}


@pytest.mark.parametrize("cls", [dict, Thread])
@pytest.mark.parametrize("carried", [Forum.carried, lambda self: {}], ids=["carried", "kept"])
@pytest.mark.parametrize("later", ["none", "replacing", "slow"])
def test_next_callback_sees_what_a_pipeline_has_set(crawl, cls, carried, later):
    spider = type("Own", (Forum,), {"cls": cls, "carried": carried})

    class Slow:
        @classmethod
        def from_crawler(cls, crawler):
            cls.crawler = crawler
            return cls()

        async def process_item(self, item, spider=None):
            while not hasattr(self.crawler.spider, "has_posts"):
                await asyncio.sleep(0.01)
            return item

    pipelines = {Numbering: 1} | {"replacing": {Replacing: 2}, "slow": {Slow: 2}}.get(later, {})
    result = crawl(spider, {}, {"ITEM_PIPELINES": pipelines})
    assert {"thread_id": 7} in result.items and result.paths == ["/", "/t/1"]


def test_pipeline_that_keeps_an_item_sees_what_the_next_callback_adds(crawl):
    result = crawl(type("Own", (Forum,), {"cls": dict}), {})
    assert result.items[0] == {"url": f"{EX}/t/1", "replies": 3}


def test_dict_that_is_filled_anew_for_each_row(crawl):
    class Rows(Start):
        def parse(self, response):
            row = {}
            for name in "ab":
                row["url"] = name
                yield row

    items = crawl(Rows, {}, {"ITEM_PIPELINES": {Numbering: 1}}).items
    assert sorted(item["url"] for item in items) == [f"{EX}/a", f"{EX}/b"]


def test_request_that_waits_on_disk_has_the_id_as_in_scrapy(crawl, tmp_path):
    spider = type("Own", (Forum,), {"cls": dict})
    settings = {"ITEM_PIPELINES": {Numbering: 1}}
    plain = crawl(spider, {}, settings | PLAIN | {"JOBDIR": str(tmp_path / "a")})
    result = crawl(spider, {}, settings | {"JOBDIR": str(tmp_path / "b")})
    assert result.items[-1] == plain.items[-1] == {"thread_id": 7}
