"""The records and held requests of a job directory. The formats are in docs/stored-state.md."""

import logging
import pickle
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from scrapy import Request, Spider
from scrapy.utils.request import request_from_dict

from ..files import replacing
from .store import Hold, Record

logger = logging.getLogger(__name__)

_ALIASES = "scrapy-linknorm aliases 1"
_HELD = "scrapy-linknorm held 1"
_ALIAS = re.compile(r"((?:[0-9a-f]{2})++) ((?:[0-9]++:[0-9a-f]++,?)*+)\n")

Entries = Iterable[tuple[bytes, str]]


def warn_of_stale_aliases(place: object) -> None:
    logger.warning(
        "The flags changed since the aliases in %s were stored. The stale aliases are discarded, "
        "so some pages may be fetched again under another spelling.",
        place,
    )


def pickled(request: Request, spider: Spider | None) -> bytes | None:
    """Return *request* as Scrapy's disk queues store it, or None if they could not."""
    try:
        return pickle.dumps(request.to_dict(spider=spider), protocol=4)
    except (ValueError, TypeError, AttributeError, pickle.PicklingError):
        return None


def unpickled(data: bytes, spider: Spider | None) -> Request:
    return request_from_dict(pickle.loads(data), spider=spider)


class JobFiles:
    """Written whole when a crawl closes, after Scrapy's own files.

    After a kill they are thus older than those, which costs duplicate fetches. Aliases that were
    newer would hide pages whose requests were never saved.
    """

    def __init__(self, job_dir: str, flags_signature: str, spider: Spider | None = None) -> None:
        self._aliases = Path(job_dir, "linknorm.aliases")
        self._held = Path(job_dir, "linknorm.held")
        self._signature = flags_signature
        self._spider = spider

    def load(self, record: Callable[[bytes, str], None], hold: Callable[[Hold], None]) -> None:
        # People delete this file to crawl everything again.
        seen = self._aliases.with_name("requests.seen")
        has_fingerprints = seen.exists() and seen.stat().st_size > 0
        if self._aliases.exists():
            self._load_aliases(record, has_fingerprints)
        if self._held.exists():
            try:
                self._load_held(record, hold, has_fingerprints)
            except (ValueError, EOFError, pickle.UnpicklingError) as error:
                raise ValueError(
                    f"{self._held} is damaged or from a later release ({error}). To go on without "
                    "the requests that it holds, delete it."
                ) from None

    def save(self, entries: Callable[[], Entries], holds: Iterable[Hold]) -> list[Hold]:
        """Return the held requests that could not be stored."""
        lost: list[Hold] = []

        def held_lines() -> Iterator[str]:
            yield from (f"record {key.hex()} {text}\n" for key, text in entries() if " " in text)
            for hold in holds:
                if (data := pickled(hold.request, self._spider)) is None:
                    lost.append(hold)
                else:
                    place = f"{hold.key.hex()} {hold.slot.hex()} {hold.depth}"
                    yield f"request {place} {b64encode(data).decode()}\n"

        self._write(self._held, _HELD, held_lines())
        aliases = (f"{key.hex()} {text}\n" for key, text in entries() if " " not in text)
        self._write(self._aliases, _ALIASES, aliases)
        return lost

    def _write(self, path: Path, name: str, lines: Iterator[str]) -> None:
        if (first := next(lines, None)) is None:
            path.unlink(missing_ok=True)
            return
        with replacing(path) as file:
            file.write(f"{name} {self._signature}\n{first}")
            file.writelines(lines)

    def _load_aliases(self, record: Callable[[bytes, str], None], has_fingerprints: bool) -> None:
        with self._aliases.open(encoding="ascii", errors="replace") as file:
            header = file.readline()
            is_current = header == f"{_ALIASES} {self._signature}\n"
            if is_current and has_fingerprints:
                damaged = 0
                for line in file:
                    if entry := _ALIAS.fullmatch(line):
                        record(bytes.fromhex(entry[1]), entry[2])
                    else:
                        damaged += 1
                if damaged:
                    logger.warning("Skipped %d damaged line(s) of %s", damaged, self._aliases)
                return
        if is_current:
            logger.warning("requests.seen is empty, so %s is discarded too", self._aliases)
        elif header.startswith(f"{_ALIASES} ") and header.endswith("\n"):
            warn_of_stale_aliases(self._aliases)
        else:
            logger.warning("%s is damaged or from a later release, and is discarded", self._aliases)
        self._aliases.unlink()

    def _load_held(
        self,
        record: Callable[[bytes, str], None],
        hold: Callable[[Hold], None],
        has_fingerprints: bool,
    ) -> None:
        with self._held.open(encoding="ascii") as file:
            name, _, signature = file.readline().rstrip("\n").rpartition(" ")
            if name != _HELD:
                raise ValueError("its first line is unknown")
            for line in file:
                kind, key, rest = line.rstrip("\n").split(" ", 2)
                if kind != "record":
                    # Under other flags a request finds no record, and is simply judged anew.
                    slot, depth, data = rest.split(" ")
                    request = unpickled(b64decode(data), self._spider)
                    hold(Hold(bytes.fromhex(key), bytes.fromhex(slot), request, int(depth)))
                elif signature == self._signature and has_fingerprints:
                    record(bytes.fromhex(key), Record.decode(rest).encode())
