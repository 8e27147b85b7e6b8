"""Version 3 of the history stores a record as a list, so the order of its fields is pinned."""

import json

from scrapy_linknorm.history.record import Asked, LastRuns, PageRecord
from scrapy_linknorm.history.result import Result

STORED = (
    '["https://example.com/p/1","parent",["scope"],"page",200,1.5,"process",false,"copy","links",'
    '"identity","new","doubt","same doubt",true,false,2.5,"location","target",true,"held as",'
    '[[7,"gone",{"item":{"name":"Hat"}}]],["product","payload","variant","scope"],'
    '[1,"digest",{"name":"of a name"},["row"],["at"],"content",false,{"name":"Hat"},false],'
    "[1,2,3,4,5,6,7,8,9,10,11]]"
)


def test_record_of_version_3():
    record = PageRecord(
        url="https://example.com/p/1",
        parent="parent",
        scopes=["scope"],
        outcome="page",
        status=200,
        stored_at=1.5,
        stored_by="process",
        is_always_fetched=False,
        copy="copy",
        links="links",
        identity="identity",
        before="new",
        doubt="doubt",
        same_doubt="same doubt",
        is_item_page=True,
        is_in_a_chain=False,
        lastmod=2.5,
        location="location",
        target="target",
        is_alias=True,
        held_as="held as",
        past=[[7, "gone", {"item": {"name": "Hat"}}]],
        asked=Asked(callback="product", payload="payload", variant="variant", scope="scope"),
        result=Result(
            items=1,
            digest="digest",
            fields={"name": "of a name"},
            rows=["row"],
            ignored=["at"],
            content="content",
            texts={"name": "Hat"},
        ),
        last=LastRuns(
            met=1,
            moved=2,
            read=3,
            new=4,
            changed=5,
            gone=6,
            unlinked=7,
            missed=8,
            unreached=9,
            emptied=10,
            wanted=11,
        ),
    )
    assert record.encode() == STORED and PageRecord.from_list(json.loads(STORED)) == record
