"""The settings of each contender."""

from pathlib import Path
from typing import Any

import tldextract

QUIET = {"LOG_LEVEL": "ERROR", "TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
_PLUGIN = {"ADDONS": {"scrapy_linknorm.Addon": 600}}
_FLAGS = {"*": {"strip_trailing_slash": True, "strip_tracking_params": True}}
SETUPS: dict[str, dict[str, Any]] = {
    "plugin": _PLUGIN,
    "plugin with flags": _PLUGIN | {"LINKNORM_DOMAINS": _FLAGS},
    "plugin on disk": _PLUGIN | {"LINKNORM_SEEN_STORE": "disk"},
    "plugin on disk with flags": _PLUGIN
    | {"LINKNORM_SEEN_STORE": "disk", "LINKNORM_DOMAINS": _FLAGS},
    "plain Scrapy": {},
    "duplicate-url-discarder": {
        "ADDONS": {"duplicate_url_discarder.Addon": 600},
        "DUD_LOAD_RULE_PATHS": [Path(__file__).with_name("discarder_rules.json")],
    },
}

# duplicate-url-discarder would download the public suffix list; this uses the bundled copy.
tldextract.tldextract.TLD_EXTRACTOR = tldextract.TLDExtract(cache_dir=None, suffix_list_urls=())
