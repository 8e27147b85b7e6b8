"""Finding the encoding of a feed or a sitemap."""

import json
import re

_ASCII_IN_UTF_16 = re.compile(rb"(?:[ -~]\0){3}")
# Read as ASCII, a declaration of UTF-16 is a false one.
_XML_DECLARATION = re.compile(rb"""<\?xml\s[^>]*encoding=["'](?!(?i:utf-?16))([\w.-]+)""")


def encoding_of(head: bytes, given: str | None = None) -> str:
    """Go by a byte order mark, by *given*, by zero bytes or by XML's declaration, in that order.

    >>> encoding_of("上,url".encode("utf-16-be")), encoding_of(b"<?xml encoding='gbk'?>")
    ('utf-16-be', 'gbk')
    """
    # The json module's detection serves for any text that begins with a mark or in ASCII.
    if (marked := json.detect_encoding(head)) in ("utf-8-sig", "utf-16", "utf-32"):
        return marked
    if given:
        return given
    if in_ascii := _ASCII_IN_UTF_16.search(head):
        return json.detect_encoding(head[in_ascii.start() // 2 * 2 :])
    declared = _XML_DECLARATION.match(head)
    return declared[1].decode() if declared else "utf-8"
