"""The canonical form of a URL: w3lib's ``canonicalize_url`` of its WHATWG form.

Scrapy hashes that function's result, so this module must agree with it to the byte. It is slow,
though, and is called only for the parts of a URL that are not plainly canonical already.
"""

import re
from functools import lru_cache
from urllib.parse import quote_plus, unquote_to_bytes

from w3lib.url import canonicalize_url, safe_url_string

from .escaping import escape_for_request
from .whatwg import WEB_PREFIXES, join

# The characters that neither the URL parser nor w3lib changes in a path.
_PATH_CHARS = r"[A-Za-z0-9_!$&'()*+,./:=@~-]*+"
# A URL that needs no parsing, as origin, path and query. The origin has no userinfo. The path's
# only escapes are those that w3lib keeps: a space, or a byte past ASCII, in capitals. The query is
# any printable ASCII, since _canonical_query rewrites it anyway.
_PLAIN_URL = re.compile(
    r"(https?://[\w.:-]{1,260}+)"
    rf"(/{_PATH_CHARS}(?:%(?:[89A-F][0-9A-F]|20){_PATH_CHARS})*)"
    r'(?:\?([!"$-~]*+))?(?:#|\Z)',
    re.ASCII,
)
# A parsed origin that w3lib would not change: a host name with no port and no dot at its end.
_PLAIN_ORIGIN = re.compile(r"https?://[a-z0-9.-]+[a-z]/")
# The digits of each escape that quote_plus writes: any byte but a space and the unreserved ones.
_CANONICAL_ESCAPE = r"(?:[0189A-F][0-9A-F]|2[1-9A-CF]|3[A-F]|40|5[B-E]|60|7[B-DF])"
# A character of a query that quote_plus would escape, or an escape that it would write otherwise.
_NEEDS_REQUOTING = re.compile(
    rf"[^\w.~+&=-](?!(?<=%){_CANONICAL_ESCAPE})(?:(?<=%)[0-9A-Fa-f]{{2}})?", re.ASCII
)
# A name or a value just as quote_plus writes it, and a query of name=value pairs of those.
_QUOTED = rf"[A-Za-z0-9_.~+-]*+(?:%{_CANONICAL_ESCAPE}[A-Za-z0-9_.~+-]*+)*"
_QUOTED_PAIRS = re.compile(rf"{_QUOTED}={_QUOTED}(?:&{_QUOTED}={_QUOTED})*", re.ASCII)
# So it does before w3lib 2.5.
_SEMICOLON_SEPARATES = "&" in canonicalize_url("http://host/?a=1;b=2")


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


def url_as_escaped(url: str, keep_query_order: bool = False) -> str:
    """Like :func:`canonical_url`, but with the escapes that a request for *url* sends.

    >>> url_as_escaped("HTTP://Example.com/a%2bb?y&x=%41#top")
    'http://example.com/a%2bb?x=%41&y'
    """
    sent = escape_for_request(join(url) or "")
    if not sent or not sent.startswith(WEB_PREFIXES):
        return canonical_url(url, keep_query_order)
    head, _, query = sent.partition("#")[0].partition("?")
    fields = query.split("&")
    return f"{head}?{'&'.join(fields if keep_query_order else sorted(fields))}" if query else head


def with_sorted_query(url: str) -> str:
    """Put the query of *url* back in the canonical order."""
    head, question_mark, query = url.partition("?")
    return head + question_mark + "&".join(sorted(query.split("&"), key=_decoded_field))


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
    if parsed and not _PLAIN_ORIGIN.fullmatch(parsed):
        parsed = _by_w3lib(parsed)
    return parsed and parsed.removesuffix("/")


def _canonical_query(query: str, keep_order: bool) -> str:
    if _SEMICOLON_SEPARATES:
        query = query.replace(";", "&")
    # The commonest changes, without a call for each.
    query = query.replace("%20", "+").replace(",", "%2C").replace(":", "%3A").replace("/", "%2F")
    if not _QUOTED_PAIRS.fullmatch(query):
        query = _NEEDS_REQUOTING.sub(lambda match: _requote(match[0]), query)
        parts = (field.partition("=") for field in query.split("&") if field)
        query = "&".join([f"{name}={value.replace('=', '%3D')}" for name, _, value in parts])
    if keep_order or "&" not in query:
        return query
    fields = query.split("&")
    # Names recur from link to link, and values need decoding only where two names are equal.
    by_name = {_decoded_name(field[: field.index("=")]): field for field in fields}
    if len(by_name) == len(fields):
        return "&".join([by_name[name] for name in sorted(by_name)])
    return "&".join(sorted(fields, key=_decoded_field))


@lru_cache(maxsize=1024)
def _requote(character_or_escape: str) -> str:
    return quote_plus(unquote_to_bytes(character_or_escape))


def _decoded(text: str) -> bytes:
    return unquote_to_bytes(text.replace("+", " "))


_decoded_name = lru_cache(maxsize=1024)(_decoded)


def _decoded_field(field: str) -> tuple[bytes, bytes]:
    name, _, value = field.partition("=")
    return _decoded_name(name), _decoded(value)


def can_split(key: str) -> bool:
    """Whether *key* is a web URL with a path, as :func:`split_url` and the edits need."""
    return key.startswith(WEB_PREFIXES) and key.partition("?")[0].count("/") >= len("///")


def split_url(url: str) -> tuple[str, str, str]:
    """Split a canonical web URL into origin, path, and query with its ``?``."""
    head, question_mark, query = url.partition("?")
    path_start = head.index("/", len("https://"))
    return head[:path_start], head[path_start:], question_mark + query
