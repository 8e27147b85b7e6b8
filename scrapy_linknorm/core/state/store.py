"""What the rule asks of the place where a crawl remembers its requests."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from scrapy import Request, Spider
from scrapy.utils.request import request_from_dict

#: The page has come.
ARRIVED = "a"
#: A request for it is queued or being fetched.
UNDERWAY = "u"
#: It has not come and nobody is trying, so the next request may. Of a URL: it redirects for now.
OPEN = "o"
#: Of a URL alone: it was fetched, and gave an error.
FAILED = "f"
#: Begins the key of a request that is skipped. The flags hold theirs under a hash.
SKIPPED = b"skipped "


def is_skipped(key: bytes) -> bool:
    return key.startswith(SKIPPED)


class Unavailable(Exception):
    """The store cannot be reached or written for now."""


class CannotHold(Exception):
    """The request cannot be stored, so it has to be fetched instead."""


class PageState(NamedTuple):
    """What is known of a page, under its alias; or of one URL, under a key of its own."""

    #: Of a page: what the flags removed from its first spelling, to name the flag behind a merge.
    #: Of a URL: a checksum of where it redirects to.
    note: str = ""
    state: str = ARRIVED
    #: Counts only under DEPTH_LIMIT.
    depth: int = 0
    #: How many were tried or are held.
    spellings: int = 0
    is_over_limit: bool = False
    is_page: bool = True

    def encode(self) -> str:
        """A page that has simply arrived is its note alone, which is all that 0.1 stored."""
        note, state, depth, spellings, is_over_limit, is_page = self
        if is_page and state == ARRIVED and not depth:
            return note
        return f"{note} {'p' if is_page else 'u'}{state} {depth} {spellings}{'+' * is_over_limit}"

    @classmethod
    def decode(cls, text: str) -> "PageState":
        if " " not in text:
            return cls(text)
        note, marks, depth, count = text.split(" ")
        spellings = int(count.rstrip("+"))
        return cls(note, marks[1], int(depth), spellings, count[-1] == "+", marks[0] == "p")


class Question(NamedTuple):
    """Asks for the records under *keys*, and whether a request is seen or held under *alias*."""

    keys: tuple[bytes, ...]
    request: Request | None = None
    fingerprint: bytes = b""
    alias: bytes = b""


class Known(NamedTuple):
    """The store's answer to a question."""

    records: Mapping[bytes, PageState] = {}
    is_seen: bool = False
    held_at_depth: int | None = None


class Outcome(Enum):
    """What becomes of a request."""

    #: The request is scheduled, and its fingerprint recorded.
    NEW = auto()
    DUPLICATE = auto()
    HELD = auto()


class Hold(NamedTuple):
    """A held request, and where it is kept."""

    key: bytes
    #: Tells the requests under one key apart.
    slot: bytes
    request: Request
    depth: int = 0


class Decision(NamedTuple):
    """The outcome for a request, and what to record of it."""

    outcome: Outcome | None = None
    records: Mapping[bytes, PageState] = {}
    hold: Hold | None = None
    #: For a duplicate: the record of the page that it is merged with or redirects to.
    page: PageState | None = None


class UnfinishedRun(NamedTuple):
    """The last run, if the next process may go on with it."""

    number: int = 0
    #: Otherwise it was killed, or is still going on.
    was_stopped: bool = False
    #: Whether it has requests that wait outside the queue.
    has_waiting: bool = False


Judge = Callable[[Known], Decision]


class Store(ABC):
    """Fingerprints, records and held requests. Any method may raise :class:`Unavailable`."""

    #: Whether no other process changes it, so that :meth:`has` is never out of date.
    is_private = False

    @abstractmethod
    def has(self, fingerprint: bytes) -> bool:
        """Look for a fingerprint. Like :meth:`look`, this may go by what was lately true."""

    @abstractmethod
    def add(self, request: Request) -> bool:
        """Claim the fingerprint of *request*, and return whether it was there already."""

    @abstractmethod
    def look(self, question: Question) -> Known:
        """Return what is cheap to know, which holds for the links of the page that has begun."""

    @abstractmethod
    def ask(self, question: Question) -> Known:
        """Return all that is known now, and record nothing."""

    @abstractmethod
    def claim(self, question: Question, judge: Judge) -> Decision:
        """In one atomic step, have *judge* decide on all that is known, and record its decision."""

    @abstractmethod
    def held(self, key: bytes, slot: bytes | None = None) -> list[Hold]:
        """Return the requests under *key*, oldest first, or the one in *slot*. They stay held."""

    @abstractmethod
    def let_go(self, hold: Hold) -> None: ...

    @abstractmethod
    def keys_with_held(self) -> list[bytes]: ...

    def exchange_events(self, lines: list[str], position: int) -> list[str]:
        """Add to the journal that workers share, and return its next lines from *position* on."""
        return []

    def begin_run(self, proposed: int, last: UnfinishedRun) -> int:
        """Return the number of this process's run: one that goes on, the *last* or *proposed*."""
        return proposed

    def end_run(self) -> bool:
        """Return whether no other process is left that could add to the run."""
        return True

    def has_lost_a_worker(self) -> bool:
        """Once the run has ended: whether one of its workers has died."""
        return False

    def others_are_busy(self) -> bool:
        """Whether another worker may still bring a page."""
        return False

    def begin_page(self) -> None:  # noqa: B027
        """Called before the links of each page are looked at."""


def pickled(request: Request, spider: Spider | None) -> bytes | None:
    """Return *request* as Scrapy's disk queues store it, or None if they could not."""
    try:
        return pickle.dumps(request.to_dict(spider=spider), protocol=4)
    except (ValueError, TypeError, AttributeError, pickle.PicklingError):
        return None


def unpickled(data: bytes, spider: Spider | None) -> Request:
    return request_from_dict(pickle.loads(data), spider=spider)
