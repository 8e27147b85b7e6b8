"""Resolving the links of one stored row."""

from argparse import Namespace
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from ..core.output.fields import LinkFields, LinkRewriter, Place, has_a_parallel
from ..core.settings import Config
from ..core.urls.keys import stored_key
from ..core.urls.lookalikes import lookalike_of
from ..core.urls.masking import quoted
from ..core.urls.resolving import NO_BASE, Resolver
from ..core.urls.stored import Kind, is_contact_for, kind_of, stored_absolute
from ..core.urls.whatwg import PADDING
from ..core.urls.wrapping import wrapped_url
from .formats.base import BadRow
from .formats.csv_header import column_name
from .lists import entries_of, remedy_for
from .options import is_base

# The first always means a base. The others do when they hold a URL, unlike "page": 2.
_BASE_FIELDS = ("base_url", "base", "page_url", "source_url", "response_url", "source", "page")
_SURE_BASE_FIELDS = _BASE_FIELDS[:3]
_MAX_NAMED = 20

RESOLVED, ABSOLUTE, NO_LINK = "resolved", "absolute", "no link"


class Left(NamedTuple):
    """A value that may be a link, and is not repaired."""

    field: str
    value: str
    remedy: str


@dataclass
class Repaired:
    """A row with its links resolved, and what became of each."""

    value: Any = None
    #: What became of each value of a link field: one of the three above, or why it was removed.
    outcomes: list[str] = field(default_factory=list)
    has_link: bool = False
    left: list[Left] = field(default_factory=list)


#: The name and the URL of each field that may be the base. The first one counts.
_Bases = list[tuple[str, str]]


class Columns(LinkFields):
    """Link fields, which in an export may also have titles such as ``Image URL``."""

    def __init__(self, config: Config, given: str | None) -> None:
        names = [pattern.strip() for pattern in given.split(",")] if given else []
        patterns = [*names, *map(column_name, names)] or config.item_fields
        super().__init__(patterns, config.excluded_item_fields)

    def __contains__(self, name: object) -> bool:
        has_spaces = isinstance(name, str) and " " in name
        return super().__contains__(name) or (has_spaces and column_name(str(name)) in self)


class Repairer:
    """Treats the links of a row as a crawl treats those of an item."""

    def __init__(self, config: Config, opts: Namespace, fields: LinkFields, kind: str) -> None:
        self._config = config
        self._opts = opts
        self._base_fields = (column_name(opts.base_field),) if opts.base_field else _BASE_FIELDS
        self._given_base = [("--base", opts.base)] if opts.base else []
        self._fields = fields
        self._resolver = lru_cache(maxsize=256)(self._resolver_for)
        # In a CSV cell a list is text, and an empty one is no link.
        self._has_text_cells = kind == "csv"
        # XML has to know which entries of a list to take out.
        self._keeps_positions = config.keep_item_positions or kind == "xml"
        #: For the summary.
        self.link_fields: dict[str, None] = {}
        self.bases_used: Counter[str] = Counter()

    def repair(self, row: Any, *, as_keys: bool = False) -> Repaired:
        """With *as_keys*, links are replaced by their keys, so that rows can be compared."""
        result = Repaired()

        def new_value(value: str, place: Place) -> str | None:
            return self._value(value, place.field, rewriter.within, result, as_keys)

        rewriter = LinkRewriter(self._fields, new_value, keep_positions=self._keeps_positions)
        if isinstance(row, dict):
            result.value = rewriter.rewrite(row)
        elif isinstance(row, str):
            result.value = self._value(row, "each row", [{"each row": row}], result, as_keys)
        else:
            raise BadRow("expected an object or a string")
        return result

    def _value(
        self, value: str, name: str, within: list[Any], result: Repaired, as_keys: bool
    ) -> str | None:
        """Repair one string, which may be a whole list. The nearest object with a base counts."""
        bases = next(filter(None, map(self._bases_of, reversed(within))), self._given_base)
        if bases and name == bases[0][0]:
            return self._key(value) if as_keys else value
        if len(self.link_fields) < _MAX_NAMED:
            self.link_fields[name] = None
        separator, in_cells = self._opts.list_separator, self._has_text_cells
        is_whole = within[-1][name] is value
        entries = entries_of(name, value, separator, in_cells) if is_whole else None
        if entries is None:
            return self._link(name, value, bases, result, as_keys)
        separator = separator or ","
        beside = (v.split(separator) if isinstance(v, str) else v for v in within[-1].values())
        keeps_all = self._keeps_positions or has_a_parallel(entries, beside)
        urls = [self._link(name, entry, bases, result, as_keys) for entry in entries]
        return separator.join(url or "" for url in urls if keeps_all or url is not None)

    def _link(
        self, name: str, value: str, bases: _Bases, result: Repaired, as_keys: bool
    ) -> str | None:
        lookalike = lookalike_of(value.strip(PADDING))
        kind = Kind.NO_LINK if lookalike else kind_of(value)
        resolver = self._resolver(bases[0][1] if bases else None)
        url = reason = None
        if kind in (Kind.RELATIVE, Kind.JUNK):
            url, reason = resolver.resolve(value, to_fetch=False)
        if kind is Kind.JUNK and reason:
            is_kept = self._config.keep_item_junk or is_contact_for(value, name)
            result.outcomes.append(NO_LINK if is_kept else reason)
            return value if is_kept or as_keys else None
        if kind is Kind.ABSOLUTE:
            url = stored_absolute(value, resolver)
        elif reason == NO_BASE:
            raise BadRow(
                f"{quoted(value)} is relative, and there is no base URL for it; "
                "use --base or --base-field"
            )
        elif url is None:
            result.outcomes.append(NO_LINK)
            result.left.append(Left(name, value, remedy_for(value, lookalike)))
            return value
        elif not as_keys:
            self._check_bases(value, bases)
        result.outcomes.append(ABSOLUTE if kind is Kind.ABSOLUTE else RESOLVED)
        result.has_link = True
        return self._key(url) if as_keys or self._config.canonical_items else url

    def _resolver_for(self, base: str | None) -> Resolver:
        domains = self._config.domains
        if base and (parameter := domains.for_url(base).page_url_param):
            base = wrapped_url(base, parameter) or base
        return Resolver(base, schemes=self._config.schemes, domains=domains)

    def _check_bases(self, href: str, bases: _Bases) -> None:
        (name, base), *others = bases
        self.bases_used[name] += 1
        for other_name, other in () if column_name(name) in _SURE_BASE_FIELDS else others:
            if self._resolver(other).join(href) != self._resolver(base).join(href):
                raise ValueError(
                    f"the base of {quoted(href)} may be the field {quoted(name)} or "
                    f"{quoted(other_name)}; name it with --base-field"
                )

    def _bases_of(self, row: dict[str, Any]) -> _Bases:
        names = {column_name(name): name for name in row}
        found: _Bases = []
        for candidate in self._base_fields:
            if (name := names.get(candidate)) is None:
                continue
            if is_base(row[name]):
                found.append((name, row[name]))
            elif candidate == self._base_fields[0] and row[name] not in (None, "", "None"):
                raise BadRow(f"{quoted(name)} is not an absolute URL: {quoted(row[name])}")
        return found

    def _key(self, url: str) -> str:
        return stored_key(url, self._config.domains.for_url(url))
