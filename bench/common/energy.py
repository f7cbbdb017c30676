"""Joules for a piece of work, from a counter that advances in steps up to 100 ms apart."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

# Just under a multiple of the steps, or each would often take one step more.
SETTLING_SECONDS, WINDOW_SECONDS = 0.095, 0.29
LONGEST_STALL_SECONDS = 2


class Window(NamedTuple):
    start: float
    end: float
    joules: float

    def batches(self, boundaries: Sequence[float]) -> float:
        """How many fall within it, with the fractions of those at its ends."""
        overlaps = ((min(b, self.end) - max(a, self.start), b - a) for a, b in pairwise(boundaries))
        return sum(overlap / length for overlap, length in overlaps if overlap > 0)


def watch(counter: Callable[[], float], clock: Callable[[], float]) -> Window:
    """Starts and ends on the counter's steps. Otherwise it could be off by a step at each end."""

    def step_after(seconds: float, changed: float, last: float) -> tuple[float, float]:
        earliest = changed + seconds
        while True:
            joules, now = counter(), clock()
            if joules < last:
                raise RuntimeError("the energy counter went backwards")
            if joules > last:
                changed, last = now, joules
                if now >= earliest:
                    return now, joules
            elif now - changed > LONGEST_STALL_SECONDS:
                raise RuntimeError("the energy counter doesn't advance")

    start, before = step_after(SETTLING_SECONDS, clock(), counter())
    end, after = step_after(WINDOW_SECONDS, start, before)
    return Window(start, end, after - before)


def measure(counter: Callable[[], float], run_batch: Callable[[], object]) -> tuple[float, float]:
    """Joules a batch, and watts. A read is slow, so another thread reads while the work goes on."""

    def pause_and_read() -> float:
        time.sleep(0.001)
        return counter()

    boundaries, is_over = [time.perf_counter()], False
    with ThreadPoolExecutor(1) as thread:
        watched = thread.submit(watch, pause_and_read, time.perf_counter)
        while not is_over:
            run_batch()
            is_over = watched.done()
            boundaries.append(time.perf_counter())
    window = watched.result()
    return window.joules / window.batches(boundaries), window.joules / (window.end - window.start)
