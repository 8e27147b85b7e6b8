"""The canonical form of a URL: w3lib's ``canonicalize_url`` of its WHATWG form.

Scrapy hashes that function's result, so this module must agree with it to the byte. It is slow,
though, and is called only for the parts of a URL that are not plainly canonical already.
"""

import re
from functools import lru_cache
from urllib.parse import quote_plus, unquote_to_bytes

from w3lib.url import canonicalize_url, safe_url_string

from .whatwg import WEB_PREFIXES, join

_PATH_CHARS = r"[\w!$&'()*+,./:=@~-]*+"
_PLAIN_URL = re.compile(
    r"(https?://[\w.:-]{1,260}+)"
    rf"(/{_PATH_CHARS}(?:%(?:[89A-F][0-9A-F]|20){_PATH_CHARS})*)"
    r'(?:\?([!"$-~]*+))?(?:#|\Z)',
    re.ASCII,
)
_CANONICAL_ESCAPE = r"(?:[0189A-F][0-9A-F]|2[1-9A-CF]|3[A-F]|40|5[B-E]|60|7[B-DF])"
_NEEDS_RESPELLING = re.compile(
    rf"[^\w.~+&=-](?!(?<=%){_CANONICAL_ESCAPE})(?:(?<=%)[0-9A-Fa-f]{{2}})?", re.ASCII
)
_PLAINLY_NAMED_PAIRS = re.compile(r"[^&=%]*+=[^&=]*+(?:&[^&=%]*+=[^&=]*+)*")


def canonical_url(url: str, keep_query_order: bool = False) -> str:
    """Return *url* in canonical form, without its fragment. What is no URL stays as it is.

    >>> canonical_url("HTTP://Example.com:80/a/../%7eb?y=2&x=1#top")
    'http://example.com/~b?x=1&y=2'
    """
    plain = _PLAIN_URL.match(url)
    if plain and "/." not in plain[2] and (origin := _canonical_origin(plain[1])):
        head, query = origin + plain[2], plain[3]
    else:
        parsed = join(url)
        if not parsed or not parsed.startswith(WEB_PREFIXES):
            return _by_w3lib(url) if "://" in url else url
        head, _, query = parsed.partition("#")[0].partition("?")
        plain = _PLAIN_URL.match(head)
        origin = plain and _canonical_origin(plain[1])
        head = origin + plain[2] if plain and origin else _by_w3lib(head)
    if query and (query := _canonical_query(query, keep_query_order)):
        return f"{head}?{query}"
    return head


def canonical_fragment(url: str) -> str:
    """Return the fragment of *url* with its ``#``, escaped as in a request, or nothing."""
    fragment = (join(url) or "").partition("#")[2] if "#" in url else ""
    return safe_url_string(f"http://host/#{fragment}")[len("http://host/") :] if fragment else ""


def _by_w3lib(url: str) -> str:
    try:
        return canonicalize_url(url)
    except ValueError:
        return url


@lru_cache(maxsize=1024)
def _canonical_origin(origin: str) -> str | None:
    parsed = join(origin)
    return parsed and _by_w3lib(parsed).removesuffix("/")


def _canonical_query(query: str, keep_order: bool) -> str:
    query = _NEEDS_RESPELLING.sub(lambda match: _respell(match[0]), query)
    fields = query.split("&")
    if not _PLAINLY_NAMED_PAIRS.fullmatch(query):
        parts = (field.partition("=") for field in fields if field)
        fields = [f"{name}={value.replace('=', '%3D')}" for name, _, value in parts]
    elif not keep_order:
        # Distinct names without escapes sort as they stand, with nothing to decode.
        by_name = {field.partition("=")[0]: field for field in fields}
        if len(by_name) == len(fields):
            return "&".join([by_name[name] for name in sorted(by_name)])
    return "&".join(fields if keep_order else sorted(fields, key=_decoded))


@lru_cache(maxsize=1024)
def _respell(character_or_escape: str) -> str:
    return quote_plus(unquote_to_bytes(character_or_escape))


def _decoded(field: str) -> tuple[bytes, bytes]:
    name, _, value = field.replace("+", " ").partition("=")
    return unquote_to_bytes(name), unquote_to_bytes(value)
