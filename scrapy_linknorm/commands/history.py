"""``scrapy linknorm report`` for a history, and ``scrapy linknorm forget``."""

import csv
import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

from scrapy.settings import Settings

from ..core.settings import Config
from ..core.urls.canonical import canonical_url
from ..core.urls.keys import key_of
from ..core.urls.masking import masked, quoted, without_digests
from ..core.urls.whatwg import WEB_PREFIXES, join
from ..history.changes import Change, changes_in, changes_of_all_runs
from ..history.feature import history_place
from ..history.runs import PastRun, date_of, last_delivered, runs_of
from ..history.stores import REDIS_PREFIXES, HistoryStore, open_store
from .formats.json_rows import JsonLines
from .history_page import details_in_words, history_page
from .streams import open_report

_COLUMNS = ("change", "url", "status", "linked_from", "redirects_to")
# A spreadsheet that is set to another separator begins a cell after each, in spite of quotes.
_START_OF_A_FORMULA = re.compile(r"""(?:\A|(?<=[;\t\r\n]))(?=[\s"]*+[=+@-])""")


def report(place: str, opts: Namespace) -> int:
    """Return the exit status: with --check, 1 if the last run was not sound."""
    since = None if opts.since is None else _run_number_at(opts.since)
    with _opened(place, opts.spider) as (store, spiders):
        if len(spiders) > 1:
            raise ValueError(f"name one of its spiders with --spider: {', '.join(spiders)}")
        store = store.of(spiders[0])
        runs = runs_of(store)
        if opts.output or not opts.check:
            source = Path("history" if place.startswith(REDIS_PREFIXES) else store.place)
            _write(store, runs, since, source, opts.output)
    if not opts.check:
        return 0
    faults = runs[-1].faults()
    verdict = "was not sound." if faults else "was sound."
    print(f"The run of {date_of(runs[-1].number)} {verdict}", *faults, file=sys.stderr)
    return 1 if faults else 0


def _run_number_at(date: str) -> int:
    try:
        moment = datetime.fromisoformat(date)
    except ValueError:
        message = "--since must be a date such as 2026-12-24 or 2026-12-24T18:00, got "
        raise ValueError(message + quoted(date)) from None
    return max(int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1_000_000), 0)


def _write(
    store: HistoryStore, runs: list[PastRun], since: int | None, source: Path, output: str | None
) -> None:
    last = runs[-1].number
    if since is None:
        before = last_delivered(runs, last)
        changes = changes_in(store, last, before.number if before else 0)
    else:
        changes = changes_of_all_runs(store, last, since)
    suffix, with_dates = Path(output or "").suffix.lower(), since is not None
    with open_report(source, output, (".html", ".htm", ".csv", *JsonLines.extensions)) as file:
        if suffix == ".csv":
            _write_csv(file, changes, with_dates)
        elif suffix in JsonLines.extensions:
            for change in changes:
                row = dict(zip(_COLUMNS, change, strict=False)) | change.details
                file.write(json.dumps(row | {"date": _date(change)} if with_dates else row) + "\n")
        else:
            file.write(history_page(store.spider, runs, changes, since))


def forget(urls: list[str], spider: str | None, settings: Settings, config: Config) -> int:
    """Return the exit status: 1 if the history has no such page."""
    if not (place := history_place(settings)):
        raise ValueError(
            "LINKNORM_HISTORY is not set; give it with -s, or name a --spider that has it"
        )
    for url in urls:
        if not (join(url.rstrip("*")) or "").startswith(WEB_PREFIXES):
            raise ValueError(f"{quoted(url)} is no http or https URL")
    count = 0
    with _opened(place, spider) as (opened, spiders):
        for store in map(opened.of, spiders):
            store.upgrade()
            for key, record in store.pages():
                if any(_is_meant(record.url, url, config) for url in urls):
                    count += 1
                    for step_key, step in store.with_targets(key):
                        step.forgotten()
                        store.put(step_key, step)
        opened.commit()
    print(f"{count} page{' is' if count == 1 else 's are'} due now", file=sys.stderr)
    return 0 if count else 1


@contextmanager
def _opened(place: str, spider: str | None) -> Iterator[tuple[HistoryStore, list[str]]]:
    if "%(name)s" in place and not spider:
        raise ValueError("each spider has a history of its own; name one with --spider")
    with closing(open_store(place, spider or "", create=False)) as store:
        store.lock()
        if spider and not runs_of(store):
            raise ValueError(f"{store.place} has no run of {quoted(spider)}")
        spiders = [spider] if spider else store.spiders()
        if not spiders:
            raise ValueError(f"{store.place} has no run")
        yield store, spiders


def _is_meant(known: str, given: str, config: Config) -> bool:
    flags = config.domains.for_url(known)
    prefix = masked(join(given.rstrip("*")) or given).partition("#")[0]
    prefix = without_digests(prefix) if known == without_digests(known) else prefix
    if key_of(known, flags) == key_of(prefix, flags):
        return True
    known, prefix = (canonical_url(url, keep_query_order=True) for url in (known, prefix))
    # "/p/1" is no prefix of "/p/10", unless a star says so.
    is_whole = prefix.endswith("/") or known.removeprefix(prefix)[:1] in ("/", "?", "&")
    return known.startswith(prefix) and (is_whole or given.endswith("*"))


def _write_csv(file: TextIO, changes: Iterable[Change], with_dates: bool) -> None:
    writer = csv.writer(file)
    writer.writerow([*_COLUMNS, "details", *["date"] * with_dates])
    for change in changes:
        cells = [*change[: len(_COLUMNS)], " | ".join(details_in_words(change))]
        cells += [_date(change)] * with_dates
        writer.writerow(_START_OF_A_FORMULA.sub("'", str(cell)) for cell in cells)


def _date(change: Change) -> str:
    return datetime.fromtimestamp(change.run // 1_000_000, UTC).isoformat()
