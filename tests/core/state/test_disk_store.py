import shutil
import sqlite3
from contextlib import closing

import pytest
from scrapy.http import Response

from scrapy_linknorm.core.state.disk import Database

from ...support.crawling import EX, PLAIN, Follower, flags, once
from ...support.server import NOT_FOUND, links
from ...support.settings import IN_STEP, PAUSE
from ...support.spellings import ALL_PAGES, FLAGS, Shuffler, reached, spelled_site

DISK = {"LINKNORM_SEEN_STORE": "disk"}
FILE = "linknorm.seen.sqlite3"


@pytest.fixture
def job(tmp_path):
    return {"JOBDIR": str(tmp_path / "job")}


@pytest.mark.parametrize("seed", range(3))
def test_same_crawl_as_in_memory(crawl, seed):
    def outcome(settings):
        in_order = IN_STEP | {"CONCURRENT_REQUESTS": 1}
        result = crawl(Follower, spelled_site(seed), FLAGS | in_order | settings)
        return result.asked, {k: v for k, v in result.stats.items() if k.startswith("linknorm/")}

    assert outcome(DISK) == outcome({})


@pytest.mark.parametrize(
    "begun_with", [FLAGS | DISK, FLAGS, PLAIN], ids=["disk", "memory", "plain"]
)
def test_job_goes_on_on_disk_and_stays_there(crawl, job, tmp_path, begun_with):
    site = spelled_site(1)
    runs = [
        crawl(Shuffler, site, settings | job)
        for settings in (begun_with | PAUSE, FLAGS | DISK | PAUSE, FLAGS)
    ]
    assert reached(runs[0]) != ALL_PAGES == reached(*runs)
    asked = [url for run in runs for url in run.asked]
    assert len(asked) == len(set(asked))
    assert not (tmp_path / "job/requests.seen").read_bytes()
    assert [path.name for path in tmp_path.glob("job/linknorm*")] == [FILE]


@pytest.mark.parametrize("begun_with", [DISK, {}], ids=["disk", "memory"])
def test_held_request_survives_a_pause(crawl, job, begun_with):
    site = {f"{EX}/": links("/a", "/a/"), f"{EX}/a": NOT_FOUND}
    first = crawl(Follower, site, FLAGS | job | begun_with | {"CLOSESPIDER_PAGECOUNT": 1})
    assert first.pages + crawl(Follower, site, FLAGS | job | DISK).pages == ["/", "/a/"]


def test_held_request_keeps_the_spiders_own_objects(crawl):
    found = []

    def parse(response):
        return response.follow_all(
            ["/a", "/a/"], lambda r, into: into.append(r.url), cb_kwargs={"into": found}
        )

    crawl(once(parse), {f"{EX}/a": NOT_FOUND}, FLAGS | DISK)
    assert found == [f"{EX}/a/"]


def test_kill_hides_no_page(crawl, job, tmp_path):
    site, killed = spelled_site(1), tmp_path / "killed"
    crawl(Shuffler, site, FLAGS | DISK | job | PAUSE)

    class Killed(Shuffler):
        def parse(self, response):
            # What a kill would leave, with the queue lost.
            no_queue = shutil.ignore_patterns("*.queue")
            shutil.copytree(job["JOBDIR"], killed, dirs_exist_ok=True, ignore=no_queue)
            return super().parse(response)

    crawl(Killed, site, FLAGS | DISK | job | PAUSE)
    result = crawl(Shuffler, site, FLAGS | DISK | {"JOBDIR": str(killed)})
    assert reached(result) == ALL_PAGES
    assert "did not close" in result.logged("WARNING")[0]


def test_full_disk_stops_the_crawl_and_hides_no_page(crawl, job, monkeypatch):
    class FromMemory:
        """Hundreds of real downloads may time out on a busy machine."""

        def process_request(self, request, spider=None):
            return None if request.url == f"{EX}/" else Response(request.url)

    site = {f"{EX}/": links(*(f"/{n}" for n in range(300)))}
    job |= {"DOWNLOADER_MIDDLEWARES": {FromMemory: 900}}
    begin = Database._begin

    def with_little_room(self, signature):
        run = begin(self, signature)
        self.query("PRAGMA max_page_count = 1")
        return run

    with monkeypatch.context() as patch:
        patch.setattr(Database, "_begin", with_little_room)
        first = crawl(Follower, site, DISK | job, errors=True)
    (error,) = first.logged("ERROR")
    assert "cannot write to" in error and "disk is full" in error
    assert first.stats["finish_reason"] == "linknorm_seen_store_failed"
    assert len({*first.pages, *crawl(Follower, site, DISK | job).pages}) == 301


def test_format_1_and_changed_flags(crawl, job, tmp_path):
    crawl(Follower, {}, FLAGS | DISK | job, start_urls=[f"{EX}/a/?gclid=1"])
    with closing(sqlite3.connect(tmp_path / "job" / FILE)) as database:
        rows = [line for line in database.iterdump() if line.startswith("INSERT")]
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
    assert rows == [
        """INSERT INTO "records" VALUES(X'295872306680FE2427F31444361E3FC012BCBE4A',"""
        "'1:3319d95c,6:79d3d2d4',1);",
        """INSERT INTO "seen" VALUES(X'22BF2C062E4E321032012870FFA529CA4655A0F9',1);""",
        """INSERT INTO "state" VALUES('1277d787182aacac',1,1,0);""",
    ]
    result = crawl(Follower, {}, flags(strip_trailing_slash=True) | job, start_urls=[f"{EX}/a"])
    assert (result.paths, "flags changed" in result.logged("WARNING")[0]) == (["/a"], True)


def test_bad_file_or_setting_stops_the_crawl(crawl, tmp_path):
    (tmp_path / FILE).write_text("no database" * 20)
    with pytest.raises(ValueError, match=r"cannot use .*not a database"):
        crawl(Follower, {}, {"JOBDIR": str(tmp_path)}, errors=True)
    with pytest.raises(ValueError, match="must be 'memory' or 'disk'"):
        crawl(Follower, {}, {"LINKNORM_SEEN_STORE": "ssd"})
