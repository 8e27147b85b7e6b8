"""What HistoryPolicy saves on real applications that are edited between two runs."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from scrapy import Request, signals
from scrapy.crawler import CrawlerProcess
from scrapy.http import Response

from .live import EveryLink, applications, print_row
from .setups import QUIET, SETUPS

_FIELDS = {
    "oscar": {"name": ".product_main h1", "price": ".product_main .price_color"},
    "mediawiki": {"title": "#firstHeading", "text": ".mw-parser-output p"},
    "roundup": {"title": "title", "text": "td.content pre", "user": "p.userblock b"},
}


class Fields(EveryLink):
    """Takes real fields from each detail page."""

    def parse(self, response: Response) -> Iterator[Any]:
        for output in super().parse(response):
            if isinstance(output, Request):
                yield output
                continue
            texts = {name: response.css(f"{css} ::text") for name, css in _FIELDS[self.app].items()}
            words = {name: " ".join(found.getall()).split() for name, found in texts.items()}
            yield {"url": response.url} | {name: " ".join(one) for name, one in words.items()}

    def closed(self, reason: str) -> None:
        pass


class Run(NamedTuple):
    #: Of the answers that came from the site.
    statuses: list[int]
    size: int
    items: dict[str, Any]


def crawl_here(app: str, origin: str, settings: str) -> None:
    process = CrawlerProcess(QUIET | SETUPS["plugin"] | json.loads(settings))
    crawler, answers, items = process.create_crawler(Fields), [], {}

    def downloaded(response: Response) -> None:
        answers.append((response.status, len(response.body)))

    def scraped(item: dict[str, str]) -> None:
        items[item["url"].partition("#")[0]] = item | {"url": None}

    crawler.signals.connect(downloaded, signals.response_downloaded)
    crawler.signals.connect(scraped, signals.item_scraped)
    process.crawl(crawler, app=app, origin=origin)
    process.start()
    print(json.dumps([[status for status, _ in answers], sum(n for _, n in answers), items]))


def crawl(app: str, origin: str, settings: dict[str, Any]) -> Run:
    program = "import sys, benchmarks.replay as replay; replay.crawl_here(*sys.argv[1:])"
    command = [sys.executable, "-c", program, app, origin, json.dumps(settings)]
    return Run(*json.loads(subprocess.check_output(command)))


def daily_settings(folder: Path) -> dict[str, Any]:
    return {
        "LINKNORM_HISTORY": str(folder / "history.db"),
        "LINKNORM_RECRAWL_AFTER": 10**6,
        "HTTPCACHE_ENABLED": True,
        "HTTPCACHE_POLICY": "scrapy_linknorm.HistoryPolicy",
        "HTTPCACHE_DIR": str(folder / "cache"),
    }


def two_days(app: str, origin: str, folder: Path) -> None:
    history, cache, recipe = folder / "history.db", folder / "cache", daily_settings(folder)
    first = crawl(app, origin, recipe)
    subprocess.run(["bash", "edit.sh"], cwd=os.environ["APP_DIR"], check=True, capture_output=True)
    full, replayed = crawl(app, origin, {}), crawl(app, origin, recipe)
    due = crawl(app, origin, recipe | {"LINKNORM_RECRAWL_AFTER": 0.001})
    edited = {url for url in full.items if full.items[url] != first.items.get(url)}
    for title, run in ((app, full), ("  replayed", replayed), ("  all due", due)):
        urls = full.items.keys() | run.items.keys()
        other = {url for url in urls if run.items.get(url) != full.items.get(url)}
        cells = len(run.statuses), run.statuses.count(304), run.size // 1000, len(run.items)
        print_row(title, (*cells, len(other & edited), len(other - edited)))
    report = [
        sys.executable,
        "-m",
        "scrapy.cmdline",
        "linknorm",
        "report",
        history,
        "-o",
        "a.jsonl",
    ]
    subprocess.run(report, cwd=folder, check=True, capture_output=True)
    rows = map(json.loads, (folder / "a.jsonl").read_text().splitlines())
    fields = [list(row["fields"]) for row in rows if row["change"] == "changed"]
    disk = [
        sum(path.stat().st_size for path in cache.rglob("*") if path.is_file()),
        history.stat().st_size,
    ]
    sizes = [size // 1000 for size in disk]
    print(f"  {len(edited)} edited; reported: {fields}; cache and history: {sizes} kB")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay")
    parser.add_argument("apps", nargs="*", choices=[[], *_FIELDS], metavar="NAME")
    print_row("", ("fetches", "304s", "kB", "items", "not yet due", "wrong"))
    for name in parser.parse_args().apps or _FIELDS:
        with TemporaryDirectory() as folder, TemporaryDirectory(ignore_cleanup_errors=True) as own:
            os.environ["APP_DIR"] = own
            for app, origin in applications([name]):
                two_days(app, origin, Path(folder))


if __name__ == "__main__":
    main()
