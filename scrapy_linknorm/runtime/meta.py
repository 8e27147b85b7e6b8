"""What the meta of a request tells the plugin.

The keys below are stored in disk queues and in Redis, so their values are plain JSON types.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any

from scrapy import Request

#: The URL of each relative link that the request carries.
CARRIED = "linknorm_carried"
#: Says that some of what it carries is from a page whose base is not known, as [flag, host].
NO_BASE = "linknorm_no_base"
#: On a request that holds another site's URL: its own site, of which the crawl has had a page.
ORDINARY_SITE = "linknorm_ordinary_site"
#: What the plugin changed in the items that the request carries, as [field, old, new, kind].
CHANGED = "linknorm_changed"
#: The records that depend on how this request ends, as [key in hex, number of hops before].
AWAITED = "linknorm_awaited"
#: For the link log: the source and the href of a request that is held.
LINK = "linknorm_link"
#: Says that dont_filter is ours and not the spider's, and ends when the download begins.
FILTERED = "linknorm_filtered"
#: The URL of a redirect as the site wants it escaped.
SEND_AS = "linknorm_send_as"
#: Names the page that is kept while this request fetches it again.
RELOAD_OF = "linknorm_reload_of"
#: Where anything watches the spider: the URL of the page that the request came from.
PARENT = "linknorm_parent"
#: Says that a callback has yielded the request, or AS_A_START. It ends when the download begins.
SKIPPABLE = "linknorm_skippable"
AS_A_START = "start"
#: The number of the visit, while the request is being downloaded.
VISIT = "linknorm_visit"
#: For HistoryPolicy: which copy in the cache is the right one, and whether it is to be replayed.
REPLAY = "linknorm_replay"
#: Says that learning has sent the request to the back of the queue.
LEARNED = "linknorm_learned"
#: For the advice: a digest of the headers and cookies that the spider gave the request.
MANNER = "linknorm_manner"
#: For pruning: the features of the pages that first linked here, in turn.
LINEAGE = "linknorm_lineage"
#: For the history: the request's key and URL, its parent's key, and digests of what it sends.
HISTORY = "linknorm_history"
#: Set by the spider: for how many seconds the history holds this request's page.
RECRAWL_AFTER = "linknorm_recrawl_after"
#: The spider's own priority, while the request has another one in the queue.
PRIORITY = "linknorm_priority"
#: Marks a probe of the advice, with the callback and the variant of the request that it repeats.
PROBE = "linknorm_probe"
#: For the link log: travels with a request as far as the scheduler, so that copies keep it.
TICKET = "_linknorm_ticket"
#: How many of Scrapy's redirect_urls came with copied meta.
_INHERITED = "linknorm_inherited_redirects"
#: The redirects that the spider followed itself, as [URL, status].
_BY_HAND = "linknorm_hops"

_OF_ONE_REQUEST = frozenset(
    {
        CARRIED,
        NO_BASE,
        ORDINARY_SITE,
        CHANGED,
        AWAITED,
        LINK,
        FILTERED,
        SEND_AS,
        RELOAD_OF,
        PARENT,
        SKIPPABLE,
        LEARNED,
        MANNER,
        HISTORY,
        LINEAGE,
        REPLAY,
        VISIT,
        _INHERITED,
        _BY_HAND,
    }
)
_OURS = _OF_ONE_REQUEST | {"linknorm", RECRAWL_AFTER, PRIORITY, PROBE, TICKET}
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
#: Any other key is the spider's.
COMPONENT_KEYS = _OURS.union(_OF_SCRAPY.split(), _OF_DOWNLOAD_HANDLERS.split())
_PERMANENT = (301, 308)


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
    return request.replace(dont_filter=True, meta=request.meta | {FILTERED: True})


def leave_the_queue(request: Request) -> None:
    """Undo what was changed on *request* only for the scheduler's sake."""
    if request.meta.pop(FILTERED, False):
        request.dont_filter = False
    request.priority = request.meta.pop(PRIORITY, request.priority)


def disown(meta: dict[str, Any]) -> None:
    """Spiders copy ``response.meta``, but what it says of one request is not true of the next."""
    for key in _OF_ONE_REQUEST.intersection(meta):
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
