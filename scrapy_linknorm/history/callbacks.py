"""Telling the callbacks of item pages from those of lists, whose pages are never held."""

import logging
from collections import Counter

from ..report.reporter import Reporter
from ..urls.masking import quoted
from .record import Record
from .session import Session

#: A list may have just one row today, so it takes this many pages with one item each.
PAGES_TO_TRUST = 10
_LISTS, _TRUSTED = "list", "trusted"


class Callbacks:
    def __init__(self, session: Session, reporter: Reporter) -> None:
        self._session, self._reporter = session, reporter
        self._lists = set(session.recall(_LISTS))
        self._trusted = set(session.recall(_TRUSTED))

    def gave_several_items(self, callback: str, url: str) -> None:
        self._lists.add(callback)
        if self._reporter.is_new("list callback", callback):
            self._reporter.log(
                logging.INFO,
                "The callback %s has taken several items from %s, so the history takes all its "
                "pages for lists, and holds none of them",
                quoted(callback),
                quoted(url),
            )
            self._session.remember(_LISTS, callback, True)

    def gave_one_item(self, pages: Counter[str]) -> None:
        """Take in from how many pages of the history each callback has."""
        for callback in (callback for callback, count in pages.items() if count >= PAGES_TO_TRUST):
            self._trusted.add(callback)
            self._session.remember(_TRUSTED, callback, True)

    def is_a_list(self, record: Record) -> bool:
        is_read = bool(record.read_run) and not record.is_alias
        return is_read and (not record.is_item_page or record.callback in self._lists)

    def why_not_held(self, record: Record) -> str:
        """Say what keeps a page with items from being held, however fresh it is."""
        if record.items != 1 or record.callback in self._lists:
            return f"the callback {quoted(record.callback)} takes several items from one page"
        if record.doubt:
            return "the pages are doubtful"
        if not record.stored_at:
            return "items were dropped or lack a file, or pages gave two results in one run"
        # What release 0.3 has held stays held.
        if record.callback not in self._trusted and not record.is_from_release_0_3:
            return (
                f"the callback {quoted(record.callback)} has fewer than {PAGES_TO_TRUST} item pages"
            )
        return ""
