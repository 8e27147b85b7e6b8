"""What a history knows of one page. See docs/internals/stored-state.md."""

import json
from dataclasses import dataclass, field, fields
from itertools import compress
from operator import attrgetter
from time import time
from typing import Any, NamedTuple

from .result import Result
from .verdict import CHANGED, EMPTIED, FAILED, GONE, NEW, NOT_THERE, UNCHANGED, Evidence, Verdict

# How a page's last request has ended, besides FAILED. Histories store these.
QUEUED, HELD, SKIPPED, PAGE, REDIRECT = "queued held skipped page redirect".split()
_MAX_SCOPES = 5


class Asked(NamedTuple):
    """What a request has to share with the last one for its page to be held."""

    callback: str
    #: Digests of what it carries, and of the headers and cookies that may choose the content.
    payload: str
    variant: str


@dataclass(slots=True)
class Record:
    """A run is known by the microsecond in which it began. 0 stands for none."""

    url: str
    #: The key of the page that first linked here, in the run that last met it.
    parent: str = ""
    met_run: int = 0
    #: The last run that met it for the first time, or through another page.
    moved_run: int = 0
    #: Digests of the spider's arguments in the runs that met it. Empty stands for no arguments.
    scopes: list[str] = field(default_factory=list)
    outcome: str = QUEUED
    #: The HTTP status, or the name of an error.
    status: int | str = ""
    #: When it was last stored, and by which process. It is due if that is 0.
    stored_at: float = 0
    stored_by: str = ""
    #: The fields of its last Asked, and whether that request is of a kind that is never held.
    callback: str = ""
    payload: str = ""
    variant: str = ""
    is_always_fetched: bool = False
    #: A digest of the response that was put into the HTTP cache.
    copy: str = ""
    #: The fields of its last Result, and the digest by which pruning knows the first item.
    items: int = 0
    digest: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    rows: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    content: str = ""
    is_hollow: bool = False
    identity: str = ""
    #: Unless that result is unchanged: the one that was last reported, or NEW if there is none.
    before: list[Any] | str = ""
    #: Why that result is doubtful, and the doubt of the one before if that was the same.
    doubt: str = ""
    same_doubt: str = ""
    #: Whether it has ever yielded an item, whatever became of that.
    is_item_page: bool = False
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
    #: The last run that found no link to it, and the last that did not get as far as to know.
    unlinked_run: int = 0
    unreached_run: int = 0
    #: The last run that found no link to it, but left it to the next to take it for gone.
    missed_run: int = 0
    #: The last run that doubted it, since it led to none of its pages.
    emptied_run: int = 0
    #: The last run in which it had to be read, for the sake of a page that was found through it.
    wanted_run: int = 0
    #: The group and the slot of its held request.
    held_as: str = ""

    def encode(self) -> str:
        values = _values_of(self)
        return _to_json(dict(compress(zip(_KEYS.values(), values, strict=True), values)))

    def duplicate(self) -> "Record":
        """The two share their lists and dicts, which no method changes in place."""
        return Record(*_values_of(self))

    @classmethod
    def decode(cls, text: str | bytes) -> "Record":
        values = dict(json.loads(text))
        for key, name in _NAMES.items():
            if key in values:
                values[name] = values.pop(key)
        return cls(**values)

    @property
    def result(self) -> Result:
        return Result(*_result_values_of(self))

    @property
    def result_before(self) -> Result | None:
        if isinstance(self.before, list):
            return Result(*self.before)
        return None if self.before else self.result

    @property
    def is_from_release_0_3(self) -> bool:
        return bool(self.read_run) and not self.content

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

    def is_asked_alike(self, asked: Asked) -> bool:
        """Release 0.3 kept no variant."""
        return self.has_variant(asked.variant) and asked[:2] == (self.callback, self.payload)

    def has_variant(self, variant: str) -> bool:
        return not (variant and self.variant) or variant == self.variant

    def doubt_in(self, run: int) -> str:
        if self.doubt and self.read_run == run:
            return self.doubt
        return EMPTIED if self.emptied_run == run else ""

    def doubt_that_stays(self, now: Result) -> str:
        """A field that the user has since chosen to ignore may be the one that the item lacks."""
        if not self.doubt or self.digest != now.digest:
            return ""
        newly_ignored = set(now.ignored) - set(self.ignored)
        return "" if newly_ignored else self.doubt

    def last_reported(self, delivered_run: int) -> Result | None:
        """A run that has not delivered uses up no news, and neither does a doubtful result."""
        if not self.read_run or self.gone_run >= self.read_run:
            return None
        is_in_doubt = self.doubt and not self.same_doubt
        return self.result_before if is_in_doubt or self.read_run > delivered_run else self.result

    # Only the methods below change a record. Each is named after what has happened.

    def met(self, run: int, parent: str, scope: str) -> None:
        known = self.scopes or [""] * bool(self.met_run)
        scopes = [*(one for one in known if one != scope), scope][-_MAX_SCOPES:]
        if parent != self.parent:
            self.moved_run = run
        self.met_run, self.parent, self.scopes = run, parent, scopes if any(scopes) else []

    def queued(self, url: str) -> None:
        self.url, self.outcome, self.held_as = url, QUEUED, ""

    def held(self, held_as: str, variant: str) -> None:
        self.outcome, self.held_as, self.variant = HELD, held_as, self.variant or variant

    def skipped(self) -> None:
        self.outcome = SKIPPED

    def merged(self, target: str, process: str) -> None:
        """Learning takes it for another spelling of the page *target*."""
        self.redirected(target, "", self.status, True, process)
        self.outcome = SKIPPED

    def unmerged(self) -> None:
        if self.is_alias and not self.location:
            self.stored_at, self.target, self.is_alias = 0, "", False

    def redirected(
        self, target: str, location: str, status: int | str, is_permanent: bool, process: str
    ) -> None:
        self.outcome, self.status, self.location = REDIRECT, status, location
        self.target, self.is_alias, self.stored_by = target, is_permanent, process
        self.stored_at = time() if is_permanent else 0
        self.is_item_page &= not is_permanent

    def asked(self, asked: Asked, is_always_fetched: bool, copy: str) -> None:
        self.callback, self.payload, self.variant = asked
        self.is_always_fetched, self.copy = is_always_fetched, copy

    def failed(self, run: int, status: int | str, news: str) -> None:
        if news == GONE:
            self.gone(run)
        self.outcome, self.status, self.stored_at = FAILED, status, 0
        self.location, self.target, self.is_alias, self.copy = "", "", False, ""

    def unread(self, status: int, has_items: bool) -> None:
        """It has answered in a manner that says nothing of what the site has now."""
        self.outcome, self.status = SKIPPED, self.status or status
        self.is_item_page |= has_items

    def read(self, run: int, process: str, page: Evidence, identity: str, at: float) -> None:
        self.outcome, self.status, self.read_run = PAGE, page.status, run
        self.items, self.digest, self.fields, rows, ignored, self.content, self.is_hollow = page.now
        self.rows, self.ignored, self.identity = list(rows), list(ignored), identity
        self.before = list(page.before) if page.before else NEW
        self.same_doubt = page.same_doubt
        self.stored_at, self.stored_by = at, process
        self.location, self.target, self.is_alias = "", "", False
        self.is_item_page |= page.now.items > 0

    def judged(self, verdict: Verdict) -> None:
        """For the last result. The end of the run may bring a second verdict on it."""
        self.doubt = verdict.doubt
        self.changed_run = self.read_run if verdict.news == CHANGED else 0
        if self.before == NEW:
            self.new_run, self.gone_run = self.read_run if verdict.news else 0, 0
        if verdict.news == UNCHANGED:
            self.before = ""
        if not verdict.is_stored:
            self.stored_at = 0

    def became_due(self) -> None:
        self.stored_at = 0

    def forgotten(self) -> None:
        self.stored_at, self.copy = 0, ""

    def dated(self, lastmod: float) -> None:
        self.lastmod = lastmod

    def wanted(self, run: int) -> None:
        self.wanted_run = run

    def unreached(self, run: int) -> None:
        self.unreached_run = run

    def missed(self, run: int) -> None:
        self.missed_run = run

    def emptied(self, run: int) -> None:
        self.emptied_run, self.stored_at = run, 0

    def unlinked(self, run: int) -> None:
        self.unlinked_run = run

    def gone(self, run: int) -> None:
        if self.is_present:
            self.gone_run, self.stored_at = run, 0


# Histories have these fields under the names that they had in release 0.3.
_NAMES = {"had_at": "stored_at", "had_by": "stored_by", "cargo": "payload"}
_KEYS = {one.name: one.name for one in fields(Record)} | {n: key for key, n in _NAMES.items()}
_values_of = attrgetter(*_KEYS)
_result_values_of = attrgetter(*Result._fields)
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
