"""The verdict on a page. Each needs evidence, and doubt only costs a fetch."""

from typing import NamedTuple

from .result import Result, difference, lost_fields

NEW, CHANGED, UNCHANGED, FAILED, GONE = "new", "changed", "unchanged", "failed", "gone"
NOT_THERE = (404, 410)
#: The reasons for doubt. Histories store these.
BARE = "its item has nothing but its URL"
LACKING = "its item lacks a field, and other pages give the same item"
ALIKE = "pages that differed now give this one item"
STRIPPED = "its item has lost most of its fields, or one that most pages have lost"
EMPTIED = "all or most of the items or pages that were found through it are missing"


class Evidence(NamedTuple):
    """All that a page is judged by."""

    #: What the page gave now, and when it was last reported. None if it is not known to be there.
    now: Result = Result()
    before: Result | None = None
    status: int = 200
    #: Whether the download, the callback or a pipeline raised an error.
    has_error: bool = False
    #: Whether the site has answered or confirmed this body, and the callback has run to its end.
    is_read: bool = True
    #: Whether each item has passed the pipelines with all its files.
    has_arrived: bool = True
    #: Why the last fetch was doubtful, if it gave the same as this one.
    same_doubt: str = ""
    #: The rest is known only when the run is over. Twins give the same item, or redirect here.
    lacks_a_field: bool = False
    has_twins: bool = False
    twins_have_differed: bool = False
    shares_a_loss: bool = False


class Verdict(NamedTuple):
    """What to make of a page."""

    #: What to report, if anything.
    news: str = ""
    #: It also takes the run's feeds, which history/feeds.py judges.
    is_stored: bool = False
    doubt: str = ""


def verdict(page: Evidence) -> Verdict:
    if page.status in NOT_THERE and page.before:
        return Verdict(GONE)
    if page.status >= 400 or page.has_error:
        return Verdict(FAILED)
    if not page.is_read or page.status == 304:
        return Verdict()
    doubt = _doubt(page)
    if doubt and not page.same_doubt:
        return Verdict(doubt=doubt)
    news = NEW if page.before is None else CHANGED if _has_changed(page) else UNCHANGED
    # One block page among sound ones shows only in this, so such a page is fetched once more.
    has_lost_a_field = bool(lost_fields(page.before, page.now))
    is_stored = page.has_arrived and page.status < 300 and not (doubt or has_lost_a_field)
    return Verdict(news, is_stored, doubt)


def _has_changed(page: Evidence) -> bool:
    return page.before is not None and difference(page.before, page.now) is not None


def _doubt(page: Evidence) -> str:
    if page.now.is_bare:
        return BARE
    if page.before and page.before.items and not page.now.items:
        return EMPTIED
    if page.now.items != 1:
        return ""
    # After days of one block page, no page may be left that has the field.
    if page.has_twins and (page.lacks_a_field or page.now.is_hollow or page.same_doubt == LACKING):
        return LACKING
    if page.twins_have_differed:
        return ALIKE
    if not (page.before and _has_changed(page)):
        return ""
    has_become_hollow = page.now.is_hollow and not page.before.is_hollow
    return STRIPPED if has_become_hollow or page.shares_a_loss else ""
