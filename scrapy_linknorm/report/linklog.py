"""The link log: one JSON line for each link, written once its fate is known."""

import json
import logging
import os
import weakref
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware

from ..meta import own_chain
from ..urls.domains import Domains
from ..urls.keys import key_of
from ..urls.masking import as_text
from ..urls.resolving import MAX_HREF_BYTES, TOO_LONG
from ..urls.whatwg import can_be_base

logger = logging.getLogger(__name__)

_TICKET = "_linknorm_ticket"
_LINE_START = b'{"source": '


@dataclass(frozen=True)
class _Link:
    source: str | None
    href: object
    url: str
    depth: int = 0


class _Ticket:
    """Travels in a request's meta as far as the scheduler, so that copies keep it."""

    def __init__(self, number: int) -> None:
        self.number = number


class LinkLog:
    def __init__(self, path: Path, crawler: Crawler, domains: Domains) -> None:
        try:
            self._file: BinaryIO | None = _open_for_appending(path)
        except OSError as error:
            raise ValueError(f"LINKNORM_LINK_LOG: cannot write to {path}: {error}") from None
        self._crawler = crawler
        self._domains = domains
        self._tickets_issued = 0
        self._underway: dict[int, _Link] = {}
        self._abandoned: deque[int] = deque()
        # Scrapy signals a refused request but not an accepted one, so the last one waits here.
        self._scheduled: _Link | None = None
        self._duplicate_reason: str | None = None
        self._offsite: OffsiteMiddleware | None = None
        crawler.signals.connect(self._find_offsite_middleware, signals.spider_opened)
        crawler.signals.connect(self._request_scheduled, signals.request_scheduled)
        crawler.signals.connect(self._request_dropped, signals.request_dropped)
        crawler.signals.connect(self._catch_up, signals.request_reached_downloader)
        crawler.signals.connect(self._catch_up, signals.spider_idle)
        crawler.signals.connect(self._close, signals.spider_closed)

    def track(self, request: Request, source: str, href: object, depth: int) -> None:
        """Follow *request* from the spider's output to the scheduler's verdict."""
        self._tickets_issued += 1
        ticket = request.meta[_TICKET] = _Ticket(self._tickets_issued)
        self._underway[ticket.number] = _Link(source, href, request.url, depth)
        weakref.finalize(ticket, self._abandoned.append, ticket.number)

    def explain_duplicate(self, reason: str) -> None:
        self._duplicate_reason = reason

    def write(
        self,
        source: str | None,
        href: object,
        url: str | None,
        outcome: str,
        reason: str | None,
        field: str | None = None,
    ) -> None:
        if self._file is None:
            return
        key = key_of(url, self._domains.for_url(url)) if url and can_be_base(url) else None
        line = {
            "source": _masked(source),
            "href": as_text(href) if reason == TOO_LONG else _masked(href),
            "url": _masked(url),
            "key": _masked(key),
            "outcome": outcome,
            "reason": reason,
            "field": field,
        }
        try:
            self._file.write(json.dumps(line).encode() + b"\n")
        except OSError:
            logger.exception("The link log cannot be written, and ends here")
            self._file.close()
            self._file = None

    def _write_link(self, link: _Link, outcome: str, reason: str | None) -> None:
        self.write(link.source, link.href, link.url, outcome, reason)

    def _find_offsite_middleware(self) -> None:
        self._offsite = self._crawler.get_downloader_middleware(OffsiteMiddleware)

    def _request_scheduled(self, request: Request) -> None:
        self._catch_up()
        self._duplicate_reason = None
        ticket = request.meta.pop(_TICKET, None)
        link = ticket and self._underway.pop(ticket.number, None)
        if link and self._is_offsite(request):
            self._write_link(link, "dropped", "offsite")
        else:
            self._scheduled = link

    def _is_offsite(self, request: Request) -> bool:
        spider = self._crawler.spider
        if spider is None or request.dont_filter or request.meta.get("allow_offsite"):
            return False
        return self._offsite is not None and not self._offsite.should_follow(request, spider)

    def _request_dropped(self, request: Request) -> None:
        link, self._scheduled = self._scheduled, None
        if link or not own_chain(request.meta):
            link = link or _Link(None, request.url, request.url)
            self._write_link(link, "duplicate", self._duplicate_reason or "scheduler")

    def _catch_up(self) -> None:
        if self._scheduled:
            self._write_link(self._scheduled, "kept", None)
            self._scheduled = None
        while self._abandoned:
            if link := self._underway.pop(self._abandoned.popleft(), None):
                self._write_link(link, "dropped", self._why_never_scheduled(link))

    def _why_never_scheduled(self, link: _Link) -> str:
        settings = self._crawler.settings
        if 0 < settings.getint("DEPTH_LIMIT") < link.depth:
            return "depth_limit"
        if 0 < settings.getint("URLLENGTH_LIMIT") < len(link.url):
            return "urllength_limit"
        return "spider_middleware"

    def _close(self) -> None:
        self._abandoned.extend(self._underway)
        self._catch_up()
        if self._file:
            self._file.close()
            self._file = None


def _masked(value: object) -> str | None:
    # An href within the limit can triple in length when it is escaped.
    return None if value is None else as_text(value, limit=4 * MAX_HREF_BYTES)


def _open_for_appending(path: Path) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_file():
        _mend_last_line(path)
    # Unbuffered: each line is one write, so crawls that share a file do not mix their lines.
    return path.open("ab", buffering=0)


def _mend_last_line(path: Path) -> None:
    """Remove a line that a kill cut short; end any other unfinished line."""
    with path.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 32 * MAX_HREF_BYTES, 0))
        tail = file.read().rpartition(b"\n")[2]
        if tail and _LINE_START.startswith(tail[: len(_LINE_START)]) and not tail.endswith(b"}"):
            file.truncate(size - len(tail))
        elif tail:
            file.write(b"\n")
