"""Reading the dates of sitemaps and feeds."""

import re
from calendar import monthrange
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime

# Python's parser of ISO 8601 takes neither a part of a date, nor a date with a zone.
_WITHOUT_TIME = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?(Z|[+-]\d\d:\d\d)?")


def latest_moment(value: object) -> float | None:
    """Return the last second that a date may stand for, or None if it cannot be read.

    >>> latest_moment("1970-01"), latest_moment("Thu, 01 Jan 1970 00:01:00 GMT")
    (2678399.0, 60.0)
    """
    if type(value) in (int, float):
        return float(str(value))
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    for parse in (_without_time, datetime.fromisoformat, parsedate_to_datetime):
        try:
            moment = parse(text.upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            continue
    return None


def _without_time(text: str) -> datetime:
    if not (
        parts := _WITHOUT_TIME.fullmatch(re.sub(r"\A(\d{4})(\d\d)(\d\d)\Z", r"\1-\2-\3", text))
    ):
        raise ValueError(text)
    year, month = int(parts[1]), int(parts[2] or 12)
    day = date(year, month, int(parts[3] or monthrange(year, month)[1]))
    return datetime.fromisoformat(f"{day}T23:59:59{parts[4] or ''}")
