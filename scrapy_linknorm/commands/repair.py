"""Resolving the links of one stored row."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from ..output.fields import LinkFields, has_a_parallel
from ..settings import Config
from ..urls.keys import stored_key
from ..urls.lookalikes import lookalike_of
from ..urls.masking import quoted
from ..urls.resolving import NO_BASE, Resolver
from ..urls.stored import Kind, is_contact_for, kind_of, stored_absolute
from ..urls.whatwg import PADDING
from ..urls.wrapping import wrapped_url
from .formats.base import BadRow
from .formats.csv_header import column_name
from .lists import Entries, entries_of, parts_of, remedy_for
from .options import is_base

# The first always means a base. The others do when they hold a URL, unlike "page": 2.
_BASE_FIELDS = ("base_url", "base", "page_url", "source_url", "response_url", "source", "page")
_SURE_BASE_FIELDS = _BASE_FIELDS[:3]
_MAX_DEPTH = 100

RESOLVED, ABSOLUTE, NO_LINK = "resolved", "absolute", "no link"


class Left(NamedTuple):
    """A value that may be a link, and is not repaired."""

    field: str
    value: str
    remedy: str


@dataclass
class Repaired:
    value: Any = None
    #: The row with keys in place of its links, if it has any.
    record: Any = None
    #: What became of each value of a link field: one of the three above, or why it was removed.
    outcomes: list[str] = field(default_factory=list)
    has_link: bool = False
    left: list[Left] = field(default_factory=list)


#: The name and the URL of each field that may be the base. The first one counts.
_Bases = list[tuple[str, str]]


def link_fields(config: Config, given: str | None) -> LinkFields:
    names = [pattern.strip() for pattern in given.split(",")] if given else []
    patterns = [*names, *map(column_name, names)] or config.item_fields
    return LinkFields(patterns, config.excluded_item_fields)


class Repairer:
    def __init__(self, config: Config, opts: Namespace, fields: LinkFields, kind: str) -> None:
        self._config = config
        self._opts = opts
        self._base_fields = (column_name(opts.base_field),) if opts.base_field else _BASE_FIELDS
        self._fields = fields
        self._resolver = lru_cache(maxsize=256)(self._resolver_for)
        self._tidied = lru_cache(maxsize=1024)(column_name)
        # In a CSV cell a list is text, and an empty one is no link.
        self._has_text_cells = kind == "csv"
        # XML has to know which entries of a list to take out.
        self._keeps_positions = config.keep_item_positions or kind == "xml"
        #: For the summary.
        self.link_fields: dict[str, None] = {}
        self.bases_used: Counter[str] = Counter()
        self.lists_guessed = 0

    def repair(self, value: Any) -> Repaired:
        result = Repaired()
        bases = [("--base", self._opts.base)] if self._opts.base else []
        if isinstance(value, dict):
            result.value, result.record = self._item(value, bases, result, 0)
        elif isinstance(value, str):
            self.link_fields["each row"] = None
            result.value, result.record = self._any("each row", value, bases, result, 0)
            if result.value and self._opts.keys:
                key = self._keys_of_field("each row", result.value)
                result.value = {"url": result.value, "url_key": key}
        else:
            raise BadRow("expected an object or a string")
        return result

    def _item(self, row: dict[str, Any], bases: _Bases, result: Repaired, depth: int) -> Any:
        """Like each method below, return the repaired value and what stands for it in a record."""
        own = self._bases_of(row)
        repaired, record = dict(row), dict(row)
        for name, value in row.items():
            if own and name == own[0][0]:
                record[name] = self._keys(value) if self._opts.unique else value
            elif name in self._fields or (" " in name and self._tidied(name) in self._fields):
                if len(self.link_fields) < 20:
                    self.link_fields[name] = None
                repaired[name], record[name] = self._any(
                    name, value, own or bases, result, depth, row.values()
                )
                if self._opts.keys and not depth:
                    repaired[f"{name}_key"] = self._keys_of_field(name, repaired[name])
            elif isinstance(value, dict | list) and not self._fields.is_excluded(name):
                repaired[name], record[name] = self._any(None, value, own or bases, result, depth)
        return repaired, record

    def _any(
        self,
        name: str | None,
        value: Any,
        bases: _Bases,
        result: Repaired,
        depth: int,
        beside: Iterable[Any] = (),
    ) -> Any:
        """*name* is given within a link field."""
        if depth > _MAX_DEPTH:
            raise BadRow("it is nested too deeply")
        if isinstance(value, dict):
            return self._item(value, bases, result, depth + 1)
        if isinstance(value, list):
            return self._list(name, value, bases, result, depth, beside)
        if not (name and isinstance(value, str)):
            return value, value
        if (entries := self._entries(name, value)) is None:
            return self._link(name, value, bases, result)
        repaired, record = self._list(name, entries.values, bases, result, depth, beside)
        self.lists_guessed += entries.is_guessed
        return value if repaired == entries.values else entries.write(repaired), record

    def _list(
        self,
        name: str | None,
        entries: Sequence[Any],
        bases: _Bases,
        result: Repaired,
        depth: int,
        beside: Iterable[Any],
    ) -> tuple[list[Any], list[Any]]:
        kept, records = [], []
        lists = (parts_of(one, self._opts.list_separator, self._has_text_cells) for one in beside)
        keeps_all = self._keeps_positions or has_a_parallel(entries, lists)
        for entry in entries:
            if name and isinstance(entry, str):
                new, record = self._link(name, entry, bases, result)
            else:
                new, record = self._any(name, entry, bases, result, depth + 1, entries)
            records.append(record)
            if keeps_all or new is not None or entry is None:
                kept.append(new)
        return kept, records

    def _link(
        self, name: str, value: str, bases: _Bases, result: Repaired
    ) -> tuple[str | None, str]:
        lookalike = lookalike_of(value.strip(PADDING))
        kind = Kind.NO_LINK if lookalike else kind_of(value)
        resolver = self._resolver(bases[0][1] if bases else None)
        url = reason = None
        if kind in (Kind.RELATIVE, Kind.JUNK):
            url, reason = resolver.resolve(value, to_fetch=False)
        if kind is Kind.ABSOLUTE:
            url = stored_absolute(value, resolver)
        elif (
            kind is Kind.JUNK
            and reason
            and (self._config.keep_item_junk or is_contact_for(value, name))
        ):
            result.outcomes.append(NO_LINK)
            return value, value
        elif kind is Kind.JUNK and reason:
            result.outcomes.append(reason)
            return None, value
        elif reason == NO_BASE:
            raise BadRow(
                f"{quoted(value)} is relative, and there is no base URL for it; "
                "use --base or --base-field"
            )
        elif url is None:
            result.outcomes.append(NO_LINK)
            result.left.append(Left(name, value, remedy_for(value, lookalike)))
            return value, value
        else:
            self._check_bases(value, bases)
        result.outcomes.append(ABSOLUTE if kind is Kind.ABSOLUTE else RESOLVED)
        result.has_link = True
        key = self._keys(url) if self._opts.unique or self._config.canonical_items else url
        return key if self._config.canonical_items else url, key

    def _resolver_for(self, base: str | None) -> Resolver:
        domains = self._config.domains
        if base and (parameter := domains.for_url(base).page_url_param):
            base = wrapped_url(base, parameter) or base
        return Resolver(base, schemes=self._config.schemes, domains=domains)

    def _check_bases(self, href: str, bases: _Bases) -> None:
        (name, base), *others = bases
        self.bases_used[name] += 1
        for other_name, other in () if self._tidied(name) in _SURE_BASE_FIELDS else others:
            if self._resolver(other).join(href) != self._resolver(base).join(href):
                raise ValueError(
                    f"the base of {quoted(href)} may be the field {quoted(name)} or "
                    f"{quoted(other_name)}; name it with --base-field"
                )

    def _bases_of(self, row: dict[str, Any]) -> _Bases:
        names = {self._tidied(name): name for name in row}
        found: _Bases = []
        for candidate in self._base_fields:
            if (name := names.get(candidate)) is None:
                continue
            if is_base(row[name]):
                found.append((name, row[name]))
            elif candidate == self._base_fields[0] and row[name] not in (None, "", "None"):
                raise BadRow(f"{quoted(name)} is not an absolute URL: {quoted(row[name])}")
        return found

    def _keys(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._keys(entry) for entry in value]
        is_text = isinstance(value, str)
        return stored_key(value, self._config.domains.for_url(value)) if is_text else None

    def _keys_of_field(self, name: str, value: Any) -> Any:
        entries = self._entries(name, value) if isinstance(value, str) else None
        return entries.write(self._keys(entries.values)) if entries else self._keys(value)

    def _entries(self, name: str, text: str) -> Entries | None:
        return entries_of(name, text, self._opts.list_separator, self._has_text_cells)
