"""The settings of the core, and the one way to read a setting."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from scrapy.settings import BaseSettings

from .urls.domains import NO_DOMAINS, Domains
from .urls.masking import quoted
from .urls.resolving import WEB_SCHEMES

SETTINGS = (
    "LINKNORM_DOMAINS",
    "LINKNORM_ENABLED",
    "LINKNORM_ITEM_CANONICAL",
    "LINKNORM_ITEM_FIELDS",
    "LINKNORM_ITEM_FIELDS_EXCLUDE",
    "LINKNORM_ITEM_FIELDS_EXTRA",
    "LINKNORM_ITEM_KEEP_JUNK",
    "LINKNORM_ITEM_KEEP_POSITIONS",
    "LINKNORM_LENIENT_REQUESTS",
    "LINKNORM_SCHEMES",
    "LINKNORM_SEEN_STORE",
    "LINKNORM_WRAP_EXTRACTOR",
    "LINKNORM_WRAPPED_FINGERPRINTER_CLASS",
)
_DEFAULT_SCHEMES = (*WEB_SCHEMES, "ftp")
DEFAULT_ITEM_FIELDS = tuple(
    f"{prefix}{word}{plural}"
    for word in ("url", "link", "href")
    for prefix in ("", "*_")
    for plural in ("", "s")
)


@dataclass(frozen=True)
class Config:
    """The settings of the core, read and checked once."""

    schemes: tuple[str, ...] = _DEFAULT_SCHEMES
    #: The further ones that a spider may follow, but that link extractors pass over.
    handled_schemes: tuple[str, ...] = ()
    domains: Domains = NO_DOMAINS
    item_fields: tuple[str, ...] = DEFAULT_ITEM_FIELDS
    excluded_item_fields: tuple[str, ...] = ()
    canonical_items: bool = False
    keep_item_junk: bool = False
    keep_item_positions: bool = False
    lenient_requests: bool = True
    wraps_extractor: bool = True
    seen_on_disk: bool = False

    @classmethod
    def read(cls, settings: BaseSettings, spider: object = None) -> Self:
        """Read *settings*, and the flags of a spider or its class. Bad ones raise ValueError."""
        own_domains = getattr(spider, "linknorm_domains", None)
        sources = {
            "LINKNORM_DOMAINS": settings.get("LINKNORM_DOMAINS"),
            # Commands have the spider's class alone, where a property has no value.
            "linknorm_domains": None if isinstance(own_domains, property) else own_domains,
        }
        with expecting(settings, "LINKNORM_SEEN_STORE", "'memory' or 'disk'") as value:
            seen_on_disk = {"memory": False, "disk": True}[value or "memory"]
        return cls(
            schemes=_schemes(settings),
            handled_schemes=_handled_schemes(settings),
            domains=Domains({name: _table(name, value) for name, value in sources.items()}),
            item_fields=(
                *read_names(settings, "LINKNORM_ITEM_FIELDS", DEFAULT_ITEM_FIELDS),
                *read_names(settings, "LINKNORM_ITEM_FIELDS_EXTRA"),
            ),
            excluded_item_fields=read_names(settings, "LINKNORM_ITEM_FIELDS_EXCLUDE"),
            canonical_items=read_switch(settings, "LINKNORM_ITEM_CANONICAL"),
            keep_item_junk=read_switch(settings, "LINKNORM_ITEM_KEEP_JUNK"),
            keep_item_positions=read_switch(settings, "LINKNORM_ITEM_KEEP_POSITIONS"),
            lenient_requests=read_switch(settings, "LINKNORM_LENIENT_REQUESTS", default=True),
            wraps_extractor=read_switch(settings, "LINKNORM_WRAP_EXTRACTOR", default=True),
            seen_on_disk=seen_on_disk,
        )


@contextmanager
def expecting(settings: BaseSettings, name: str, what: str) -> Iterator[Any]:
    """Yield the value of a setting. If the block fails on it, say *what* it must be."""
    try:
        yield settings.get(name)
    except (TypeError, ValueError, LookupError):
        raise ValueError(f"{name} must be {what}, got {quoted(settings.get(name))}") from None


def read_switch(settings: BaseSettings, name: str, *, default: bool = False) -> bool:
    with expecting(settings, name, "True or False"):
        return settings.getbool(name, default)


def read_names(settings: BaseSettings, name: str, default: Iterable[str] = ()) -> tuple[str, ...]:
    with expecting(settings, name, "a list of strings") as value:
        read = settings.getdictorlist if isinstance(value, str) else settings.getlist
        return tuple(filter(None, map(str.strip, read(name, list(default)))))


def is_enabled(settings: BaseSettings) -> bool:
    return read_switch(settings, "LINKNORM_ENABLED", default=True)


def _table(name: str, value: object) -> object:
    """If *value* is a path, return the flags in that file."""
    is_json = isinstance(value, str) and value.lstrip()[:1] in ("", "{", "[")
    if is_json or not isinstance(value, str | os.PathLike):
        return value
    from .flag_files import flags_in_file

    return flags_in_file(name, value)


def _schemes(settings: BaseSettings) -> tuple[str, ...]:
    handlers = settings.getwithbase("DOWNLOAD_HANDLERS")
    default = _DEFAULT_SCHEMES if handlers.get("ftp") else WEB_SCHEMES
    schemes = tuple(name.lower() for name in read_names(settings, "LINKNORM_SCHEMES", default))
    if not schemes or not all(re.fullmatch("[a-z][a-z0-9+.-]*", name) for name in schemes):
        raise ValueError(
            f"LINKNORM_SCHEMES must name schemes such as 'https', without ':' or '/', "
            f"got {settings['LINKNORM_SCHEMES']!r}"
        )
    return schemes


def _handled_schemes(settings: BaseSettings) -> tuple[str, ...]:
    if "LINKNORM_SCHEMES" in settings:
        return ()
    handlers = settings.getwithbase("DOWNLOAD_HANDLERS")
    # A web page must not make the crawl read the disk, and a data: URL is no page.
    return tuple(name for name, cls in handlers.items() if cls and name not in ("file", "data"))
