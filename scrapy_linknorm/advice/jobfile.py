"""What learning keeps in a job directory. The format is in docs/stored-state.md.

It holds facts and no conclusions: the next run weighs the pages again.
"""

import json
import pickle
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from scrapy import Request, Spider

from ..dedupe.jobfiles import pickled, unpickled
from ..files import replacing
from ..settings import LEARNING_FILE
from .reading import Snapshot
from .site import Site
from .sites import Sites
from .visit import End, Visit

_HEADER = "scrapy-linknorm learned 1\n"
_VISIT_FIELDS = ("parent", "depth", "flavor", "target", "extracted")


class JobFile:
    def __init__(self, job_dir: str) -> None:
        self.path = Path(job_dir, LEARNING_FILE)
        self._visits: list[dict[str, Any]] = []
        self.requests: list[Request] = []

    def load(self, spider: Spider | None) -> None:
        if not self.path.exists():
            return
        try:
            with self.path.open(encoding="ascii") as file:
                if file.readline() != _HEADER:
                    raise ValueError("its first line is unknown")
                for entry in map(json.loads, file):
                    if "request" in entry:
                        self.requests.append(unpickled(b64decode(entry["request"]), spider))
                    else:
                        self._visits.append(entry | {"end": End(entry["end"])})
        except (ValueError, KeyError, TypeError, EOFError, pickle.UnpicklingError) as error:
            raise ValueError(
                f"{self.path} is damaged or from a later release ({error}). To go on without the "
                "requests that it holds, delete it."
            ) from None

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
        with replacing(self.path) as file:
            file.write(_HEADER)
            for site in sites.by_name.values():
                for visit in site.visits.values():
                    if visit.end is not End.PENDING and not visit.is_probe:
                        file.write(json.dumps(_entry(visit)) + "\n")
            for request in requests:
                if data := pickled(request, spider):
                    file.write(json.dumps({"request": b64encode(data).decode()}) + "\n")


def _entry(visit: Visit) -> dict[str, Any]:
    page = visit.snapshot
    body = page and {
        name: getattr(page, name) for name in ("is_html", "encoding", "size", "digest")
    } | {"zlib": b64encode(page.packed).decode()}
    fields = {name: getattr(visit, name) for name in _VISIT_FIELDS}
    return {"url": visit.url, "end": visit.end.value, **fields, "body": body}
