"""What is left to do when a crawl has run out of requests."""

from collections.abc import Callable

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider

from .compat.engine import is_closing
from .state.store import Unavailable

#: It returns True if the crawl has to wait for it.
IdleStep = Callable[[], bool | None]

#: The numbers of the steps. What releases requests comes before what judges the whole crawl, and
#: workers take those steps one at a time, when none of them has a request.
FIRST, CATCHING_UP, RELEASING, JUDGING, LAST = 0, 100, 200, 300, 400


class IdleSteps:
    """Takes numbered steps in order, each only if those before it have left the crawl idle."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._steps: list[tuple[int, IdleStep]] = []
        crawler.signals.connect(self._spider_idle, signals.spider_idle)

    def add(self, number: int, step: IdleStep) -> None:
        self._steps.append((number, step))
        self._steps.sort(key=lambda entry: entry[0])

    def _spider_idle(self) -> None:
        # An older Scrapy may still say that the spider is idle while it closes.
        for _, step in () if is_closing(self._crawler) else self._steps:
            try:
                has_to_wait = step()
            except Unavailable:
                raise DontCloseSpider from None
            if has_to_wait or not (self._crawler.engine and self._crawler.engine.spider_is_idle()):
                raise DontCloseSpider
