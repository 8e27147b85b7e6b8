import json
import re
import shutil
from collections import Counter

import pytest
from parsel import Selector

from .support.commands import EXAMPLE, scrapy
from .support.crawling import EX, IDIOMS
from .support.ports import free_port
from .support.server import NOT_FOUND


def crawl_shop(spider, folder, *settings):
    options = [part for setting in ("SHOP_PORT=0", *settings) for part in ("-s", setting)]
    done = scrapy("crawl", spider, "-O", folder / "items.json", *options, cwd=EXAMPLE)
    assert done.returncode == 0 and "ERROR" not in done.stderr, done.stderr
    stats = {name: int(n) for name, n in re.findall(r"'([\w/]+)': (\d+)[,}]", done.stderr)}
    items = re.sub(r"http://127.0.0.1:\d+", "ORIGIN", (folder / "items.json").read_text())
    return stats, {tuple(item.values()) for item in json.loads(items)}


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)


@pytest.mark.parametrize("idiom", IDIOMS)
def test_every_idiom_reaches_every_page(crawl, idiom):
    from shopbot.pages import page_at

    def site(url):
        page = page_at(EX, url)
        return page.html if page else NOT_FOUND

    result = crawl(IDIOMS[idiom], site, allowed_domains=["example.com"])
    assert len({page_at(EX, url).name for url in result.asked}) == 49


def test_advice_loop(tmp_path):
    from shopbot.spiders import TunedShopSpider

    before, items = crawl_shop("shop", tmp_path, f"LINKNORM_ADVICE={tmp_path}/advice.json")
    advice = json.loads((tmp_path / "advice.json").read_text())
    assert advice["domains"] == TunedShopSpider.linknorm_domains
    after, same_items = crawl_shop("shop_tuned", tmp_path)
    assert items == same_items and len(items) == 32
    assert ("Amber hats", "$90", "ORIGIN/img/hats-0.jpg") in items
    assert after["downloader/request_count"] < before["downloader/request_count"] / 2


def test_link_log_accounts_for_every_href_and_agrees_with_the_stats(tmp_path):
    from shopbot.pages import page_at

    stats, _ = crawl_shop("shop_tuned", tmp_path, f"LINKNORM_LINK_LOG={tmp_path}/links.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "links.jsonl").read_text().splitlines()]
    links = [line for line in lines if not line["field"]]
    sources = {line["source"] for line in links}
    assert len(sources) == stats["shop/pages"]
    for source in sources:
        html = page_at("/".join(source.split("/")[:3]), source).html
        logged = [line["href"] for line in links if line["source"] == source]
        assert sorted(logged) == sorted(Selector(html).css("a::attr(href)").getall())

    outcomes = Counter(line["outcome"] for line in links)
    assert outcomes["kept"] == stats["scheduler/enqueued"] - 1
    assert outcomes["duplicate"] == stats["linknorm/duplicates"]
    assert len(lines) - len(links) == stats["linknorm/resolved/items"]
    reasons = Counter(f"linknorm/dropped/{x['reason']}" for x in links if x["outcome"] == "dropped")
    assert reasons.pop("linknorm/dropped/offsite") == stats["offsite/filtered"]
    assert reasons == {name: n for name, n in stats.items() if name.startswith("linknorm/dropped/")}


def test_two_days(tmp_path):
    history = f"LINKNORM_HISTORY={tmp_path}/shop.db"
    port = f"SHOP_PORT={free_port()}"
    assert len(crawl_shop("shop_tuned", tmp_path, history, port)[1]) == 32
    second = (history, port, "LINKNORM_RECRAWL_AFTER=604800", "SHOP_DAY=2")
    stats, items = crawl_shop("shop_tuned", tmp_path, *second)
    assert [name for name, *_ in items] == ["Ivory boots"] and stats["linknorm/history/held"] == 32


def test_daily_crawl_on_a_free_port(tmp_path):
    project = shutil.copytree(
        EXAMPLE, tmp_path / "project", ignore=shutil.ignore_patterns("*.db", ".*")
    )
    for command, shown in {
        "crawl shop_daily": "49 new",
        "linknorm forget http://shop.example/hats/ --spider shop_daily": "12 pages are due now",
        "crawl shop_daily -O items.json -s SHOP_DAY=2": "1 new, 3 changed, 27 unchanged",
        "linknorm report shop_daily.db": "Wrote shop_daily.html",
    }.items():
        done = scrapy(*command.split(), cwd=project)
        assert done.returncode == 0 and shown in done.stderr, done.stderr
    assert len(json.loads((project / "items.json").read_text())) == 33
    assert Selector((project / "shop_daily.html").read_text()).css("ins::text").get() == "$70"
