"""What each merging flag does to a canonical URL without a fragment."""

import re
from collections.abc import Iterable
from functools import lru_cache, partial
from urllib.parse import quote, unquote, unquote_plus

from .canonical import split_url
from .flags import Edit, Edited
from .patterns import NameMatcher, name_matcher

_TRACKING_PARAMS = """
    utm_* mtm_* hsa_* pk_campaign pk_kwd pk_keyword pk_source pk_medium pk_content pk_cid
    gclid gclsrc gbraid wbraid dclid gad_source gad_campaignid srsltid _ga _gl fbclid igshid
    msclkid twclid ttclid yclid ysclid li_fat_id epik irclickid mc_cid mc_eid mkt_tok _hsenc _hsmi
    __hstc __hssc __hsfp hsctatracking vero_id vero_conv oly_anon_id oly_enc_id s_kwcid ef_id
    _openstat _kx s_cid sc_cid itm_source itm_medium itm_campaign itm_content itm_term
    wt_mc wt_zmc wt.mc_id wt_mc_id wtrid cmpid mc_tc ml_subscriber
    ml_subscriber_hash rb_clickid wickedid _bhlid __s piwik_campaign piwik_kwd piwik_keyword
    matomo_campaign matomo_keyword ga_source ga_medium ga_term ga_content ga_campaign ga_place
    fb_action_ids fb_action_types fb_source fb_ref mibextid _branch_match_id
"""
_SESSION_PARAMS = """
    jsessionid phpsessid aspsessionid* asp.net_sessionid sessionid session_id sessid oscsid zenid
    cfid cftoken
"""
# Universal Transverse Mercator, which maps had before Urchin's tracking module.
_MAP_PARAMS = """
    utm_x* utm_y* utm_z utm_zone* utm_e utm_n utm_east* utm_north* utm_band utm_hemi* utm_coord*
    utm_grid utm_datum utm_lat* utm_lon* mtm_x mtm_y
    mtm_zone
"""
_looks_like_tracking = name_matcher(_TRACKING_PARAMS.split(), ignore_case=True)
_is_map_param = name_matcher(_MAP_PARAMS.split(), ignore_case=True)
is_session_param = name_matcher(_SESSION_PARAMS.split(), ignore_case=True)

_SESSION_IN_PATH = re.compile(
    r";(?i:jsessionid|phpsessid|sessionid)=[^/;]*"
    # ASP.NET without cookies: a segment of session, anonymous id and ticket, as in /(S(id)F(id))/.
    r"|/\((?:[A-Z]\([\w-]*+\))*?S\([\w-]++\)(?:[A-Z]\([\w-]*+\))*+\)(?=/)"
)
_INDEX_PAGE = re.compile(
    r"(?:index\.(?:[sx]?html?|php|aspx?|jsp|cfm)|default\.(?:html?|aspx?))", re.IGNORECASE
)
_WWW = re.compile(r"(https?://(?:[^/@]*@)?)www\.(?=[^/:])")
_ESCAPES = re.compile(r"((?:%[89A-F][0-9A-F])+)|%[0-9A-F]{2}|([A-Z]+)")
# "^/" could never match a whole URL, so it stands for the start of the path. Inline flags and
# opening groups may come before and between the two.
_OPENERS = r"(?:\(\?[a-zA-Z]+\)|\((?:\?[a-zA-Z-]*:|\?P<\w+>)?)*"
_AT_PATH = re.compile(rf"{_OPENERS}(?:\^|\\A){_OPENERS}\\?/")
_unescaped = lru_cache(maxsize=1024)(unquote_plus)


@lru_cache(maxsize=1024)
def is_tracking_param(name: str) -> bool:
    return bool(_looks_like_tracking(name)) and not _is_map_param(name)


def without_params(url: str, unwanted: NameMatcher) -> Edited:
    head, _, query = url.partition("?")
    if not query:
        return None
    kept: list[str] = []
    removed: list[str] = []
    for field in query.split("&"):
        (removed if unwanted(_unescaped(field.partition("=")[0])) else kept).append(field)
    if not removed:
        return None
    return f"{head}?{'&'.join(kept)}" if kept else head, "&".join(removed)


def strip_params(patterns: Iterable[str]) -> Edit:
    return partial(without_params, unwanted=name_matcher(patterns))


def keep_only_params(patterns: Iterable[str]) -> Edit:
    # Ignoring case keeps more, and so errs towards fetching twice.
    wanted = name_matcher(patterns, ignore_case=True)
    return partial(without_params, unwanted=lambda param: not wanted(param))


def strip_tracking_params(url: str) -> Edited:
    return without_params(url, is_tracking_param)


def strip_path_session(url: str) -> Edited:
    origin, path, query = split_url(url)
    if (";" not in path and "(" not in path) or not (found := _SESSION_IN_PATH.findall(path)):
        return None
    return origin + _SESSION_IN_PATH.sub("", path) + query, "".join(found)


def strip_session_ids(url: str) -> Edited:
    url, from_path = strip_path_session(url) or (url, "")
    url, from_query = without_params(url, is_session_param) or (url, "")
    return (url, from_path + from_query) if from_path or from_query else None


def strip_trailing_slash(url: str) -> Edited:
    head, question_mark, query = url.partition("?")
    # The root keeps its slash, and so does "/a//", which ends in an empty segment.
    if not head.endswith("/") or head.endswith("//") or head.count("/") == len("///"):
        return None
    return head[:-1] + question_mark + query, "/"


def strip_index_page(url: str) -> Edited:
    origin, path, query = split_url(url)
    folder, _, name = path.rpartition("/")
    return (f"{origin}{folder}/{query}", name) if _INDEX_PAGE.fullmatch(name) else None


def ignore_path_case(url: str) -> Edited:
    origin, path, query = split_url(url)
    lowered = _ESCAPES.sub(_lower, path)
    return (origin + lowered + query, path) if lowered != path else None


def _lower(match: re.Match[str]) -> str:
    if match[1]:
        text = unquote(match[1], errors="surrogateescape")
        return quote(text.lower(), errors="surrogateescape")
    return match[0].lower() if match[2] else match[0]


def ignore_www(url: str) -> Edited:
    match = _WWW.match(url)
    return (match[1] + url[match.end() :], "www.") if match else None


def ignore_scheme(url: str) -> Edited:
    return ("https" + url[len("http") :], "http") if url.startswith("http:") else None


def rewrite_key(pairs: Iterable[tuple[str, str]]) -> Edit:
    return partial(_rewrite_key, rules=[(re.compile(pattern), new) for pattern, new in pairs])


def _rewrite_key(url: str, rules: Iterable[tuple[re.Pattern[str], str]]) -> Edited:
    key = url
    for pattern, replacement in rules:
        start = max(key.find("/", len("https://")), 0) if _AT_PATH.match(pattern.pattern) else 0
        key = key[:start] + pattern.sub(replacement, key[start:])
    return (key, url) if key != url else None
