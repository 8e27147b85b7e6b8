"""Everything that differs between Scrapy versions, that Scrapy keeps private, or that is patched.

The patches, which docs/architecture.md explains:

- ``Request._set_url`` is wrapped (output/lenient.py).
- ``LxmlLinkExtractor.extract_links`` and two of its steps are wrapped (extractors/scrapys_own.py).
- ``get_host_regex`` of the crawl's off-site middlewares is wrapped (offsite.py).
- With a history, the spider's ``sitemap_filter`` is wrapped (skipping/recrawl.py).
- Each response becomes an instance of a subclass of its class (pages/response.py).
- The errback of a failed request is wrapped until it is called, and before Scrapy 2.13 so is the
  callback of any request (output/lenient.py).
- Under ``scrapy check``, the ``@returns`` contract is replaced (output/contracts.py).
- The queue of scrapy-redis's scheduler is wrapped (redis.py).
- For the length of one call to Scrapy, a redirect's ``Location`` header (redirects.py), the cache
  behind ``get_meta_refresh`` and the class of a new request (both below) are changed.
- The crawler gets the attribute ``_linknorm`` (context.py).

If one of these privates is missing, the crawl stops at start-up:

- ``Request._set_url`` and ``Request._url``
- ``RFPDupeFilter._fingerprints``, and ``_metaref_cache`` of ``scrapy.utils.response``
- ``ExecutionEngine._slot``, with its ``scheduler`` and ``closing``
- those of the link extractor that :func:`check_extractor` names
- for ``SitemapSpider``: ``_parse_sitemap``, ``_get_sitemap_body``, ``_cbs`` and ``_follow``

Before Scrapy 2.13, ``Spider._parse`` and the ``middlewares`` of the downloader are used too.

Without one of these, a crawl is only slower:

- PyDispatcher's list of listeners
- the sets of tags and attributes within a link extractor, ``_identity``, and the names that
  ``_link_allowed`` uses
- the ``middlewares`` of the spider middleware manager, ``Scheduler.df`` and the slot's ``nextcall``
"""

import asyncio
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from operator import attrgetter
from traceback import walk_stack, walk_tb
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypeVar

from scrapy import Request, __version__, version_info
from scrapy.crawler import Crawler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.http import HtmlResponse, Response
from scrapy.linkextractors import lxmlhtml
from scrapy.linkextractors.lxmlhtml import LxmlLinkExtractor
from scrapy.settings import Settings
from scrapy.signalmanager import SignalManager
from scrapy.utils import misc
from scrapy.utils import response as response_utils
from scrapy.utils.defer import deferred_from_coro, maybe_deferred_to_future
from scrapy.utils.request import RequestFingerprinter
from twisted.internet.task import deferLater
from w3lib.html import get_meta_refresh

from .patching import replace_method

#: Whether a callback is called in a later turn of the reactor than the spider middlewares' input.
CALLS_BACK_LATER = version_info < (2, 13)
_SAMPLE_URL = "https://example.com/"
_SLOT = "_slot" if version_info >= (2, 13) else "slot"
_NAMES_IN_THE_FILTERS = set(
    """_is_valid_url url allow_res _matches deny_res urlparse allow_domains url_is_from_any_domain
    deny_domains deny_extensions url_has_any_extension restrict_text text""".split()
)
_SEES_ANY_RELOAD = bool(get_meta_refresh('<meta http-equiv="refresh" content="1">', _SAMPLE_URL)[1])
_Component = TypeVar("_Component")

if TYPE_CHECKING or version_info >= (2, 13):
    from scrapy.spidermiddlewares.base import BaseSpiderMiddleware as BaseSpiderMiddleware
else:

    class BaseSpiderMiddleware:
        def __init__(self, crawler):
            self.crawler = crawler

        @classmethod
        def from_crawler(cls, crawler):
            return cls(crawler)

        def process_start_requests(self, start_requests, spider):
            for request in start_requests:
                if not isinstance(request, Request):
                    yield request
                elif request := self.get_processed_request(request, None):
                    request.meta.setdefault("is_start_request", True)
                    yield request


def require(owner: object, *names: str) -> None:
    """Raise ValueError unless *owner* has these attributes, which may be dotted."""
    for name in names:
        try:
            attrgetter(name)(owner)
        except AttributeError:
            cls = owner if isinstance(owner, type) else type(owner)
            raise _unsupported(f"{cls.__name__}.{name}") from None


def check_privates() -> None:
    """Try out what every crawl needs, since a private may also stay and lose its meaning."""
    require(Request, "_set_url")
    request = Request(_SAMPLE_URL)
    with suppress(AttributeError):
        set_url(request, "about:blank")
    if request.url != "about:blank":
        raise _unsupported("Request._url")
    response = HtmlResponse(_SAMPLE_URL)
    with suppress(AttributeError, TypeError), known_refresh(response, 1, _SAMPLE_URL):
        if response_utils.get_meta_refresh(response) == (1, _SAMPLE_URL):
            return
    raise _unsupported("scrapy.utils.response._metaref_cache")


def check_fingerprints() -> None:
    sample, request = RFPDupeFilter(fingerprinter=default_fingerprinter()), Request(_SAMPLE_URL)
    has = fingerprint_lookup(sample)
    sample.request_seen(request)
    if not has(sample.fingerprinter.fingerprint(request)):
        raise _unsupported("RFPDupeFilter._fingerprints")


def check_engine(crawler: Crawler) -> None:
    """The engine has these only once the spider is open."""
    require(crawler.engine, f"{_SLOT}.scheduler", f"{_SLOT}.closing")


def check_extractor(extractor: LxmlLinkExtractor) -> None:
    require(extractor, "_extract_links", "_process_links", "_link_allowed")
    names = ("_extract_links", "_iter_links", "scan_tag", "scan_attr", "process_attr", "unique")
    require(extractor.link_extractor, *names, "strip")


def listed_names(test: Callable[[str], bool]) -> list[str]:
    """Return the names that an extractor's test for tags or attributes accepts, if known."""
    listed = test.args[0] if isinstance(test, partial) and test.args else None
    if not isinstance(listed, set) or "*" in listed:
        return []
    return sorted(name for name in listed if name and test(name))


@cache
def has_only_known_filters(method: Callable[..., bool]) -> bool:
    """Whether Scrapy's ``_link_allowed`` has no filter but those of today's arguments."""
    code = getattr(method, "__code__", None)
    return code is not None and set(code.co_names) == _NAMES_IN_THE_FILTERS


def has_process_value(extractor: LxmlLinkExtractor) -> bool:
    return extractor.link_extractor.process_attr is not getattr(lxmlhtml, "_identity", None)


def default_callback(crawler: Crawler) -> Callable[..., Any]:
    assert crawler.spider
    return crawler.spider._parse


def _unsupported(private: str) -> ValueError:
    return ValueError(
        f"scrapy-linknorm needs {private}, which Scrapy {__version__} has changed or removed. "
        "Upgrade scrapy-linknorm, install an earlier Scrapy, or set LINKNORM_ENABLED = False."
    )


@contextmanager
def known_refresh(response: Response, delay: float, url: str) -> Iterator[None]:
    """Have Scrapy take this for the meta refresh of *response*, without parsing the page."""
    response_utils._metaref_cache[response] = (delay, url)
    try:
        yield
    finally:
        del response_utils._metaref_cache[response]


def sees_a_reload(response: Any, ignored_tags: set[str]) -> bool:
    """An older w3lib overlooks a refresh that names no URL, so that the spider gets that page."""
    return _SEES_ANY_RELOAD or bool(response_utils.get_meta_refresh(response, ignored_tags)[1])


def set_url(request: Request, url: str) -> None:
    """Give *request* this very URL, which is neither escaped nor checked."""
    request._url = url


def with_ajax_escaped(url: str) -> str:
    """Before 2.13, Scrapy asks for ``#!a`` as ``?_escaped_fragment_=a``, and spiders rely on it."""
    return Request(url).url if "#!" in url else url


class _Unescaping(Request):
    __slots__ = ()

    _set_url = set_url


def request_for_escaped(url: str, *args: Any) -> Request:
    """Return ``Request(url, *args)`` without escaping *url* again, which is most of its cost."""
    request = Request.__new__(Request)
    request.__class__ = _Unescaping
    Request.__init__(request, with_ajax_escaped(url), *args)
    request.__class__ = Request
    return request


def on_refused_url(
    rescue: Callable[[str], str | None], is_safe: Callable[[str], bool]
) -> Callable[[], None]:
    """Let *rescue* give a URL wherever ``Request`` refuses one. Return what undoes that."""
    original = Request._set_url
    is_scrapys = getattr(original, "__module__", None) == Request.__module__

    def _set_url(self: Request, url: str) -> None:
        # Escaping a URL that needs none is most of the cost of a request.
        if is_scrapys and type(url) is str and is_safe(url):
            self._url = url
            return
        try:
            original(self, url)
        except ValueError:
            if (rescued := rescue(url)) is None:
                raise
            self._url = rescued

    return replace_method(Request, "_set_url", _set_url)


def is_refused_url(error: Exception) -> bool:
    """Whether *error* comes from a ``Request`` that did not accept its URL."""
    return isinstance(error, ValueError) and any(
        frame.f_code is Request._set_url.__code__ for frame, _ in walk_tb(error.__traceback__)
    )


def call_hook(method: Callable[..., Any], crawler: Crawler, *args: Any) -> Any:
    """Call a hook of one of Scrapy's middlewares, which need the spider before 2.14."""
    return method(*args, crawler.spider) if version_info < (2, 14) else method(*args)


def build(cls: Any, crawler: Crawler) -> Any:
    if version_info < (2, 12):
        return misc.create_instance(cls, crawler.settings, crawler)  # type: ignore[attr-defined]
    return misc.build_from_crawler(cls, crawler)


def default_fingerprinter() -> RequestFingerprinter:
    """Outside a crawl, Scrapy 2.11 would warn of its old default, and use it."""
    settings = Settings({"REQUEST_FINGERPRINTER_IMPLEMENTATION": "2.7"})
    crawler: Any = SimpleNamespace(settings=settings)
    return RequestFingerprinter(crawler if version_info < (2, 12) else None)


def middleware(crawler: Crawler, cls: type[_Component]) -> _Component | None:
    """Return the crawl's downloader or spider middleware of this class."""
    if version_info >= (2, 12):
        return crawler.get_downloader_middleware(cls) or crawler.get_spider_middleware(cls)
    running = [*crawler.engine.downloader.middleware.middlewares, *spider_middlewares(crawler)]
    return next((one for one in running if isinstance(one, cls)), None)


def is_offsite(offsite: Any, request: Request, spider: object) -> bool:
    """Whether Scrapy's off-site middleware, if there is one, keeps *request* from the queue."""
    if (
        offsite is None
        or spider is None
        or request.dont_filter
        or request.meta.get("allow_offsite")
    ):
        return False
    return not offsite.should_follow(request, spider)


def is_a_tryout() -> bool:
    """Whether one of Scrapy's commands for trying things out is running, which no setting says."""
    commands = [f"scrapy.commands.{name}" for name in ("check", "fetch", "parse", "shell")]
    # The shell crawls in another thread.
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    return any(outer.f_globals.get("__name__") in commands for outer, _ in walk_stack(frame))


def listeners(crawler: Crawler, signal: object) -> list[Callable[..., Any]] | None:
    """Return who hears *signal*, or None if there is no telling."""
    manager_class: type = type(crawler.signals)
    return _receivers(crawler, signal) if _can_list_receivers(manager_class) else None


def _receivers(sender: object, signal: object) -> list[Callable[..., Any]]:
    from pydispatch import dispatcher

    return list(dispatcher.liveReceivers(dispatcher.getAllReceivers(sender, signal)))


@cache
def _can_list_receivers(manager_class: type[SignalManager]) -> bool:
    def receiver() -> None: ...

    sender, signal = Request(_SAMPLE_URL), object()
    try:
        manager_class(sender).connect(receiver, signal)
        return receiver in _receivers(sender, signal)
    except (ImportError, AttributeError, TypeError):
        return False


def fingerprint_lookup(dupefilter: RFPDupeFilter) -> Callable[[bytes], bool]:
    """Return a test for fingerprints that *dupefilter* holds, which adds none."""
    if isinstance(as_bytes := vars(dupefilter).get("_fingerprints"), set):  # since 2.19
        return as_bytes.__contains__
    as_hex = vars(dupefilter).get("fingerprints", ())
    return lambda fingerprint: fingerprint.hex() in as_hex


def take_fingerprints(dupefilter: RFPDupeFilter) -> Iterator[bytes]:
    """Yield the fingerprints that *dupefilter* has read from its job, and leave it with none."""
    attributes = vars(dupefilter)
    stored = attributes.get("_fingerprints", attributes.get("fingerprints"))
    while stored:
        entry = stored.pop()
        yield entry if isinstance(entry, bytes) else fingerprint_bytes(entry)


def own_fingerprint(dupefilter: RFPDupeFilter) -> Callable[[Request], bytes] | None:
    """Return the fingerprint of a subclass that computes its own."""
    cls: Any = type(dupefilter)
    if getattr(cls, "_fingerprint", None) is not getattr(RFPDupeFilter, "_fingerprint", None):
        return partial(cls._fingerprint, dupefilter)
    if cls.request_fingerprint is RFPDupeFilter.request_fingerprint:
        return None
    return lambda request: fingerprint_bytes(dupefilter.request_fingerprint(request))


def fingerprint_bytes(text: str) -> bytes:
    try:
        return bytes.fromhex(text)
    except ValueError:  # Before 2.19, any text would do.
        return text.encode()


def spider_middlewares(crawler: Crawler) -> list[object]:
    try:
        return list(attrgetter("scraper.spidermw.middlewares")(crawler.engine))
    except AttributeError:
        return []


def scheduler(crawler: Crawler) -> object:
    if hasattr(crawler.engine, "scheduler"):  # public in newer versions
        return crawler.engine.scheduler
    return getattr(getattr(crawler.engine, _SLOT, None), "scheduler", None)


def dupefilter(crawler: Crawler) -> object:
    return getattr(scheduler(crawler), "df", None)


def is_closing(crawler: Crawler) -> bool:
    engine = crawler.engine
    if engine is None or engine.spider is None:
        return True
    return getattr(getattr(engine, _SLOT, None), "closing", None) is not None


def close_spider(crawler: Crawler, reason: str) -> None:
    """Close the crawl once the code that is running now has returned."""

    async def close(engine: Any) -> None:
        await let_others_run()
        if not is_closing(crawler):
            if hasattr(engine, "close_spider_async"):  # since 2.14
                await engine.close_spider_async(reason=reason)
            else:
                engine.close_spider(crawler.spider, reason)

    deferred_from_coro(close(crawler.engine))


def wake_engine(crawler: Crawler) -> None:
    """Have the engine look for work now instead of at its next heartbeat."""
    nextcall = getattr(getattr(crawler.engine, _SLOT, None), "nextcall", None)
    if nextcall and not is_closing(crawler):
        nextcall.schedule()


async def download(crawler: Crawler, request: Request) -> Response:
    assert crawler.engine
    if hasattr(crawler.engine, "download_async"):  # since 2.14
        return await crawler.engine.download_async(request)
    return await maybe_deferred_to_future(crawler.engine.download(request))


async def let_others_run() -> None:
    try:
        asyncio.current_task()
    except RuntimeError:  # A reactor without asyncio is running.
        from twisted.internet import reactor

        await deferLater(reactor, 0)
    else:
        await asyncio.sleep(0)
