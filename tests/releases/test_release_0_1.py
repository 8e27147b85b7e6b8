"""What release 0.1 promised: its names and arguments, and the state that it stored."""

import json
import shutil
from base64 import b64decode

import pytest
import scrapy
from scrapy.utils.misc import load_object

from ..support.crawling import EX, Follower
from ..support.promises import assert_arguments, copy_of_job
from ..support.release_0_1 import FLAGS, SAMPLES, SITE
from ..support.server import links

RESUMED = ["/new", "/queued/?gclid=1", "/raw%20link"]
ARGUMENTS = {
    "Addon.update_settings": "self settings",
    "AssetExtractor.extract_links": "self response",
    "LinkExtractor": "allow deny allow_domains deny_domains restrict_xpaths tags attrs "
    "canonicalize unique process_value args kwargs",
    "LinkExtractor.extract_links": "self response",
    "LinkNormDownloaderMiddleware": "crawler",
    "LinkNormDownloaderMiddleware.process_request": "self request spider",
    "LinkNormDownloaderMiddleware.process_response": "self request response spider",
    "LinkNormDupeFilter": "path debug fingerprinter",
    "LinkNormDupeFilter.discard_if_seen": "self request spider",
    "LinkNormFingerprinter": "wrapped domains enabled",
    "LinkNormFingerprinter.fingerprint": "self request",
    "LinkNormSpiderMiddleware": "crawler",
    "LinkNormSpiderMiddleware.get_processed_item": "self item response",
    "LinkNormSpiderMiddleware.get_processed_request": "self request response",
    "LinkRequest": "href args kwargs",
    "SitemapSpider.sitemap_filter": "self entries",
    "canonical_key": "url flags more",
    "classify_href": "href base encoding",
    "normalize_page_links": "page_url hrefs encoding",
    "resolve_link": "href base encoding",
    "advice:AdviceMiddleware": "crawler",
    "commands:Command.run": "self args opts",
    "redis:RedisDupeFilter": "crawler server key",
    "redis:RedisDupeFilter.clear": "self",
    "redis:RedisDupeFilter.from_spider": "spider",
}
# The default queue has changed since Scrapy 2.13, which wrote the samples for versions before 2.19.
OLD_QUEUE = {"SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue"}
if scrapy.version_info >= (2, 19):
    OLD_QUEUE = {}


@pytest.mark.parametrize(("name", "arguments"), ARGUMENTS.items())
def test_names_and_arguments(name, arguments):
    assert_arguments(name, arguments)


@pytest.mark.parametrize(
    "path",
    [
        "addon.Addon",
        "dupefilter.LinkNormDupeFilter",
        "extractors.assets.AssetExtractor",
        "extractors.links.LinkExtractor",
        "fingerprinter.LinkNormFingerprinter",
        "middlewares.LinkNormDownloaderMiddleware",
        "middlewares.LinkNormSpiderMiddleware",
        "request.LinkRequest",
        "sitemap.SitemapSpider",
    ],
)
def test_classes_load_by_the_paths_that_logs_and_pickles_show(path):
    exported = load_object(f"scrapy_linknorm.{path.rpartition('.')[2]}")
    assert load_object(f"scrapy_linknorm.{path}") is exported


def test_signals_and_the_fields_of_a_verdict():
    from scrapy_linknorm import classify_href, signals

    assert signals.link_dropped is not signals.link_merged
    assert classify_href("a", EX)._fields == ("outcome", "reason", "url")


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
