"""The downloader middleware that replays answers, and writes down all that a trial crawl gets."""

import logging
import re
from datetime import datetime, time
from hashlib import sha1
from itertools import count
from pathlib import Path
from typing import Any, Self
from weakref import WeakKeyDictionary

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response
from scrapy.http.request import NO_CALLBACK

from ...core.compat.items import fields_of, is_item
from ...core.meta import CHANGED
from ...core.plugin import Plugin
from ...core.settings import Config, read_names
from ...core.urls.keys import key_of
from ...watch.values import ItemFacts
from .records import DROPPED, JOB, PLAIN, PLUGIN, Item, Job, Page
from .replay import SAFE_METHODS, Answers, Asked, describe

_ADDRESS = re.compile(" at 0x[0-9a-fA-F]+")
_MAX_DEPTH = 20


class Recorder:
    """Stands next to the downloader in each trial crawl."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._job: Job = crawler.settings[JOB]
        self._domains = Config.read(crawler.settings, crawler.spider or crawler.spidercls).domains
        self._answers = Answers(Path(self._job.folder, "answers"))
        self._numbers = count()
        self._has_pipelines = bool(crawler.settings["ITEM_PIPELINES"])
        self._asked: WeakKeyDictionary[Request, Asked] = WeakKeyDictionary()
        #: The keys that the meta of each request had when it left for the site.
        self._underway: WeakKeyDictionary[Request, set[str]] = WeakKeyDictionary()
        if self._job.side == PLUGIN:
            Plugin.of(crawler).breakage.listeners.append(self._job.write)
        logging.root.addHandler(_Errors(self._job))
        crawler.signals.connect(self._response_received, signals.response_received)
        crawler.signals.connect(self._item_scraped, signals.item_scraped)
        crawler.signals.connect(self._item_dropped, signals.item_dropped)
        crawler.signals.connect(self._item_error, signals.item_error)
        crawler.signals.connect(self._spider_error, signals.spider_error)
        crawler.signals.connect(self._spider_closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request, spider: Spider | None = None) -> Response | None:
        asked = self._asked[request] = describe(request, self._domains)
        if self._job.side == PLAIN:
            asked.number = next(self._numbers)
            self._underway[request] = set(request.meta)
            return None
        if (twin := self._answers.twin_of(asked)) is None:
            if request.method not in SAFE_METHODS:
                self._job.write("sent", f"{request.method} {request.url}")
            return None
        self._asked[request] = twin
        self._job.write("answer", twin.number)
        # In another order a page is met further from the start, and would lose its links.
        if self._crawler.settings.getint("DEPTH_LIMIT") and twin.depth < asked.depth:
            request.meta["depth"] = twin.depth
        answer, added_meta = self._answers.load(twin)
        request.meta.update(added_meta)
        if isinstance(answer, Exception):
            raise answer
        is_same_url = describe(Request(answer.url), self._domains).key == twin.key
        return answer.replace(url=request.url) if is_same_url else answer

    def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Response:
        self._store(request, response)
        return response

    def process_exception(
        self, request: Request, exception: Exception, spider: Spider | None = None
    ) -> None:
        self._store(request, exception)

    def _store(self, request: Request, answer: Response | Exception) -> None:
        if (keys := self._underway.pop(request, None)) is not None:
            added = {key: value for key, value in request.meta.items() if key not in keys}
            self._answers.store(self._asked[request], answer, added)

    def _response_received(self, response: Response, request: Request) -> None:
        if not 200 <= response.status < 300:
            return
        asked = self._asked.get(request) or describe(request, self._domains)
        if request.callback is not NO_CALLBACK:
            merged = key_of(asked.key, self._domains.for_url(asked.key))
            self._job.write("page", Page(response.url, asked.page, merged, _content(response)))
        elif not request.url.endswith("/robots.txt"):
            self._job.write("file", {sha1(response.body).hexdigest(): response.url})

    def _item_scraped(self, item: object, response: object, failure: str | None = None) -> None:
        request = getattr(response, "request", None)
        is_handled = self._has_pipelines or bool(request and CHANGED in request.meta)
        url = request.url if request else ""
        identity, settings = "", self._crawler.settings
        if settings.getbool("LINKNORM_PRUNE") and isinstance(response, Response):
            key, ignored = (read_names(settings, f"LINKNORM_ITEM_{n}") for n in ("KEY", "IGNORE"))
            identity = ItemFacts.of(item, response, key, ignored).identity
        record = Item(_plain(item), url, self._answer(request), failure, is_handled, identity)
        self._job.write("item", record)

    def _spider_error(self, failure: Any, response: object) -> None:
        if (answer := self._answer(getattr(response, "request", None))) is not None:
            self._job.write("crash", [answer, repr(failure.value)])

    def _answer(self, request: Request | None) -> int | None:
        asked = self._asked.get(request) if request else None
        return asked.number if asked else None

    def _item_dropped(self, item: object, response: object, exception: Exception) -> None:
        self._item_scraped(item, response, f"{DROPPED}{exception}")

    def _item_error(self, item: object, response: object, failure: Any) -> None:
        self._item_scraped(item, response, repr(failure.value))

    def _spider_closed(self, reason: str) -> None:
        assert self._crawler.stats
        stats = self._crawler.stats.get_stats()
        self._job.write("end", [reason, {k: v for k, v in stats.items() if type(v) is int}])


class _Errors(logging.Handler):
    def __init__(self, job: Job) -> None:
        super().__init__(logging.ERROR)
        self._job = job

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        text = repr(error) if error else record.getMessage().partition("\n")[0]
        self._job.write("error", text)
        # Kept components often catch their errors. Those of callbacks and items are judged apart.
        is_of_the_crawl = record.name.startswith(
            ("scrapy.core.", "scrapy.downloader", "scrapy_linknorm")
        )
        if self._job.keep and not is_of_the_crawl and record.name != self._job.spider:
            place = f"{record.pathname} {record.lineno} {type(error).__name__}"
            self._job.write("failure", {place: f"{record.module}: {text}"})


def _content(response: Response) -> str:
    """A digest of what a visitor sees, which leaves out the tokens in scripts and forms."""
    body = response.body
    if isinstance(response, HtmlResponse) and response.selector.type == "html":
        seen = "//text()[not(parent::script or parent::style)] | //img/@src"
        body = "".join(response.selector.root.xpath(seen)).encode(errors="replace") or body
    return sha1(body).hexdigest()


def _plain(value: Any, depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        return "..."
    if is_item(value) and not isinstance(value, type):
        return {str(name): _plain(v, depth + 1) for name, v in fields_of(value).items()}
    if isinstance(value, list | tuple | set | frozenset):
        entries = [_plain(entry, depth + 1) for entry in value]
        return entries if isinstance(value, list | tuple) else sorted(entries, key=repr)
    if isinstance(value, str | int | float | None):
        return value
    return value.isoformat() if isinstance(value, datetime | time) else _ADDRESS.sub("", str(value))
