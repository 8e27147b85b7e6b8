import subprocess
import sys

import pytest
from scrapy.dupefilters import RFPDupeFilter

from scrapy_linknorm import LinkNormSpiderMiddleware

from .support.cases import needs_start_up_errors
from .support.crawling import EX, PLAIN, Follower, flags
from .support.manual import blocks_of
from .support.server import links

SITE = {f"{EX}/": links("/a", f"{EX}:443/a", "/a/", "tel:1", "/b")}
BY_HAND = {
    "DOWNLOADER_MIDDLEWARES": {"scrapy_linknorm.LinkNormDownloaderMiddleware": 10},
    "SPIDER_MIDDLEWARES": {"scrapy_linknorm.LinkNormSpiderMiddleware": 1100},
    "REQUEST_FINGERPRINTER_CLASS": "scrapy_linknorm.LinkNormFingerprinter",
    "DUPEFILTER_CLASS": "scrapy_linknorm.LinkNormDupeFilter",
}


class OwnDupeFilter(RFPDupeFilter):
    pass


def test_components_by_hand(crawl):
    result = crawl(Follower, SITE, PLAIN | BY_HAND | flags(strip_trailing_slash=True))
    assert result.paths == ["/", "/a", "/b"]


@pytest.mark.parametrize(
    ("component", "paths"),
    [
        ("DOWNLOADER_MIDDLEWARES", ["/", "/a", "/a/", "/b"]),
        ("SPIDER_MIDDLEWARES", ["/", "/a", "/a/", "/b"]),
        ("REQUEST_FINGERPRINTER_CLASS", ["/", "/a", "/a/"]),
        ("DUPEFILTER_CLASS", ["/", "/a"]),
    ],
)
def test_each_component_alone(crawl, component, paths):
    settings = PLAIN | {component: BY_HAND[component]} | flags(strip_trailing_slash=True)
    assert crawl(Follower, SITE, settings, errors=True).paths == paths


@pytest.mark.parametrize("settings", [{}, PLAIN | BY_HAND])
def test_switched_off(crawl, settings):
    result = crawl(Follower, SITE, settings | {"LINKNORM_ENABLED": "False"}, errors=True)
    assert result.paths == crawl(Follower, SITE, PLAIN, errors=True).paths
    assert not any(name.startswith("linknorm") for name in result.stats)


def test_subclassed_middleware_is_not_added_twice(crawl):
    class Own(LinkNormSpiderMiddleware):
        pass

    result = crawl(Follower, SITE, {"SPIDER_MIDDLEWARES": {Own: 950}})
    assert result.stats["linknorm/resolved/requests"] == 4


def test_own_dupefilter_stays_and_idle_flags_are_named(crawl):
    result = crawl(Follower, SITE, {"DUPEFILTER_CLASS": OwnDupeFilter} | flags(ignore_www=True))
    (warning,) = result.logged("WARNING")
    assert "NO EFFECT: ignore_www" in warning and "OwnDupeFilter" in warning
    assert result.paths == ["/", "/a", "/a/", "/b"]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("LINKNORM_ENABLED", "maybe", "True or False"),
        ("LINKNORM_SCHEMES", ["https://"], "without ':'"),
        ("LINKNORM_ITEM_FIELDS", [1], "list of strings"),
        ("LINKNORM_ITEM_CANONICAL", "maybe", "True or False"),
        ("LINKNORM_LINK_LOG", True, "path of a file"),
        ("LINKNORM_LINK_LOG", ".", "cannot write"),
        pytest.param("LINKNORM_ADVICE", ".", "cannot write", marks=needs_start_up_errors),
        ("LINKNORM_LEARN", "maybe", "True or False"),
        ("LINKNORM_ADVICE_PROBES", "-1", "whole number"),
        ("LINKNORM_DOMAINS", "{", "not valid JSON"),
        ("LINKNORM_DOMAINS", {"*": {"strip_slash": True}}, "'strip_trailing_slash'"),
    ],
)
def test_bad_setting_stops_the_crawl(crawl, name, value, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        crawl(Follower, SITE, {name: value})
    assert crawl.server.asked == []


def test_misspelled_setting_is_warned_of(crawl):
    (warning,) = crawl(Follower, SITE, {"LINKNORM_DOMAIN": {}}).logged("WARNING")
    assert "did you mean LINKNORM_DOMAINS" in warning


def test_import_brings_no_reactor_redis_or_advice():
    code = "import sys, scrapy_linknorm; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "scrapy_linknorm.addon" in modules
    assert {"twisted.internet.reactor", "redis", "scrapy_linknorm.advice.evidence"}.isdisjoint(
        modules
    )


def test_default_crawl_of_dicts_loads_nothing_that_it_does_not_use():
    code = """
import sys
from scrapy.http import HtmlResponse
from scrapy_linknorm import callback_output
before = set(sys.modules)
[item] = callback_output(lambda _: [{"url": "a", "tags": ["b"]}], HtmlResponse("http://a.example"))
print(item["url"], *(set(sys.modules) - before), *(m for m in before if "linknorm" in m))
"""
    url, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    unused = {"itemadapter", "scrapy_linknorm.history.record", "scrapy_linknorm.wiring.watchers"}
    assert url == "http://a.example/a" and unused.isdisjoint(modules)


def test_features_need_the_addon(crawl, tmp_path):
    settings = {"ADDONS": {}, "LINKNORM_LINK_LOG": tmp_path / "links.jsonl"}
    exec(next(code for _, code in blocks_of("reference.md", "Without the add-on")), {}, settings)
    result = crawl(Follower, {f"{EX}/": links("mailto:a@example.com", "/a", "/a#b")}, settings)
    (warning,) = result.logged("WARNING")
    assert result.paths == ["/", "/a"] and result.group("dropped") == {"mailto": 1}
    assert "LINKNORM_LINK_LOG has no effect" in warning and "need the add-on" in warning


@needs_start_up_errors
def test_bad_setting_of_a_feature_that_is_off_stops_the_crawl(crawl):
    with pytest.raises(ValueError, match="LINKNORM_ITEM_KEY"):
        crawl(Follower, {}, {"LINKNORM_ITEM_KEY": 5})
