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

from ...urls.domains import Domains
from ...urls.keys import exact_key

SAFE_METHODS = ("GET", "HEAD")
# These depend on the order of the crawl, or on chance.
_UNSTEADY_HEADERS = (b"Referer", b"User-Agent")
_BETWEEN_PARTS_OF_A_URL = re.compile("[/?&]")
_BETWEEN_PARTS_OF_A_BODY = re.compile(r"""(?:[&,;\s"'<>{}\[\]]|(?<!\d):(?!//)|:(?![\d/]))+""")
_NAME_OF_A_NONCE = re.compile(
    r"\A(?:_|_?ts|cb|_dc)\Z|nonce|csrf|xsrf|timestamp|\Arand|\Arnd|cachebust", re.IGNORECASE
)
_LONG_TOKEN = re.compile(r"(?=.*\d).{8,}|[a-zA-Z]{16,}")
_URL = re.compile("https?(?::|%3A)")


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
    def parts(self) -> list[str]:
        return _BETWEEN_PARTS_OF_A_URL.split(self.key) + _BETWEEN_PARTS_OF_A_BODY.split(self.body)

    @property
    def endpoint(self) -> tuple[str, str]:
        """What requests have in common that may differ by a nonce alone."""
        path = self.key.partition("?")[0]
        return self.method, path if self.method in SAFE_METHODS else _masked_tokens(path)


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
            if asked.method not in SAFE_METHODS or _names_a_nonce(asked):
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
        twins = self._by_page.get(asked.page) or self._differing_by_a_nonce(asked)
        unused = [twin for twin in twins if not twin.is_used]
        if unused:
            # Several sessions or languages may ask for one page at the same time.
            return next((twin for twin in unused if twin.headers == asked.headers), unused[0])
        return twins[-1] if twins and asked.method not in SAFE_METHODS else None

    def _differing_by_a_nonce(self, asked: Asked) -> list[Asked]:
        near = []
        for other in self._by_endpoint.get(asked.endpoint, []):
            differences = _differences(other.parts, asked.parts)
            # A link in a payload is no nonce, and may be the plugin's doing.
            if differences and not any(_URL.search(new) for _, _, new in differences):
                near.append((other, differences))
        is_safe = asked.method in SAFE_METHODS
        sure = [entry for entry in near if all(_is_nonce(*d, is_safe) for d in entry[1])]
        fewest = min((len(differences) for _, differences in sure or near), default=0)
        nearest = [other for other, differences in sure or near if len(differences) == fewest]
        # Such as a login, which must not be sent twice however its nonce looks.
        is_the_only_one = len(nearest) == 1 and not nearest[0].is_used and not is_safe
        return nearest if sure or is_the_only_one else []


def _is_nonce(name: str, old: str, new: str, by_name_alone: bool) -> bool:
    if _NAME_OF_A_NONCE.search(name):
        return True
    return not by_name_alone and bool(_LONG_TOKEN.fullmatch(old) and _LONG_TOKEN.fullmatch(new))


def _differences(old: list[str], new: list[str]) -> list[tuple[str, str, str]] | None:
    """Return the name and both values of each part that differs, or None if the shapes do."""
    if len(old) != len(new):
        return None
    found = []
    for previous, before, after in zip(["", *old], old, new, strict=False):
        if before == after:
            continue
        name, equals, _ = before.partition("=")
        start = len(name) + 1 if equals and after.startswith(f"{name}=") else 0
        found.append((name if start else previous, before[start:], after[start:]))
    return found


def _names_a_nonce(asked: Asked) -> bool:
    return any(_NAME_OF_A_NONCE.search(part.partition("=")[0]) for part in asked.parts)


def _masked_tokens(url: str) -> str:
    segments = url.split("/")
    masked = ("*" if _LONG_TOKEN.fullmatch(segment) else segment for segment in segments[3:])
    return "/".join([*segments[:3], *masked])


def _pickled(value: object) -> bytes | None:
    try:
        data = pickle.dumps(value)
        pickle.loads(data)
    except Exception:  # Handlers may attach objects of any kind.
        return None
    return data
