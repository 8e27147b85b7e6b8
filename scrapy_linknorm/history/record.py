"""What a history knows of one page. The format is in docs/stored-state.md."""

import json
from dataclasses import dataclass, fields
from time import time
from typing import NamedTuple

# How a page's last request has ended. Histories store these.
QUEUED, HELD, SKIPPED, PAGE, REDIRECT, FAILED = "queued held skipped page redirect failed".split()
NOT_THERE = (404, 410)


@dataclass(slots=True)
class Record:
    """A run is known by the microsecond in which it began. 0 stands for none."""

    url: str
    #: The key of the page that first linked here, in the run that last met it.
    parent: str = ""
    met_run: int = 0
    outcome: str = QUEUED
    #: The HTTP status, or the name of an error.
    status: int | str = ""
    #: When it was last stored, and by which process. It is due if that is 0.
    stored_at: float = 0
    stored_by: str = ""
    #: How many items it gave, a digest of them, and that by which pruning knows the first.
    items: int = 0
    digest: str = ""
    identity: str = ""
    #: Whether it has ever yielded an item, whatever became of that.
    is_item_page: bool = False
    callback: str = ""
    #: A digest of what its request carried.
    payload: str = ""
    lastmod: float = 0
    #: Where it redirects to, the key of that page, and whether it is that page for good.
    location: str = ""
    target: str = ""
    is_alias: bool = False
    #: The last runs that read it, and that found it new, changed or gone.
    read_run: int = 0
    new_run: int = 0
    changed_run: int = 0
    gone_run: int = 0
    #: The last run that found no link to it, and that could not tell since a page was not read.
    unlinked_run: int = 0
    unreached_run: int = 0
    #: The last run in which it had to be read, for the sake of a page that was found through it.
    wanted_run: int = 0
    #: The group and the slot of its held request.
    held_as: str = ""

    def encode(self) -> str:
        values = {key: value for name, key in _KEYS.items() if (value := getattr(self, name))}
        return json.dumps(values, separators=(",", ":"))

    @classmethod
    def decode(cls, text: str | bytes) -> "Record":
        return cls(**{_NAMES.get(key, key): value for key, value in dict(json.loads(text)).items()})

    @property
    def is_present(self) -> bool:
        """Whether it has come once, and has not been found gone since."""
        return self.new_run > self.gone_run

    @property
    def is_unlinked(self) -> bool:
        return self.unlinked_run > self.met_run

    @property
    def is_missing(self) -> bool:
        return self.outcome == FAILED and self.status in NOT_THERE

    @property
    def is_awaited(self) -> bool:
        """Whether a run that does not meet it may be missing an item."""
        is_down = self.outcome == FAILED and not self.is_missing
        return bool(self.met_run) and (self.is_item_page or is_down or self.outcome == QUEUED)

    def is_met_in(self, run: int) -> bool:
        return self.met_run >= run

    def is_cut_off_from(self, parent: "Record") -> bool:
        """Whether *parent* has been read since the link was missed, and so does not have it."""
        return self.is_unlinked and parent.read_run >= self.unlinked_run

    # Only the methods below change a record. Each is named after what has happened.

    def queued(self, run: int, url: str, parent: str) -> None:
        if not self.is_met_in(run):
            self.url, self.parent = url, parent
        elif self.outcome == SKIPPED:
            # Learning has taken back that it is another page's spelling.
            self.stored_at, self.target, self.is_alias = 0, "", False
        self.met_run, self.outcome, self.held_as = run, QUEUED, ""

    def held(self, run: int, parent: str, held_as: str) -> None:
        self.met_run, self.outcome, self.parent, self.held_as = run, HELD, parent, held_as

    def skipped(self) -> None:
        self.outcome = SKIPPED

    def merged(self, target: str, process: str) -> None:
        """Learning takes it for another spelling of the page *target*."""
        self.redirected(target, "", self.status, True, process)
        self.outcome = SKIPPED

    def redirected(
        self, target: str, location: str, status: int | str, is_permanent: bool, process: str
    ) -> None:
        self.outcome, self.status, self.location = REDIRECT, status, location
        self.target, self.is_alias, self.stored_by = target, is_permanent, process
        self.stored_at = time() if is_permanent else 0
        self.is_item_page &= not is_permanent

    def failed(self, run: int, status: int | str) -> None:
        if status in NOT_THERE and self.is_present:
            self.gone_run = run
        self.outcome, self.status, self.stored_at = FAILED, status, 0
        self.location, self.target, self.is_alias = "", "", False

    def read(self, run: int, process: str, page: "Reading") -> str:
        """Return whether it is "new", "changed" or "unchanged"."""
        change = "unchanged"
        if not self.is_present:
            self.new_run, self.gone_run, change = run, 0, "new"
        elif self.digest != page.digest:
            self.changed_run, change = run, "changed"
        self.outcome, self.status, self.read_run = PAGE, page.status, run
        self.items, self.digest, self.identity = page.items, page.digest, page.identity
        self.callback, self.payload = page.callback, page.payload
        self.stored_at, self.stored_by = page.stored_at, process
        self.location, self.target, self.is_alias = "", "", False
        self.is_item_page |= bool(page.identity)
        return change

    def became_due(self) -> None:
        self.stored_at = 0

    def dated(self, lastmod: float) -> None:
        self.lastmod = lastmod

    def wanted(self, run: int) -> None:
        self.wanted_run = run

    def unreached(self, run: int) -> None:
        self.unreached_run = run

    def unlinked(self, run: int, is_gone: bool) -> None:
        self.unlinked_run = run
        if is_gone:
            self.gone_run = run


class Reading(NamedTuple):
    """What a page has given, in the terms of a record."""

    status: int
    callback: str
    payload: str
    items: int
    digest: str
    identity: str
    stored_at: float


# Histories have these fields under the names that they had in release 0.3.
_NAMES = {"had_at": "stored_at", "had_by": "stored_by", "cargo": "payload"}
_KEYS = {field.name: field.name for field in fields(Record)} | {n: k for k, n in _NAMES.items()}
