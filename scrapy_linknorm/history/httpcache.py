"""The policy with which Scrapy's HTTP cache replays the pages that are not due."""

from hashlib import sha1

from scrapy import Request
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.settings import BaseSettings

from ..core.compat.refusals import refusing
from ..watch.visit import REPLAYED
from .copies import DOWNLOADED_AT, REPLAY, VALIDATORS, remove_validators
from .verdict import NOT_THERE

_PERMANENT_REDIRECTS = (301, 308)


class HistoryPolicy:
    """The ``HTTPCACHE_POLICY`` that replays the pages which the history says are not due.

    A copy counts only if the history has its digest. So one that is damaged, or that another
    worker's fetch has outdated, is neither replayed nor sent to the site to be confirmed.
    """

    #: Tells the history to mark the pages that it would otherwise hold.
    replays = True

    def __init__(self, settings: BaseSettings) -> None:
        # A trial run turns the history off, and with it the cache.
        if settings.get("LINKNORM_HISTORY") == "":
            raise NotConfigured
        with refusing():
            if not settings.get("LINKNORM_HISTORY"):
                raise ValueError(
                    "HistoryPolicy needs LINKNORM_HISTORY, to know which pages are due"
                )
            if settings.getbool("HTTPCACHE_IGNORE_MISSING"):
                raise ValueError(
                    "With HistoryPolicy, HTTPCACHE_IGNORE_MISSING would lose new pages"
                )
        self._ignored_statuses = set(map(int, settings.getlist("HTTPCACHE_IGNORE_HTTP_CODES")))
        self._ignored_schemes = settings.getlist("HTTPCACHE_IGNORE_SCHEMES")

    def should_cache_request(self, request: Request) -> bool:
        return REPLAY in request.meta and request.url.partition(":")[0] not in self._ignored_schemes

    def should_cache_response(self, response: Response, request: Request) -> bool:
        is_of_use = 200 <= response.status < 300 or response.status in _PERMANENT_REDIRECTS
        if not is_of_use or response.status in self._ignored_statuses:
            return False
        request.meta[REPLAY]["stored"] = _digest(response, request)
        return True

    def is_cached_response_fresh(self, cachedresponse: Response, request: Request) -> bool:
        note = request.meta[REPLAY]
        if note["copy"] != _digest(cachedresponse, request):
            return False
        # Those of an earlier day would take the place of today's.
        cachedresponse.headers.pop("Set-Cookie", None)
        if note["is_fresh"]:
            note["is_replayed"] = True
            request.meta[DOWNLOADED_AT] = note["stored_at"]
            cachedresponse.flags.append(REPLAYED)
            return True
        for name, question in VALIDATORS.items() if cachedresponse.status < 300 else ():
            if value := cachedresponse.headers.get(name):
                request.headers[question] = value
                note.setdefault("validators", []).append(question)
                note["asked_to_confirm"] = request.url
        return False

    def is_cached_response_valid(
        self, cachedresponse: Response, response: Response, request: Request
    ) -> bool:
        remove_validators(request)
        note = request.meta[REPLAY]
        if response.status in NOT_THERE:
            note.pop("asked_to_confirm", None)
        if not (note.pop("validators", None) and response.status == 304):
            return False
        note["stored"] = note["copy"]
        if cookies := response.headers.getlist("Set-Cookie"):
            cachedresponse.headers.setlist("Set-Cookie", cookies)
        # A newer Scrapy copies the headers of the 304, which say nothing of the stored body.
        for name in ("Content-Type", "Content-Encoding", "Content-Length"):
            response.headers.pop(name, None)
        return True


def _digest(response: Response, request: Request) -> str:
    names = ("Content-Type", "Content-Encoding", "Location")
    head = [response.status, *((response.headers.get(name) or b"").strip() for name in names)]
    # A downloader middleware may have chosen the language after the history has seen the request.
    head.append(request.headers.get("Accept-Language"))
    return sha1(repr(head).encode() + response.body).hexdigest()[:16]
