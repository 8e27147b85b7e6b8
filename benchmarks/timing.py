"""Timing contenders in turns or at once, so that a noisy machine treats them alike."""

import gc
import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from statistics import median

#: Does one run, with set-up of its own, and returns the CPU seconds that count.
Contender = Callable[[], float]


def cpu_seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def in_turns(contenders: Mapping[str, Contender], rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            times[name].append(contenders[name]())
    return times


def on_one_core(contenders: Mapping[str, Contender], rounds: int) -> dict[str, list[float]]:
    """For contenders that each start a process. Whatever slows the core then slows them all."""
    core = {max(os.sched_getaffinity(0))}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    # A process inherits the affinity of the thread that starts it.
    with ThreadPoolExecutor(
        len(times), initializer=os.sched_setaffinity, initargs=(0, core)
    ) as pool:
        for _ in range(rounds):
            running = {name: pool.submit(contender) for name, contender in contenders.items()}
            for name, run in running.items():
                times[name].append(run.result())
    return times


def compare(
    title: str,
    contenders: Mapping[str, Contender],
    rounds: int,
    links: int | None = None,
    method: Callable[..., dict[str, list[float]]] = in_turns,
) -> None:
    """Print how many times the CPU of the first contender each of the others takes."""
    (_, ours), *peers = method(contenders, rounds).items()

    def shown(times: list[float]) -> str:
        return f"{median(times) / links * 1e6:.1f} µs" if links else f"{median(times):.2f} s"

    for name, theirs in peers:
        ratios = [peer / own for peer, own in zip(theirs, ours, strict=True)]
        print(
            f"{title:<36} {shown(ours):>9}   {name:<24} {shown(theirs):>9}   "
            f"{median(ratios):5.2f}x ({min(ratios):.2f} to {max(ratios):.2f})   "
            f"{min(theirs) / min(ours):5.2f}x",
            flush=True,
        )
