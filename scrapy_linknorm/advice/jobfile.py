"""What learning keeps in a job directory. The format is in docs/stored-state.md.

It holds facts and no conclusions: the next run weighs the pages again.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from typing import Any

from scrapy import Request, Spider

from ..dedupe.stores.job_directory import pickled, unpickled
from ..dedupe.stores.linefile import LineFile
from .reading import Snapshot
from .site import Site
from .sites import Sites
from .visit import End, Visit

_VISIT_FIELDS = ("parent", "depth", "flavor", "target", "extracted")


class JobFile:
    def __init__(self, job_dir: str) -> None:
        self._file = LineFile(job_dir, "learned")
        self.path = self._file.path
        self._visits: list[dict[str, Any]] = []
        self.requests: list[Request] = []

    def load(self, spider: Spider | None) -> None:
        if not self.path.exists():
            return
        with self._file.refusing_damage(), self._file.read() as (_, lines):
            for entry in map(json.loads, lines):
                if "request" in entry:
                    self.requests.append(unpickled(b64decode(entry["request"]), spider))
                else:
                    self._visits.append(entry | {"end": End(entry["end"])})

    def replay(self, sites: Sites) -> Iterator[tuple[Site, Visit]]:
        entries, self._visits = self._visits, []
        for entry in entries:
            if found := sites.begin_visit(entry["url"]):
                visit = found[1]
                for name in ("end", *_VISIT_FIELDS):
                    setattr(visit, name, entry[name])
                if body := entry["body"]:
                    packed = b64decode(body.pop("zlib"))
                    sites.keep(visit, Snapshot(visit.url, packed=packed, **body))
                yield found

    def save(self, sites: Sites, requests: Iterable[Request], spider: Spider | None) -> None:
        self._file.write(map(json.dumps, _entries(sites, requests, spider)))


def _entries(sites: Sites, requests: Iterable[Request], spider: Spider | None) -> Iterator[object]:
    for site in sites.by_name.values():
        for visit in site.visits.values():
            if visit.end is not End.PENDING and not visit.is_probe:
                yield _entry(visit)
    for request in requests:
        if data := pickled(request, spider):
            yield {"request": b64encode(data).decode()}


def _entry(visit: Visit) -> dict[str, Any]:
    page = visit.snapshot
    body = page and {
        name: getattr(page, name) for name in ("is_html", "encoding", "size", "digest")
    } | {"zlib": b64encode(page.packed).decode()}
    fields = {name: getattr(visit, name) for name in _VISIT_FIELDS}
    return {"url": visit.url, "end": visit.end.value, **fields, "body": body}
