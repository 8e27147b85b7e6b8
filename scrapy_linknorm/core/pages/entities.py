"""Mending the entities of XML as sites write it.

After any error, libxml2 drops every later entity. So ``&amp;`` becomes ``&#38;``, which is safe.
"""

import re
from collections.abc import Iterator
from html.entities import html5

_CHUNK = 1 << 16
_FAULT = re.compile(
    rb"(?P<verbatim><!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z))"
    rb"|(?P<run>&{1,4096}(?=&)|<{1,4096}(?=<))"
    rb"|&(?:(?P<name>[a-zA-Z][a-zA-Z0-9]{0,31});|#(?P<number>[0-9]{1,7}|x[0-9a-fA-F]{1,6});)?"
    rb"|(?P<bracket><(?![!?]|/?[a-zA-Z_\x80-\xff][^<>]*+>))"
    rb"|[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]",
    re.DOTALL,
)


def mended(xml: bytes) -> bytes:
    """Write each entity as a number, and escape an ``&`` or a ``<`` that begins nothing.

    >>> mended(b"<a>?id=7&lang=caf&eacute;&amp;b</a>")
    b'<a>?id=7&#38;lang=caf&#233;&#38;b</a>'
    """
    return b"".join(mended_chunks(xml))


def mended_chunks(xml: bytes, start: int = 0) -> Iterator[bytes]:
    """Yield XML in UTF-8 piece by piece, without the bytes at which a parser would stop."""
    chunk = bytearray()
    for fault in _FAULT.finditer(xml, start):
        if fault.start() - start + len(chunk) > _CHUNK:
            yield bytes(chunk)
            yield from _pieces(xml, start, fault.start())
            chunk.clear()
        else:
            chunk += xml[start : fault.start()]
        chunk += _mend(fault)
        start = fault.end()
    yield bytes(chunk)
    yield from _pieces(xml, start, len(xml))


def _pieces(xml: bytes, start: int, end: int) -> Iterator[bytes]:
    return (xml[at : min(at + _CHUNK, end)] for at in range(start, end, _CHUNK))


def _mend(fault: re.Match[bytes]) -> bytes:
    if fault["verbatim"]:
        return fault[0]
    if run := fault["run"]:
        return b"&#%d;" % run[0] * len(run)
    if fault["bracket"]:
        return b"&#60;"
    if not fault[0].startswith(b"&"):
        return b""
    if fault["name"] and (text := html5.get(f"{fault['name'].decode()};")):
        return b"".join(b"&#%d;" % ord(character) for character in text)
    if number := fault["number"]:
        code = int(number[1:], 16) if number.startswith(b"x") else int(number)
        # https://www.w3.org/TR/xml/#charsets
        if code in (9, 10, 13) or 0x20 <= code < 0xD800 or 0xE000 <= code <= 0x10FFFF:
            return fault[0]
    return b"&#38;" + fault[0][1:]
