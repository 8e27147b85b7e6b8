"""The state that release 0.2 stored still opens."""

import json
import shutil

import pytest
import scrapy

from ..support.commands import scrapy as run_scrapy
from ..support.crawling import Follower
from ..support.promises import copy_of_job, restore_redis
from ..support.release_0_2 import FLAGS, LOGIN_SITE, LOGINS, SAMPLES, SITE, Pauser

RESUMED = (["/a/", "/a?gclid=1", "/new"], ["/a/", "/new", "carried"], [])
# The default queue has changed since Scrapy 2.13, which wrote the samples for versions before 2.19.
OLD_QUEUE = {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue"}
if scrapy.version_info >= (2, 19):
    OLD_QUEUE = {}


def outcome(result):
    return result.paths, result.pages, result.logged("WARNING")


@pytest.mark.parametrize("kind", ["memory", "disk"])
def test_job_directory_resumes(crawl, tmp_path, kind):
    job = copy_of_job(SAMPLES, kind, tmp_path)
    assert outcome(crawl(Pauser, SITE, FLAGS | {**OLD_QUEUE, "JOBDIR": str(job)})) == RESUMED


@pytest.mark.parametrize("learns", [False, True])
def test_learning_file_resumes(crawl, tmp_path, learns):
    stored = (SAMPLES / "linknorm.learned").read_text()
    shutil.copy(SAMPLES / "linknorm.learned", tmp_path)
    settings = {"JOBDIR": str(tmp_path), "LINKNORM_LEARN": learns}
    result = crawl(Follower, LOGIN_SITE, settings, start_urls=[])
    skipped = [path for path in LOGINS if f'{path}"' not in stored]
    assert set(result.paths) <= set(skipped) and not result.logged("WARNING")
    # Its evidence lacks what the spider took, so all that it skipped is fetched.
    assert len(result.paths) == len(skipped)


def test_redis_keys_resume(crawl, store):
    restore_redis(store.client, SAMPLES / "redis.json")
    assert outcome(crawl(Pauser, SITE, store.settings | FLAGS)) == RESUMED


def test_advice_still_serves_as_flags_keeps_its_fields_and_is_shown(crawl, advise, tmp_path):
    stored = json.loads((SAMPLES / "advice.json").read_text())
    assert len(crawl(Follower, LOGIN_SITE, {"LINKNORM_DOMAINS": stored["domains"]}).paths) == 2
    written = advise(LOGIN_SITE).advice
    assert written["format"] == stored["format"]
    for part in ["evidence"]:
        assert stored[part][0].keys() <= written[part][0].keys()
    done = run_scrapy("linknorm", "report", SAMPLES / "advice.json", "-o", "a.html", cwd=tmp_path)
    assert done.returncode == 0 and "/login" in (tmp_path / "a.html").read_text()
