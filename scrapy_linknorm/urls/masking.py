"""Making URLs and hrefs fit to be logged."""

import re

_MAX_SHOWN = 200
_USERINFO_PASSWORD = re.compile(
    r"((?:[/\\][\t\n\r]*[/\\]|\A[\x00- ]*(?:https?|ftp):[/\\]?)[^/\\?#:]*+:)[^/\\?#]*@",
    re.IGNORECASE,
)
_QUERY_PASSWORD = re.compile(r"([?&;](?:password|passwd|pwd)=)[^&#]+", re.IGNORECASE)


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
