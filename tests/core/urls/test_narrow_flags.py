"""The flags that name a place or a value, and the report of rules that never fire."""

import pytest

from scrapy_linknorm import canonical_key

from ...support.cases import needs_whole_semicolons
from ...support.crawling import EX, Follower, flags
from ...support.server import links

LOGIN = {"strip_params_at": {"/w?do=login": ["id"], "/forum/*": ["sid", "p=1"], "?idx": ["u*"]}}
DEFAULTS = {"strip_default_params": ["page=1", "*=", "C=N&O=A", "q=a b"]}
SEMICOLON = {"split_on_semicolon": True, "strip_params": ["h"]}
PREFIXES = {"replace_path_prefixes": {"/sale/item/": "/item/", "/größe/": "/"}}


@pytest.mark.parametrize(
    ("rules", "one", "other", "is_one_page"),
    [
        (LOGIN, "/w?do=login&id=a", "/w?id=b&do=login", True),
        (LOGIN, "/w?do=edit&id=a", "/w?do=edit&id=b", False),
        (LOGIN, "/w/x?do=login&id=a", "/w/x?do=login", False),
        (LOGIN, "/forum/t/1?sid=9&p=1", "/forum/t/1", True),
        (LOGIN, "/forum/t/1?p=2", "/forum/t/1", False),
        (LOGIN, "/forums?sid=9", "/forums", False),
        (LOGIN, "/any?idx=3&user=a", "/any?idx=3", True),
        ({"strip_params_at": {"?a": ["b"], "?b": ["a"]}}, "/?a=1&b=1", "/?a=2&b=1", False),
        ({"strip_params_at": {"/ü?t=A:b c": ["r"]}}, "/%C3%BC?t=A%3Ab+c&r=1", "/ü?t=A:b c", True),
        (DEFAULTS, "/l?page=1&x=&q=a%20b", "/l", True),
        (DEFAULTS, "/l?page=10", "/l", False),
        (DEFAULTS, "/l?page=2&page=1", "/l?page=2", False),
        (DEFAULTS, "/l?O=A&C=N", "/l", True),
        (DEFAULTS, "/l?O=D&C=N", "/l?O=D", False),
        ({"collapse_repeated_params": True}, "/l?f=a&f=b&f=a", "/l?f=b&f=a", True),
        ({"collapse_repeated_params": True}, "/l?f=a&f=b", "/l?f=a", False),
        (SEMICOLON, "/?p=x;a=log;h=HEAD", "/?a=log&p=x", True),
        pytest.param(SEMICOLON, "/?q=a;b", "/?q=a&b", False, marks=needs_whole_semicolons),
        (SEMICOLON | {"keep_query_order": True}, "/?p=x;a=y", "/?a=y;p=x", False),
        (SEMICOLON | {"keep_escapes": True}, "/?p=x;h=1", "/?p=x", True),
        ({"replace_params": {"h=HEAD": "h=a/b"}}, "/?h=HEAD&p=1", "/?p=1&h=a/b", True),
        ({"replace_params": {"h=HEAD": "h=main"}}, "/?hb=HEAD", "/?hb=main", False),
        (PREFIXES, "/sale/item/3?a=1", "/item/3?a=1", True),
        (PREFIXES, "/sale/item/", "/item/", False),
        (PREFIXES, "/größe/a", "/a", True),
        ({"rewrite_key": [["(?i)^/p/", "/q/"]]}, "/P/1", "/q/1", True),
        ({"rewrite_key": [["^(/p)/x", r"\1"]]}, "/p/x", "/p", True),
        ({"rewrite_key": [["(?i)^/p/", "/q/"]]}, "/a/p/1", "/a/q/1", False),
    ],
)
def test_keys(rules, one, other, is_one_page):
    assert (canonical_key(EX + one, rules) == canonical_key(EX + other, rules)) is is_one_page


@pytest.mark.parametrize(
    "rules",
    [
        {"strip_params_at": ["id"]},
        {"strip_params_at": {"login": ["id"]}},
        {"strip_params_at": {"/*/login": ["id"]}},
        {"strip_params_at": {"/login": "id"}},
        {"strip_default_params": ["page"]},
        {"replace_params": {"a": "b"}},
        {"replace_path_prefixes": {"/sale": "/"}},
    ],
)
def test_bad_rule_is_named(rules):
    with pytest.raises(ValueError, match=f"{next(iter(rules))} must be"):
        canonical_key(EX, rules)


@needs_whole_semicolons
def test_crawl_applies_them_and_reports_the_rules_that_never_fired(crawl):
    site = {f"{EX}/": links("/w?do=login&id=a", "/w?do=login&id=b", "/?p=x;h=HEAD")}
    settings = flags(strip_params_at={"/w?do=login": ["id", "di"]}, strip_params=["h"])
    settings["LINKNORM_DOMAINS"]["unvisited.example"] = {"strip_params": ["elsewhere"]}
    result = crawl(Follower, site, settings)
    assert result.paths == ["/", "/?p=x;h=HEAD", "/w?do=login&id=a"]
    assert result.group("merged") == {"strip_params_at": 1}
    assert result.stats["linknorm/unused_rules"] == 1
    (warning,) = result.logged("WARNING")
    assert 'crawl: strip_params ["h"].' in warning
    assert "split_on_semicolon" in warning
