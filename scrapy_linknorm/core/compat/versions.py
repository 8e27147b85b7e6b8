"""What differs between Scrapy's versions in building and calling components."""

from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from scrapy import Request, __version__, version_info
from scrapy.crawler import Crawler
from scrapy.utils import misc

#: Whether a callback is called in a later turn of the reactor than the spider middlewares' input.
CALLS_BACK_LATER = version_info < (2, 13)
SAMPLE_URL = "https://example.com/"

if TYPE_CHECKING or version_info >= (2, 13):
    from scrapy.spidermiddlewares.base import BaseSpiderMiddleware as BaseSpiderMiddleware
else:

    class BaseSpiderMiddleware:
        """Stands in for the class that Scrapy has since 2.13."""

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


def require_privates(owner: object, *names: str) -> None:
    """Raise ValueError unless *owner* has these attributes, which may be dotted."""
    for name in names:
        try:
            attrgetter(name)(owner)
        except AttributeError:
            cls = owner if isinstance(owner, type) else type(owner)
            raise unsupported(f"{cls.__name__}.{name}") from None


def unsupported(private: str) -> ValueError:
    return ValueError(
        f"scrapy-linknorm needs {private}, which Scrapy {__version__} has changed or removed. "
        "Upgrade scrapy-linknorm, install an earlier Scrapy, or set LINKNORM_ENABLED = False."
    )


def call_hook(method: Callable[..., Any], crawler: Crawler, *args: Any) -> Any:
    """Call a hook of one of Scrapy's middlewares, which need the spider before 2.14."""
    return method(*args, crawler.spider) if version_info < (2, 14) else method(*args)


def build_component(cls: Any, crawler: Crawler) -> Any:
    if version_info < (2, 12):
        return misc.create_instance(cls, crawler.settings, crawler)  # type: ignore[attr-defined]
    return misc.build_from_crawler(cls, crawler)


def default_callback(crawler: Crawler) -> Callable[..., Any]:
    assert crawler.spider
    return crawler.spider._parse
