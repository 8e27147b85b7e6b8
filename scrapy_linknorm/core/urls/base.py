"""Finding the base URL of an HTML document, in time linear in its size."""

import re
from collections.abc import Iterator

from frostwork import navigation

from .whatwg import can_be_base, join

# frostwork's time grows with open elements times stray end tags, so it gets no more than this.
_MAX_TAGS_FOR_FROSTWORK = 10_000
_MAX_SCAN_STEPS = 200_000

_FLAGS = re.ASCII | re.IGNORECASE | re.DOTALL
_NAME_END = r"(?=[\t\n\f\r />])"
_TAG_REST = r"""[^>=]*+(?:=[\t\n\f\r ]*+(?:"[^"]*+"?+|'[^']*+'?+|[^\t\n\f\r >]*+)[^>=]*+)*>?"""
_ANY_BASE = re.compile(r"<base[\t\n\f\r /]", _FLAGS)
_THROUGH_LAST_BASE = re.compile(rf".*<base(?=[\t\n\f\r /]){_TAG_REST}", _FLAGS)

_TEXT_ONLY = "script|style|title|textarea|xmp|iframe|noembed|noframes|noscript"
# https://html.spec.whatwg.org/#parsing-main-inforeign
_LEAVES_FOREIGN_CONTENT = (
    "b|big|blockquote|body|br|center|code|dd|div|dl|dt|em|embed|h[1-6]|head|hr|i|img|li|listing|"
    "menu|meta|nobr|ol|p|pre|ruby|s|small|span|strong|strike|sub|sup|table|tt|u|ul|var"
)


def _scanner(landmarks: str) -> re.Pattern[str]:
    """Match one landmark tag, or a stretch of markup without any."""
    skipped = (
        rf"[^<]++|<(?!/?(?:{landmarks}){_NAME_END})/?[a-z]{_TAG_REST}"
        r"|<!(?=--).*?(?:--!?>|\Z)|<(?:[!?]|/(?![a-z]))[^>]*+|<+(?![a-z/!?])"
    )
    return re.compile(
        rf"(?:{skipped}){{1,256}}|<(?P<end>/?)(?P<name>{landmarks}){_TAG_REST}", _FLAGS
    )


_IN_HTML = _scanner(f"base|template|svg|math|plaintext|{_TEXT_ONLY}")
_IN_FOREIGN = _scanner(f"svg|math|{_LEAVES_FOREIGN_CONTENT}")
_TEXT_ENDS = {name: re.compile(rf"</{name}{_NAME_END}", _FLAGS) for name in _TEXT_ONLY.split("|")}


def find_base(html: str, page_url: str, codec: str = "utf-8") -> str | None:
    """Return the URL that the document's ``<base>`` sets, or None if that is its own.

    >>> find_base('<p>Hello<base href="../v2/">', "https://example.com/a/b/")
    'https://example.com/a/v2/'
    """
    head = _ANY_BASE.search(html) and _THROUGH_LAST_BASE.match(html)
    own = head and join(page_url)
    if not head or not own:
        return None
    markup = head[0]
    if markup.count("<") > _MAX_TAGS_FOR_FROSTWORK:
        markup = "".join(_base_tags(markup))
    # As bytes, lone surrogates do no harm.
    data = markup.encode(codec, "xmlcharrefreplace")
    found = join(navigation(data, own, codec, meta_refresh=False).base_url or own)
    if not found or not can_be_base(found) or found.partition("#")[0] == own.partition("#")[0]:
        return None
    return found


def _base_tags(html: str) -> Iterator[str]:
    """Yield the ``<base>`` tags outside comments, raw text, templates, SVG and MathML."""
    position = templates = foreign = 0
    for _ in range(_MAX_SCAN_STEPS):
        match = (_IN_FOREIGN if foreign else _IN_HTML).match(html, position)
        if match is None:
            return
        position = match.end()
        if match["name"] is None:
            continue
        name, step = match["name"].lower(), -1 if match["end"] else 1
        if name in {"svg", "math"}:
            if not match[0].endswith("/>"):
                foreign = max(foreign + step, 0)
        elif foreign:
            foreign = 0
        elif name == "template":
            templates = max(templates + step, 0)
        elif match["end"]:
            continue
        elif name == "base":
            if not templates:
                yield match[0]
        elif name in _TEXT_ENDS and (end := _TEXT_ENDS[name].search(html, position)):
            position = end.start()
        else:
            return
