"""Stats, log messages and signals: what became of each link."""

import json
import logging
from collections import Counter

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.signals import spider_closed

from .. import signals
from ..runtime.listeners import listeners_of
from ..runtime.meta import LINK, PARENT
from ..settings import Config
from ..urls import resolving
from ..urls.lookalikes import Lookalike
from ..urls.masking import quoted
from ..urls.whatwg import host_of, join
from .linklog import LinkLog
from .stats import BatchedStats

logger = logging.getLogger(__name__)

#: The reason for a duplicate that took no flag to find.
SAME_KEY = "same_key"

_MAX_UNRESOLVABLE_WARNINGS = 10
_MAX_SUBJECTS_LOGGED = 10_000
_UNRESOLVABLE = frozenset(
    {resolving.MALFORMED, resolving.NO_BASE, resolving.NOT_A_STRING, resolving.TOO_LONG}
)
_REMEDIES = {
    Lookalike.SEVERAL: "Yield a list to have each resolved",
    Lookalike.SRCSET: "Yield its URLs without their sizes to have them resolved",
    Lookalike.PLACEHOLDER: "Fill it in, or render the page, to get the link",
}
_HOW_TO_STATE_A_BASE = {
    "json_base_url": (
        "It is from JSON, which does not say what its links are relative to. To have them "
        'resolved, set LINKNORM_DOMAINS = {%(host)s: {"json_base_url": "https://..."}} to the URL '
        'of the page that shows this data, or to "" for the URL of the JSON itself. Relative '
        "requests get that base too, so join a link to the API's next page to response.url."
    ),
    "page_url_param": (
        "Its request holds a URL of another site, as those to a proxy service do, so the page's "
        "address is not known. To have its links resolved, set LINKNORM_DOMAINS = {%(host)s: "
        '{"page_url_param": "url"}} to the parameter with that address, or to "" if the host is '
        "no such service."
    ),
}


class Reporter:
    def __init__(self, crawler: Crawler, config: Config, link_log: LinkLog | None) -> None:
        assert crawler.stats
        self.link_log = link_log
        self._config = config
        self.stats = BatchedStats(crawler.stats)
        self.count = self.stats.count
        self._crawler = crawler
        self._logged: Counter[str] = Counter()
        self._subjects: set[tuple[str, str]] = set()
        self._is_heard = {signals.link_dropped: True, signals.link_merged: True}
        crawler.signals.connect(self._summarize, spider_closed)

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
            self._warn_of_removal(field, href)
        elif reason == resolving.ANCHOR_ONLY:
            self.route(source, str(href))
        elif reason in _UNRESOLVABLE or source is None:
            self._log_unresolvable(base, href, reason)
        elif reason == resolving.SEGMENT_REPEATS and self.is_new(reason, host_of(url or "")):
            self.log(
                logging.WARNING,
                "Dropped %s: its path repeats a segment more often than max_segment_repeats "
                "allows. Later ones on this host are only counted.",
                quoted(url),
            )
        if self.link_log:
            if url is None and base and reason == resolving.ANCHOR_ONLY:
                url = join(str(href), base)
            self.link_log.write(source, href, url, "dropped", reason, field)
        if self._has_listeners(signals.link_dropped):
            self._send(signals.link_dropped, href=href, url=url, reason=reason, source=source)

    def duplicate(self, request: Request, flags: list[str]) -> None:
        """Report a request for a known page, and the *flags* without which it would be new."""
        self.count("linknorm/duplicates")
        for flag in flags:
            self.count(f"linknorm/merged/{flag}")
        reason = ",".join(flags) or SAME_KEY
        if self.link_log:
            self.link_log.settle(request, "duplicate", reason)
        if self._has_listeners(signals.link_merged):
            self._send(signals.link_merged, request=request, reason=reason)

    def before_holding(self, request: Request) -> None:
        if self.link_log:
            self.link_log.attach(request)

    def delayed(self, request: Request) -> None:
        if self.link_log:
            self.link_log.attach(request)
            self.link_log.postpone()

    def held(self, request: Request, is_new: bool) -> None:
        if self.link_log:
            self.link_log.postpone()
        if is_new:
            self.count("linknorm/held")
            self._send(signals.link_held, request=request)

    def copy_to_hold(self, request: Request) -> Request:
        """Return a copy of a request that has had its line, with what a further one needs."""
        copy = request.copy()
        if self.link_log:
            copy.meta[LINK] = [request.meta.get(PARENT), request.url]
        return copy

    def skipped(self, request: Request, reason: str) -> None:
        self.count("linknorm/held")
        if self.link_log:
            self.link_log.write(
                request.meta.get(PARENT), request.url, request.url, "skipped", reason
            )
        self._send(signals.link_held, request=request)

    def released(self, request: Request) -> None:
        self.count("linknorm/released")
        self._send(signals.link_released, request=request)

    def never_released(self, requests: list[Request]) -> None:
        """Report the requests that are still held at close, and are stored nowhere."""
        if requests:
            self.count("linknorm/dropped/crawl_closed", len(requests))
        if self.link_log:
            for request in requests:
                self.link_log.settle(request, "dropped", "crawl_closed")

    def too_many_spellings(self, url: str, tried: int) -> None:
        self.count("linknorm/spelling_limit_reached")
        if self.is_new("spellings", host_of(url)):
            self.log(
                logging.WARNING,
                "Gave up on the page at %s: %d spellings of it have failed, which is the limit, "
                "and further ones are skipped. Later pages of this host are only counted.",
                quoted(url),
                tried,
            )

    def redirect_loop(self, start: str, url: str) -> None:
        self.count("linknorm/redirect_loops")
        if self.is_new("loop", host_of(url)):
            self.log(
                logging.WARNING,
                "The redirects from %s go round in a loop through %s, and are not followed "
                "further. Later loops on this host are only counted.",
                quoted(start),
                quoted(url),
            )

    def still_refreshing(self, url: str) -> None:
        self.count("linknorm/still_refreshing")
        if self.is_new("refresh", host_of(url)):
            self.log(
                logging.INFO,
                "The page %s refreshes to itself, and goes to the spider as it is. A request with "
                "dont_filter follows such a refresh up to REDIRECT_MAX_TIMES. Later pages of this "
                "host are only counted.",
                quoted(url),
            )

    def item_link(self, source: str, href: str, url: str, field: str) -> None:
        self.count("linknorm/resolved/items")
        if self.link_log:
            self.link_log.write(source, href, url, "kept", None, field)

    def item_field(self, name: str) -> None:
        if self.is_new("item field", name, limit=100):
            self.log(
                logging.INFO,
                "Item field %s is taken as a link (see LINKNORM_ITEM_FIELDS_EXCLUDE)",
                quoted(name),
            )

    def no_link(self, field: str, value: str) -> None:
        self.count("linknorm/item_values_kept")
        if self.is_new("no link", field, limit=100):
            self.log(
                logging.INFO,
                "Item field %s holds %s, which is no link and stays as it is. Later such values "
                "of this field are only counted.",
                quoted(field),
                quoted(value),
            )

    def lookalike(self, field: str, value: str, kind: Lookalike) -> None:
        self.count("linknorm/item_values_kept")
        if self.is_new("lookalike", field, limit=100):
            self.log(
                logging.WARNING,
                "Item field %s holds %s, which seems to be %s, and stays as it is. %s. Later such "
                "values of this field are only counted.",
                quoted(field),
                quoted(value),
                kind.value,
                _REMEDIES[kind],
            )

    def origin_unknown(self, field: str, value: str) -> None:
        self.count("linknorm/item_links_unresolved")
        if self.is_new("origin", field, limit=100):
            self.log(
                logging.WARNING,
                "Item field %s keeps the relative link %s: the callback has had data from several "
                "pages, and the link's own is not known for sure. Call urljoin() of the response "
                "that you scrape it from.",
                quoted(field),
                quoted(value),
            )

    def base_unknown(self, flag: str, host: str, field: str, value: str) -> None:
        self.count("linknorm/item_links_unresolved")
        if self.is_new(flag, host):
            self.log(
                logging.WARNING,
                "Item field %s keeps the relative link %s. %s Later links from this host are only "
                "counted.",
                quoted(field),
                quoted(value),
                _HOW_TO_STATE_A_BASE[flag] % {"host": json.dumps(host or "*")},
            )

    def unknown_scheme(self, url: str) -> None:
        if self.is_new("scheme", url.partition(":")[0], limit=_MAX_UNRESOLVABLE_WARNINGS):
            self.log(
                logging.WARNING,
                "Dropped the request for %s: Scrapy has no download handler for its scheme.",
                quoted(url),
            )

    def carrier_dropped(self, source: str | None, href: object) -> None:
        self.count("linknorm/dropped_with_item")
        if self.is_new("carrier", ""):
            self.log(
                logging.WARNING,
                "The link %s on %s was dropped, and its request carried an item, which no callback "
                "will get. Check the href with resolve_link() first. Later ones are only counted.",
                quoted(href),
                quoted(source),
            )

    def duplicate_with_data(self, url: str, callback: str, names: list[str]) -> None:
        self.count("linknorm/duplicates_with_data")
        if self.is_new("duplicate with data", callback, limit=100):
            self.log(
                logging.WARNING,
                "A request for %s was dropped as a duplicate, although it carried other data (%s) "
                "than an earlier one for that page. If the callback %s makes an item of that data, "
                "the item is lost: give such requests dont_filter=True, unless their pages lead "
                "back to each other. Later ones for this callback are only counted.",
                quoted(url),
                ", ".join(map(quoted, names[:5])),
                quoted(callback),
            )

    def unusable_sitemap_entry(self, sitemap: str, entry: object) -> None:
        self.count("linknorm/unusable_sitemap_entries")
        if self.is_new("sitemap entry", sitemap, limit=100):
            self.log(
                logging.WARNING,
                "The sitemap %s has an entry that leads to no page: %s. Later ones are only "
                "counted.",
                quoted(sitemap),
                quoted(entry),
            )

    def unwritable_field(self, name: str, error: Exception) -> None:
        self.count("linknorm/unwritable_item_fields")
        if self.is_new("unwritable field", name, limit=100):
            self.log(logging.WARNING, "Item field %s stays unresolved: %r", quoted(name), error)

    def base_changed(self, page_url: str, base: str) -> None:
        self.count("linknorm/base_changed")
        if self.is_new("base", host_of(page_url)):
            self.log(
                logging.WARNING,
                "Links on %s resolve against its <base href>, %s. If that is wrong, set the "
                "ignore_base flag. Later pages of this host are only counted.",
                quoted(page_url),
                quoted(base),
            )

    def aborted_callback(self, page_url: str) -> None:
        self.count("linknorm/aborted_callbacks")
        self.log(
            logging.ERROR,
            "Request() refused a link on %s, so the later links of that page were lost. %s.",
            quoted(page_url),
            "If the URL starts with a host, add its scheme"
            if self._config.lenient_requests
            else "Write response.follow(href) or LinkRequest(href) in place of Request(...)",
        )

    def _summarize(self) -> None:
        self.stats.flush()
        stats = self._crawler.stats.get_stats()

        def details(group: str) -> dict[str, int]:
            prefix = f"linknorm/{group}/"
            return {
                k.removeprefix(prefix): int(v) for k, v in stats.items() if k.startswith(prefix)
            }

        def listed(counts: dict[str, int]) -> str:
            ranked = Counter(counts).most_common()
            return f" ({', '.join(f'{name}: {n}' for name, n in ranked)})" if ranked else ""

        resolved, dropped = details("resolved"), details("dropped")
        self.log(
            logging.INFO,
            "Links: %d resolved%s, %d dropped%s, %d merged as duplicates%s%s",
            sum(resolved.values()),
            listed(resolved),
            sum(dropped.values()),
            listed(dropped),
            int(stats.get("linknorm/duplicates", 0)),
            listed(details("merged")),
            f", {n} released after being held" if (n := stats.get("linknorm/released")) else "",
        )

    def log(self, level: int, message: str, *args: object) -> None:
        logger.log(level, message, *args, extra={"spider": self._crawler.spider})

    def _warn_of_removal(self, field: str, href: object) -> None:
        if self.is_new("removal", field, limit=100):
            self.log(
                logging.WARNING,
                "Removed %s from item field %s, as it leads to no document. To keep such values, "
                "set LINKNORM_ITEM_KEEP_JUNK = True, or name the field in "
                "LINKNORM_ITEM_FIELDS_EXCLUDE. Later ones are only counted.",
                quoted(href),
                quoted(field),
            )

    def route(self, source: str | None, href: str) -> None:
        if href.lstrip().startswith(resolving.HASH_ROUTES) and self.is_new("route", ""):
            self.log(
                logging.WARNING,
                "The link %s on %s looks like a route of a single-page application, but counts as "
                "the page that it is on. To follow each such link, set the keep_fragments flag.",
                quoted(href),
                quoted(source),
            )

    def _log_unresolvable(self, base: str | None, href: object, reason: str) -> None:
        if self._logged["unresolvable"] >= _MAX_UNRESOLVABLE_WARNINGS:
            return
        if self.is_new("unresolvable", shown := quoted(href)):
            is_last = self._logged["unresolvable"] == _MAX_UNRESOLVABLE_WARNINGS
            self.log(
                logging.WARNING,
                "Dropped the link %s, which cannot be resolved against %s (%s).%s",
                shown,
                quoted(base) if base else "any page",
                reason,
                " Later ones are only counted; LINKNORM_LINK_LOG lists all." if is_last else "",
            )

    def is_new(self, topic: str, subject: str, limit: int = _MAX_SUBJECTS_LOGGED) -> bool:
        entry = (topic, subject[:256])
        if self._logged[topic] >= limit or entry in self._subjects:
            return False
        self._subjects.add(entry)
        self._logged[topic] += 1
        return True

    def _has_listeners(self, signal: object) -> bool:
        if signal not in self._is_heard:
            self._is_heard[signal] = listeners_of(self._crawler, signal) != []
        return self._is_heard[signal]

    def _send(self, signal: object, **arguments: object) -> None:
        self._crawler.signals.send_catch_log(signal, spider=self._crawler.spider, **arguments)
