"""The table of flags by domain."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any

from .flags import FLAGS_OUTSIDE_KEYS, NO_FLAGS, Flags, checked_flags
from .whatwg import host_of, join

EVERY_DOMAIN = "*"
_DOMAIN = re.compile(r"[\w-]+(?:\.[\w-]+)*|\[[0-9a-f:]+\]")


class Domains:
    """Flags by domain, from *sources* that extend each other in the order given.

    A source's name appears in error messages. Its value is a dict, its JSON text, or None.

    >>> table = Domains({"settings": {"*": {"ignore_www": True}, "a.com": {"ignore_www": False}}})
    >>> table.for_url("http://b.com/").ignore_www, table.for_url("http://x.A.com/").ignore_www
    (True, False)
    """

    def __init__(self, sources: Mapping[str, object]) -> None:
        self._sources = {name: _checked_table(name, table) for name, table in sources.items()}
        self.entries: dict[str, dict[str, Any]] = {}
        for table in self._sources.values():
            for domain, flags in table.items():
                self.entries[domain] = self.entries.get(domain, {}) | flags
        #: The names of the flags that are on for at least one domain.
        self.in_use = frozenset(
            name
            for flags in self.entries.values()
            for name, value in flags.items()
            if value != getattr(NO_FLAGS, name)
        )
        self.for_host = lru_cache(maxsize=1024)(self._for_host)
        self._shared_flags = lru_cache(maxsize=1024)(Flags)
        # Where no host has flags of its own, a URL need not be taken apart.
        self._everywhere = None if self.in_use else NO_FLAGS
        if self.in_use and set(self.entries) == {EVERY_DOMAIN}:
            self._everywhere = self._shared_flags(**self.entries[EVERY_DOMAIN])

    def for_url(self, url: str) -> Flags:
        return self._everywhere or self.for_host(host_of(url))

    def provenance(self, url: str) -> dict[str, tuple[str, str]]:
        """Map each flag that is set for *url* to the source and domain that had the last word."""
        return {
            flag: (source, domain)
            for domain in covering_domains(host_of(url))
            for source, table in self._sources.items()
            for flag in table.get(domain, ())
        }

    @cached_property
    def signature(self) -> str:
        """A digest that is stored with aliases, to notice when the flags have changed."""
        entries = {}
        for domain, flags in self.entries.items():
            if of_keys := {name: flags[name] for name in flags if name not in FLAGS_OUTSIDE_KEYS}:
                entries[domain] = of_keys
        return sha256(json.dumps(entries, sort_keys=True).encode()).hexdigest()[:16]

    def _for_host(self, host: str) -> Flags:
        return self._shared_flags(**inherited_flags(self.entries, host))


def inherited_flags(entries: Mapping[str, dict[str, Any]], host: str) -> dict[str, Any]:
    flags: dict[str, Any] = {}
    for domain in covering_domains(host):
        flags |= entries.get(domain, {})
    return flags


def covering_domains(host: str) -> Iterator[str]:
    """Yield the entries that would apply to *host*, the least specific first.

    >>> list(covering_domains("Shop.example.com."))
    ['*', 'com', 'example.com', 'shop.example.com']
    """
    yield EVERY_DOMAIN
    labels = _normalized(host).split(".")
    # No name in the DNS has more labels, and a link's host may be absurdly long.
    for count in range(1, min(len(labels), 127) + 1):
        yield ".".join(labels[-count:])


def is_domain(host: str) -> bool:
    return bool(_DOMAIN.fullmatch(_normalized(host)))


def _normalized(host: str) -> str:
    return host_of(join(f"http://{host}/") or "").removesuffix(".")


def _checked_table(source: str, table: object) -> dict[str, dict[str, Any]]:
    if table is None or table == "":
        return {}
    if isinstance(table, str):
        try:
            table = json.loads(table)
        except ValueError as error:
            raise ValueError(f"{source} is not valid JSON: {error}") from None
    if not isinstance(table, Mapping):
        raise ValueError(f"{source} must be a dict of domains and their flags, got {table!r}")
    checked: dict[str, dict[str, Any]] = {}
    for domain, flags in table.items():
        try:
            checked.setdefault(_checked_domain(domain), {}).update(checked_flags(flags))
        except ValueError as error:
            raise ValueError(f"{source}[{domain!r}]: {error}") from None
    return checked


def _checked_domain(domain: object) -> str:
    if not isinstance(domain, str):
        raise ValueError("a domain must be a string")
    if domain == EVERY_DOMAIN:
        return domain
    if domain.startswith(("*.", ".")):
        raise ValueError(f"a domain covers its subdomains already; write {domain.lstrip('*.')!r}")
    if re.search(r"[/\\?#@]|:(?![0-9a-fA-F:.]*\])", domain):
        host = host_of(domain if "://" in domain else f"http://{domain}") or "example.com"
        raise ValueError(f"expected a domain, not a URL or a port; write {host!r}")
    if not is_domain(domain):
        raise ValueError("this is not a valid domain")
    return _normalized(domain)


NO_DOMAINS = Domains({})
