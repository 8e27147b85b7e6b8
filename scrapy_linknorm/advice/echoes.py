"""Finding where a page merely repeats its own URL, and what looks like a clock or a token."""

import re
from collections.abc import Hashable
from urllib.parse import unquote_plus

from .traits import Spelling, analyze, differences, is_param, pool_of

MASK = "\0"
_WORD = re.compile(r"[^\W_]+")
_CLOCK = re.compile(r"\d\d?:\d\d:\d\d|\d\dT\d\d:\d\d")
_DIGITS = re.compile(r"\d+")
# Hexadecimal, a long run of letters and digits, base64, or a Unix time.
_TOKEN = re.compile(
    r"(?<![\w+/-])(?:[0-9a-f]{8}(?:-?[0-9a-f]{4})++[0-9a-f]*+|1\d{9}(?:\d{3}|\.\d++)?"
    r"|(?=[a-z]*+\d)(?=\d*+[a-z])[a-z\d]{16,}+"
    r"|(?=[\w+/-]{0,30}[a-z\d][A-Z])(?=(?:[a-z\d+/_-]*+[A-Z]){4})[\w+/-]{20,}+=*+)(?![\w+/-])",
    re.ASCII,
)


def is_token(value: str) -> bool:
    return bool(_TOKEN.fullmatch(value))


def steady(text: str, keep: str = "") -> str:
    """Blank out times and tokens, but for those in *keep*. A bare "10:30" may be a timetable's."""
    text = _TOKEN.sub(lambda token: token[0] if token[0] in keep else MASK, text)
    if len(text) < 120 and _CLOCK.search(text):
        return _DIGITS.sub(MASK, text)
    return _CLOCK.sub(MASK, text)


class Echoes:
    """Looks at one page of a pair, and at what sets its URL apart from the other's."""

    def __init__(self, url: str, other_url: str) -> None:
        own, other = analyze(url), analyze(other_url)
        self._own = own
        self._differing = differences(own.traits, other.traits)
        self._folder = own.folder.lower() if own.family != other.family else None
        params = [(n, v) for n in self._differing if is_param(n) for v in own.traits.get(n, ())]
        self._fields = [f"{name[1:]}={value}" for name, value in params]
        self.values = {value for _, value in params}
        # A number in the text may be anything, such as the year of a calendar.
        self._words = {w for v in self.values if not v.isdigit() for w in _WORD.findall(v.lower())}
        self._path = unquote_plus(own.path).rstrip("/")
        #: Whether a link takes one of the values along to another page.
        self.is_carried = False

    def without_url(self, text: str) -> str:
        if "/" not in text and "=" not in text:
            return text
        return " ".join(MASK if self.is_own_url(word) else word for word in text.split())

    def is_own_url(self, text: str) -> bool:
        text = unquote_plus(text) if "%" in text else text
        if any(field in text for field in self._fields):
            return True
        head = text.partition("?")[0].rstrip("/.,\"')")
        return head.endswith(self._path) if self._path else text == "/" or head.count("/") == 2

    def has_value(self, text: str) -> bool:
        return bool(self._words) and not self._words.isdisjoint(_WORD.findall(text.lower()))

    def link(self, url: str) -> set[Hashable]:
        """Return the forms in which the link could meet its counterpart on the other page."""
        target = analyze(url)
        kept = set()
        for name, values in target.traits.items():
            if pool_of(name) or (name in self._differing and not is_param(name)):
                continue
            if name in self._differing and set(values) <= set(self._own.traits.get(name, ())):
                self.is_carried |= not self._is_variant(target)
            else:
                kept.add((name, frozenset(values)))
        echoes = {
            (n, values) for n, values in kept if is_param(n) and all(map(self._is_echo, values))
        }
        family = target.family.replace(self._folder, MASK, 1) if self._folder else target.family
        return {(family, frozenset(kept)), (family, frozenset(kept - echoes))}

    def _is_variant(self, target: Spelling) -> bool:
        """Whether *target* differs from this page in no other trait than the pair does."""
        own = self._own
        return target.family == own.family and (
            differences(target.traits, own.traits) <= self._differing
        )

    def is_toggle(self, url: str) -> bool:
        """Whether *url* offers this page in another way, which a numbered one may well not."""
        target, own = analyze(url), self._own
        changed = differences(target.traits, own.traits)
        values = (value for name in changed for value in target.traits.get(name, ()))
        is_alike = target.family == own.family and changed <= self._differing.union(own.traits)
        return is_alike and not any(map(_DIGITS.search, values))

    def _is_echo(self, value: str) -> bool:
        words = set(_WORD.findall(value.lower()))
        return words <= self._words or (("/" in value or "=" in value) and self.is_own_url(value))
