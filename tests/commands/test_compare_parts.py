"""Which answer a request of the second crawl gets, and which items stand for each other."""

import random

import pytest
from scrapy import Request
from scrapy.http import Response

from scrapy_linknorm.commands.compare.matching import Matching
from scrapy_linknorm.commands.compare.records import Crawl, Item
from scrapy_linknorm.commands.compare.replay import Answers, describe
from scrapy_linknorm.core.settings import Config
from scrapy_linknorm.core.urls.domains import NO_DOMAINS

from ..support.crawling import EX


def post(body, path="/api"):
    return Request(EX + path, method="POST", body=body)


def get(path, **headers):
    return Request(EX + path, headers=headers)


def form(boundary, value):
    return post(f'--{boundary}\r\nContent-Disposition: form-data; name="a"\r\n\r\n{value}\r\n')


@pytest.mark.parametrize(
    ("first", "second", "answers"),
    [
        ([get("/a")] * 2, [get("/a")] * 3 + [get("/b")], [0, 1, None, None]),
        ([get("/a", L="de"), get("/a", L="en")], [get("/a", L="en"), get("/a", L="de")], [1, 0]),
        ([get("/a?id=12345678")], [get("/a?id=87654321")], [None]),
        ([post("a=1")], [post("a=1")] * 2, [0, 0]),
        ([post("p=1"), post("p=2")], [post("p=2"), post("p=1"), post("p=3")], [1, 0, None]),
        ([post("u=a&n=17")], [post("u=a&n=4")], [0]),
        ([post("nonce=a&p=1"), post("nonce=b&p=2")], [post("nonce=c&p=2")], [1]),
        (
            [post(f'{{"t": "2026-01-01T10:00:0{n}", "p": {n}}}') for n in (1, 2)],
            [post(f'{{"t": "2026-01-01T10:11:1{n}", "p": {n}}}') for n in (2, 1)],
            [1, 0],
        ),
        ([post("", "/in/a1b2c3d4e5?t=1")], [post("", "/in/f6a7b8c9d0?t=2")], [0]),
        ([form("a1b2c3d4", 1), form("b1b2c3d4", 2)], [form("c1b2c3d4", 2)], [1]),
        ([post("u=a&k=17"), post("u=b&k=18")], [post("u=b&k=3"), post("u=a&k=x//y")], [1, 0]),
        ([post("", "/login")], [post("", "/vote")], [None]),
    ],
)
def test_answer_for_each_request(tmp_path, first, second, answers):
    recording = Answers(tmp_path)
    for number, request in enumerate(first):
        asked = describe(request, NO_DOMAINS)
        asked.number = number
        recording.store(asked, Response(request.url, body=b"%d" % number), {})
    replay = Answers(tmp_path)

    def answer(request):
        twin = replay.twin_of(describe(request, NO_DOMAINS))
        return twin and int(replay.load(twin)[0].body)

    assert list(map(answer, second)) == answers


@pytest.mark.parametrize("seed", range(30))
def test_exactly_the_items_that_are_missing_are_lost(seed):
    rng = random.Random(seed)

    def item(number, prefix):
        fields = {"url": f"{prefix}/p/{number}", "links": [] if prefix else ["#"]}
        fields |= {"at": rng.random()} if seed % 2 else {}
        fields |= {"name": f"name {number}"} if seed % 3 else {}
        return Item(fields, EX, number // 5, None)

    missing = set(rng.sample(range(40), rng.randrange(4)))
    kept = [number for number in range(50) if number not in missing]
    rng.shuffle(kept)
    plain = Crawl(items=[item(number, "") for number in range(40)])
    plugin = Crawl(items=[item(number, EX) for number in kept], answers=set(range(10)))
    lost = Matching(plain, plugin, Config()).lost
    assert {item.fields["url"] for item in lost} == {f"/p/{number}" for number in missing}


def test_pipeline_that_drops_repeats_may_keep_either():
    def crawl(*failures):
        items = [Item({"name": "a"}, EX, answer, why) for answer, why in enumerate(failures)]
        return Crawl(items=items, answers={0, 1})

    assert not Matching(crawl(None, "repeat"), crawl("repeat", None), Config()).lost
    assert len(Matching(crawl(None, "repeat"), crawl("bad", "bad"), Config()).lost) == 1
