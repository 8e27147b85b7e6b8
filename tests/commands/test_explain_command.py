import pytest

from ..support.commands import EXAMPLE, scrapy
from ..support.crawling import EX


def test_in_a_project_with_the_flags_of_a_spider():
    options = ["--base", "http://127.0.0.1/hats/", "--spider", "shop_tuned"]
    options += ["-s", 'LINKNORM_DOMAINS={"*": {"ignore_www": true}}']
    done = scrapy("linknorm", "explain", "1/?ref=a&x=1", "/hats/1?x=1", *options, cwd=EXAMPLE)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[1:3] == [
        "resolved http://127.0.0.1/hats/1/?ref=a&x=1",
        'flag ignore_www = true, from LINKNORM_DOMAINS["*"]',
    ]
    assert 'flag strip_params = ["ref"], from linknorm_domains["127.0.0.1"]' in lines
    assert "strip_params http://127.0.0.1/hats/1/?x=1" in lines
    assert lines.count("key http://127.0.0.1/hats/1?x=1") == 2
    assert lines[-1] == "One page: merged by strip_params and strip_trailing_slash."


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        ([f"{EX}/?a&b", f"{EX}:443/?b&a"], 0, "One page: their canonical forms are the same"),
        ([f"{EX}/a", "http://example.com/a/"], 0, "differ in the scheme and the path"),
        (["a", "tel:1"], 0, "no_base; name the page"),
        (["a", "--base", "example.com"], 2, "--base must be a URL"),
        ([EX, "--spider", "shop"], 2, "there is no spider 'shop'"),
        ([EX, "-a", 'linknorm_domains={"*": {"www": 1}}'], 2, "did you mean 'ignore_www'"),
        ([], 2, "explain URL [URL] | forget"),
    ],
)
def test_outside_a_project(tmp_path, arguments, status, text):
    done = scrapy("linknorm", "explain", *arguments, cwd=tmp_path)
    assert done.returncode == status
    assert text in (done.stderr if status else done.stdout)


def test_help_has_each_option_under_each_command_that_has_it(tmp_path):
    sections = scrapy("linknorm", "--help", cwd=tmp_path).stdout.split("\nscrapy linknorm ")[1:]
    words = {section.split()[0]: section.split() for section in sections}

    def commands_with(option):
        return [name for name in words if option in words[name]]

    assert commands_with("-o") == ["report", "resolve"]
    assert commands_with("--base") == ["explain", "resolve"]
    assert commands_with("--spider") == ["explain", "forget", "report", "resolve"]


def test_option_of_another_command_is_not_ignored_silently(tmp_path):
    done = scrapy("linknorm", "explain", "mailto:a", "-o", "a.json", cwd=tmp_path)
    assert done.returncode == 0 and "-o has no effect on explain" in done.stderr
