"""The plugin's settings, read and checked once."""

import json
import logging
import os
import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Self

from scrapy.settings import BaseSettings

from .runtime.files import without_repeats
from .urls.domains import NO_DOMAINS, Domains
from .urls.masking import quoted
from .urls.resolving import WEB_SCHEMES
from .urls.values import seconds

logger = logging.getLogger(__name__)

WRAPPED_FINGERPRINTER = "LINKNORM_WRAPPED_FINGERPRINTER_CLASS"
_DEFAULT_SCHEMES = (*WEB_SCHEMES, "ftp")
DEFAULT_ITEM_FIELDS = tuple(
    f"{prefix}{word}{plural}"
    for word in ("url", "link", "href")
    for prefix in ("", "*_")
    for plural in ("", "s")
)
_NAMES = (
    "LINKNORM_ADVICE",
    "LINKNORM_ADVICE_PROBES",
    "LINKNORM_DOMAINS",
    "LINKNORM_ENABLED",
    "LINKNORM_HISTORY",
    "LINKNORM_ITEM_CANONICAL",
    "LINKNORM_ITEM_FIELDS",
    "LINKNORM_ITEM_FIELDS_EXCLUDE",
    "LINKNORM_ITEM_FIELDS_EXTRA",
    "LINKNORM_ITEM_IGNORE",
    "LINKNORM_ITEM_KEEP_JUNK",
    "LINKNORM_ITEM_KEEP_POSITIONS",
    "LINKNORM_ITEM_KEY",
    "LINKNORM_LEARN",
    "LINKNORM_LENIENT_REQUESTS",
    "LINKNORM_LINK_LOG",
    "LINKNORM_PRUNE",
    "LINKNORM_RECRAWL_AFTER",
    "LINKNORM_SCHEMES",
    "LINKNORM_SEEN_STORE",
    "LINKNORM_WRAP_EXTRACTOR",
    WRAPPED_FINGERPRINTER,
)


@dataclass(frozen=True)
class Config:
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
    link_log: Path | None = None
    advice: Path | None = None
    #: None if it is not set, which leaves learning a few second fetches.
    advice_probes: int | None = None
    learns: bool = False
    prunes: bool = False
    item_key: tuple[str, ...] = ()
    ignored_fields: frozenset[str] = frozenset()
    history: str | None = None
    recrawl_after: float = 0
    seen_on_disk: bool = False

    @property
    def skips(self) -> bool:
        """Whether anything but the flags may hold requests back."""
        return self.learns or self.prunes or bool(self.history)

    @classmethod
    def read(cls, settings: BaseSettings, spider: object = None) -> Self:
        """Read *settings*, and the flags of a spider or its class. Bad ones raise ValueError."""
        _warn_of_unknown_names(settings)
        own_domains = getattr(spider, "linknorm_domains", None)
        sources = {
            "LINKNORM_DOMAINS": settings.get("LINKNORM_DOMAINS"),
            # Commands have the spider's class alone, where a property has no value.
            "linknorm_domains": None if isinstance(own_domains, property) else own_domains,
        }
        return cls(
            schemes=_schemes(settings),
            handled_schemes=_handled_schemes(settings),
            domains=Domains({name: _table(name, value) for name, value in sources.items()}),
            item_fields=(
                *_names(settings, "LINKNORM_ITEM_FIELDS", DEFAULT_ITEM_FIELDS),
                *_names(settings, "LINKNORM_ITEM_FIELDS_EXTRA", ()),
            ),
            excluded_item_fields=_names(settings, "LINKNORM_ITEM_FIELDS_EXCLUDE", ()),
            canonical_items=_boolean(settings, "LINKNORM_ITEM_CANONICAL", default=False),
            keep_item_junk=_boolean(settings, "LINKNORM_ITEM_KEEP_JUNK", default=False),
            keep_item_positions=_boolean(settings, "LINKNORM_ITEM_KEEP_POSITIONS", default=False),
            lenient_requests=_boolean(settings, "LINKNORM_LENIENT_REQUESTS", default=True),
            wraps_extractor=_boolean(settings, "LINKNORM_WRAP_EXTRACTOR", default=True),
            link_log=_path(settings, "LINKNORM_LINK_LOG"),
            advice=_path(settings, "LINKNORM_ADVICE"),
            advice_probes=_count(settings, "LINKNORM_ADVICE_PROBES"),
            learns=_boolean(settings, "LINKNORM_LEARN", default=False),
            prunes=_boolean(settings, "LINKNORM_PRUNE", default=False),
            item_key=_names(settings, "LINKNORM_ITEM_KEY", ()),
            ignored_fields=frozenset(_names(settings, "LINKNORM_ITEM_IGNORE", ())),
            history=_history(settings),
            recrawl_after=_seconds(settings, "LINKNORM_RECRAWL_AFTER"),
            seen_on_disk=_seen_store(settings) == "disk",
        )


def is_enabled(settings: BaseSettings) -> bool:
    return _boolean(settings, "LINKNORM_ENABLED", default=True)


def needs_advice_middleware(settings: BaseSettings) -> bool:
    learns = _boolean(settings, "LINKNORM_LEARN", default=False)
    return learns or bool(settings.get("LINKNORM_ADVICE"))


def _warn_of_unknown_names(settings: BaseSettings) -> None:
    for name in settings:
        if isinstance(name, str) and name.startswith("LINKNORM_") and name not in _NAMES:
            nearest = get_close_matches(name, _NAMES, n=1, cutoff=0)[0]
            logger.warning("Unknown setting %s has no effect; did you mean %s?", name, nearest)


def _boolean(settings: BaseSettings, name: str, *, default: bool) -> bool:
    try:
        return settings.getbool(name, default)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be True or False, got {settings[name]!r}") from None


def _table(name: str, value: object) -> object:
    """If *value* is a path, return the flags in that file, which may be an advice file."""
    is_json = isinstance(value, str) and value.lstrip()[:1] in ("", "{", "[")
    if is_json or not isinstance(value, str | os.PathLike):
        return value
    file = f"{name}: the file {os.fspath(value)}"
    try:
        table = json.loads(Path(value).read_bytes(), object_pairs_hook=without_repeats)
    except OSError as error:
        raise ValueError(f"{file} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{file} is not valid JSON, which has no comments and no trailing commas: {error}"
        ) from None
    if isinstance(table, dict) and not table.keys().isdisjoint({"format", "domains"}):
        if table.get("format", 1) != 1 or "domains" not in table:
            raise ValueError(f"{file} is no advice file, or is from a later release")
        table = table["domains"]
    if not isinstance(table, dict):
        raise ValueError(f"{file} must hold a JSON object of domains and their flags")
    try:
        Domains({name: table})
    except ValueError as error:
        raise ValueError(f"{file} has a mistake: {error}") from None
    return table


def _history(settings: BaseSettings) -> str | None:
    value = settings.get("LINKNORM_HISTORY")
    if not value:
        return None
    place = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not isinstance(place, str) or re.match(r"(?!rediss?:)\w\w+://", place):
        raise ValueError(
            f"LINKNORM_HISTORY must be the path of a file or a redis:// URL, got {quoted(value)}"
        )
    return place


def _seconds(settings: BaseSettings, name: str) -> float:
    value = settings.get(name) or 0
    try:
        return seconds(float(value) if isinstance(value, str) else value)
    except ValueError:
        raise ValueError(f"{name} must be a number of seconds, 0 or more, got {value!r}") from None


def _seen_store(settings: BaseSettings) -> str:
    value = settings.get("LINKNORM_SEEN_STORE") or "memory"
    if value not in ("memory", "disk"):
        raise ValueError(f"LINKNORM_SEEN_STORE must be 'memory' or 'disk', got {value!r}")
    return str(value)


def _count(settings: BaseSettings, name: str) -> int | None:
    if settings.get(name) in (None, ""):
        return None
    value = settings[name] or 0
    if not re.fullmatch("[0-9]+", str(value)):
        raise ValueError(f"{name} must be a whole number, 0 or more, got {value!r}")
    return int(value)


def _path(settings: BaseSettings, name: str) -> Path | None:
    value = settings.get(name)
    if not value:
        return None
    if not isinstance(value, str | os.PathLike):
        raise ValueError(f"{name} must be the path of a file, got {value!r}")
    return Path(value)


def _names(settings: BaseSettings, name: str, default: tuple[str, ...]) -> tuple[str, ...]:
    value = settings.get(name, default)
    if isinstance(value, str):
        try:
            value = json.loads(value) if value.startswith("[") else value.split(",")
        except ValueError:
            value = None
    if not isinstance(value, list | tuple | set | frozenset) or not all(
        isinstance(entry, str) for entry in value
    ):
        raise ValueError(f"{name} must be a list of strings, got {settings[name]!r}")
    return tuple(entry.strip() for entry in value if entry.strip())


def _schemes(settings: BaseSettings) -> tuple[str, ...]:
    handlers = settings.getwithbase("DOWNLOAD_HANDLERS")
    default = _DEFAULT_SCHEMES if handlers.get("ftp") else WEB_SCHEMES
    schemes = tuple(name.lower() for name in _names(settings, "LINKNORM_SCHEMES", default))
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
