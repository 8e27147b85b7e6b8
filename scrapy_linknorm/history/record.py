"""What a history knows of one page. See docs/internals/stored-state.md."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from time import time
from typing import Any, NamedTuple

from .result import Result, first_fields, shown_difference
from .verdict import CHANGED, EMPTIED, FAILED, GONE, NEW, NOT_THERE, UNCHANGED, Evidence, Verdict

# How a page's last request has ended, besides FAILED. Histories store these.
QUEUED, HELD, SKIPPED, PAGE, REDIRECT = "queued held skipped page redirect".split()
_MAX_SCOPES = 5


class Asked(NamedTuple):
    """What a request has to share with the last one for its page to be held."""

    callback: str = ""
    #: Digests of what it carries, and of the headers and cookies that may choose the content.
    payload: str = ""
    variant: str = ""
    #: A digest of the spider's arguments.
    scope: str = ""


class News(NamedTuple):
    """One run has found a page new, changed or gone."""

    run: int
    kind: str
    #: What the report shows of it.
    details: dict[str, Any]


@dataclass(slots=True)
class LastRuns:
    """For each thing that can happen to a page, the last run in which it did, or 0.

    A run is known by the microsecond in which it began.
    """

    #: It was queued, and it was so for the first time or through another page.
    met: int = 0
    moved: int = 0
    #: It was read, and was found new, changed or gone.
    read: int = 0
    new: int = 0
    changed: int = 0
    gone: int = 0
    #: No link to it was found. If it was only missed, the next run is to confirm that.
    unlinked: int = 0
    missed: int = 0
    #: The run did not get far enough to know whether it has a link.
    unreached: int = 0
    #: It was doubted, since it led to none of its pages.
    emptied: int = 0
    #: It had to be read, for the sake of a page that was found through it.
    wanted: int = 0


@dataclass(slots=True)
class PageRecord:
    """All that is known of one page."""

    url: str
    #: The key of the page that first linked here, in the run that last met it.
    parent: str = ""
    #: Digests of the spider's arguments in the runs that met it. Empty stands for no arguments.
    scopes: list[str] = field(default_factory=list)
    outcome: str = QUEUED
    #: The HTTP status, or the name of an error.
    status: int | str = ""
    #: When it was last stored, and by which process. It is due if that is 0.
    stored_at: float = 0
    stored_by: str = ""
    #: Whether its request is of a kind that is never held.
    is_always_fetched: bool = False
    #: A digest of the response that was put into the HTTP cache.
    copy: str = ""
    #: A digest of the requests that it yielded, if it may be replayed and yielded any.
    links: str = ""
    #: The digest by which other features know its first item.
    identity: str = ""
    #: Unless its result is unchanged: the one that was last reported, or NEW if there is none.
    before: Sequence[Any] = ""
    #: Why its result is doubtful, and the doubt of the one before if that was the same.
    doubt: str = ""
    same_doubt: str = ""
    #: Whether it has ever yielded an item, whatever became of that.
    is_item_page: bool = False
    is_in_a_chain: bool = False
    lastmod: float = 0
    #: Where it redirects to, the key of that page, and whether it is that page for good.
    location: str = ""
    target: str = ""
    is_alias: bool = False
    #: The group and the slot of its held request.
    held_as: str = ""
    #: The news whose details the fields here no longer tell, each as a list.
    past: list[Any] = field(default_factory=list)
    asked: Asked = field(default_factory=Asked)
    result: Result = field(default_factory=Result)
    last: LastRuns = field(default_factory=LastRuns)

    def encode(self) -> str:
        return _to_json((*_values_of(self)[:-1], _runs_of(self.last)))

    @classmethod
    def from_list(cls, values: list[Any]) -> "PageRecord":
        record = cls(*values)
        asked, result, last = values[-3], values[-2], values[-1]
        record.asked, record.result, record.last = Asked(*asked), Result(*result), LastRuns(*last)
        return record

    def duplicate(self) -> "PageRecord":
        record = PageRecord(*_values_of(self))
        record.last = LastRuns(*_runs_of(self.last))
        return record

    @property
    def result_before(self) -> Result | None:
        if isinstance(self.before, str):
            return None if self.before else self.result
        return Result(*self.before)

    @property
    def is_present(self) -> bool:
        """Whether it has come once, and has not been found gone since."""
        return self.last.new > self.last.gone

    @property
    def is_unlinked(self) -> bool:
        return self.last.unlinked > self.last.met

    @property
    def is_missing(self) -> bool:
        return self.outcome == FAILED and self.status in NOT_THERE

    @property
    def is_awaited(self) -> bool:
        """Whether a run that does not meet it may be missing an item."""
        is_down = self.outcome == FAILED and not self.is_missing
        return bool(self.last.met) and (self.is_item_page or is_down or self.outcome == QUEUED)

    def is_met_in(self, run: int) -> bool:
        return self.last.met >= run

    def is_cut_off_from(self, parent: "PageRecord") -> bool:
        """Whether *parent* has been read since the link was missed, and so does not have it."""
        return self.is_unlinked and parent.last.read >= self.last.unlinked

    def is_asked_alike(self, asked: Asked) -> bool:
        return self.has_variant(asked.variant) and asked == self.asked._replace(
            variant=asked.variant
        )

    def has_variant(self, variant: str) -> bool:
        """An empty one is not known."""
        return not (variant and self.asked.variant) or variant == self.asked.variant

    def doubt_in(self, run: int) -> str:
        if self.doubt and self.last.read == run:
            return self.doubt
        return EMPTIED if self.last.emptied == run else ""

    def doubt_that_stays(self, now: Result) -> str:
        """A field that the user has since chosen to ignore may be the one that the item lacks."""
        is_same = self.result.digest == now.digest and set(now.ignored) <= set(self.result.ignored)
        return self.doubt if is_same else ""

    def last_reported(self, delivered_run: int) -> Result | None:
        """A run that has not delivered uses up no news, and neither does a doubtful result."""
        if not self.last.read or self.last.gone >= self.last.read:
            return None
        is_in_doubt = self.doubt and not self.same_doubt
        return self.result_before if is_in_doubt or self.last.read > delivered_run else self.result

    def news_since(self, run: int) -> str:
        """Return NEW, CHANGED or GONE if that has been found after *run*, and is still so."""
        if not self.is_present:
            return GONE if self.last.gone > run else ""
        return NEW if self.last.new > run else CHANGED if self.last.changed > run else ""

    def details_of(self, kind: str) -> dict[str, Any]:
        """For its latest news of this *kind*."""
        before, after = self.results_around(kind)
        if before and after:
            return shown_difference(before, after)
        fields = first_fields(before or after)
        return {"item": fields} if fields else {}

    def results_around(self, kind: str) -> tuple[Result | None, Result | None]:
        if kind == CHANGED:
            return self.result_before, self.result
        is_replaced = self.doubt or (kind == NEW and self.last.changed)
        trusted = (self.result_before if is_replaced else None) or self.result
        return (None, trusted) if kind == NEW else (trusted, None)

    def all_news(self) -> list[News]:
        past = [News(*one) for one in self.past]
        latest = (self.last.new, NEW), (self.last.changed, CHANGED), (self.last.gone, GONE)
        known = {one[:2] for one in past}
        unknown = [(run, kind) for run, kind in latest if run and (run, kind) not in known]
        return [*past, *(News(run, kind, self.details_of(kind)) for run, kind in unknown)]

    # The methods below change a record. Each is named after what has happened.

    def met(self, run: int, parent: str, scope: str) -> None:
        known = self.scopes or [""] * bool(self.last.met)
        scopes = [*(one for one in known if one != scope), scope][-_MAX_SCOPES:]
        if parent != self.parent:
            self.last.moved = run
        self.last.met, self.parent, self.scopes = run, parent, scopes if any(scopes) else []

    def held(self, held_as: str, variant: str) -> None:
        self.outcome, self.held_as = HELD, held_as
        self.asked = self.asked._replace(variant=self.asked.variant or variant)

    def redirected(
        self, target: str, location: str, status: int | str, is_permanent: bool, process: str
    ) -> None:
        self.outcome, self.status, self.location = REDIRECT, status, location
        self.target, self.is_alias, self.stored_by = target, is_permanent, process
        self.stored_at = time() if is_permanent else 0
        self.is_item_page &= not is_permanent

    def failed(self, status: int | str) -> None:
        self.outcome, self.status, self.stored_at = FAILED, status, 0
        self.location, self.target, self.is_alias, self.copy = "", "", False, ""

    def about_to_be_read(self, now: Result, oldest_run: int) -> None:
        """Keep the news that *now* would wipe out."""
        if self.last.new and (
            self.last.changed or self.last.gone or now.digest != self.result.digest
        ):
            self.past = [one for one in self.all_news() if one.run > oldest_run]

    def read(self, run: int, process: str, page: Evidence, at: float) -> None:
        self.outcome, self.status, self.last.read = PAGE, page.status, run
        self.result, self.before, self.same_doubt = page.now, page.before or NEW, page.same_doubt
        self.stored_at, self.stored_by = at, process
        self.location, self.target, self.is_alias = "", "", False
        self.is_item_page |= page.now.items > 0

    def judged(self, verdict: Verdict) -> None:
        """For the last result. The end of the run may bring a second verdict on it."""
        self.doubt = verdict.doubt
        self.last.changed = self.last.read if verdict.news == CHANGED else 0
        if self.before == NEW:
            self.last.new, self.last.gone = self.last.read if verdict.news else 0, 0
        if verdict.news == UNCHANGED:
            self.before = ""
        if not verdict.is_stored:
            self.became_due()

    def forget_texts(self, names: Collection[str]) -> None:
        def without(fields: dict[str, Any]) -> dict[str, Any]:
            return {name: text for name, text in fields.items() if name not in names}

        if not names:
            return
        if not isinstance(self.before, str):
            before = Result(*self.before)
            self.before = before._replace(texts=without(before.texts))
        for _, _, details in self.past:
            details |= {key: without(details[key]) for key in details.keys() & {"item", "fields"}}
        self.result = self.result._replace(texts=without(self.result.texts))

    def became_due(self) -> None:
        self.stored_at = 0

    def forgotten(self) -> None:
        self.stored_at, self.copy = 0, ""

    def emptied(self, run: int) -> None:
        self.last.emptied, self.stored_at = run, 0

    def gone(self, run: int) -> None:
        if self.is_present:
            self.last.gone, self.stored_at = run, 0


_values_of = attrgetter(*(one.name for one in fields(PageRecord)))
_runs_of = attrgetter(*(one.name for one in fields(LastRuns)))
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
