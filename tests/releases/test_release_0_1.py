"""The state that release 0.1 stored still opens."""

import json
import shutil
from base64 import b64decode

import scrapy

from ..support.crawling import EX, Follower
from ..support.promises import copy_of_job
from ..support.release_0_1 import FLAGS, SAMPLES, SITE
from ..support.server import links

RESUMED = ["/new", "/queued/?gclid=1", "/raw%20link"]
# The default queue has changed since Scrapy 2.13, which wrote the samples for versions before 2.19.
OLD_QUEUE = {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue"}
if scrapy.version_info >= (2, 19):
    OLD_QUEUE = {}


def test_job_directory_resumes(crawl, tmp_path):
    job = copy_of_job(SAMPLES, "job", tmp_path)
    result = crawl(Follower, SITE, FLAGS | {**OLD_QUEUE, "JOBDIR": str(job)})
    assert (result.paths, result.logged("WARNING")) == (RESUMED, [])


def test_redis_keys_resume(crawl, store):
    stored = json.loads((SAMPLES / "redis.json").read_text())
    store.client.sadd("test:dupefilter", *stored["set"])
    store.client.hset("test:dupefilter:linknorm:1:aliases", mapping=stored["aliases"])
    store.client.set("test:dupefilter:linknorm:1:flags", stored["flags"])
    store.client.zadd("test:requests", {b64decode(request): 0 for request in stored["queue"]})
    result = crawl(Follower, SITE, store.settings | FLAGS)
    assert (result.paths, result.logged("WARNING")) == (RESUMED, [])


def test_link_log_goes_on_with_the_same_lines(crawl, tmp_path):
    stored = (SAMPLES / "links.jsonl").read_text()
    path = shutil.copy(SAMPLES / "links.jsonl", tmp_path)
    crawl(Follower, SITE, FLAGS | {"LINKNORM_LINK_LOG": path})
    text = (tmp_path / "links.jsonl").read_text()
    assert text.startswith(stored)
    assert set(stored.splitlines()) <= set(text.removeprefix(stored).splitlines())


def test_advice_still_serves_as_flags_and_keeps_its_fields(crawl, tmp_path):
    stored = json.loads((SAMPLES / "advice.json").read_text())
    settings = {"LINKNORM_DOMAINS": stored["domains"], "LINKNORM_ADVICE": tmp_path / "new.json"}
    site = {f"{EX}/": links("/a", "/a?ref=1", "/b", "/b/")}
    assert crawl(Follower, site, settings).paths == ["/", "/a", "/b", "/b/"]
    written = json.loads((tmp_path / "new.json").read_text())
    assert stored.keys() <= written.keys() and written["format"] == stored["format"]
    assert stored["evidence"][0].keys() <= written["evidence"][0].keys()
