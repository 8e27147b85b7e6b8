"""``scrapy linknorm compare``: what the plugin changes for one spider."""

import os
import subprocess
import sys
import time
from argparse import Namespace, _ArgumentGroup
from tempfile import TemporaryDirectory

from ...settings import Config
from . import trial
from .findings import Findings
from .records import PLAIN, PLUGIN, TITLES, Crawl, Job
from .summary import print_plan, print_summary

_LINES_OF_A_CAUSE = 5


def add_options(group: _ArgumentGroup) -> None:
    for option, metavar, text in (
        ("--start", "URL", "begin here, in place of the spider's own start"),
        ("--keep", "NAME", "leave this pipeline or extension on"),
        ("--skip", "NAME", "turn this middleware off"),
    ):
        group.add_argument(option, action="append", default=[], metavar=metavar, help=text)


def run(opts: Namespace, config: Config) -> int:
    """Return the exit status: 1 if the plugin loses or breaks something, and otherwise 0."""
    options = [f"--set={setting}" for setting in opts.set]
    options += [part for given in opts.spider_arguments for part in ("-a", given)]
    with TemporaryDirectory(prefix="linknorm-compare-") as folder:
        plain, plugin = (
            _crawl(Job(folder, side, opts.spider, options, opts.start, opts.keep, opts.skip))
            for side in (PLAIN, PLUGIN)
        )
    if not (plain.pages or plugin.pages or plain.items or plugin.items):
        cause = "".join(f"\nThe first error was: {error}" for error in [*plain.errors][:1])
        raise ValueError(
            "neither crawl got a page. If the spider needs a component that was off, name it with "
            f"--keep.{cause}"
        )
    findings = Findings(plain, plugin, config)
    print_summary(findings)
    return 1 if findings.has_harm else 0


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
        is_last = is_over and side == PLUGIN
        print(f"\r{line:<60}", end="\n" if is_last else "", file=sys.stderr, flush=True)
    elif is_over:
        print(line, file=sys.stderr, flush=True)
