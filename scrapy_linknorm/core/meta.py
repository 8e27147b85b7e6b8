"""What the meta of a request tells the plugin.

The plugin's keys are stored in disk queues and in Redis, so their values are plain JSON types.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any

from scrapy import Request

_NOTES: set[str] = set()


def note_key(name: str) -> str:
    """Return the key for a note on one request, which a copy of its meta does not pass on."""
    _NOTES.add(f"linknorm_{name}")
    return f"linknorm_{name}"


#: The URL of each relative link that the request carries.
CARRIED = note_key("carried")
#: Says that some of what it carries is from a page whose base is not known, as [flag, host].
NO_BASE = note_key("no_base")
#: On a request that holds another site's URL: its own site, of which the crawl has had a page.
ORDINARY_SITE = note_key("ordinary_site")
#: What the plugin changed in the items that the request carries, as [field, old, new, kind].
CHANGED = note_key("changed")
#: The records that depend on how this request ends, as [key in hex, number of hops before].
AWAITED = note_key("awaited")
#: For listeners: the source and the href of a request that is held.
LINK = note_key("link")
#: Says that dont_filter is ours and not the spider's, and ends when the download begins.
FILTERED = note_key("filtered")
#: The spider's own priority, while the request has another one in the queue.
PRIORITY = "linknorm_priority"
#: The URL of a redirect as the site wants it escaped.
SEND_AS = note_key("send_as")
#: Names the page that is kept while this request fetches it again.
RELOAD_OF = note_key("reload_of")
#: How many of Scrapy's redirect_urls came with copied meta.
_INHERITED = note_key("inherited_redirects")
#: The redirects that the spider followed itself, as [URL, status].
_BY_HAND = note_key("hops")

# By their exact names, since a spider may well call a key of its own "download_url".
_OF_SCRAPY = """
    _auth_proxy _callback _depth _dont_cache _scheme_proxy allow_offsite
    autothrottle_dont_adjust_delay bindaddress cache_timestamp cached_response cookiejar depth
    depth_reset dont_cache dont_merge_cookies dont_obey_robotstxt dont_redirect dont_retry
    download_fail_on_dataloss download_latency download_maxsize download_slot download_timeout
    download_warnsize handle_httpstatus_all handle_httpstatus_list is_start_request link_text
    max_retry_times priority_adjust proxy redirect_reasons redirect_times redirect_ttl
    redirect_urls referrer_policy retry_times rule verbatim_url"""
_OF_DOWNLOAD_HANDLERS = """
    playwright playwright_context playwright_context_kwargs playwright_include_page
    playwright_page playwright_page_event_handlers playwright_page_goto_kwargs
    playwright_page_init_callback playwright_page_methods playwright_security_details
    playwright_suggested_filename splash _splash_processed _pre_mw_headers zyte_api
    zyte_api_automap zyte_api_default_params zyte_api_provider zyte_api_retry_policy
    zyte_api_session_cookie_mode zyte_api_session_enabled zyte_api_session_location
    zyte_api_session_params zyte_api_session_pool _zyte_api_cookie_session_id
    _zyte_api_session_assigned zyte_smartproxy_auth_retry_times dont_proxy"""
_OF_COMPONENTS = frozenset([*_OF_SCRAPY.split(), *_OF_DOWNLOAD_HANDLERS.split(), "linknorm"])
_PERMANENT = (301, 308)


def is_of_a_component(key: object) -> bool:
    """Whether a meta key belongs to Scrapy, a download handler or the plugin."""
    return key in _OF_COMPONENTS or str(key).startswith(("linknorm_", "_linknorm_"))


class Exemption(Enum):
    """How far the spider has asked for a request to be left alone."""

    #: The request, its response and that response's items stay as in plain Scrapy.
    OPTED_OUT = auto()
    #: Junk is still dropped, but the URL is neither escaped, edited nor merged.
    VERBATIM = auto()


def exemption(meta: dict[str, Any] | None) -> Exemption | None:
    if not meta:
        return None
    if not meta.get("linknorm", True):
        return Exemption.OPTED_OUT
    return Exemption.VERBATIM if meta.get("verbatim_url") else None


def is_opted_out(meta: dict[str, Any] | None) -> bool:
    return exemption(meta) is Exemption.OPTED_OUT


def was_scheduled(meta: dict[str, Any]) -> bool:
    """Whether a request came from the spider's output, unlike an inline download."""
    return "depth" in meta or "is_start_request" in meta


def past_the_dupefilter(request: Request) -> Request:
    """Return a copy of a request that the dupefilter has seen. Its redirects are filtered."""
    note = {} if request.dont_filter else {FILTERED: True}
    return request.replace(dont_filter=True, meta=request.meta | note)


def leave_the_queue(request: Request) -> None:
    """Undo what was changed on *request* only for the scheduler's sake."""
    if request.meta.pop(FILTERED, False):
        request.dont_filter = False
    request.priority = request.meta.pop(PRIORITY, request.priority)


def disown(meta: dict[str, Any]) -> None:
    """Spiders copy ``response.meta``, but what it says of one request is not true of the next."""
    for key in _NOTES.intersection(meta):
        del meta[key]
    if urls := meta.get("redirect_urls"):
        meta[_INHERITED] = len(urls)


def make_hop(meta: dict[str, Any], earlier: dict[str, Any], url: str, status: int) -> None:
    """Note that the spider is following the redirect that *url* answered with."""
    hops = zip(own_chain(earlier), _reasons(earlier), strict=True)
    meta[_BY_HAND] = [*map(list, hops), [url, status]]
    if AWAITED in earlier:
        meta[AWAITED] = earlier[AWAITED]


def own_chain(meta: Mapping[str, Any]) -> Sequence[str]:
    """Return the URLs that redirected to this request, which is empty unless it is a hop."""
    if "redirect_urls" not in meta and _BY_HAND not in meta:
        return ()
    by_scrapy = (meta.get("redirect_urls") or ())[meta.get(_INHERITED, 0) :]
    return [*(url for url, _ in meta.get(_BY_HAND, ())), *by_scrapy]


def permanence(meta: dict[str, Any]) -> list[bool]:
    """Say of each redirect of :func:`own_chain` whether the site called it permanent."""
    return [reason in _PERMANENT for reason in _reasons(meta)]


def _reasons(meta: dict[str, Any]) -> list[object]:
    by_hand = [status for _, status in meta.get(_BY_HAND, ())]
    count = len(own_chain(meta)) - len(by_hand)
    known = [None] * count + list(meta.get("redirect_reasons") or ())
    return by_hand + known[len(known) - count :]
