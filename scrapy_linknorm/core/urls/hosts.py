"""Lists of domains as people write them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from .whatwg import host_of, join

_DEFAULT_PORTS = {"http": "80", "https": "443"}
_ENTRY = re.compile(
    r"(?P<start>(?:[a-z]+:)?//(?:[^/@]*@)?|\*?\.)?"
    r"(?P<host>\[[^\]]*\]|[^:/?#]+|[0-9a-f:]+)(?::(?P<port>\d+))?(?P<rest>[/?#].*)?",
    re.IGNORECASE,
)
_ORIGIN = re.compile(r"[^/]*//[^/?#]*")
_PORT = re.compile(r":(\d+)\Z")


def meant_host(entry: str) -> str | None:
    """Return the host that *entry* stands for, in the form that a URL has it.

    >>> [meant_host(entry) for entry in ("Bücher.example:8080", "https://a.example/b", "a b")]
    ['xn--bcher-kva.example', 'a.example', None]
    """
    parts = _ENTRY.fullmatch(entry.strip())
    url = parts and join(f"http://{parts['host']}/")
    return host_of(url) if url else None


def is_allowed(url: str, allowed: Iterable[str], denied: Iterable[str]) -> bool:
    """Judge a URL in WHATWG form by its host, and by its port where an entry names one."""
    origin = _ORIGIN.match(url)
    return _is_allowed(origin[0] if origin else "", tuple(allowed), tuple(denied))


@lru_cache(maxsize=1024)
def _is_allowed(origin: str, allowed: tuple[str, ...], denied: tuple[str, ...]) -> bool:
    host = host_of(origin).removesuffix(".")
    written_port = port[1] if (port := _PORT.search(origin)) else None
    default_port = _DEFAULT_PORTS.get(origin.partition(":")[0])

    def covers(entry: str, port: str | None, takes_urls: bool) -> bool:
        parts = _ENTRY.fullmatch(entry.strip())
        if not parts or (not takes_urls and (parts["start"] or parts["rest"])):
            return False
        domain = (meant_host(entry) or entry.lower()).removesuffix(".")
        return f".{host}".endswith(f".{domain}") and parts["port"] in (None, port)

    if allowed and not any(covers(e, written_port or default_port, True) for e in allowed):
        return False
    # In doubt a link is not denied: "a.example/b" and "a.example:443" spare the rest of the host.
    return not any(covers(entry, written_port, False) for entry in denied)
