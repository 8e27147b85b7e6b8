"""What learning keeps in a job directory. See docs/internals/stored-state.md.

It holds facts and no conclusions: the next run weighs the pages again.
"""

import json
from base64 import b64decode, b64encode
from typing import Any

from scrapy import Request, Spider

from ...core.state.jobdir import JobDir
from ...core.state.store import unpickled
from ..pages.fetch import End, Fetch
from ..pages.reading import Snapshot
from .sites import Sites

_FIELDS = ("url", "parent", "depth", "callback", "variant", "is_plain", "target", "item_digest")
_FINISHED = {"finished": True}
_FIELDS_OF_A_BODY = ("is_html", "encoding", "size", "digest", "time")


class JobFile:
    """Reads and writes the fetches that learning has seen."""

    def __init__(self, job: JobDir, spider: Spider | None) -> None:
        self._file = job.file("learned")
        self.fetches: list[tuple[Fetch, End]] = []
        #: Release 0.2 kept the skipped requests here.
        self.requests: list[Request] = []
        self.has_finished = False
        if job.is_void or not self._file.path.exists():
            return
        with self._file.refusing_damage(), self._file.read() as (_, lines):
            for entry in map(json.loads, lines):
                self.has_finished = entry == _FINISHED
                if "request" in entry:
                    self.requests.append(unpickled(b64decode(entry["request"]), spider))
                # Its pages lack what the spider took from them, and so prove nothing.
                elif "yields" in entry:
                    self.fetches.append((_fetch(entry), End(entry["end"])))

    def save(self, sites: Sites | None) -> None:
        """A finished crawl passes None, since its pages and URLs may hold secrets."""
        if sites is None:
            self._file.write([json.dumps(_FINISHED)])
            return
        fetches = (fetch for site in sites.by_name.values() for fetch in site.fetches.values())
        answered = (f for f in fetches if f.end is not End.PENDING and not f.is_probe)
        self._file.write(json.dumps(_entry(fetch)) for fetch in answered)

    def remove(self) -> None:
        self._file.path.unlink(missing_ok=True)


def _entry(fetch: Fetch) -> dict[str, Any]:
    entry = {name: getattr(fetch, name) for name in _FIELDS}
    entry |= {
        "end": fetch.end.value,
        "yields": b64encode(fetch.packed_yields).decode(),
        "body": None,
    }
    if page := fetch.snapshot:
        entry["body"] = {name: getattr(page, name) for name in _FIELDS_OF_A_BODY}
        entry["body"]["zlib"] = b64encode(page.packed).decode()
    return entry


def _fetch(entry: dict[str, Any]) -> Fetch:
    fetch = Fetch(**{name: entry[name] for name in _FIELDS})
    fetch.packed_yields = b64decode(entry["yields"])
    if body := entry["body"]:
        fetch.snapshot = Snapshot(fetch.url, packed=b64decode(body.pop("zlib")), **body)
    return fetch
