"""A week of daily crawls of Roundup, each compared with a full crawl of the same day."""

import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scrapy import Request
from w3lib.http import basic_auth_header

from scrapy_linknorm.history.stores import open_store

from .live import applications, print_row
from .replay import crawl, daily_settings

_DAY = 24 * 60 * 60
#: What happens before each crawl, the user who crawls, and the issues that are edited.
_WEEK = [
    ("first", "ada", []),
    ("quiet", "ada", []),
    ("edits", "ada", [5, 40, 77]),
    ("new login", "bo", []),
    ("outage", "bo", []),
    ("edits", "bo", list(range(3, 84, 10))),
    ("quiet", "bo", []),
]


class Login:
    """Logs in where the history cannot see it."""

    def process_request(self, request: Request, spider: object = None) -> None:
        request.headers["Authorization"] = basic_auth_header(os.environ["APP_USER"], "local-test")


def _let_a_day_pass(history: str) -> None:
    with closing(open_store(history, "live", create=False)) as store:
        store.lock()
        for key, record in store.pages():
            record.stored_at = max(record.stored_at - _DAY, 0)
            store.put(key, record)
        store.commit()


def _admin(*arguments: str) -> None:
    subprocess.run(["bash", "admin.sh", *arguments], cwd=os.environ["APP_DIR"], check=True)


def _week(origin: str, folder: Path) -> None:
    login: dict[str, Any] = {
        "CONCURRENT_REQUESTS": 1,
        "DOWNLOADER_MIDDLEWARES": {"benchmarks.week.Login": 500},
    }
    daily = login | daily_settings(folder) | {"LINKNORM_RECRAWL_AFTER": 7 * _DAY - 3600}
    check = [sys.executable, "-m", "scrapy.cmdline", "linknorm", "report", "history.db", "--check"]
    seen: dict[str, set[str]] = {}
    for event, user, edited in _WEEK:
        os.environ["APP_USER"] = user
        for number in edited:
            _admin("set", f"issue{number}", f"title=Unit {number} is mended")
        tracker = Path(os.environ["APP_DIR"], "t/db")
        tracker.chmod(0 if event == "outage" else 0o755)
        full, run = crawl("roundup", origin, login), crawl("roundup", origin, daily)
        for url, item in full.items.items():
            seen.setdefault(f"{user} {url}", set()).add(json.dumps(item))
        other = {url for url, item in run.items.items() if item != full.items.get(url)}
        old = {url for url in other if json.dumps(run.items[url]) in seen.get(f"{user} {url}", ())}
        wrong = len(other - old) + len(full.items.keys() - run.items.keys())
        is_sound = not subprocess.run(check, cwd=folder, capture_output=True).returncode
        cells = len(full.statuses), len(run.statuses), len(run.items), len(old), wrong
        print_row(event, (*cells, "yes" if is_sound else "no"))
        _let_a_day_pass(str(folder / "history.db"))


def main() -> None:
    print_row("", ("full crawl", "fetches", "items", "not yet due", "wrong", "sound"))
    with TemporaryDirectory() as folder, TemporaryDirectory(ignore_cleanup_errors=True) as own:
        os.environ["APP_DIR"] = own
        for _, origin in applications(["roundup"]):
            for user in ("user3", "user4"):
                _admin("set", user, "password=local-test")
            _week(origin, Path(folder))


if __name__ == "__main__":
    main()
