"""The last run of a history against the last one before it that delivered."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .record import HELD, REDIRECT, PageRecord
from .result import difference
from .stores import HistoryStore
from .verdict import CHANGED, FAILED, GONE, NEW

BROKEN, MOVED, DOUBTFUL = "broken", "redirect", "doubtful"
_END_OF_A_LONG_TEXT = re.compile(r"\.\.\. ([0-9a-f]{8})[0-9a-f]{32}\Z")


class Change(NamedTuple):
    """One row of the report."""

    change: str
    url: str
    status: int | str
    linked_from: str
    redirects_to: str
    #: More keys for JSON: "fields" or "items" for a page that changed, "reason" for a doubtful one.
    details: dict[str, Any]

    def as_json(self) -> dict[str, Any]:
        row = self._asdict()
        del row["details"]
        return row | self.details

    def lines(self) -> list[str]:
        """Return the details for a person to read."""
        if items := self.details.get("items"):
            return [f"Items: {items['came']} came, {items['went']} went"]
        lines = [self.details["reason"]] if "reason" in self.details else []
        for name, texts in self.details.get("fields", {}).items():
            lines.append(f"{name}: {texts['before'] or '(none)'} -> {texts['after'] or '(none)'}")
        return lines


def changes_in(store: HistoryStore, run: int, since: int) -> Iterator[Change]:
    """What the runs after *since* have found is still news."""
    for _, record in store.pages():
        for kind in _kinds(record, run, since):
            parent = store.get(record.parent)
            status = record.status if not record.is_unlinked else ""
            details = _differences(record) if kind == CHANGED else {}
            details |= {"reason": record.doubt_in(run)} if kind == DOUBTFUL else {}
            source = parent.url if parent else ""
            yield Change(kind, record.url, status, source, record.location, details)


def _kinds(record: PageRecord, run: int, since: int) -> Iterator[str]:
    if not record.is_present:
        yield from [GONE] if record.last.gone > since else []
    elif record.last.new > since:
        yield NEW
    elif record.last.changed > since:
        yield CHANGED
    if record.doubt_in(run):
        yield DOUBTFUL
    # A link on a page that was not read is taken to be still there.
    is_linked = record.is_met_in(run) or record.last.unreached == run
    if is_linked and record.outcome == FAILED:
        yield BROKEN
    if is_linked and record.location and record.outcome in (REDIRECT, HELD):
        yield MOVED


def _differences(record: PageRecord) -> dict[str, Any]:
    before = record.result_before
    if not (before and (found := difference(before, record.result))):
        return {"fields": {}}
    if found.came_and_went:
        came, went = found.came_and_went
        return {"fields": {}, "items": {"came": came, "went": went}}
    fields = found.fields if before.items == record.result.items == 1 else {}
    return {
        "fields": {n: {"before": _shown(a), "after": _shown(b)} for n, (a, b) in fields.items()}
    }


def _shown(text: str | None) -> str | None:
    return text and _END_OF_A_LONG_TEXT.sub(r"... (goes on, \1)", text)
