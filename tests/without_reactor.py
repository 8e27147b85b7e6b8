"""Crawls that never import Twisted's reactor. Run by ``tox -e no-reactor``."""

import json

from .support.commands import EXAMPLE, scrapy


def crawl_shop(spider, *settings):
    settings = ("TWISTED_REACTOR_ENABLED=0", "SHOP_PORT=0", "LOG_LEVEL=DEBUG", *settings)
    done = scrapy("crawl", spider, *(f"--set={setting}" for setting in settings), cwd=EXAMPLE)
    assert "Not using a Twisted reactor" in done.stderr and "ERROR" not in done.stderr, done.stderr
    return done.stderr


def test_flags_job_and_link_log(tmp_path):
    log = crawl_shop("shop_tuned", f"JOBDIR={tmp_path}", f"LINKNORM_LINK_LOG={tmp_path}/log")
    assert "The shop served 49 pages in 49 fetches" in log
    assert "mailto" in (tmp_path / "log").read_text()


def test_advice_with_probes(tmp_path):
    log = crawl_shop("shop", f"LINKNORM_ADVICE={tmp_path}/advice", "LINKNORM_ADVICE_PROBES=5")
    assert "linknorm/advice/probes" in log
    assert json.loads((tmp_path / "advice").read_text())["domains"]
