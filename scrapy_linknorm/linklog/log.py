"""The link log: one JSON line for each link, written once its fate is known."""

import logging
import os
from functools import lru_cache
from itertools import count, islice
from json.encoder import encode_basestring_ascii as json_string
from pathlib import Path
from typing import BinaryIO, NamedTuple

from scrapy import Request, signals
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from ..core.feature import Feature, read_path
from ..core.idle import CATCHING_UP
from ..core.meta import LINK, own_chain
from ..core.plugin import Plugin
from ..core.urls.keys import key_of
from ..core.urls.masking import as_text
from ..core.urls.resolving import MAX_HREF_BYTES, TOO_LONG
from ..core.urls.whatwg import can_be_base
from ..watch.queueing import Queueing

logger = logging.getLogger(__name__)

_LINE_START = b'{"source": '
#: Travels with a request as far as the scheduler, so that copies keep it.
_TICKET = "_linknorm_ticket"
_MAX_UNDERWAY = 20_000
_MAX_LINES_BUFFERED = 500
_MAX_CACHED_LENGTH = 2083


class _Link(NamedTuple):
    source: str | None
    href: object
    url: str
    depth: int = 0
    was_held: bool = False


class LinkLog(Feature):
    """The extension that LINKNORM_LINK_LOG turns on. It is a listener of the core's reporter."""

    def __init__(self, plugin: Plugin) -> None:
        super().__init__(plugin)
        crawler = plugin.crawler
        if (path := read_path(crawler.settings, "LINKNORM_LINK_LOG")) is None:
            raise NotConfigured
        try:
            self._file = _open_for_appending(path)
        except OSError as error:
            raise ValueError(f"LINKNORM_LINK_LOG: cannot write to {path}: {error}") from None
        self._queueing = Queueing(crawler, self)
        self._domains = plugin.config.domains
        self._depth_limit = crawler.settings.getint("DEPTH_LIMIT")
        self._length_limit = crawler.settings.getint("URLLENGTH_LIMIT")
        self._lines: list[str] = []
        self._tickets = count(1)
        #: The links between the spider and the scheduler.
        self._underway: dict[int, _Link] = {}
        self._over_a_limit: dict[str, list[int]] = {}
        #: The link of the request that is in the scheduler, unless that has had its line.
        self._scheduled: _Link | None = None
        self._is_accounted_for = False
        self._cached_url_and_key = lru_cache(maxsize=1024)(self._url_and_key)
        plugin.reporter.listeners.append(self)
        plugin.idle.add(CATCHING_UP, self.catch_up)
        crawler.signals.connect(self._flush, signals.response_received)
        crawler.signals.connect(self.catch_up, signals.spider_closed)
        crawler.signals.connect(self._close, signals.engine_stopped)

    def request_yielded(self, request: Request, response: Response, href: object) -> None:
        """Follow *request* from the spider's output to the scheduler's decision."""
        source, depth = response.url, response.meta.get("depth", 0) + 1 if response.request else 1
        ticket = request.meta[_TICKET] = next(self._tickets)
        link = self._underway[ticket] = _Link(source, href, request.url, depth)
        if self._limit_exceeded(link):
            self._over_a_limit.setdefault(source, []).append(ticket)

    def page_ended(self, response: Response) -> None:
        """The other middlewares have seen all the links of a page, and said nothing of theirs."""
        given_up = self._over_a_limit.pop(response.url, [])
        given_up += islice(self._underway, max(len(self._underway) - _MAX_UNDERWAY, 0))
        self._never_scheduled(given_up)
        self._flush()

    def request_settled(self, request: Request, outcome: str, reason: str) -> None:
        """Write the line of *request*, wherever it is: with the spider, the scheduler, or held."""
        link = self._take(request)
        if request is self._queueing.undecided and not self._is_accounted_for:
            link = link or self._scheduled or _Link(None, request.url, request.url)
            self.request_postponed()
        if link and not own_chain(request.meta):
            self.link_settled(link.source, link.href, link.url, outcome, reason)

    def request_stored(self, request: Request) -> None:
        """Put on a request what its line will need, as another process may have to write it."""
        if not own_chain(request.meta):
            link = self._scheduled or _Link(None, request.url, request.url)
            request.meta[LINK] = [link.source, str(link.href)]

    def request_postponed(self) -> None:
        """The request that is in the scheduler gets no line from there."""
        self._scheduled, self._is_accounted_for = None, True

    def link_settled(
        self,
        source: str | None,
        href: object,
        url: str | None,
        outcome: str,
        reason: str | None,
        field: str | None = None,
    ) -> None:
        if url is None:
            url_and_key = 'null, "key": null'
        elif len(url) <= _MAX_CACHED_LENGTH:
            url_and_key = self._cached_url_and_key(url)
        else:
            url_and_key = self._url_and_key(url)
        shown = json_string(as_text(href)) if reason == TOO_LONG else _masked(href)
        self._lines.append(
            f'{{"source": {_masked_source(source)}, "href": {shown}, "url": {url_and_key}, '
            f'"outcome": "{outcome}", "reason": {json_string(reason) if reason else "null"}, '
            f'"field": {"null" if field is None else json_string(field)}}}\n'
        )
        if len(self._lines) >= _MAX_LINES_BUFFERED:
            self._write_lines()

    def _url_and_key(self, url: str) -> str:
        key = key_of(url, self._domains.for_url(url)) if can_be_base(url) else None
        return f'{_masked(url)}, "key": {_masked(key)}'

    def _take(self, request: Request) -> _Link | None:
        if link := self._underway.pop(request.meta.pop(_TICKET, 0), None):
            return link
        source, href = request.meta.pop(LINK, None) or (None, None)
        return None if href is None else _Link(source, href, request.url, was_held=True)

    def request_scheduled(self, request: Request, is_offsite: bool) -> None:
        link, self._is_accounted_for = self._take(request), False
        self._scheduled = None if is_offsite else link
        if link and is_offsite:
            self.link_settled(link.source, link.href, link.url, "dropped", "offsite")

    def request_decided(self, request: Request, is_accepted: bool) -> None:
        link, self._scheduled = self._scheduled, None
        if is_accepted and link:
            reason = "released" if link.was_held else None
            self.link_settled(link.source, link.href, link.url, "kept", reason)
        elif not (is_accepted or self._is_accounted_for or own_chain(request.meta)):
            link = link or _Link(None, request.url, request.url)
            self.link_settled(link.source, link.href, link.url, "duplicate", "scheduler")

    def _limit_exceeded(self, link: _Link) -> str | None:
        if 0 < self._depth_limit < link.depth:
            return "depth_limit"
        return "urllength_limit" if 0 < self._length_limit < len(link.url) else None

    def _never_scheduled(self, tickets: list[int]) -> None:
        for ticket in tickets:
            if link := self._underway.pop(ticket, None):
                reason = self._limit_exceeded(link) or "spider_middleware"
                self.link_settled(link.source, link.href, link.url, "dropped", reason)

    def catch_up(self) -> None:
        self._over_a_limit.clear()
        self._never_scheduled(list(self._underway))
        self._flush()

    def _flush(self) -> None:
        self._queueing.flush()
        self._write_lines()

    def _write_lines(self) -> None:
        lines, self._lines = self._lines, []
        if self._file.closed or not lines:
            return
        try:
            data = memoryview("".join(lines).encode())
            while data:
                data = data[self._file.write(data) :]
        except OSError:
            logger.exception("The link log cannot be written, and ends here")
            self._file.close()

    def _close(self) -> None:
        self.catch_up()
        self._file.close()


def _masked(value: object) -> str:
    # An href within the limit can triple in length when it is escaped.
    return "null" if value is None else json_string(as_text(value, limit=4 * MAX_HREF_BYTES))


_masked_source = lru_cache(maxsize=64)(_masked)


def _open_for_appending(path: Path) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_file():
        _mend_last_line(path)
    # Unbuffered: a write holds whole lines, so crawls that share a file do not mix their lines.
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
