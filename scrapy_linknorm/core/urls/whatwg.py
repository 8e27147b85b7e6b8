"""Parsing and joining by the URL Standard: ada, plus what it leaves to its caller."""

import codecs
import re
from functools import lru_cache
from urllib.parse import quote

from ada_url import join_url
from w3lib.encoding import resolve_encoding

WEB_PREFIXES = ("http://", "https://")
# What the URL parser trims from both ends of its input.
PADDING = "".join(map(chr, range(0x21)))

_NO_BASE = "about:blank"
_SURROGATES = re.compile("[\ud800-\udfff]")
_TABS_AND_NEWLINES = dict.fromkeys(b"\t\n\r")
_SCHEMES_WITH_ENCODED_QUERY = (*WEB_PREFIXES, "ftp:", "file:")
_LEFT_TO_THE_PARSER = bytes(range(0x21, 0x7F)).replace(b"#", b"")
# w3lib reads all of these as GB18030, which is right for decoding alone.
_GBK = re.compile(r"(?:x-)?gbk|(?:cs)?gb[_-]?2312(?:-80)?|chinese|iso-ir-58|csiso58gb231280|cp936")
_HOST = re.compile(r"[^:/]+://(?:[^/?#]*@)?(\[[^\]/]*\]|[^:/?#]*)")


def join(href: str, base: str | None = None, codec: str = "utf-8") -> str | None:
    """Return *href* as an absolute URL of any scheme, or None if it cannot be parsed.

    *codec* comes from :func:`query_codec`.

    >>> join("../caf\xe9?q=caf\xe9", "https://example.com/a/b/", "cp1252")
    'https://example.com/a/caf%C3%A9?q=caf%E9'
    """
    try:
        if href.isascii():
            return join_url(base or _NO_BASE, href)
        if not href.isprintable():
            href = _SURROGATES.sub("\ufffd", href)
        url = join_url(base or _NO_BASE, href)
        if codec != "utf-8" and "?" in href and url.startswith(_SCHEMES_WITH_ENCODED_QUERY):
            return join_url(base or _NO_BASE, _encode_query(href, codec))
    except ValueError:
        return None
    return url


def host_of(url: str) -> str:
    """Return the host of an absolute URL as it is spelled there, or an empty string."""
    match = _HOST.match(url)
    return match[1] if match else ""


def can_be_base(url: str) -> bool:
    """Tell a parsed URL with a path (``file:///a``) from an opaque one (``mailto:a``)."""
    return url.partition(":")[2].startswith("/")


@lru_cache(maxsize=64)
def query_codec(encoding: str) -> str:
    """Return the codec in which a page with this *encoding* writes its queries.

    >>> query_codec("latin-1"), query_codec("utf-16")
    ('cp1252', 'utf-8')
    """
    if _GBK.fullmatch(encoding.strip().lower()):
        return "gbk"
    name = resolve_encoding(encoding) or encoding
    if name in {"replacement", "x-user-defined"}:
        return "utf-8"
    codec = codecs.lookup(name).name
    # https://encoding.spec.whatwg.org/#output-encodings
    return codec if "a=b".encode(codec) == b"a=b" else "utf-8"


def _encode_query(href: str, codec: str) -> str:
    from .legacy import encoded

    # ada knows UTF-8 alone. https://url.spec.whatwg.org/#query-state
    rest, hash_sign, fragment = href.strip(PADDING).translate(_TABS_AND_NEWLINES).partition("#")
    path, question_mark, query = rest.partition("?")
    query = "".join(c if encoded(c, codec) else f"%26%23{ord(c)}%3B" for c in query)
    # ISO-2022-JP has states, so that its characters cannot be written one by one.
    data = (
        query.encode(codec)
        if "2022" in codec
        else b"".join(encoded(c, codec) or b"" for c in query)
    )
    return f"{path}{question_mark}{quote(data, safe=_LEFT_TO_THE_PARSER)}{hash_sign}{fragment}"
