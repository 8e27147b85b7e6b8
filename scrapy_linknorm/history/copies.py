"""What HistoryPolicy and the history both know about copies in the HTTP cache."""

from scrapy import Request

from ..core.meta import note_key

#: For HistoryPolicy: which copy in the cache is the right one, and whether it is to be replayed.
REPLAY = note_key("replay")
#: For the spider, on a replayed page: when the site last sent or confirmed it, as by time.time().
DOWNLOADED_AT = note_key("downloaded_at")
#: The name under which pages wait for their checks.
CHECKS = "replay"
VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


def remove_validators(request: Request) -> None:
    """A 304 for any other URL, or without the copy at hand, would lose the page."""
    for name in request.meta.get(REPLAY, {}).get("validators", ()):
        request.headers.pop(name, None)
