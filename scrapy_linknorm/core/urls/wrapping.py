"""URLs of proxy and rendering services, which hold the address of the page that they fetch."""

import json
import re
from urllib.parse import parse_qsl, unquote

from .whatwg import WEB_PREFIXES, join

_HOST = re.compile(r"https?://(?:[^/?#&@\s]*+@)?(?:www\.)?([\w.:\[\]-]++)", re.IGNORECASE)
_DEFAULT_PORT = re.compile(r":(?:80|443)\Z")


def site_of(url: str) -> str:
    """Return the host and port of a web URL, without ``www.``.

    >>> site_of("https://www.example.com:8443/a")
    'example.com:8443'
    """
    found = _HOST.match(url)
    return _DEFAULT_PORT.sub("", found[1].lower()) if found else ""


def names_another_site(url: str, body: bytes = b"") -> bool:
    """Whether a request holds an absolute URL on another host, in its path, query or body.

    >>> names_another_site("https://proxy.example/?url=https%3A%2F%2Fshop.example%2F")
    True
    >>> names_another_site("https://shop.example/login?next=https://shop.example/")
    False
    """
    sent = f"{url.partition('#')[0].partition('://')[2]} {body.decode(errors='replace')}"
    if "http" not in sent.lower():
        return False
    # Some services want the address escaped twice, and JSON may escape its slashes.
    text = unquote(unquote(sent)).replace("\\/", "/")
    return any(site_of(found[0]) != site_of(url) for found in _HOST.finditer(text))


def wrapped_url(url: str, parameter: str, body: bytes = b"") -> str | None:
    """Return the web URL that a request has in this *parameter* of its query, form or JSON.

    >>> wrapped_url("https://proxy.example/?key=k&url=https://shop.example/a", "url")
    'https://shop.example/a'
    """
    query = url.partition("#")[0].partition("?")[2]
    value = dict(parse_qsl(query)).get(parameter) or _fields_of(body).get(parameter)
    if not isinstance(value, str):
        return None
    address = join(value) or join(unquote(value))
    return address if address and address.startswith(WEB_PREFIXES) else None


def _fields_of(body: bytes) -> dict[str, object]:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        return dict(parse_qsl(body.decode(errors="replace")))
    return fields if isinstance(fields, dict) else {}
