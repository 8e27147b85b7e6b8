"""Telling the callbacks of item pages from those of lists, whose pages are never held."""

import logging
from collections import Counter

from ..core.report.reporter import Reporter
from ..core.urls.masking import quoted
from .migration import is_of_version_1
from .record import PageRecord
from .session import Session

#: A list may have just one row today, so it takes this many pages with one item each.
PAGES_TO_TRUST = 10
_LISTS, _TRUSTED, _REFUTED = "list", "trusted", "refuted"


class Callbacks:
    """Knows which callbacks take one item from a page, and which take several."""

    def __init__(self, session: Session, reporter: Reporter) -> None:
        self._session, self._reporter = session, reporter
        self._lists = set(session.recall(_LISTS))
        self._confirmed: set[str] = set()
        self._trusted = set(session.recall(_TRUSTED))
        # For a callback, the last run that has found its copies wrong.
        self._refuted: dict[str, int] = session.recall(_REFUTED)

    def gave_several_items(self, callback: str, url: str) -> None:
        if callback not in self._confirmed:
            self._confirmed.add(callback)
            self._lists.add(callback)
            self._session.remember(_LISTS, callback, True)
            message = (
                "The callback %s has taken several items from %s, so the history takes all its "
                "pages for lists, and holds none of them"
            )
            self._reporter.log(logging.INFO, message, quoted(callback), quoted(url))

    def gave_one_item(self, pages: Counter[str]) -> None:
        """Take in from how many pages of the history each callback has."""
        for callback in (callback for callback, count in pages.items() if count >= PAGES_TO_TRUST):
            self._trusted.add(callback)
            self._session.remember(_TRUSTED, callback, True)

    def has_wrong_copies(self, callback: str) -> None:
        """A later run must not replay those that this run does not get to."""
        self._refuted[callback] = self._session.run
        self._session.remember(_REFUTED, callback, self._session.run)

    def is_refuted(self, record: PageRecord) -> bool:
        return 0 < record.last.read < self._refuted.get(record.asked.callback, 0)

    def is_a_list(self, record: PageRecord) -> bool:
        is_read = bool(record.last.read) and not record.is_alias
        takes_rows = record.asked.callback in self._lists or record.is_in_a_chain
        return is_read and (not record.is_item_page or takes_rows)

    def why_not_held(self, record: PageRecord) -> str:
        """Say what keeps a page with items from being held, however fresh it is."""
        callback = quoted(record.asked.callback)
        if record.result.items != 1 or record.asked.callback in self._lists:
            return f"the callback {callback} takes several items from one page"
        if record.is_in_a_chain:
            return "each page is reached only through the one before, as in a list"
        if record.doubt:
            return "the pages are doubtful"
        if not record.stored_at:
            return "items were dropped or lack a file, or pages gave two results in one run"
        if record.asked.callback not in self._trusted and not is_of_version_1(record.result):
            return f"the callback {callback} has fewer than {PAGES_TO_TRUST} item pages"
        return ""
