"""The key under which a URL is compared with others."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from .canonical import (
    can_split,
    canonical_fragment,
    canonical_url,
    url_as_escaped,
    with_sorted_query,
)
from .flags import MERGING_FLAGS, Flags, checked_flags
from .whatwg import WEB_PREFIXES, join

_DISORDERING = ("split_on_semicolon", "replace_params")


class Step(NamedTuple):
    """A change that a merging flag made on the way to a key."""

    flag: str
    result: str
    removed: str


def canonical_key(url: str, flags: Mapping[str, object] | None = None, **more: object) -> str:
    """Return a string that is equal for URLs that count as one page. Compare it; don't fetch it.

    Flags are those of ``LINKNORM_DOMAINS``, as a dict or as keyword arguments. A string that is
    no URL is its own key.

    >>> canonical_key("https://EXAMPLE.com:443/p/?sort=asc&id=42#reviews")
    'https://example.com/p/?id=42&sort=asc'
    >>> canonical_key("https://example.com/p?ref=x", strip_params=["ref"])
    'https://example.com/p'
    """
    if not isinstance(url, str):
        raise TypeError(f"canonical_key() takes a URL as a string, got {type(url).__name__}")
    if flags is None and not more:
        return canonical_url(url)
    return key_of(url, _shared_flags(**checked_flags(flags or {}) | checked_flags(more)))


_shared_flags = lru_cache(maxsize=64)(Flags)


def key_of(url: str, flags: Flags) -> str:
    return key_with_steps(url, flags)[0]


def stored_key(url: str, flags: Flags) -> str:
    """Return the key to store in place of a link. Only a web URL has one."""
    return key_of(url, flags) if (join(url) or "").startswith(WEB_PREFIXES) else url


def canonical_form(url: str, flags: Flags, keep_query_order: bool = False) -> str:
    """Return *url* in the canonical form that the splitting flags ask for, less its fragment."""
    form = url_as_escaped if flags.keep_escapes else canonical_url
    return form(url, keep_query_order or flags.keep_query_order)


def exact_key(url: str, flags: Flags) -> str:
    """Return the key before any merging flag, which is the one that fingerprints stand for."""
    key = canonical_form(url, flags)
    return key + canonical_fragment(url) if flags.keep_fragments else key


def key_with_steps(url: str, flags: Flags) -> tuple[str, list[Step]]:
    key, steps = merged(canonical_form(url, flags), flags)
    return key + canonical_fragment(url) if flags.keep_fragments else key, steps


def merged(key: str, flags: Flags) -> tuple[str, list[Step]]:
    """Apply the merging flags to a canonical URL without a fragment."""
    steps: list[Step] = []
    if can_split(key):
        for flag, edit in flags.edits:
            if edited := edit(key):
                key, removed = edited
                if flag in _DISORDERING and not flags.keep_query_order:
                    key = with_sorted_query(key)
                steps.append(Step(flag, key, removed))
    return key, steps


def removals_of(steps: list[Step]) -> str:
    """Sum up what each flag removed from a URL, as ``<flag's id>:<checksum>,...``."""
    return ",".join(
        [f"{MERGING_FLAGS[step.flag]}:{crc32(step.removed.encode()):x}" for step in steps]
    )


def merging_flags(one: str, other: str) -> list[str]:
    """Return the flags that removed different things from two URLs with one key."""
    differences = set(one.split(",")) ^ set(other.split(","))
    ids = {int(entry.partition(":")[0]) for entry in differences if entry}
    return [name for name, flag_id in MERGING_FLAGS.items() if flag_id in ids]
