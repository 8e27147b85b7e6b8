"""Noticing that Redis has lost writes which it had confirmed."""

import logging
from typing import Any
from uuid import uuid4

logger = logging.getLogger(__name__)


class WriteCounter:
    """A worker counts its writes in Redis, and remembers the count.

    The count goes back if Redis comes back empty, from an old snapshot, or as a replica that
    lagged. It stays when the crawl's own keys are deleted on purpose.
    """

    def __init__(self, server: Any, key: str) -> None:
        self._server = server
        self._seen = key
        self.key = f"{key}:linknorm:3:writes"
        self.worker = uuid4().hex
        self._confirmed = 0
        self.has_gone_back = False

    def count(self) -> None:
        after = self._server.hincrby(self.key, self.worker, 1)
        self.note(after - 1, after)

    def note(self, before: int, after: int) -> None:
        if before < self._confirmed and not self.has_gone_back:
            self.has_gone_back = True
            logger.error(
                "Redis has lost %s that this worker stored there, so requests may be gone. The "
                "crawl goes on with what is left. To be sure of every page, delete the set %s and "
                "crawl again.",
                "the latest state" if before else "all the state",
                self._seen,
            )
        self._confirmed = after

    def reset(self, workers: list[bytes]) -> None:
        """Let other workers find out that their state is gone."""
        if workers:
            self._server.hdel(self.key, *workers)

    def remove(self) -> None:
        self._server.hdel(self.key, self.worker)
        self._confirmed = 0
