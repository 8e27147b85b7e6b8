"""A small signature of a page, and the comparison of two.

Pages are compared exactly once their noise is masked. A similarity score cannot do this job:
two sort orders or two prices in a large template are closer than two fetches of a noisy page.
"""

import re
from collections import Counter
from collections.abc import Collection, Container
from dataclasses import dataclass, field
from enum import Enum, auto
from urllib.parse import unquote, unquote_plus

from scrapy.http import Response, TextResponse

from ..urls.canonical import canonical_url
from ..urls.merging import split_url
from ..urls.resolving import Resolver
from ..urls.whatwg import WEB_PREFIXES
from . import noise
from .reading import Block, Reading, read
from .traits import Traits, analyze, bare_host, differences, param_of

#: The slot of all that a page calls adverts or recommendations.
SIDE_SHOWS = 0

_MAX_NOISY_TEXT = 300
_MAX_NOISY_BLOCKS = 6
_SLOTS_AT_EACH_END = 8
_MAX_LINK_PARAMS = 24
_MAX_NOTICE_WORDS = 40
_TRANSIENT_STATUSES = frozenset({408, 425, 429, 502, 503, 504})
_BLOCKED = re.compile(
    r"too many requests|rate.limit|captcha|unusual traffic|just a moment|attention required"
    r"|are you a (?:ro)?bot|you are (?:a )?human|checking your browser|been blocked"
    r"|try again later|temporarily unavailable",
    re.IGNORECASE,
)
_NOTICE = (
    r"not (?:be )?found|n[o']t (?:find|exist)|no such|no longer (?:exists|available)|no results"
    r"|access denied|went wrong|please (?:log|sign) ?in|enable javascript"
)
_NOTICE_TEXT = re.compile(_NOTICE, re.IGNORECASE)
_NOTICE_HEADING = re.compile(
    rf"{_NOTICE}|\b(?:error|oops|sorry|forbidden|unauthori[sz]ed|(?:log|sign) ?in)\b|^40[134]\b",
    re.IGNORECASE,
)
_URL_IN_TEXT = re.compile(r"""(?<![\w/])(?:https?:/)?/[^\s"'<>]*[^\s"'<>.,:;)]""")


class Kind(Enum):
    PAGE = auto()
    #: An error status, or refused by robots.txt.
    BROKEN = auto()
    #: A success status, but empty or worded like an error or a login wall.
    NOTICE = auto()
    #: A failure that says nothing about the URL, such as a rate limit.
    TRANSIENT = auto()


@dataclass(slots=True)
class Content:
    kind: Kind
    #: A digest of the text and media of the body, less the values in slots.
    body: int = 0
    #: The same with the title, embedded data and the paths of links.
    whole: int = 0
    #: Short texts with numbers, by their wording. The site shows which of them are noise.
    slots: dict[int, int] = field(default_factory=dict)
    #: The texts that were masked, as they stood.
    masked: tuple[int, ...] = ()
    #: A digest of the values that each parameter has in the page's links.
    link_params: dict[str, int] = field(default_factory=dict)
    canonical: int | None = None

    def identity(self, noisy_slots: Container[int]) -> int:
        """A digest that error pages and shells share, whatever their title and links."""
        return hash((self.body, *(v for slot, v in self.slots.items() if slot not in noisy_slots)))

    def matches(
        self, other: "Content", noisy_slots: Container[int], noisy_params: Collection[str]
    ) -> bool:
        return (
            self.whole == other.whole
            and self.identity(noisy_slots) == other.identity(noisy_slots)
            and differences(self.link_params, other.link_params).issubset(noisy_params)
            # A table of times or serial numbers is content.
            and len(set(self.masked) - set(other.masked)) <= _MAX_NOISY_BLOCKS
        )


def summarize(response: Response, resolver: Resolver) -> tuple[Content, list[Traits]]:
    """Return the signature of *response*, and the traits of its links within the site."""
    reading = read(response)
    content = Content(_kind(response.status, reading))
    if not isinstance(response, TextResponse):
        content.body = content.whole = hash(response.body)
        return content, []
    page = _Masker(response.url, resolver)
    texts = page.texts(reading.blocks, content)
    if reading.side_shows:
        content.slots[SIDE_SHOWS] = hash(tuple(reading.side_shows))
    content.body = hash((*texts, *map(page.media, reading.media)))
    links = [analyze(url) for href in reading.links if (url := page.web_url(href))]
    content.link_params = page.link_params([traits for _, traits in links])
    title = page.without_own_url(reading.title)
    content.whole = hash((content.body, title, *page.data(reading.data), *(f for f, _ in links)))
    if canonical := reading.canonical and page.web_url(reading.canonical):
        content.canonical = hash(canonical_url(canonical))
    site = bare_host(response.url)
    return content, [traits for family, traits in links if bare_host(family) == site]


def _kind(status: int, reading: Reading) -> Kind:
    headings = [reading.title, *reading.headings]
    prose = " ".join(block.text for block in reading.blocks if not block.place.startswith("a."))
    is_ok = 200 <= status < 300
    notice = prose if not is_ok or prose.count(" ") < _MAX_NOTICE_WORDS else ""
    is_missing = status in {404, 410}
    if status in _TRANSIENT_STATUSES or (
        not is_missing and any(map(_BLOCKED.search, (*headings, notice)))
    ):
        return Kind.TRANSIENT
    if not is_ok:
        return Kind.BROKEN
    if (
        reading.is_empty
        or _NOTICE_TEXT.search(notice)
        or any(map(_NOTICE_HEADING.search, headings))
    ):
        return Kind.NOTICE
    return Kind.PAGE


class _Masker:
    """Removes noise, and echoes of the page's own URL."""

    def __init__(self, url: str, resolver: Resolver) -> None:
        self._url = url
        self._resolver = resolver
        self._family, traits = analyze(url)
        self._values = {unquote_plus(value) for name, value in traits.items() if param_of(name)}

    def web_url(self, href: str) -> str | None:
        url, reason = self._resolver.resolve(href, to_fetch=False)
        return url if url and not reason and url.startswith(WEB_PREFIXES) else None

    def without_own_url(self, text: str) -> str:
        if "/" not in text:
            return text
        return _URL_IN_TEXT.sub(lambda url: noise.MASK if self._is_own(url[0]) else url[0], text)

    def texts(self, blocks: list[Block], content: Content) -> list[str]:
        """Return the masked texts, and move their numbers to the slots of *content*."""
        texts: list[str] = []
        masked: set[int] = set()
        shapes: list[tuple[int, int, str]] = []
        for place, raw in blocks:
            text = self.without_own_url(raw)
            if len(text) > _MAX_NOISY_TEXT:
                if (quiet := noise.mask_prose(text)) != text:
                    masked.add(hash(text))
                    text = quiet
            elif not place.startswith("h1."):
                if (quiet := noise.mask_text(text, self._url)) != text:
                    masked.add(hash(text))
                    text = quiet
                if (shape := noise.shape_of(text)) != text:
                    shapes.append((len(texts), hash((place, shape)), shape))
            texts.append(text)
        occurrences = Counter(slot for _, slot, _ in shapes)
        single = [entry for entry in shapes if occurrences[entry[1]] == 1]
        # Counters stand in the header or the footer.
        for index, slot, shape in dict.fromkeys(
            single[:_SLOTS_AT_EACH_END] + single[-_SLOTS_AT_EACH_END:]
        ):
            content.slots[slot], texts[index] = hash(texts[index]), shape
        content.masked = tuple(sorted(masked)[: 4 * _MAX_NOISY_BLOCKS])
        return texts

    def data(self, blocks: list[Block]) -> list[str]:
        return [
            noise.mask_text(self.without_own_url(text[:_MAX_NOISY_TEXT]), "")
            + text[_MAX_NOISY_TEXT:]
            for key, text in blocks
            if (value := text.partition(": ")[2]) not in self._values
            and not noise.is_noise_param(f"?{key}", value)
        ]

    def media(self, href: str) -> object:
        if not (url := self.web_url(href)):
            return href
        family, traits = analyze(url)
        return family, *((n, v) for n, v in traits.items() if self._is_telling(n, v))

    def link_params(self, links: list[Traits]) -> dict[str, int]:
        values: dict[str, list[str]] = {}
        for traits in links:
            for name, value in traits.items():
                if self._is_telling(name, value):
                    values.setdefault(name, []).append(value)
        # One token throughout is a session or a nonce. Many are the ids of what is listed.
        telling = [(n, v) for n, v in values.items() if len(set(v)) > 1 or not noise.is_token(v[0])]
        return {name: hash(tuple(found)) for name, found in sorted(telling)[:_MAX_LINK_PARAMS]}

    def _is_telling(self, name: str, value: str) -> bool:
        if param_of(name) is None or noise.is_noise_param(name, value):
            return False
        return "%2F" not in value or not self._is_own(unquote(value))

    def _is_own(self, href: str) -> bool:
        url = self.web_url(split_url(self._family)[0] + href if href.startswith("/") else href)
        return url is not None and analyze(url)[0] == self._family
