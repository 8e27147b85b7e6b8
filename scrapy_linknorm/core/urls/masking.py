"""Making URLs and hrefs fit to be logged."""

import re

_MAX_SHOWN = 200
_USERINFO_PASSWORD = re.compile(
    r"((?:[/\\][\t\n\r]*[/\\]|\A[\x00- ]*(?:https?|ftp):[/\\]?)[^/\\?#:]*+:)[^/\\?#]*@",
    re.IGNORECASE,
)
_QUERY_PASSWORD = re.compile(r"([?&;](?:password|passwd|pwd)=)[^&#]+", re.IGNORECASE)
_API_KEY = re.compile(r"([?&;](?:api[_-]?key|access[_-]?token)=)[^&#]+", re.IGNORECASE)
_ANY_KEY = re.compile(r"([?&;][\w-]{0,30}(?:key|token|secret)=)[^&#]+", re.IGNORECASE)
_URL_IN_A_QUERY = re.compile(r"=https?(?::|%3A)", re.IGNORECASE)


def mask_passwords(url: str) -> str:
    """Hide passwords, in malformed URLs too.

    >>> mask_passwords("https://ann:secret@example.com:port/?password=secret")
    'https://ann:***@example.com:port/?password=***'
    """
    if "@" in url:
        url = _USERINFO_PASSWORD.sub(r"\1***@", url)
    return _QUERY_PASSWORD.sub(r"\1***", url)


def as_text(value: object, limit: int = _MAX_SHOWN) -> str:
    """Return an href of any type and size as masked text of about *limit* characters at most."""
    text = mask_passwords(value if isinstance(value, str) else repr(value))
    return text if len(text) <= limit else f"{text[:limit]}..."


def quoted(value: object) -> str:
    """Return an href for a log message, where it cannot start a line or steer a terminal."""
    return repr(as_text(value))


def mask_keys(url: str) -> str:
    """For what is stored for long: also hide the key of an API, or of a proxy service.

    >>> mask_keys("https://proxy.example/?key=secret&url=https%3A%2F%2Fexample.com%2F%3Fkey%3D1")
    'https://proxy.example/?key=***&url=https%3A%2F%2Fexample.com%2F%3Fkey%3D1'
    """
    if "=" not in url and "@" not in url:
        return url
    keys = _ANY_KEY if _URL_IN_A_QUERY.search(url) else _API_KEY
    return keys.sub(r"\1***", mask_passwords(url))
