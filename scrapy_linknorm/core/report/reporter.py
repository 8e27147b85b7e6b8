"""Stats, log messages and signals: what became of each link."""

import logging
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.signals import spider_closed

from ... import signals
from ..compat.listeners import listeners_of
from ..urls import resolving
from ..urls.masking import quoted
from ..urls.whatwg import host_of, join
from .stats import BatchedStats

if TYPE_CHECKING:
    from .listener import LinkListener

logger = logging.getLogger(__name__)

#: The reason for a duplicate that took no flag to find.
SAME_KEY = "same_key"

_MAX_SUBJECTS = 1000
_MAX_UNRESOLVABLE = 10
_UNRESOLVABLE = frozenset(
    {resolving.MALFORMED, resolving.NO_BASE, resolving.NOT_A_STRING, resolving.TOO_LONG}
)


class Reporter:
    """Is told the outcome of each step, and passes it on to the stats, the log and listeners."""

    def __init__(self, crawler: Crawler) -> None:
        assert crawler.stats
        self.listeners: list[LinkListener] = []
        self.stats = BatchedStats(crawler.stats)
        self.count = self.stats.count
        self._crawler = crawler
        # For each message, the subjects for which it has been logged.
        self._subjects: dict[str, set[str]] = defaultdict(set)
        self._is_heard = {signals.link_dropped: True, signals.link_merged: True}
        crawler.signals.connect(self._summarize, spider_closed)

    def log(self, level: int, message: str, *values: object) -> None:
        logger.log(level, message, *values, extra={"spider": self._crawler.spider})

    def notice(
        self,
        stat: str,
        subject: str,
        message: str,
        *values: object,
        level: int = logging.WARNING,
        limit: int = _MAX_SUBJECTS,
    ) -> None:
        """Count an event under *stat*, if that is given, and log it once for each *subject*.

        The *values* may be from a page, so they are quoted.
        """
        if stat:
            self.count(f"linknorm/{stat}")
        subjects = self._subjects[message]
        if subject[:256] not in subjects and len(subjects) < limit:
            subjects.add(subject[:256])
            self.log(
                level, message, *(v if isinstance(v, int | None) else quoted(v) for v in values)
            )

    def begin_page(self) -> None:
        """Who hears a signal is looked up once for a page at most, and not for each link."""
        self._is_heard.clear()

    def dropped(
        self,
        source: str | None,
        base: str | None,
        href: object,
        url: str | None,
        reason: str,
        field: str | None = None,
    ) -> None:
        self.count(f"linknorm/dropped/{reason}")
        if field:
            message = (
                "Removed %s from item field %s, as it leads to no document. To keep such values, "
                "set LINKNORM_ITEM_KEEP_JUNK = True, or name the field in "
                "LINKNORM_ITEM_FIELDS_EXCLUDE. Later ones are only counted."
            )
            self.notice("", field, message, href, field)
        elif reason == resolving.ANCHOR_ONLY:
            self.route(source, str(href))
        elif reason in _UNRESOLVABLE or source is None:
            message = (
                "Dropped the link %s, which cannot be resolved against %s (%s). Only ten such "
                "links are logged; LINKNORM_LINK_LOG lists all."
            )
            self.notice("", quoted(href), message, href, base, reason, limit=_MAX_UNRESOLVABLE)
        elif reason == resolving.SEGMENT_REPEATS:
            message = (
                "Dropped %s: its path repeats a segment more often than max_segment_repeats "
                "allows. Later ones on this host are only counted."
            )
            self.notice("", host_of(url or ""), message, url)
        for listener in self.listeners:
            if url is None and base and reason == resolving.ANCHOR_ONLY:
                url = join(str(href), base)
            listener.link_settled(source, href, url, "dropped", reason, field)
        if self._has_listeners(signals.link_dropped):
            self.send(signals.link_dropped, href=href, url=url, reason=reason, source=source)

    def route(self, source: str | None, href: str) -> None:
        if href.lstrip().startswith(resolving.HASH_ROUTES):
            message = (
                "The link %s on %s looks like a route of a single-page application, but counts as "
                "the page that it is on. To follow each such link, set the keep_fragments flag."
            )
            self.notice("", "", message, href, source)

    def duplicate(self, request: Request, flags: list[str]) -> None:
        """Report a request for a known page, and the *flags* without which it would be new."""
        self.count("linknorm/duplicates")
        for flag in flags:
            self.count(f"linknorm/merged/{flag}")
        reason = ",".join(flags) or SAME_KEY
        for listener in self.listeners:
            listener.request_settled(request, "duplicate", reason)
        if self._has_listeners(signals.link_merged):
            self.send(signals.link_merged, request=request, reason=reason)

    def before_storing(self, request: Request) -> None:
        for listener in self.listeners:
            listener.request_stored(request)

    def postponed(self) -> None:
        for listener in self.listeners:
            listener.request_postponed()

    def held(self, request: Request) -> None:
        self.count("linknorm/held")
        self.send(signals.link_held, request=request)

    def released(self, request: Request) -> None:
        self.count("linknorm/released")
        self.send(signals.link_released, request=request)

    def never_released(self, request: Request) -> None:
        """Report a request that is still held at close, and is stored nowhere."""
        self.count("linknorm/dropped/crawl_closed")
        for listener in self.listeners:
            listener.request_settled(request, "dropped", "crawl_closed")

    def too_many_spellings(self, url: str, tried: int) -> None:
        message = (
            "Gave up on the page at %s: %d spellings of it have failed, which is the limit, and "
            "further ones are skipped. Later pages of this host are only counted."
        )
        self.notice("spelling_limit_reached", host_of(url), message, url, tried)

    def redirect_loop(self, start: str, url: str) -> None:
        message = (
            "The redirects from %s go round in a loop through %s, and are not followed further. "
            "Later loops on this host are only counted."
        )
        self.notice("redirect_loops", host_of(url), message, start, url)

    def send(self, signal: object, **arguments: object) -> None:
        self._crawler.signals.send_catch_log(signal, spider=self._crawler.spider, **arguments)

    def _has_listeners(self, signal: object) -> bool:
        if signal not in self._is_heard:
            self._is_heard[signal] = listeners_of(self._crawler, signal) != []
        return self._is_heard[signal]

    def _summarize(self) -> None:
        self.stats.flush()
        stats = self._crawler.stats.get_stats()
        resolved, dropped, merged = (_group(stats, n) for n in ("resolved", "dropped", "merged"))
        released = stats.get("linknorm/released")
        self.log(
            logging.INFO,
            "Links: %d resolved%s, %d dropped%s, %d merged as duplicates%s%s",
            resolved.total(),
            _listed(resolved),
            dropped.total(),
            _listed(dropped),
            int(stats.get("linknorm/duplicates", 0)),
            _listed(merged),
            f", {released} released after being held" if released else "",
        )


def _group(stats: dict[str, Any], name: str) -> Counter[str]:
    prefix = f"linknorm/{name}/"
    names = (key for key in stats if key.startswith(prefix))
    return Counter({key.removeprefix(prefix): int(stats[key]) for key in names})


def _listed(counts: Counter[str]) -> str:
    entries = ", ".join(f"{name}: {count}" for name, count in counts.most_common())
    return f" ({entries})" if entries else ""
