"""The one way to hold a request back and to release it, whoever asks for that."""

from collections import deque
from collections.abc import Callable

from scrapy import Request
from scrapy.crawler import Crawler

from ..compat.engine import is_closing
from ..meta import past_the_dupefilter
from ..state.store import (
    Decision,
    Hold,
    Question,
    Store,
    Unavailable,
    is_skipped,
)


class Holding:
    """Keeps held requests in the dupefilter's store, so that they last as long as its state."""

    def __init__(self, crawler: Crawler, store: Store) -> None:
        self._crawler = crawler
        self.store = store
        #: The request that is being scheduled.
        self.releasing: Request | None = None
        self._held_again: Hold | None = None
        # Work that cannot be done from within the scheduler, or while the store is away.
        self._due: deque[Callable[[], object]] = deque()

    def put(self, hold: Hold) -> None:
        self.store.claim(Question(()), lambda _: Decision(hold=hold))

    def release(self, hold: Hold) -> bool:
        """Schedule a held request. In a crawl that is closing it stays held, for the next run."""
        if is_closing(self._crawler):
            return False
        assert self._crawler.engine
        request = past_the_dupefilter(hold.request) if is_skipped(hold.key) else hold.request
        self.releasing, self._held_again = request, None
        try:
            self._crawler.engine.crawl(request)
        finally:
            self.releasing = None
        # Only now, so that a kill in between costs a fetch and not a page.
        if not (self._held_again and self._held_again[:2] == hold[:2]):
            self.store.let_go(hold)
        return True

    def note_held_again(self, hold: Hold) -> None:
        """The request that is being released has gone there."""
        self._held_again = hold

    def later(self, work: Callable[[], object]) -> None:
        self._due.append(work)

    def catch_up(self) -> bool:
        """Do the work that is due, and return whether all of it could be done."""
        while self._due:
            work = self._due.popleft()
            try:
                work()
            except Unavailable:
                self._due.appendleft(work)
                return False
        return True
