"""Storing the answers that the first crawl gets, and giving them to the second in their order."""

import copy
import json
import pickle
import re
from collections import defaultdict
from dataclasses import astuple, dataclass
from hashlib import sha1
from pathlib import Path
from typing import Any

from scrapy import Request
from scrapy.http import Response

from ...core.urls.domains import Domains
from ...core.urls.keys import exact_key

SAFE_METHODS = ("GET", "HEAD")
# These depend on the order of the crawl, or on chance.
_UNSTEADY_HEADERS = (b"Referer", b"User-Agent")
_WORD = re.compile(r"\w+")


@dataclass
class Asked:
    """A request, as far as it is needed to know it again."""

    method: str
    #: The key of its URL.
    key: str
    body: str
    headers: str
    depth: int
    #: Its place among the requests of the first crawl.
    number: int | None = None
    is_used: bool = False

    @property
    def page(self) -> str:
        if self.method == "GET" and not self.body:
            return self.key
        return f"{self.key} ({self.method} {sha1(self.body.encode()).hexdigest()[:8]})"

    @property
    def words(self) -> set[str]:
        return set(_WORD.findall(f"{self.key} {self.body}"))

    @property
    def endpoint(self) -> tuple[str, str]:
        """What two requests have in common that may differ by a nonce alone."""
        return self.method, re.sub(r"/(?=[^/]*\d)\w{8,}", "/*", self.key.partition("?")[0])


def describe(request: Request, domains: Domains) -> Asked:
    headers = sorted(pair for pair in request.headers.items() if pair[0] not in _UNSTEADY_HEADERS)
    return Asked(
        request.method,
        exact_key(request.url, domains.for_url(request.url)),
        request.body.decode("latin-1"),
        sha1(repr(headers).encode()).hexdigest(),
        request.meta.get("depth", 0),
    )


class Answers:
    """The stored answers, in files that both crawls can reach."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index = folder / "index"
        folder.mkdir(exist_ok=True)
        self._index.touch()
        self._by_page: dict[str, list[Asked]] = defaultdict(list)
        self._by_endpoint: dict[tuple[str, str], list[Asked]] = defaultdict(list)
        stored = [Asked(*json.loads(line)) for line in self._index.read_text().splitlines()]
        for asked in sorted(stored, key=lambda asked: asked.number or 0):
            self._by_page[asked.page].append(asked)
            if asked.method not in SAFE_METHODS:
                self._by_endpoint[asked.endpoint].append(asked)

    def store(self, asked: Asked, answer: Response | Exception, added_meta: dict[str, Any]) -> None:
        if isinstance(answer, Response):
            answer = copy.copy(answer)
            answer.request = answer.certificate = None
        data = _pickled((answer, added_meta))
        if data is None and isinstance(answer, Exception):
            data = _pickled((OSError(f"{type(answer).__name__}: {answer}"), {}))
        if data is None and asked.method not in SAFE_METHODS:
            data = _pickled((answer, {})) or _pickled((OSError("no answer was stored"), {}))
        # What is left, such as a request for a live browser page, has to go to the site again.
        if data is not None:
            (self._folder / str(asked.number)).write_bytes(data)
            with self._index.open("a") as index:
                index.write(json.dumps(astuple(asked)) + "\n")

    def load(self, asked: Asked) -> tuple[Response | Exception, dict[str, Any]]:
        asked.is_used = True
        answer, added_meta = pickle.loads((self._folder / str(asked.number)).read_bytes())
        return answer, added_meta

    def twin_of(self, asked: Asked) -> Asked | None:
        """Return the first crawl's request whose answer *asked* is to get, if there is one."""
        twins = self._by_page.get(asked.page) or self._most_alike(asked)
        unused = [twin for twin in twins if not twin.is_used]
        if unused:
            # Several sessions or languages may ask for one page at the same time.
            return next((twin for twin in unused if twin.headers == asked.headers), unused[0])
        return twins[-1] if twins and asked.method not in SAFE_METHODS else None

    def _most_alike(self, asked: Asked) -> list[Asked]:
        """A login must not be sent twice, although its nonce is new."""
        unused = [other for other in self._by_endpoint[asked.endpoint] if not other.is_used]
        return sorted(unused, key=lambda other: len(other.words ^ asked.words))[:1]


def _pickled(value: object) -> bytes | None:
    try:
        data = pickle.dumps(value)
        pickle.loads(data)
    except Exception:  # Handlers may attach objects of any kind.
        return None
    return data
