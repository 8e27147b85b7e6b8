"""What the command tells each of its two crawls, and what they write down for it."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ...core.output.fields import Change

#: AGAIN is plain Scrapy once more, on the answers of the first crawl.
PLAIN, PLUGIN, AGAIN = "plain", "plugin", "again"
TITLES = {PLAIN: "plain Scrapy", PLUGIN: "with the plugin", AGAIN: "plain Scrapy again"}
#: How the failure of an item begins if it was dropped on purpose.
DROPPED = "DropItem: "
#: The setting that holds the Job.
JOB = "_LINKNORM_TRIAL"


class Job(NamedTuple):
    """What one trial crawl is to do."""

    folder: str
    side: str
    spider: str
    #: For ``scrapy crawl``.
    options: list[str]
    start: list[str]
    keep: list[str]
    skip: list[str]

    def path(self, name: str) -> Path:
        return Path(self.folder, f"{self.side}.{name}")

    def write(self, kind: str, record: object) -> None:
        with self.path("records").open("a", encoding="ascii") as file:
            file.write(json.dumps([kind, record]) + "\n")


class Component(NamedTuple):
    """A pipeline, middleware or setting of the project, and whether it stays on."""

    kind: str
    path: str
    is_on: bool

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


class Plan(NamedTuple):
    """What the trial crawls run with."""

    #: The user's, and those of Scrapy's that are off.
    components: list[Component]
    #: The spider's class and its bases.
    spider_classes: list[str]


class Page(NamedTuple):
    """A page that a callback has had."""

    url: str
    #: Its key without the flags that merge, and with them.
    name: str
    merged: str
    content: str


class Item(NamedTuple):
    """An item as it left the pipelines."""

    fields: Any
    url: str
    #: The number of the first crawl's answer that it was taken from, if any.
    answer: int | None
    #: Why a pipeline did not let it through.
    failure: str | None
    #: Whether the user's code has had it in hand since the plugin could change it.
    is_handled: bool = False
    #: What pruning knows it by.
    identity: str = ""

    @property
    def has_error(self) -> bool:
        return self.failure is not None and not self.failure.startswith(DROPPED)


@dataclass
class Crawl:
    """All that one trial crawl has written down."""

    plan: Plan | None = None
    refusal: str | None = None
    pages: dict[str, Page] = field(default_factory=dict)
    #: The URL of each file that a pipeline got, by its content.
    files: dict[str, str] = field(default_factory=dict)
    answers: set[int] = field(default_factory=set)
    items: list[Item] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    #: The changes that the user's code seems to have tripped over.
    suspects: list[Change] = field(default_factory=list)
    errors: Counter[str] = field(default_factory=Counter)
    #: Those of kept pipelines and extensions: an example for each type and place.
    failures: dict[str, str] = field(default_factory=dict)
    #: The error that ended the callback, by the number of the answer.
    crashes: dict[int, str] = field(default_factory=dict)
    #: Those that are no GET or HEAD, and went to the site in the second crawl.
    sent: list[str] = field(default_factory=list)
    stats: dict[str, int] = field(default_factory=dict)
    reason: str | None = None

    def total(self, prefix: str) -> int:
        return sum(count for name, count in self.stats.items() if name.startswith(prefix))

    def read(self, records: BinaryIO) -> None:
        """Take in the whole lines that have been written since the last call."""
        while line := records.readline():
            if not line.endswith(b"\n"):
                records.seek(-len(line), 1)
                return
            self._take(*json.loads(line))

    def _take(self, kind: str, record: Any) -> None:
        match kind:
            case "plan":
                self.plan = Plan([Component(*entry) for entry in record[0]], record[1])
            case "refusal":
                self.refusal = record
            case "page":
                page = Page(*record)
                self.pages.setdefault(page.name, page)
            case "file":
                self.files.update(record)
            case "answer":
                self.answers.add(record)
            case "item":
                self.items.append(Item(*record))
            case "changes":
                self.changes += [Change(*change) for change in record]
            case "suspects":
                self.suspects += [Change(*change) for change in record]
            case "error":
                self.errors[record] += 1
            case "failure":
                self.failures.update(record)
            case "crash":
                self.crashes.setdefault(*record)
            case "sent":
                self.sent.append(record)
            case "end":
                self.reason, self.stats = record
