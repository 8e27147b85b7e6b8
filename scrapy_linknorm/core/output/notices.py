"""What the log says of a value in a link field that stays as it is."""

import logging

from ..pages.base import JSON_BASE_URL, PAGE_URL_PARAM
from ..pages.page import MissingBase
from ..report.reporter import Reporter
from ..urls.lookalikes import Lookalike

_REMEDIES = {
    Lookalike.SEVERAL: "Yield a list to have each resolved",
    Lookalike.SRCSET: "Yield its URLs without their sizes to have them resolved",
    Lookalike.PLACEHOLDER: "Fill it in, or render the page, to get the link",
}
_HOW_TO_STATE_A_BASE = {
    JSON_BASE_URL: (
        "It is from JSON, which does not say what its links are relative to. To have them "
        'resolved, set LINKNORM_DOMAINS = {%s: {"json_base_url": "https://..."}} to the URL '
        'of the page that shows this data, or to "" for the URL of the JSON itself. Relative '
        "requests get that base too, so join a link to the API's next page to response.url."
    ),
    PAGE_URL_PARAM: (
        "Its request holds a URL of another site, as those to a proxy service do, so the page's "
        "address is not known. To have its links resolved, set LINKNORM_DOMAINS = {%s: "
        '{"page_url_param": "url"}} to the parameter with that address, or to "" if the host is '
        "no such service."
    ),
}


class Notices:
    """Has one method for each reason why a value stays."""

    def __init__(self, reporter: Reporter) -> None:
        self._notice = reporter.notice

    def no_link(self, field: str, value: str) -> None:
        message = (
            "Item field %s holds %s, which is no link and stays as it is. Later such values of "
            "this field are only counted."
        )
        self._notice("item_values_kept", field, message, field, value, level=logging.INFO)

    def lookalike(self, field: str, value: str, kind: Lookalike) -> None:
        message = (
            f"Item field %s holds %s, which seems to be {kind.value}, and stays as it is. "
            f"{_REMEDIES[kind]}. Later such values of this field are only counted."
        )
        self._notice("item_values_kept", field, message, field, value)

    def unknown_page(self, field: str, value: str) -> None:
        message = (
            "Item field %s keeps the relative link %s: the callback has had data from several "
            "pages, and the link's own is not known for sure. Call urljoin() of the response that "
            "you scrape it from."
        )
        self._notice("item_links_unresolved", field, message, field, value)

    def unknown_base(self, field: str, value: str, base: MissingBase) -> None:
        message = (
            f"Item field %s keeps the relative link %s. {_HOW_TO_STATE_A_BASE[base.flag]} Later "
            "links from this host are only counted."
        )
        self._notice("item_links_unresolved", base.host, message, field, value, base.host or "*")
