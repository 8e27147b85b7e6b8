"""The URLs of a stylesheet, tokenized by CSS Syntax Level 3 in linear time."""

import re
from collections.abc import Iterator

_ESCAPE = r"\\(?:[0-9a-f]{1,6}+[ \t\n]?+|[^\n]|\Z)"
_NAME_CHAR = r"[^\x00-,./:-@\[-^`{-\x7f]"
_NAME_GOES_ON = rf"(?:{_NAME_CHAR}|\\(?!\n))"
_COMMENT = r"/\*(?>.*?(?:\*/|\Z))"
_GAP = rf"(?>(?:[ \t\n]++|{_COMMENT})*)"
_STRING_ESCAPE = r"\\(?:[0-9a-f]{1,6}+[ \t\n]?+|.|\Z)"
# A newline ends a string too, and makes it a bad one.
_STRING = "|".join(
    rf"{quote}(?>[^{quote}\\\n]*+(?:{_STRING_ESCAPE}[^{quote}\\\n]*+)*){quote}?+" for quote in "\"'"
)
_URL_CHARS = r"""[^"'()\\\x00- \x7f]*+"""


def _keyword(word: str) -> str:
    """Match *word* with any of its letters escaped, as in ``\\75 rl``."""
    letters = []
    for letter in word:
        code = f"(?:{ord(letter):x}|{ord(letter.upper()):x})"
        literal = "" if letter in "abcdef" else rf"|\\{letter}"
        letters.append(
            rf"(?:{letter}{literal}|\\(?:0000{code}|0{{0,3}}{code}(?![0-9a-f]))[ \t\n]?+)"
        )
    return "".join(letters)


_URL = rf"{_keyword('url')}\("
_IMPORT = rf"@{_keyword('import')}(?!{_NAME_GOES_ON})"
_NAMESPACE = rf"@{_keyword('namespace')}(?!{_NAME_GOES_ON})"
_IMAGE_SET = r"(?:-webkit-)?image-set\("
_NAME = rf"(?>(?:{_NAME_CHAR}++|{_ESCAPE})+)"
# Whole tokens, so that "myurl(" and "#url(" are not taken for "url(".
_SKIPPED = (
    rf"[\x00-!$-&(-,.:;=>?\[\]^`{{-\x7f]++|(?!{_URL}|{_IMAGE_SET}){_NAME}|{_COMMENT}|{_STRING}"
    rf"|(?!{_IMPORT}|{_NAMESPACE})[#@]{_NAME}?+|<!--|[</]|\\\n"
)
_URL_TOKEN = (
    rf"{_URL}[ \t\n]*+(?:(?P<quoted>{_STRING})"
    rf"|(?P<bare>(?>{_URL_CHARS}(?:{_ESCAPE}{_URL_CHARS})*))[ \t\n]*+(?:\)|\Z)"
    rf"|(?>[^)\\]*+(?:\\.?[^)\\]*+)*)\)?)"
)
_FLAGS = re.ASCII | re.IGNORECASE | re.DOTALL
# Within image-set(), a string is a URL too, unless it is the argument of another function.
_IMAGE_SET_TOKENS = re.compile(
    rf"{_URL_TOKEN}|(?P<option>{_STRING})|(?P<open>\()|(?P<close>\))|(?P<end>[;}}])"
    rf"|{_COMMENT}|{_NAME}|.",
    _FLAGS,
)
_TOKENS = re.compile(
    rf"{_URL_TOKEN}|(?P<set>{_IMAGE_SET})"
    rf"|{_IMPORT}{_GAP}(?P<imported>{_STRING})?"
    rf"|(?P<namespace>{_NAMESPACE}{_GAP}(?:(?!{_URL}){_NAME}{_GAP})?)"
    rf"|(?:{_SKIPPED}){{1,256}}",
    _FLAGS,
)
_ESCAPED = re.compile(r"\\(?:([0-9a-fA-F]{1,6})[ \t\n]?|(.)|\Z)", re.DOTALL)


def css_urls(css: str) -> Iterator[str]:
    r"""Yield the hrefs of ``url()``, ``image-set()`` and ``@import``, unescaped.

    >>> list(css_urls('@import "a.css"; /* url(no) */ p { background: URL( b\\29.png ) }'))
    ['a.css', 'b).png']
    """
    css = css.replace("\r\n", "\n").replace("\r", "\n").replace("\f", "\n").replace("\0", "\ufffd")
    namespace_end = -1
    for token in _tokens(css):
        kind = token.lastgroup
        if kind == "namespace":
            namespace_end = token.end()
        # The URL of a namespace is a name, and nothing fetches it.
        elif kind is None or token.start() == namespace_end:
            continue
        elif kind == "bare":
            yield _unescape(token[kind], at_end="\ufffd")
        elif _is_closed(string := token[kind]):
            yield _unescape(string[1:-1])
        elif token.end() == len(css):
            yield _unescape(string[1:])


def _tokens(css: str) -> Iterator[re.Match[str]]:
    position = depth = 0
    while token := (_IMAGE_SET_TOKENS if depth else _TOKENS).search(css, position):
        position, kind = token.end(), token.lastgroup
        if kind in ("set", "open", "close", "end"):
            depth = 0 if kind == "end" else depth + (-1 if kind == "close" else 1)
        elif kind != "option" or depth == 1:
            # The token of url("a") ends before its parenthesis.
            depth += bool(depth) and kind == "quoted"
            yield token


def _is_closed(string: str) -> bool:
    inner = string[1:-1]
    backslashes = len(inner) - len(inner.rstrip("\\"))
    return len(string) > 1 and string[-1] == string[0] and backslashes % 2 == 0


def _unescape(text: str, at_end: str = "") -> str:
    if "\\" not in text:
        return text

    def character(escape: re.Match[str]) -> str:
        if escape[1] is None:
            return at_end if escape[2] is None else escape[2].strip("\n")
        code = int(escape[1], 16)
        return chr(code) if 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF else "\ufffd"

    return _ESCAPED.sub(character, text)
