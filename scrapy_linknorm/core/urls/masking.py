"""Making URLs and hrefs fit to be shown or kept."""

import re
from functools import lru_cache
from hashlib import sha256
from urllib.parse import quote, unquote

MASK = "***"
_MAX_SHOWN = 200
#: So much of a text is masked beyond what is shown, since a password is known by its end.
_MARGIN = 100_000
_MAX_NESTING = 3
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
#: A digest of such a value would let anyone try out guesses.
_PASSWORD = re.compile(r".*pass(?:w|wd|word|phrase|code)s?|pwd?|otp")
_SECRET_WORD = re.compile(
    rf"{_PASSWORD.pattern}|.*(?:token|secret|signature|credential|session|sessid)(?:s|id.*)?"
    r"|(?!(?:mon|don|tur|hoc|joc|whis|hot)key).*keys?(?:id)?|(?:osc)?sid|sess|sig|o?auth(?:code)?"
    r"|authorization|pass|jwt|bearer|hmac|appid|[cx]srf|zenid"
)
_USERINFO = re.compile(
    r"([/\\][\t\n\r]*[/\\]|\A[\x00- ]*(?:https?|ftp):[/\\]?)"
    r"(?:([^/\\?#:]*+:)(?!\d+\s|\s)[^/\\?#]+|([^/\\?#:\s\"<>]+)):?@",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?:\A|[?&#;]|\\u0026)([\w.%\[\]-]{1,100}+)=")
_VALUE = re.compile(r"[^&#\s\"'<>;]*+(?:(?:;(?![\w.-]{1,100}+=)|'(?=\w))[^&#\s\"'<>;]*+)*+")
#: ASP.NET without cookies has its session and its ticket in the path.
_IN_A_PATH = re.compile(r"(?<=[()][SF]\()[\w-]++")
_ESCAPED_TEXT = re.compile(r"[^?&#=\s\"'<>]++")
_ESCAPED_SIGN = re.compile(r"%(?:25)*+(?:3D|40)", re.IGNORECASE)
_MASKED = re.compile(r"\*\*\*(?:[0-9a-f]{8})?")


def masked(text: str, nesting: int = 0) -> str:
    """Hide the secrets in a URL, in the URLs within it, or in those of any text.

    A secret is known by the words in its parameter's name. A short digest takes its place, so
    that two URLs stay two. A password gets none. What is masked already stays as it is.

    >>> masked("https://ann:pw@example.com/?apiKey=1&keyword=2&next=%2Fa%3Fsid%3D3")
    'https://ann:***@example.com/?apiKey=***6b86b273&keyword=2&next=/a%3Fsid%3D***4e074085'
    """
    if "@" in text:
        text = _USERINFO.sub(_without_userinfo, text)
    if "(S(" in text or ")S(" in text:
        text = _IN_A_PATH.sub(lambda found: _digest(found[0]), text)
    if "=" in text:
        text = _without_values(text)
    if "%" in text and nesting < _MAX_NESTING and _ESCAPED_SIGN.search(text):
        text = _ESCAPED_TEXT.sub(lambda found: _masked_within(found[0], nesting), text)
    return text


def masked_value(name: str, value: str) -> str:
    if not names_a_secret(name):
        return masked(value)
    return MASK if value and any(map(_PASSWORD.fullmatch, _words(name))) else _digest(value)


@lru_cache(maxsize=1024)
def names_a_secret(name: str) -> bool:
    words = _words(name)
    return any(map(_SECRET_WORD.fullmatch, words)) and not "".join(words).startswith("sort")


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(unquote(name))]


def without_digests(text: str) -> str:
    """For comparing a masked text with one that release 0.4 has masked, which wrote none."""
    return _MASKED.sub(MASK, text)


def as_text(value: object, limit: int = _MAX_SHOWN) -> str:
    """Return an href of any type and size as masked text of about *limit* characters at most."""
    text = masked((value if isinstance(value, str) else repr(value))[: limit + _MARGIN])
    return text if len(text) <= limit else f"{text[:limit]}..."


def quoted(value: object) -> str:
    """Return an href for a log message, where it cannot start a line or steer a terminal."""
    return repr(as_text(value))


def _without_userinfo(found: re.Match[str]) -> str:
    """A user without a password is a key."""
    start, user, key = found.groups()
    return f"{start}{user}{MASK}@" if user else f"{start}{_digest(key)}@"


def _without_values(text: str) -> str:
    parts: list[str] = []
    done, query = 0, text.find("?")
    for name in _NAME.finditer(text):
        if name.start() >= done and names_a_secret(name[1]):
            value = _VALUE.match(text, name.end())
            assert value
            is_in_the_path = name[0].startswith(";") and not 0 <= query < name.start()
            secret = re.split("[/?]", value[0], maxsplit=1)[0] if is_in_the_path else value[0]
            parts += text[done : name.end()], masked_value(name[1], secret)
            done = name.end() + len(secret)
    return "".join(parts) + text[done:]


def _masked_within(escaped: str, nesting: int) -> str:
    if not _ESCAPED_SIGN.search(escaped):
        return escaped
    plain = unquote(escaped)
    hidden = masked(plain, nesting + 1)
    return escaped if hidden == plain else quote(hidden, safe="/:*", errors="replace")


def _digest(secret: str) -> str:
    if not secret or _MASKED.fullmatch(secret.rstrip(",.)")):
        return secret
    return MASK + sha256(secret.encode(errors="replace")).hexdigest()[:8]
