"""The aliases of a job directory. The format is in docs/stored-state.md."""

import logging
import re
from pathlib import Path

from ..files import replacing

logger = logging.getLogger(__name__)

_FORMAT = "scrapy-linknorm aliases 1"
_ENTRY = re.compile(r"((?:[0-9a-f]{2})+) ((?:[0-9]+:[0-9a-f]+,?)*)\n")


def warn_of_stale_aliases(place: object) -> None:
    logger.warning(
        "The flags changed since the aliases in %s were stored. The stale aliases are discarded, "
        "so some pages may be fetched again under another spelling.",
        place,
    )


class AliasFile:
    """Written whole when a crawl closes, after Scrapy's own files.

    After a kill it is thus older than they are, which costs duplicate fetches. Aliases that were
    newer would hide pages whose requests were never saved.
    """

    def __init__(self, job_dir: str, flags_signature: str) -> None:
        self._path = Path(job_dir, "linknorm.aliases")
        self._header = f"{_FORMAT} {flags_signature}\n"

    def load(self) -> dict[bytes, str]:
        if not self._path.exists():
            return {}
        with self._path.open(encoding="ascii", errors="replace") as file:
            header = file.readline()
            if header == self._header and self._has_scrapys_fingerprints():
                entries = [_ENTRY.fullmatch(line) for line in file]
                if damaged := entries.count(None):
                    logger.warning("Skipped %d damaged line(s) of %s", damaged, self._path)
                return {bytes.fromhex(entry[1]): entry[2] for entry in entries if entry}
        if header == self._header:
            logger.warning("requests.seen is empty, so %s is discarded too", self._path)
        elif header.startswith(f"{_FORMAT} ") and header.endswith("\n"):
            warn_of_stale_aliases(self._path)
        else:
            logger.warning("%s is damaged or from a later release, and is discarded", self._path)
        self._path.unlink()
        return {}

    def save(self, aliases: dict[bytes, str]) -> None:
        if not aliases:
            return
        with replacing(self._path) as file:
            file.write(self._header)
            file.writelines(f"{alias.hex()} {trace}\n" for alias, trace in aliases.items())

    def _has_scrapys_fingerprints(self) -> bool:
        # People delete this file to crawl everything again.
        seen = self._path.with_name("requests.seen")
        return seen.exists() and seen.stat().st_size > 0
