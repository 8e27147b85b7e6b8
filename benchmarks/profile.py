"""Which of the plugin's functions a crawl spends its time in, by sampling the stack.

Garbage collection is counted apart. Other profilers add it to whichever function sets it off.
"""

import argparse
import gc
import signal
from collections import Counter
from contextlib import chdir, redirect_stdout
from io import StringIO
from tempfile import TemporaryDirectory
from time import perf_counter
from traceback import walk_stack
from types import FrameType

from . import catalogue, crawls
from .sites import SITES

_SECONDS_BETWEEN_SAMPLES = 0.0004
_LEAST_SHARE = 0.005
_CRAWL, _COLLECTOR = "the whole crawl", "garbage collection"


class Sampler:
    def __init__(self) -> None:
        #: For each function, with all that it calls.
        self.seconds: Counter[str] = Counter()
        self._last_sample = self._collection_began = perf_counter()

    def sample(self, number: int, frame: FrameType | None) -> None:
        codes = {one.f_code for one, _ in walk_stack(frame)}
        names = {code.co_qualname for code in codes if "scrapy_linknorm" in code.co_filename}
        # Imports and the building of the engine come before the first request.
        if any(code.co_name == "run_forever" for code in codes):
            self.seconds.update(dict.fromkeys({_CRAWL, *names}, perf_counter() - self._last_sample))
        self._last_sample = perf_counter()
        signal.setitimer(signal.ITIMER_REAL, _SECONDS_BETWEEN_SAMPLES)

    def collecting(self, phase: str, details: object) -> None:
        if phase == "start":
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
            self._collection_began = perf_counter()
            return
        seconds = perf_counter() - self._collection_began
        self._last_sample += seconds
        if self.seconds:
            self.seconds.update({_CRAWL: seconds, _COLLECTOR: seconds})
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.profile")
    parser.add_argument("crawl", choices=["default", "history", "history and pruning", *SITES])
    name, sampler = parser.parse_args().crawl, Sampler()
    gc.callbacks.append(sampler.collecting)
    signal.signal(signal.SIGALRM, sampler.sample)
    signal.setitimer(signal.ITIMER_REAL, _SECONDS_BETWEEN_SAMPLES)
    with TemporaryDirectory() as folder, chdir(folder), redirect_stdout(StringIO()):
        if name in SITES:
            crawls.crawl_here(name, "follow", "plugin", [], {})
        else:
            catalogue.crawl_here(catalogue.CATALOGUES[name])
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    for function, seconds in sampler.seconds.most_common():
        if (share := seconds / sampler.seconds[_CRAWL]) >= _LEAST_SHARE:
            print(f"{share:6.1%}  {function}")


if __name__ == "__main__":
    main()
