"""The rule by which requests are merged without losing a page, as pure functions.

    A request is a duplicate if its fingerprint is known, or if its page has arrived.
    While another spelling of its page is underway, it is held.
    A hop is never merged, because the spelling that was fetched may only redirect to it.
    A hop to a checkpoint is let through. That is a URL which itself redirects for now, as a
    login or a cookie check does, and may send each visitor somewhere else.

Under DEPTH_LIMIT, only what is known at the request's depth or nearer the start counts.
"""

from typing import NamedTuple
from uuid import uuid4

from scrapy import Request

from ..state.store import (
    ARRIVED,
    OPEN,
    UNDERWAY,
    Decision,
    Hold,
    Known,
    Outcome,
    PageState,
    Question,
)

#: How many spellings of one page are tried, at most.
MAX_SPELLINGS = 20
#: Parameters can have endless values, which must not crowd out the plain URL.
MAX_SPELLINGS_WITH_PARAMS = 16

_REPEAT = Decision(Outcome.DUPLICATE)


class Candidate(NamedTuple):
    """A request, and the keys of the records that bear on it. An empty key stands for none."""

    request: Request
    fingerprint: bytes
    alias: bytes = b""
    #: What the flags have removed from its URL.
    removals: str = ""
    has_params_removed: bool = False
    depth: int = 0
    #: The key of the least depth at which this fingerprint was accepted.
    depth_key: bytes = b""
    #: For a hop: the key of its URL.
    url_key: bytes = b""
    #: Whether it is held already, and is getting its turn.
    is_released: bool = False
    #: For a hop: whether its chain has been at this URL before, and what depends on the chain.
    is_revisit: bool = False
    awaited: frozenset[bytes] = frozenset()

    def question(self) -> Question:
        keys = tuple(filter(None, (self.alias, self.depth_key, self.url_key)))
        return Question(keys, self.request, self.fingerprint, self.alias)


def judge(candidate: Candidate, known: Known) -> Decision:
    nearest = known.records.get(candidate.depth_key)
    is_repeat = known.is_seen and not (nearest and nearest.depth > candidate.depth)
    page = known.records.get(candidate.alias)
    if candidate.url_key:
        return _judge_hop(candidate, page, known.records.get(candidate.url_key), is_repeat)
    if is_repeat:
        return _REPEAT
    if page is None or page.depth > candidate.depth:
        return _accept(candidate, page)
    if page.state == ARRIVED:
        return Decision(Outcome.DUPLICATE, page=page)
    return _judge_other_spelling(candidate, page, known.held_at_depth)


def _judge_other_spelling(candidate: Candidate, page: PageState, held_at: int | None) -> Decision:
    if held_at is None and not candidate.is_released:
        limit = MAX_SPELLINGS_WITH_PARAMS if candidate.has_params_removed else MAX_SPELLINGS
        if page.spellings >= limit:
            full = page._replace(is_over_limit=True)
            changes = {} if page.is_over_limit else {candidate.alias: full}
            return Decision(Outcome.DUPLICATE, changes, page=full)
        page = page._replace(spellings=page.spellings + 1)
    if page.state == OPEN:
        return _accept(candidate, page)
    if held_at is not None and held_at <= candidate.depth and not candidate.is_released:
        return Decision(Outcome.DUPLICATE, page=page)
    hold = Hold(candidate.alias, candidate.fingerprint, candidate.request, candidate.depth)
    return Decision(Outcome.HELD, {candidate.alias: page}, hold, page)


def _judge_hop(
    candidate: Candidate, page: PageState | None, url: PageState | None, is_repeat: bool
) -> Decision:
    is_checkpoint = url is not None and url.state == OPEN and not candidate.is_revisit
    if is_checkpoint or not is_repeat:
        records = dict(_accept(candidate, page).records)
        if url is None:
            records[candidate.url_key] = PageState(state=UNDERWAY, is_page=False)
        return Decision(Outcome.NEW, records)
    # The URL may yet prove a checkpoint; and a page that has moved here arrives with this one.
    for key, record in ((candidate.url_key, url), (candidate.alias, page)):
        matters = key == candidate.url_key or candidate.awaited
        if record and record.state == UNDERWAY and matters and key not in candidate.awaited:
            return Decision(Outcome.HELD, hold=Hold(key, uuid4().bytes, candidate.request))
    return Decision(Outcome.DUPLICATE, page=page or url)


def _accept(candidate: Candidate, page: PageState | None) -> Decision:
    records = {}
    if candidate.depth_key:
        records[candidate.depth_key] = PageState(depth=candidate.depth, is_page=False)
    if candidate.alias and page is None:
        records[candidate.alias] = PageState(candidate.removals, UNDERWAY, candidate.depth, 1)
    elif page and (page.state == OPEN or page.depth > candidate.depth):
        records[candidate.alias] = page._replace(state=UNDERWAY, depth=candidate.depth)
    return Decision(Outcome.NEW, records)
