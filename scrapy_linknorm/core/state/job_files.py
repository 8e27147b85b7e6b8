"""The records and held requests of a job directory. See docs/internals/stored-state.md."""

import logging
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from scrapy.crawler import Crawler

from .jobdir import JobDir
from .linefile import LineFile
from .store import Hold, PageState, pickled, unpickled

logger = logging.getLogger(__name__)

_ALIAS = re.compile(r"((?:[0-9a-f]{2})++) ((?:[0-9]++:[0-9a-f]++,?)*+)")

Entries = Iterable[tuple[bytes, str]]


def warn_of_stale_aliases(place: object) -> None:
    logger.warning(
        "The flags changed since the aliases in %s were stored. The stale aliases are discarded, "
        "so some pages may be fetched again under another spelling.",
        place,
    )


class JobFiles:
    """Reads and writes them. They are written whole when a crawl closes, after Scrapy's own files.

    After a kill they are thus older than those, which costs duplicate fetches. Aliases that were
    newer would hide pages whose requests were never saved.
    """

    def __init__(self, job: JobDir, flags_signature: str, crawler: Crawler) -> None:
        self.job = job
        self._aliases, self._held = job.file("aliases"), job.file("held")
        self._signature = flags_signature
        self._crawler = crawler

    def check(self) -> None:
        """Raise ValueError if held requests cannot be read, and change nothing."""
        self._load_held(lambda key, text: None, lambda hold: None)

    def load(self, record: Callable[[bytes, str], None], hold: Callable[[Hold], None]) -> None:
        self._load_held(record, hold)
        if self._aliases.path.exists():
            self._load_aliases(record)
        if self.job.was_killed and self.job.has_fingerprints():
            logger.warning(
                "The last run of this job did not close, so its queue is not whole, and pages that "
                "it had queued count as seen. The crawl may miss them, or stall on errors from "
                "the queue. To get every page, stop now and delete %s.",
                self.job.path,
            )

    def save(self, entries: Callable[[], Entries], holds: Iterable[Hold]) -> list[Hold]:
        """Return the held requests that could not be stored."""
        lost: list[Hold] = []

        def held_lines() -> Iterator[str]:
            yield from (f"record {key.hex()} {text}" for key, text in entries() if " " in text)
            for hold in holds:
                if (data := pickled(hold.request, self._crawler.spider)) is None:
                    lost.append(hold)
                else:
                    place = f"{hold.key.hex()} {hold.slot.hex()} {hold.depth}"
                    yield f"request {place} {b64encode(data).decode()}"

        self._write(self._held, held_lines())
        aliases = (f"{key.hex()} {text}" for key, text in entries() if " " not in text)
        self._write(self._aliases, aliases)
        self.job.mark_as_closed()
        return lost

    def _write(self, file: LineFile, lines: Iterator[str]) -> None:
        if (first := next(lines, None)) is None:
            file.path.unlink(missing_ok=True)
        else:
            file.write(chain([first], lines), self._signature)

    def _load_aliases(self, record: Callable[[bytes, str], None]) -> None:
        path = self._aliases.path
        try:
            with self._aliases.read() as (signature, lines):
                if signature != self._signature:
                    warn_of_stale_aliases(path)
                elif not self.job.has_fingerprints():
                    logger.warning("requests.seen is empty, so %s is discarded too", path)
                else:
                    return _read_aliases(lines, record)
        except ValueError as error:
            logger.warning(
                "%s is damaged or from a later release (%s), so some pages may be fetched again "
                "under another spelling.",
                path,
                error,
            )
        return path.unlink()

    def _load_held(
        self, record: Callable[[bytes, str], None], hold: Callable[[Hold], None]
    ) -> None:
        if not self._held.path.exists():
            return
        with self._held.refusing_damage(), self._held.read() as (signature, lines):
            # Without its record, a request is simply judged anew.
            takes_records = signature == self._signature and self.job.has_fingerprints()
            for line in lines:
                kind, key, rest = line.split(" ", 2)
                if kind != "record":
                    slot, depth, data = rest.split(" ")
                    request = unpickled(b64decode(data), self._crawler.spider)
                    hold(Hold(bytes.fromhex(key), bytes.fromhex(slot), request, int(depth)))
                elif takes_records:
                    record(bytes.fromhex(key), PageState.decode(rest).encode())


def _read_aliases(lines: Iterable[str], record: Callable[[bytes, str], None]) -> None:
    damaged = 0
    for line in lines:
        if entry := _ALIAS.fullmatch(line):
            record(bytes.fromhex(entry[1]), entry[2])
        else:
            damaged += 1
    if damaged:
        raise ValueError(f"{damaged} of its lines cannot be read")
