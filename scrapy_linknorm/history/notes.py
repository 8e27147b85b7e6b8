"""The note that a request carries for the history, under the meta key HISTORY.

Disk queues store it. It has these keys:

    parent, cargo, at   for a request that may be skipped: its page's key, a digest of its
                        payload, and when it was yielded
    key, url, variant   once it is scheduled: what it asks for
    jar                 the cookies that it and the requests before it were given
    via                 the URL that a middleware has put in its place, as for a proxy service
    is_fresh            says that its page is to be replayed
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from scrapy import Request
from scrapy.http import Headers

from ..observe.facts import RequestFacts
from ..observe.values import digest_of
from ..runtime.meta import HISTORY
from .record import Asked

Note = Mapping[str, Any]
Pairs = list[tuple[str, str]]

# The headers and cookies that differ from day to day, and do not choose what a page shows.
_INCIDENTAL = re.compile(
    r"\A(?:user-agent|referer|origin|accept-encoding|connection|cache-control|pragma|dnt|date"
    r"|(?:if|sec|proxy|upgrade)-.*)\Z|auth|token|[cx]srf|sess|sid\Z|nonce|signature|api.?key"
    r"|request.?id|trace|timestamp|clearance|\A__?(?:ga|gid|cf|utm)",
    re.IGNORECASE,
)


def note_of(meta: Mapping[str, Any]) -> Note:
    """Return nothing for a request that has not come through the scheduler."""
    note: Note = meta.get(HISTORY, {})
    return note if "key" in note else {}


def asked_by(facts: RequestFacts, note: Note) -> Asked:
    return Asked(facts.callback, note.get("cargo", ""), note.get("variant", ""))


def variant_of(request: Request, default_headers: Headers, jar: Pairs) -> dict[str, Any]:
    """Sum up the headers and cookies that may choose the content, such as a language."""
    headers = (*default_headers.items(), *request.headers.items())
    entries = {
        name.decode("latin-1").lower(): b",".join(values).decode("latin-1")
        for name, values in headers
    }
    pairs = (cookie.strip().partition("=") for cookie in entries.pop("cookie", "").split(";"))
    given: Any = request.cookies
    cookies = given.items() if isinstance(given, dict) else [(c["name"], c["value"]) for c in given]
    # Scrapy goes on sending the cookies that an earlier request has given it.
    jar = _telling({**dict(jar), **dict(cookies)}.items())
    named = _telling([*entries.items(), *jar, *((name, value) for name, _, value in pairs if name)])
    return {"variant": digest_of(named)[:8]} | ({"jar": jar} if jar else {})


def _telling(pairs: Iterable[tuple[object, object]]) -> Pairs:
    return sorted((str(n), str(value)) for n, value in pairs if not _INCIDENTAL.search(str(n)))
