"""The XML that Scrapy's feed exports write. Only the texts that change are written anew.

No XML parser is used, since Scrapy writes field names and control characters that XML forbids.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from html import unescape
from typing import Any
from xml.sax.saxutils import escape

from ...core.output.fields import has_a_parallel
from ..streams import MAX_ROW, check_length
from .base import Format, Row, encoding_problem

_TOKEN = re.compile(r"([^<]*)(?:<([^<>]*)>)?")
_REFERENCE = re.compile(r"&(?:(amp|lt|gt|quot|apos)|#([0-9]{1,7})|#x([0-9a-fA-F]{1,6}));")
_OTHER_DOCUMENTS = {"html": "an HTML page", "urlset": "a sitemap", "sitemapindex": "a sitemap"}
_OTHER_DOCUMENTS |= {"rss": "an RSS feed", "feed": "an Atom feed", "svg": "an image"}
_MAX_DEPTH = 100


@dataclass
class _Element:
    #: The white space before it, and its start tag, as they were written.
    gap: str
    tag: str
    line: int
    children: list["_Element"] = field(default_factory=list)
    #: The text before its end tag.
    text: str = ""

    @property
    def name(self) -> str:
        return self.tag.removesuffix("/").strip()

    @property
    def is_list(self) -> bool:
        return bool(self.children) and all(child.name == "value" for child in self.children)

    def value(self) -> Any:
        if self.is_list:
            return [child.value() for child in self.children]
        if not self.children:
            # An empty list is written as white space alone.
            return _REFERENCE.sub(_character, self.text) if self.text.strip() else None
        if len(values := {child.name: child.value() for child in self.children}) < len(
            self.children
        ):
            raise _refusal(self.line, f"<{self.name}> has one field twice")
        return values


class Xml(Format):
    """The XML of Scrapy's feed exports."""

    description = "Scrapy's XML"
    extensions = (".xml",)
    _item: _Element

    def rows(self) -> Iterator[Row]:
        stack: list[_Element] = []
        line, length, has_ended = 1, 0, False
        for text, tag in self._tokens():
            length = len(text) + len(tag or "") + (length if len(stack) > 1 else 0)
            check_length(length, line)
            line += text.count("\n")
            is_end_tag = tag is not None and tag.startswith("/")
            if text.strip() and not (is_end_tag and len(stack) > 2 and not stack[-1].children):
                raise _refusal(line, "it has text outside a field")
            if tag is None or (not stack and not has_ended and tag.startswith("?xml ")):
                declaration = re.sub(
                    r'encoding="(?!(?i:utf-8))[^"]*"', 'encoding="utf-8"', tag or ""
                )
                self._output.write(text + (f"<{declaration}>" if tag else ""))
                continue
            if is_end_tag:
                if not stack or stack[-1].name != tag[1:].strip():
                    raise _refusal(line, "an end tag has no start tag")
                stack[-1].text = text
            else:
                _check_start(tag, line, len(stack), has_ended)
                element = _Element(text, tag, line)
                if len(stack) > 1:
                    stack[-1].children.append(element)
                stack.append(element)
            if len(stack) == 1:
                self._output.write(f"{text}<{tag}>")
            if is_end_tag or tag.endswith("/"):
                self._item, has_ended = stack.pop(), not stack
                if len(stack) == 1:
                    source = self._written(self._item, None, None)
                    yield Row(
                        self._item.line, self._item.value() or {}, source, encoding_problem(source)
                    )
        if stack:
            raise _refusal(line, "it breaks off")

    def write(self, row: Row, value: Any) -> None:
        self.write_text(self._written(self._item, row.value, value))

    def write_text(self, text: str) -> None:
        self._output.write(text)

    def _tokens(self) -> Iterator[tuple[str, str | None]]:
        """Yield each tag, without its brackets, and the text before it."""
        pending: list[str] = []
        for chunk in self._source.chunks():
            whole, bracket, rest = chunk.rpartition(">")
            if bracket:
                text = "".join([*pending, whole, bracket])
                yield from (match.groups() for match in _TOKEN.finditer(text) if match[0])  # type: ignore[misc]
                pending = []
            pending.append(rest)
            # Such a text is refused, so the rest need not be read.
            if sum(map(len, pending)) > MAX_ROW:
                break
        yield "".join(pending), None

    def _written(self, element: _Element, old: Any, new: Any, beside: Iterable[Any] = ()) -> str:
        if old == new and element.tag.endswith("/"):
            return f"{element.gap}<{element.tag}>"
        if old == new:
            inner = "".join(self._written(child, None, None) for child in element.children)
        elif element.is_list:
            entries = zip(element.children, old, new, strict=True)
            keeps_all = self._options.keeps_positions or has_a_parallel(old, beside)
            inner = "".join(
                self._written(e, a, b, old)
                for e, a, b in entries
                if keeps_all or b is not None or a is None
            )
        elif element.children:
            inner = "".join(
                self._written(c, old[c.name], new[c.name], old.values()) for c in element.children
            )
        else:
            return f"{element.gap}<{element.name}>{escape(new or '')}</{element.name}>"
        return f"{element.gap}<{element.tag}>{inner}{element.text}</{element.name}>"


def _check_start(tag: str, line: int, depth: int, has_ended: bool) -> None:
    name = tag.lower().removeprefix("!doctype ").partition(" ")[0]
    if not depth and name in _OTHER_DOCUMENTS:
        raise ValueError(
            f"the input is {_OTHER_DOCUMENTS[name]}, and not a feed that Scrapy exported"
        )
    if has_ended:
        raise _refusal(line, "it goes on after its end, as when a feed is appended to")
    if not tag.strip() or "=" in tag or tag.startswith(("!", "?")) or depth > _MAX_DEPTH:
        raise _refusal(line, "it has attributes, comments or other markup")


def _refusal(line: int, cause: str) -> ValueError:
    return ValueError(f"the input is not XML as Scrapy exports it: on line {line}, {cause}")


def _character(reference: re.Match[str]) -> str:
    if reference[1]:
        return unescape(reference[0])
    code = int(reference[2]) if reference[2] else int(reference[3], 16)
    return chr(code) if code <= 0x10FFFF else reference[0]
