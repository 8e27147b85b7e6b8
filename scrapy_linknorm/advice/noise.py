"""Recognizing what changes from one fetch of a page to the next: times, tokens and counters."""

import re

from .traits import pool_of

MASK = "\0"


def _pattern(*options: str) -> re.Pattern[str]:
    return re.compile("|".join(options), re.IGNORECASE)


_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m\b)?"
_DATE = _pattern(
    r"\b\d{1,4}[-/.]\d\d?[-/.]\d{1,4}",
    rf"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}},? )?(?:\d\d? {_MONTH}|{_MONTH} \d\d?)\b",
    r"\b20\d\d\b",
    _CLOCK,
)
# A bare date or "10:30" may well be content, as in a timetable.
_TIMESTAMP = _pattern(
    r"\d:\d\d:\d\d",
    r"\d[-/.]\d\d?[-/.]\d{1,4}(?:T|,? )\d\d?:\d\d",
    r"\b(?:generated|rendered|served|server time|as of)\b.{0,40}\d:\d\d",
)
_COUNTER = _pattern(
    r"\b\d[\d.,]{0,20} ?(?:ms|µs|milliseconds|queries|visitors|views|hits|users online)\b",
    r"\b\d[\d.,]{0,20} (?:people|others|users) (?:are )?(?:viewing|looking|watching|online)\b",
    r"\b\d+ (?:second|minute|hour)s? ago\b",
    r"\b(?:generated|rendered|served|loaded|took)(?: (?:in|at|by))?\W{1,3}[^\s\d]{0,12}\d\S*",
    r"\b(?:visitors?|views|hits|online)(?: (?:no|number|count|today|now))?\W{1,3}\d[\d.,]*",
    r"\b(?:csrf|nonce|token|(?:request|trace|session|ray)[ -]?id)\W{1,3}[\w+/=-]{4,}",
    r"\b(?:request|trace|session)(?:[:=] ?[\w-]{6,}| #?(?=[a-z-]*\d)[\w-]{6,})",
)
_BASE64 = r"[\w+/-]"
_TOKEN = re.compile(
    r"(?<![\w-])(?:[0-9a-f]{8,}(?:-[0-9a-f]{4,}){0,4}(?:\.\d+)?|0\.\d{6,}"
    # Base64: mixed case with a digit, or with more capitals than camel case has.
    rf"|(?-i:(?={_BASE64}*[a-z])(?={_BASE64}*[a-z\d][A-Z])"
    rf"(?={_BASE64}*\d|(?:[a-z+/_-]*+[A-Z]){{5}})){_BASE64}{{16,}}=*"
    r"|(?=[a-z_]*\d)(?=[\d_]*[a-z])\w{12,})(?![\w-])",
    re.IGNORECASE | re.ASCII,
)
_IDENTIFIER = _pattern(r"\b(?:sku|isbn|ean|gtin|upc|mpn|order|invoice|product|item|model|phone)\b")
_VARIABLE_WORD = re.compile(r"(?<!\S)(?:[^\s\d]*\d\S*|[a-f]{6,}\b|[A-Za-z]{16,}\b)")
_UNMISTAKABLE = _pattern(
    r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?", r"\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){2,}\b"
)
_MONEY = _pattern(r"[$€£¥₹]", r"\b(?:price|total|usd|eur|gbp|stock)\b")
_TOKEN_PARAM = _pattern("token|csrf|xsrf|nonce|signature|timestamp|cachebust|nocache")
_MAYBE_CACHE_BUSTER = frozenset({"_", "t", "ts", "time", "v", "r", "rand", "rnd", "cb", "sig"})


def mask_text(text: str, url: str) -> str:
    """Blank out the noise in one short run of the text of the page at *url*."""
    if _TIMESTAMP.search(text):
        text = _DATE.sub(MASK, text)
    text = _COUNTER.sub(MASK, text)
    if _IDENTIFIER.search(text):
        return text
    # A token that is in the URL may be what the page is about.
    return _TOKEN.sub(lambda token: token[0] if token[0] in url else MASK, text)


def mask_prose(text: str) -> str:
    """Blank out only what is noise beyond doubt, since a long text is likely to be content."""
    return _UNMISTAKABLE.sub(MASK, text)


def shape_of(text: str) -> str:
    """Return *text* without its numbers, unless they are ones that shoppers care about."""
    return text if _MONEY.search(text) else _VARIABLE_WORD.sub(MASK, text)


def is_token(value: str) -> bool:
    return bool(_TOKEN.fullmatch(value))


def is_noise_param(trait: str, value: str) -> bool:
    if pool_of(trait) or _TOKEN_PARAM.search(trait):
        return True
    return trait[1:] in _MAYBE_CACHE_BUSTER and bool(re.fullmatch(r"[0-9a-f.]{5,}", value))
