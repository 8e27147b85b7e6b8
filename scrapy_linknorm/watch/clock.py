"""Telling the time of the crawl from any other time that a text may hold."""

import re
from datetime import UTC, datetime

NOW = "<now>"
_SECONDS_OFF = 60
_DAY = 24 * 60 * 60
_UNIX_TIME = re.compile(r"(?<![\w.])(\d{10})(?:\d{3}|\d{6}|\d{9}|\.\d+)?(?!\w)", re.ASCII)
_TIME_OF_DAY = re.compile(
    r"(?:(\d{4}-\d\d-\d\d)[T ]|(?<!\d))(\d\d:\d\d:\d\d)(?:[.,]\d+)?([+-]\d\d:?\d\d)?", re.ASCII
)


def without_now(text: str, now: float) -> str:
    """Put a mark in place of each time in *text* that is within a minute of *now*.

    >>> without_now("Seen at 1700000000.5, made 2023-11-14T23:13:25+01:00", 1700000000)
    'Seen at <now>, made <now>'
    >>> without_now("Next train at 22:20:00", 1700000000)
    'Next train at 22:20:00'
    """
    if len(text) < len("12:00:00"):
        return text

    def unix_time(found: re.Match[str]) -> str:
        return NOW if abs(int(found[1]) - now) <= _SECONDS_OFF else found[0]

    def time_of_day(found: re.Match[str]) -> str:
        return NOW if _is_now(*found.groups(""), now=now) else found[0]

    if ":" in text:
        text = _TIME_OF_DAY.sub(time_of_day, text)
    return _UNIX_TIME.sub(unix_time, text) if len(text) >= len("1700000000") else text


def _is_now(*parts: str, now: float) -> bool:
    day, time, zone = parts
    try:
        moment = datetime.fromisoformat(f"{day or '2000-01-01'}T{time}{zone}")
        # Without a zone, it may be meant as local time or as UTC.
        today = moment if day else datetime.combine(datetime.fromtimestamp(now), moment.timetz())
        readings = [today.timestamp(), today.replace(tzinfo=today.tzinfo or UTC).timestamp()]
    except (ValueError, OverflowError, OSError):
        return False
    gaps = [abs(reading - now) for reading in readings]
    if not day:
        gaps = [min(gap % _DAY, -gap % _DAY) for gap in gaps]
    return min(gaps) <= _SECONDS_OFF
