import json
import pickle
from base64 import b64encode

import pytest
from scrapy import Request
from scrapy.exceptions import CloseSpider

from scrapy_linknorm.core.state.job_files import JobFiles
from scrapy_linknorm.core.state.jobdir import JobDir

from ...support.crawling import EX, PLAIN, Follower, flags
from ...support.server import NOT_FOUND, links
from ...support.settings import PAUSE
from ...support.spellings import ALL_PAGES, FLAGS, Shuffler, reached, spelled_site

FORMAT_1 = """\
scrapy-linknorm aliases 1 1277d787182aacac
295872306680fe2427f31444361e3fc012bcbe4a 1:3319d95c,6:79d3d2d4
"""
FORMAT_2 = FORMAT_1.replace("aliases 1", "aliases 2") + "end\n"


@pytest.fixture
def job(tmp_path):
    return {"JOBDIR": str(tmp_path)}


@pytest.fixture
def aliases(crawl, job, tmp_path):
    """The file of a finished job that has fetched one page."""
    crawl(Follower, {}, FLAGS | job, start_urls=[f"{EX}/a/?gclid=1"])
    return tmp_path / "linknorm.aliases"


def resume(crawl, settings):
    return crawl(Follower, {f"{EX}/": links("/a")}, settings)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("begun_with", [FLAGS, PLAIN], ids=["plugin", "plain"])
def test_paused_crawl_resumes(crawl, job, seed, begun_with):
    site = spelled_site(seed)
    first = crawl(Shuffler, site, begun_with | job | PAUSE)
    second = crawl(Shuffler, site, FLAGS | job)
    assert reached(first) != ALL_PAGES == reached(first, second)
    assert set(first.asked).isdisjoint(second.asked)


def test_format_2_is_written(aliases):
    assert aliases.read_text() == FORMAT_2


def test_format_1_is_read(crawl, job, aliases):
    aliases.write_text(FORMAT_1)
    result = resume(crawl, FLAGS | job)
    assert result.paths == ["/"]
    assert result.group("merged") == {"strip_trailing_slash": 1, "strip_tracking_params": 1}


def test_changed_flags_discard_the_aliases(crawl, job, aliases):
    result = resume(crawl, flags(strip_trailing_slash=True) | job)
    assert result.paths == ["/", "/a"]
    assert "The flags changed" in result.logged("WARNING")[0]


@pytest.mark.parametrize("length", [0, 10, -20])
def test_damaged_file_costs_only_fetches(crawl, job, aliases, length):
    aliases.write_text(FORMAT_1[:length])
    result = resume(crawl, FLAGS | job)
    assert result.paths == ["/", "/a"]
    assert "damaged" in result.logged("WARNING")[0]


def test_file_that_is_cut_at_the_end_of_a_line_is_noticed(crawl, job, aliases):
    aliases.write_text(FORMAT_2.removesuffix("end\n"))
    assert "cut short" in resume(crawl, FLAGS | job).logged("WARNING")[0]


def test_deleting_scrapys_fingerprints_starts_afresh(crawl, job, aliases):
    aliases.with_name("requests.seen").unlink()
    assert resume(crawl, FLAGS | job).paths == ["/", "/a"]


def test_interrupted_write_leaves_the_old_file(aliases):
    def entries():
        yield from ((bytes(20), "") for _ in range(10_000))
        if len(list(aliases.parent.glob(".linknorm.aliases*"))) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        JobFiles(JobDir(aliases.parent), "other", None).save(entries, [])
    assert aliases.read_text() == FORMAT_2


class Pauser(Follower):
    """Stops while /a/?gclid=1 is queued and /a is held for it."""

    def parse(self, response):
        self.crawler.engine.pause()
        yield response.follow("/a/?gclid=1")
        yield response.follow("/a", self.second, cb_kwargs={"note": "held"})
        raise CloseSpider

    def second(self, response, note):
        yield {"page": note}


ALIAS = "295872306680fe2427f31444361e3fc012bcbe4a"
HELD_1 = (
    f"scrapy-linknorm held 1 1277d787182aacac\nrecord {ALIAS} 1:3319d95c,6:79d3d2d4 pu 0 2\n"
    f"request {ALIAS} {ALIAS} 0 "
)
BROKEN = {f"{EX}/a/?gclid=1": NOT_FOUND}


@pytest.mark.parametrize("later_flags", [FLAGS, flags(ignore_www=True), {}])
def test_held_request_survives_a_pause_and_a_change_of_flags(crawl, job, tmp_path, later_flags):
    log = {"LINKNORM_LINK_LOG": tmp_path / "log"}
    crawl(Pauser, {}, FLAGS | job | log)
    assert (tmp_path / "linknorm.held").read_text().startswith(HELD_1.replace("d 1", "d 2"))
    result = crawl(Pauser, BROKEN, later_flags | job | log, start_urls=[])
    assert (result.pages, (tmp_path / "linknorm.held").exists()) == (["held"], False)
    last = json.loads((tmp_path / "log").read_text().splitlines()[-1])
    assert (last["source"], last["href"], last["reason"]) == (f"{EX}/", "/a", "released")


def test_held_format_1_is_read(crawl, job, tmp_path):
    crawl(Follower, {}, FLAGS | job)
    request = b64encode(pickle.dumps(Request(f"{EX}/a").to_dict())).decode()
    (tmp_path / "linknorm.held").write_text(f"{HELD_1}{request}\n")
    assert crawl(Follower, {}, FLAGS | job).paths == ["/a"]
    (tmp_path / "linknorm.held").write_text(HELD_1.replace("held 1", "held 3"))
    with pytest.raises(ValueError, match="from a later release"):
        crawl(Follower, {}, FLAGS | job)


def test_without_a_job_what_is_held_at_close_is_reported(crawl, tmp_path):
    result = crawl(Pauser, {}, FLAGS | {"LINKNORM_LINK_LOG": tmp_path / "log"})
    assert result.group("dropped") == {"crawl_closed": 1}
    assert '"outcome": "dropped", "reason": "crawl_closed"' in (tmp_path / "log").read_text()
