"""What a page gave, in the form that a history keeps and compares."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..core.urls.masking import MASK, masked, without_digests
from ..watch.clock import NOW
from ..watch.values import OWN_URL, Value, digest_of, shortened

_MAX_FIELDS = 100
_MAX_ROWS = 1000
_FIRST_FIELDS = 5
_END_OF_A_LONG_TEXT = re.compile(r"\.\.\. ([0-9a-f]{8})[0-9a-f]{32}\Z")
#: In place of a digest, where release 0.4 has masked a part of the text.
UNKNOWN = ""
NOT_KEPT = "(not kept)"
_CUT_WITHIN_A_PASSWORD = re.compile(r"(//[^/:\s]*+:)[^/@\s]*?(?=\.\.\. [0-9a-f]{40})")
_BLANK = ("", "None")
_WORD = re.compile(r"[\w-]+")


class Result(NamedTuple):
    """The items of one page, summed up."""

    items: int = 0
    #: Of all the items, in any order.
    digest: str = ""
    #: A digest of each field that has a value, as the spider yielded it, or OWN_URL or NOW.
    fields: dict[str, str] = {}
    #: A digest of each item, unless there are very many.
    rows: list[str] = []
    #: The fields that were left out.
    ignored: list[str] = []
    #: A digest of what the page itself has added.
    content: str = ""
    #: Whether its first item has more blank values than values from the page.
    is_hollow: bool = False
    #: Of one item, the masked text of each field as it left the pipelines.
    texts: dict[str, str] = {}
    #: Whether those are as the spider yielded them instead, since release 0.4 has stored them.
    has_raw_texts: bool = False

    @property
    def is_bare(self) -> bool:
        """Whether it is one item with nothing but the page's URL and the time."""
        return self.items == 1 and all(text in (OWN_URL, NOW) for text in self.fields.values())


class Difference(NamedTuple):
    """How two results of one page differ."""

    #: The names of the fields that differ.
    fields: list[str]
    #: For a page with several items, if it is known: how many came and went.
    came_and_went: tuple[int, int] | None = None


def result_of(
    items: Sequence[Sequence[Value]], url: str, carried: Collection[str], ignored: Iterable[str]
) -> Result:
    """*carried* has the texts that the page's request brought along."""
    rows = [_fields_of(values) for values in items]
    digests = sorted(digest_of(row.items())[:12] for row in rows)
    fields = digests_of(_few(rows[0])) if len(rows) == 1 else _few(_digests_of_columns(rows))
    # The spider has these without the page, so it has them from a block page too.
    given = {*_BLANK, OWN_URL, NOW, *carried, *_WORD.findall(unquote(url))}
    first = items[0] if items else ()
    own = [value for value in first if value[1] not in given]
    blanks = [value for value in first if value[1] in _BLANK]
    return Result(
        len(rows),
        digest_of(("", digest) for digest in digests),
        fields,
        digests if len(digests) <= _MAX_ROWS else [],
        sorted(ignored),
        digest_of(own),
        len(blanks) > len(own),
    )


def difference(before: Result, after: Result) -> Difference | None:
    """Return None if they are the same, or if there is no telling."""
    if before.digest == after.digest:
        return None
    ignored = {*before.ignored} ^ {*after.ignored}
    names = sorted((before.fields.keys() | after.fields.keys()) - ignored)
    fields = [name for name in names if not _is_the_same(name, before, after)]
    if before.items and not before.fields:
        return Difference([])
    if before.items == after.items == 1:
        return Difference(fields) if fields else None
    if ignored or len(before.rows) + len(after.rows) < before.items + after.items:
        return Difference(fields) if not ignored or before.items != after.items else None
    old, new = Counter(before.rows), Counter(after.rows)
    return Difference(fields, ((new - old).total(), (old - new).total()))


def _is_the_same(name: str, before: Result, after: Result) -> bool:
    if before.fields.get(name) != UNKNOWN:
        return before.fields.get(name) == after.fields.get(name)
    if name not in before.texts or name not in after.texts:
        return name in after.fields
    return without_digests(before.texts[name]) == without_digests(after.texts[name])


def digests_of(texts: dict[str, str]) -> dict[str, str]:
    return {
        name: text if text in (OWN_URL, NOW) else digest_of([("", text)])[:12]
        for name, text in texts.items()
    }


def masked_text(text: str) -> str:
    """A long text is cut already, which may have cut a password off from its "@"."""
    return masked(_CUT_WITHIN_A_PASSWORD.sub(rf"\1{MASK}", text) if "... " in text else text)


def texts_of(values: Sequence[Value], names: Iterable[object]) -> dict[str, str]:
    """Return the texts of an item that may be kept, in the order of its fields' *names*."""
    texts = _few(_fields_of([(path, masked_text(text)) for path, text in values]))
    return {name: texts[name] for name in map(str, names) if name in texts} | texts


def shown_fields(result: Result | None, url: str = OWN_URL) -> dict[str, str]:
    """Return the texts of a page's one item, for people and listeners."""
    texts = result.texts if result else {}
    return {name: url if text == OWN_URL else _shown(text) for name, text in texts.items()}


def first_fields(result: Result | None) -> dict[str, str]:
    telling = [field for field in shown_fields(result).items() if field[1] not in (OWN_URL, NOW)]
    return dict(telling[:_FIRST_FIELDS])


def shown_difference(before: Result, after: Result) -> dict[str, Any]:
    found = difference(before, after) or Difference([])
    if found.came_and_went:
        came, went = found.came_and_went
        return {"fields": {}, "items": {"came": came, "went": went}}
    # A pipeline may have removed a field, or dropped the item.
    old, new = (dict.fromkeys(one.fields, NOT_KEPT) | shown_fields(one) for one in (before, after))
    names = found.fields if before.items == after.items == 1 else ()
    return {"fields": {name: {"before": old.get(name), "after": new.get(name)} for name in names}}


def _shown(text: str) -> str:
    return _END_OF_A_LONG_TEXT.sub(r"... (goes on, \1)", text)


def lost_fields(before: Result | None, after: Result) -> set[str]:
    if not (before and before.items == after.items == 1):
        return set()
    return before.fields.keys() - {*after.fields, *after.ignored}


def _fields_of(values: Sequence[Value]) -> dict[str, str]:
    parts: dict[str, list[str]] = defaultdict(list)
    for path, text in values:
        name, _, inner = path.partition(".")
        if text not in _BLANK:
            parts[name].append(text if not inner or inner.isdigit() else f"{inner}: {text}")
    return {name: shortened(", ".join(texts)) for name, texts in parts.items()}


def _digests_of_columns(rows: list[dict[str, str]]) -> dict[str, str]:
    columns = defaultdict(list)
    for row in rows:
        for name, text in row.items():
            columns[name].append((name, text))
    return {name: digest_of(sorted(column)) for name, column in columns.items()}


def _few(fields: dict[str, str]) -> dict[str, str]:
    entries = list(fields.items())
    if len(entries) > _MAX_FIELDS:
        entries[_MAX_FIELDS:] = [("(other fields)", digest_of(entries[_MAX_FIELDS:]))]
    return dict(entries)
