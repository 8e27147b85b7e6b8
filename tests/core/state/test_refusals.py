"""A start that is refused changes no file of the job, and a job that was killed says so."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from scrapy import Request

from ...support.cases import needs_start_up_errors
from ...support.commands import scrapy
from ...support.crawling import EX, Follower
from ...support.release_0_2 import FLAGS, LOGIN_SITE, SITE, Pauser
from ...support.server import links
from ...support.settings import IN_STEP

DISK = {"LINKNORM_SEEN_STORE": "disk"}
LEARN = {"LINKNORM_LEARN": True} | IN_STEP
SQLITE = "linknorm.seen.sqlite3"


class Stateful(Pauser):
    def parse(self, response):
        self.state["pages"] = 7
        return super().parse(response)


def files_of(job):
    return {path: path.is_file() and path.read_bytes() for path in job.rglob("*")}


def cut(name, end):
    def damage(job):
        data = (job / name).read_bytes()
        (job / name).write_bytes(data[: end(data)])

    return damage


def last_line(data):
    return data.rindex(b"\n", 0, -1) + 1


def from_the_future(job):
    with closing(sqlite3.connect(job / SQLITE)) as database:
        database.execute("PRAGMA user_version = 2")


def with_stale_aliases(job):
    (job / "linknorm.aliases").write_text("other")
    (job / "linknorm.held").write_text("other")


FAULTS = {
    "held, garbled": ({}, {}, with_stale_aliases, "linknorm.held is damaged"),
    "held, cut at a line": ({}, {}, cut("linknorm.held", last_line), "cut short"),
    "held, cut in a line": ({}, {}, cut("linknorm.held", lambda data: -20), "cut short"),
    "held, empty": ({}, DISK, cut("linknorm.held", lambda data: 0), "first line"),
    "learned, cut": (LEARN | DISK, {}, cut("linknorm.learned", last_line), "cut short"),
    "sqlite, not to be made": ({}, DISK, lambda job: (job / SQLITE).mkdir(), "cannot use"),
    "sqlite, cut at a page": (DISK, {}, cut(SQLITE, lambda data: -4096), "cannot use"),
    "sqlite, cut in a page": (DISK, {}, cut(SQLITE, lambda data: -100), "cannot use"),
    "sqlite, empty": (DISK, {}, cut(SQLITE, lambda data: 0), "it is empty"),
    "sqlite, later": (DISK, {}, from_the_future, "later release"),
    "setting": (DISK, {"LINKNORM_SCHEMES": "a:"}, lambda job: None, "LINKNORM_SCHEMES"),
}


@needs_start_up_errors
@pytest.mark.parametrize("fault", FAULTS)
def test_refusal_changes_no_file_and_is_the_first_error(crawl, tmp_path, caplog, fault):
    before, after, damage, reason = FAULTS[fault]
    settings = FLAGS | {"JOBDIR": str(tmp_path)}
    crawl(Stateful, SITE, settings | before)
    damage(tmp_path)
    files = files_of(tmp_path)
    with pytest.raises(ValueError, match=reason):
        crawl(Stateful, SITE, settings | after)
    errors = [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    assert reason in errors[0] and len(errors) == 1
    assert files_of(tmp_path) == files and not crawl.server.asked


def test_refusal_on_the_command_line(tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/linknorm.held").write_text("other")
    (tmp_path / "own.py").write_text("import scrapy\nclass Own(scrapy.Spider): name = 'own'")
    options = ["-s", 'ADDONS={"scrapy_linknorm.Addon": 600}', "-s", "JOBDIR=job"]
    scrapy("runspider", "own.py", *options, "--logfile", "log", cwd=tmp_path)
    log = (tmp_path / "log").read_text().splitlines()
    first = next(line for line in log if "ERROR" in line or "CRITICAL" in line)
    assert "cannot start" in first and "linknorm.held is damaged" in first


def test_pipeline_that_cannot_open_costs_no_skipped_request(crawl, tmp_path):
    class Broken:
        def open_spider(self, spider=None):
            raise OSError("no database")

    settings = LEARN | {"JOBDIR": str(tmp_path), "CONCURRENT_REQUESTS": 1}
    assert crawl(Follower, LOGIN_SITE, settings).stats["linknorm/learning/skipped"]
    stored = (tmp_path / "linknorm.learned").read_text()
    with pytest.raises(OSError, match="no database"):
        crawl(Follower, LOGIN_SITE, settings | {"ITEM_PIPELINES": {Broken: 1}})
    assert (tmp_path / "linknorm.learned").read_text() == stored


MANY = {f"{EX}/": links(*(f"/{number}" for number in range(40)))}


def paused_resumed_and_killed(crawl, folder, settings):
    """Return a copy of the job directory as it is in the middle of its second run."""
    job, killed = folder / "job", folder / "killed"
    settings = settings | {"JOBDIR": str(job), "CONCURRENT_REQUESTS": 1}
    # Downloads wait for the spider, so that each run stops where it is told to.
    settings |= IN_STEP

    class Killed(Follower):
        def parse(self, response):
            shutil.rmtree(killed, ignore_errors=True)
            shutil.copytree(job, killed)
            yield Request(f"{EX}/0")

    crawl(Follower, MANY, settings | {"CLOSESPIDER_ITEMCOUNT": 5})
    crawl(Killed, MANY, settings | {"CLOSESPIDER_PAGECOUNT": 10})
    return {"JOBDIR": str(killed)}


def test_killed_job_on_disk_begins_again_and_finishes(crawl, tmp_path):
    job = paused_resumed_and_killed(crawl, tmp_path, DISK)
    result = crawl(Follower, MANY, job | {"CLOSESPIDER_TIMEOUT": 60})
    assert (len(result.pages), result.stats["finish_reason"]) == (41, "finished")
    assert "begins again" in result.logged("WARNING")[0]
    assert Path(job["JOBDIR"], "requests.queue.killed/active.json").exists()


def test_killed_job_in_memory_says_what_to_do(crawl, tmp_path):
    job = paused_resumed_and_killed(crawl, tmp_path, {})
    # Scrapy would stall on it.
    shutil.rmtree(Path(job["JOBDIR"], "requests.queue"))
    (warning,) = crawl(Follower, MANY, job).logged("WARNING")
    assert "did not close" in warning and f"delete {job['JOBDIR']}" in warning
