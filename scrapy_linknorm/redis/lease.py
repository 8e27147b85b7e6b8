"""A worker's one sign of life, and taking over from the workers whose leases have run out.

Each script that a worker runs renews its lease, and so does a thread, since a pipeline may block
the crawl for minutes. The lease also has the number of the worker's last write. That number goes
back if Redis comes back empty, from an old snapshot, or as a replica that lagged.
"""

import logging
import time
from collections.abc import Sequence
from importlib.resources import files
from itertools import count
from threading import Event, Thread
from typing import Any, NamedTuple
from uuid import uuid4

from redis.exceptions import RedisError
from scrapy.statscollectors import StatsCollector

logger = logging.getLogger(__name__)

SECONDS_OF_A_LEASE = 30
SECONDS_BETWEEN_RENEWALS = 1
#: After an outage all leases have run out, and the living need a moment to renew theirs.
SECONDS_OF_GRACE = 5
_SECONDS_BETWEEN_LOOKS = 0.05
_SCRIPTS = files(__package__).joinpath("scripts")


class Standing(NamedTuple):
    """How a shared crawl stands at one moment."""

    #: By Redis's clock.
    now: float
    #: The lease of each other worker.
    others: dict[str, str]
    is_queued: bool
    #: Whether any worker has a request in hand, or another one has the turn.
    is_busy: bool

    def has_run_out(self, worker: str) -> bool:
        return self.now - float(self.others[worker].split()[0]) > SECONDS_OF_A_LEASE


class Lease:
    """Runs one worker's scripts in Redis. Any method may raise RedisError."""

    def __init__(self, server: Any, key: str, stats: StatsCollector) -> None:
        self.server, self.worker = server, uuid4().hex
        self._seen, self._stats = key, stats
        self._leases, self.dead, self.hands = (
            f"{key}:linknorm:4:{name}" for name in ("leases", "dead", "hands")
        )
        #: The keys of what was put back, and of the turn, in the order in which scripts take them.
        self.keys = [
            f"{key}:linknorm:4:{name}"
            for name in ("returned", "suspects", "returned_starts", "turn")
        ]
        #: Otherwise its scripts leave no lease behind.
        self.is_wanted = False
        self.has_gone_back = self.has_lost_a_worker = False
        self._scripts: dict[str, Any] = {}
        self._calls = count(1)
        self._last_call = self._last_write = 0
        # When each lease was first seen to have run out.
        self._overdue: dict[tuple[str, str], float] = {}
        self._stop = Event()
        self._thread = Thread(target=self._keep_renewing, name="linknorm lease", daemon=True)

    def run(self, script: str, keys: Sequence[str] = (), arguments: Sequence[object] = ()) -> Any:
        self._last_call = next(self._calls)
        before, after, answer = self._send(script, self._last_call, keys, arguments)
        if self.is_wanted:
            if before < self._last_write:
                self._report_lost_state(is_empty=not before)
            self._last_write = after
        return answer

    def last_call_took_effect(self) -> bool:
        """After an outage: whether the call that failed has written all the same."""
        return self._send("look", 0, self.keys, ())[0] == self._last_call

    def look(
        self, queue: Sequence[str] = (), length: str = "", wants_the_turn: bool = False
    ) -> Standing:
        """*queue* may have the key of one, and *length* is the command that gives its length."""
        return self._standing(self.run("look", [*self.keys, *queue], [length, int(wants_the_turn)]))

    def renew(self) -> Standing:
        """Also take over from the dead. Unlike :meth:`run`, this is safe in any thread."""
        standing = self._standing(self._send("look", 0, self.keys, ())[2])
        self._overdue = {
            (worker, lease): self._overdue.get((worker, lease), standing.now)
            for worker, lease in standing.others.items()
            if standing.has_run_out(worker)
        }
        for (worker, lease), since in self._overdue.items():
            if standing.now - since >= SECONDS_OF_GRACE:
                self._take_over(worker, lease)
        return standing

    def wait_for_a_sign_of_life(self) -> None:
        """Return once another worker has renewed its lease, or none is left."""
        first = standing = self.renew()
        has_said_so = False
        while standing.others and standing.others.items() <= first.others.items():
            if not has_said_so and standing.now - first.now > 2 * SECONDS_BETWEEN_RENEWALS:
                has_said_so = True
                logger.info("Another worker is silent, so this one waits for its lease to run out")
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            standing = self.renew()

    def hold(self) -> None:
        """Keep it renewed from now on."""
        self.is_wanted = True
        if self._thread.ident is None:
            self._thread.start()

    def stop_renewing(self) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join()

    def end(self) -> bool:
        """Put back what is still in hand, and return whether no other worker is left."""
        self.stop_renewing()
        try:
            self.look()
        finally:
            self.is_wanted = False
        _, is_last, has_lost_a_worker = self.put_back()
        self.has_lost_a_worker = bool(has_lost_a_worker)
        return bool(is_last)

    def put_back(self) -> Any:
        """Put back all that Redis has as in this worker's hand."""
        return self.run("put_back", self.keys, [self.worker, ""])

    def _keep_renewing(self) -> None:
        while not self._stop.wait(SECONDS_BETWEEN_RENEWALS):
            try:
                self.renew()
            except RedisError:
                disconnect(self.server)

    def _take_over(self, worker: str, lease: str) -> None:
        if answer := self._send("put_back", 0, self.keys, [worker, lease])[2]:
            self.has_lost_a_worker = True
            self._stats.inc_value("linknorm/redis/dead_workers")
            self._stats.inc_value("linknorm/redis/requeued", answer[0])
            logger.warning(
                "A worker has not renewed its lease for %s seconds, and is taken for dead. Its "
                "feed may lack its last items. Requests that it had in hand, and that are back in "
                "the queue: %s",
                SECONDS_OF_A_LEASE,
                answer[0],
            )

    def _send(
        self, name: str, call: int, keys: Sequence[str], arguments: Sequence[object]
    ) -> tuple[int, int, Any]:
        if name not in self._scripts:
            frame, body = (_SCRIPTS.joinpath(f"{n}.lua").read_text() for n in ("renewing", name))
            self._scripts[name] = self.server.register_script(frame.replace("  SCRIPT\n", body))
        before, after, was_taken_for_dead, answer = self._scripts[name](
            keys=[self._leases, self.dead, self.hands, *keys],
            args=[self.worker if self.is_wanted else "", call, *arguments],
        )
        if was_taken_for_dead:
            logger.warning(
                "This worker could not renew its lease in time, and another one has taken over "
                "its requests. It goes on, and their pages may be fetched twice."
            )
        return int(before), int(after), answer

    def _standing(self, answer: list[Any]) -> Standing:
        now, leases, *facts = answer
        others = dict(zip(map(text, leases[::2]), map(text, leases[1::2]), strict=True))
        others.pop(self.worker, None)
        return Standing(float(now), others, *map(bool, facts))

    def _report_lost_state(self, is_empty: bool) -> None:
        if not self.has_gone_back:
            self.has_gone_back = True
            logger.error(
                "Redis has lost %s that this worker stored there, so requests may be gone. The "
                "crawl goes on with what is left. To be sure of every page, delete the set %s and "
                "crawl again.",
                "all the state" if is_empty else "the latest state",
                self._seen,
            )


def disconnect(client: object) -> None:
    """After a failover, a connection leads to the old primary."""
    if pool := getattr(client, "connection_pool", None):
        pool.disconnect(inuse_connections=False)


def text(reply: bytes | str) -> str:
    return reply.decode() if isinstance(reply, bytes) else reply
