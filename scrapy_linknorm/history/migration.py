"""Reading and masking versions 1 and 2 of the history, whose records are flat JSON objects."""

import json
from typing import Any

from ..core.urls.masking import MASK, masked, masked_value
from ..watch.values import IN_BULK, Value, digest_of
from .record import Asked, LastRuns, PageRecord
from .result import UNKNOWN, Result, digests_of, masked_text

_VERSION_1 = "version 1: "


def from_earlier_version(old: dict[str, Any]) -> PageRecord:
    def take(*names: str) -> dict[str, Any]:
        return {name: old.pop(name) for name in names if name in old}

    runs = {name[: -len("_run")]: old.pop(name) for name in list(old) if name.endswith("_run")}
    # Of several sets of arguments, it is not known with which the page was stored.
    scope = " or ".join(old.get("scopes", ()))
    asked = Asked(payload=old.pop("cargo", ""), scope=scope, **take("callback", "variant"))
    result = _with_digests(Result(**take(*Result._fields)))
    if isinstance(old.get("before"), list):
        old["before"] = _with_digests(Result(*old["before"]))
    old |= {name: masked(text) for name, text in take("url", "location").items()}
    if "read" in runs and not result.content:
        # Version 1 kept nothing of the items but their number and one digest.
        result = result._replace(content=_VERSION_1 + result.digest)
    stored = {"stored_at": old.pop("had_at", 0), "stored_by": old.pop("had_by", "")}
    return PageRecord(**old, **stored, asked=asked, result=result, last=LastRuns(**runs))


def _with_digests(old: Result) -> Result:
    """It has the texts of its one item in the place of their digests."""
    if old.items != 1:
        return old
    unknown = {name: UNKNOWN for name, text in old.fields.items() if MASK in text}
    texts = {name: masked_text(text) for name, text in old.fields.items()}
    return old._replace(fields=digests_of(old.fields) | unknown, texts=texts, has_raw_texts=True)


def masked_note(topic: str, name: str, note: Any) -> Any:
    """Return what is to be kept of a note of learning or pruning, if anything."""
    texts = json.loads(name) if topic == "learning" else [name]
    if any(masked(text) != text for text in texts):
        return None
    if topic != "learning":
        return note
    noted_at, values = note
    return [noted_at, [masked_value(texts[2].partition("=")[0], value) for value in values]]


def is_of_version_1(result: Result) -> bool:
    return result.content.startswith(_VERSION_1)


def comparable(before: Result, now: Result, items: list[tuple[Value, ...]]) -> Result:
    """Return what to compare *now* with, in place of a *before* of version 1."""
    digest = ""
    for values in items:
        digest = digest_of([("", digest), *values])
    # That digest also changes with the order of rows, and with ignored fields.
    is_in_bulk = any(text.startswith(IN_BULK) for values in items for _, text in values)
    cannot_tell = before.items == now.items and (now.items > 1 or bool(now.ignored) or is_in_bulk)
    return now if cannot_tell or digest == before.digest else before
