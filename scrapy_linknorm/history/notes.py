"""The note that a request carries for the history, under the meta key HISTORY.

Disk queues store it. It has these keys:

    parent, cargo, at   for a request that may be skipped: its page's key, a digest of its
                        payload, and when it was yielded
    key, url, variant   once it is scheduled: what it asks for
    cookies             digests of those that it and the requests before it were given
    via                 the URL that a middleware has put in its place, as for a proxy service
    is_fresh, page      says that its page is to be replayed, and that page's key after redirects
    is_a_check          the key of the page with whose record its answer is to be compared
    is_unconditional    says that it has failed with validators
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from scrapy import Request
from scrapy.http import Headers

from ..core.compat.versions import SAMPLE_URL
from ..core.meta import note_key
from ..watch.facts import RequestFacts
from ..watch.values import digest_of
from .record import Asked

HISTORY = note_key("history")
#: Set by the spider: for how many seconds this request's page need not be downloaded again.
RECRAWL_AFTER = "linknorm_recrawl_after"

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


def asked_by(facts: RequestFacts, note: Note, scope: str) -> Asked:
    return Asked(facts.callback, note.get("cargo", ""), note.get("variant", ""), scope)


class Variants:
    """Sums up the headers and cookies that may choose the content, such as a language."""

    def __init__(self, default_headers: Headers) -> None:
        self._default_headers = default_headers
        self._usual = self._sum_up(Request(SAMPLE_URL), [])

    def of(self, request: Request, jar: Pairs) -> Note:
        """Return the keys ``variant`` and ``cookies`` of its note."""
        is_usual = not (jar or request.cookies) and request.headers.keys() <= {b"Referer"}
        return self._usual if is_usual else self._sum_up(request, jar)

    def _sum_up(self, request: Request, jar: Pairs) -> Note:
        headers = (*self._default_headers.items(), *request.headers.items())
        entries = {
            name.decode("latin-1").lower(): b",".join(values).decode("latin-1")
            for name, values in headers
        }
        pairs = (cookie.strip().partition("=") for cookie in entries.pop("cookie", "").split(";"))
        in_header = [(name, value) for name, _, value in pairs if name]
        # Scrapy goes on sending the cookies that an earlier request has given it.
        own = {
            _digest(name): _digest(value) for name, value in _telling(_cookies_of(request).items())
        }
        jar = sorted((dict(jar) | own).items())
        variant = digest_of(_telling([*entries.items(), *in_header]) + jar)[:8]
        return {"variant": variant, "cookies": jar} if jar else {"variant": variant}


def _digest(text: str) -> str:
    return digest_of([("", text)])[:8]


def _cookies_of(request: Request) -> dict[Any, Any]:
    given: Any = request.cookies
    return given if isinstance(given, dict) else {one["name"]: one["value"] for one in given}


def _telling(pairs: Iterable[tuple[object, object]]) -> Pairs:
    return sorted((str(n), str(value)) for n, value in pairs if not _INCIDENTAL.search(str(n)))
