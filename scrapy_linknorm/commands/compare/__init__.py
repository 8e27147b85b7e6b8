"""``scrapy linknorm compare``: what the plugin changes for one spider."""

import os
import signal
import subprocess
import sys
import time
from argparse import Namespace
from tempfile import TemporaryDirectory

from scrapy.settings import Settings

from ...core.settings import Config, read_names
from ...core.urls.masking import quoted
from . import trial
from .findings import Findings
from .records import AGAIN, PLAIN, PLUGIN, TITLES, Crawl, Job
from .summary import print_plan, print_summary

_LINES_OF_A_CAUSE = 5


def run(opts: Namespace, settings: Settings, config: Config) -> int:
    """Return the exit status: 1 if the plugin loses or breaks something, and otherwise 0."""
    ignored = read_names(settings, "LINKNORM_ITEM_IGNORE")
    options = [f"--set={setting}" for setting in opts.set]
    options += [part for given in opts.spider_arguments for part in ("-a", given)]
    # As an exception, which ends the crawl and removes the folder on its way.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    with TemporaryDirectory(prefix="linknorm-compare-") as folder:
        job = Job(folder, PLAIN, opts.spider, options, opts.start, opts.keep, opts.skip)
        plain, plugin = _crawl(job), _crawl(job._replace(side=PLUGIN))
        if not (plain.pages or plugin.pages or plain.items or plugin.items):
            raise ValueError(f"neither crawl got a page. {_why_no_page(plain, opts.spider)}")
        findings = Findings(plain, plugin, config, ignored)
        # Only another plain crawl can tell a URL with a random part from one that is spoiled.
        if any(not lost.is_by_the_plugin for lost in findings.lost_urls):
            by_chance = Findings(plain, _crawl(job._replace(side=AGAIN)), config, ignored).lost_urls
            findings.excuse({lost.field for lost in by_chance})
    print_summary(findings)
    return 1 if findings.has_harm else 0


def _why_no_page(crawl: Crawl, spider: str) -> str:
    prefix = "downloader/response_status_count/"
    cause = ""
    if statuses := [name.removeprefix(prefix) for name in crawl.stats if name.startswith(prefix)]:
        cause = f"The site answered with the status {', '.join(statuses)}. "
    if crawl.errors:
        cause += f"The first error was {quoted(next(iter(crawl.errors)))}. "
    return (
        f"{cause}If 'scrapy crawl {spider}' works, it may need a component that --keep leaves on."
    )


def _crawl(job: Job) -> Crawl:
    crawl, log_path = Crawl(), job.path("log")
    # With one seed, a spider that iterates over a set does so in one order.
    environment = {"PYTHONHASHSEED": "1"} | dict(os.environ)
    with (
        log_path.open("ab") as log,
        subprocess.Popen(
            trial.command(job), stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment
        ) as process,
    ):
        try:
            _watch(process, job, crawl)
        finally:
            process.kill()
    if crawl.refusal:
        raise ValueError(crawl.refusal)
    if crawl.reason is None or crawl.reason == "shutdown":
        lines = log_path.read_text(errors="replace").strip().splitlines()
        cause = "\n".join(lines[-_LINES_OF_A_CAUSE:])
        raise ValueError(f"the crawl ({TITLES[job.side]}) did not run to its end:\n{cause}")
    return crawl


def _watch(process: "subprocess.Popen[bytes]", job: Job, crawl: Crawl) -> None:
    assert process.stdin
    job.path("records").touch()
    with job.path("records").open("rb") as records:
        is_over = False
        while not is_over:
            time.sleep(0.1)
            is_over = process.poll() is not None
            crawl.read(records)
            if not crawl.plan:
                continue
            if not process.stdin.closed:
                if job.side == PLAIN:
                    print_plan(crawl.plan)
                # The crawl waits for this.
                process.stdin.close()
            _show_progress(job.side, len(crawl.pages), is_over)


def _show_progress(side: str, pages: int, is_over: bool) -> None:
    line = f"Crawling, {TITLES[side]}: {pages:,} URLs parsed"
    if sys.stderr.isatty():
        is_last = is_over and side != PLAIN
        print(f"\r{line:<60}", end="\n" if is_last else "", file=sys.stderr, flush=True)
    elif is_over:
        print(line, file=sys.stderr, flush=True)
