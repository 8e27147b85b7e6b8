"""Resolving the links of one stored row."""

from argparse import Namespace
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from ..output.fields import LinkFields, LinkRewriter
from ..settings import Config
from ..urls.keys import key_of
from ..urls.masking import quoted
from ..urls.resolving import NO_BASE, Resolver
from .options import is_base
from .rows import column_name

# The first always means a base. The others do when they hold a URL, unlike "page": 2.
_BASE_FIELDS = ("base_url", "base", "page_url", "source_url", "response_url", "source", "page")


class BadRow(Exception):
    """The row cannot be repaired, for the reason given."""


@dataclass
class Repaired:
    value: Any = None
    #: The field and the key of each link that is left.
    keys: list[tuple[str, str]] = field(default_factory=list)
    #: "kept", or the reason, for each link.
    outcomes: list[str] = field(default_factory=list)


class Repairer:
    def __init__(self, config: Config, opts: Namespace) -> None:
        self._config = config
        self._opts = opts
        self._base_fields = (column_name(opts.base_field),) if opts.base_field else _BASE_FIELDS
        patterns: tuple[str, ...] = config.item_fields
        if opts.fields:
            given = [pattern.strip() for pattern in opts.fields.split(",")]
            patterns = (*given, *map(column_name, given))
        self._fields = LinkFields(patterns, config.excluded_item_fields)
        self._resolver = lru_cache(maxsize=256)(
            partial(Resolver, schemes=config.schemes, domains=config.domains)
        )
        self._tidied = lru_cache(maxsize=1024)(column_name)
        #: Whether values are CSV cells, where a list is text and an empty one is no link.
        self.has_text_cells = False
        self.found_link_field = False

    def is_link(self, name: str) -> bool:
        return name in self._fields

    def repair(self, value: Any) -> Repaired:
        result = Repaired()
        if isinstance(value, dict):
            result.value = self._item(value, result)
        elif isinstance(value, str):
            self.found_link_field = True
            result.value = url = self._link(self._resolver(self._opts.base), result, value, "url")
            if url and self._opts.keys:
                result.value = {"url": url, "url_key": self._keys(url)}
        else:
            raise BadRow("expected an object or a string")
        return result

    def _item(self, row: dict[str, Any], result: Repaired) -> dict[str, Any]:
        base_field, base = self._base_of(row)
        resolve = partial(self._link, self._resolver(base or self._opts.base), result)
        rest = {name: value for name, value in row.items() if name != base_field}
        if self.has_text_cells:
            rest = {name: self._cell(name, cell) for name, cell in rest.items()}
        rest = LinkRewriter(self._fields, resolve, _raise).rewrite(rest)
        names = [name for name in rest if self.is_link(name)]
        self.found_link_field |= bool(names or result.outcomes)
        if self._opts.keys:
            rest |= {f"{name}_key": self._keys(rest[name]) for name in names}
        if self.has_text_cells:
            rest = {name: self._joined(cell) for name, cell in rest.items()}
        return row | rest

    def _base_of(self, row: dict[str, Any]) -> tuple[str | None, str | None]:
        names = {self._tidied(name): name for name in row}
        for candidate in self._base_fields:
            name = names.get(candidate)
            if name is not None and is_base(row[name]):
                return name, row[name]
            is_meant_as_base = candidate == self._base_fields[0]
            if name is not None and is_meant_as_base and row[name] not in (None, ""):
                raise BadRow(f"{quoted(name)} is not an absolute URL: {quoted(row[name])}")
        return None, None

    def _link(self, resolver: Resolver, result: Repaired, href: str, name: str) -> str | None:
        url, reason = resolver.resolve(href, to_fetch=False)
        if reason == NO_BASE:
            raise BadRow(
                f"{quoted(href)} is relative, and there is no base URL for it; "
                "use --base or --base-field"
            )
        result.outcomes.append(reason or "kept")
        if reason or not url:
            return None
        if self._opts.unique:
            result.keys.append((name.lower(), self._keys(url)))
        return self._keys(url) if self._config.canonical_items else url

    def _keys(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._keys(entry) for entry in value]
        return (
            key_of(value, self._config.domains.for_url(value)) if isinstance(value, str) else None
        )

    def _cell(self, name: str, cell: str) -> str | list[str] | None:
        if not self.is_link(name):
            return cell
        if not cell:
            return None
        if name.endswith("s"):
            if self._opts.list_separator:
                return cell.split(self._opts.list_separator)
            # Scrapy's exporter joins a list with commas, but a URL can hold them too.
            if "," in cell:
                raise BadRow(
                    f"{quoted(name)} may hold several links: {quoted(cell)}; say what "
                    "separates them with --list-separator"
                )
        return cell

    def _joined(self, cell: Any) -> Any:
        return self._opts.list_separator.join(cell) if isinstance(cell, list) else cell


def _raise(name: str, error: Exception) -> None:
    raise BadRow(f"{quoted(name)} cannot be written: {error}")
