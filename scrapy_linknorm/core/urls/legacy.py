"""The Encoding Standard's encoders for queries, where Python's codecs write other bytes.

https://encoding.spec.whatwg.org/#legacy-multi-byte-japanese-encodings and the sections around it.
"""

from collections.abc import Callable
from functools import cache

_JAPANESE_STAND_INS = {"\u00a5": "\\", "\u203e": "~", "\u2212": "\uff0d"}
_NEC_COPY_OF_IBM_ROWS = range(8272, 8836)
_PRIVATE_ROWS = range(8836, 10716)


def encoded(char: str, codec: str) -> bytes | None:
    """Return the bytes of one character, or None if the encoding lacks it.

    >>> encoded("\uff5e", "euc_jp"), encoded("\u9ad9", "cp932"), encoded("\u20ac", "gbk")
    (b'\\xa1\\xc1', b'\\xfb\\xfc', b'\\x80')
    """
    if codec in _JAPANESE:
        char = _JAPANESE_STAND_INS.get(char, char)
        if not (char.isascii() or "\uff61" <= char <= "\uff9f"):
            return _JAPANESE[codec]().get(char)
    elif codec == "gbk":
        # GBK is GB18030 without its four-byte sequences, and with Windows' euro sign.
        data = b"\x80" if char == "\u20ac" else encoded(char, "gb18030")
        return data if data and len(data) <= 2 else None
    elif codec == "big5hkscs" and not char.isascii():
        # Browsers write Windows' Big5, and only the last rows of Hong Kong's additions.
        windows, hong_kong = encoded(char, "cp950"), char.encode(codec, "ignore")
        if windows and not b"\xc6\xa1" <= windows < b"\xc9":
            return windows
        return hong_kong if hong_kong >= b"\xa1" else None
    try:
        return char.encode(codec)
    except UnicodeEncodeError:
        # Python leaves out the control characters that fill the gaps of Windows code pages.
        is_gap = (
            char < "\xa0"
            and codec.startswith("cp125")
            and not bytes([ord(char)]).decode(codec, "ignore")
        )
        return bytes([ord(char)]) if is_gap else None


def _shift_jis_bytes(pointer: int) -> bytes:
    lead, trail = divmod(pointer, 188)
    return bytes([lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)])


def _table(pointers: list[int], bytes_of: Callable[[int], bytes]) -> dict[str, bytes]:
    """The standard's index jis0208 is what Windows decodes. A character's first place counts."""
    found = ((_shift_jis_bytes(p).decode("cp932", "replace"), p) for p in reversed(pointers))
    return {char: bytes_of(pointer) for char, pointer in found if "\ufffd" not in char}


@cache
def _shift_jis() -> dict[str, bytes]:
    skipped = {*_NEC_COPY_OF_IBM_ROWS, *_PRIVATE_ROWS}
    return _table([p for p in range(11280) if p not in skipped], _shift_jis_bytes) | {
        "\x80": b"\x80"
    }


@cache
def _euc_jp() -> dict[str, bytes]:
    return _table([*range(_PRIVATE_ROWS.start)], lambda p: bytes(n + 0xA1 for n in divmod(p, 94)))


_JAPANESE = {"cp932": _shift_jis, "euc_jp": _euc_jp}
