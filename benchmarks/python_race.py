"""The method of `zcopy bench`, for steps that are written in Python."""

import random
import statistics
import time
from collections.abc import Callable
from typing import Any


def take_turn(step: Callable[[], object]) -> float:
    step()
    times: list[float] = []
    while len(times) < 15 and sum(times) < 2000:
        start = time.perf_counter()
        step()
        times.append(1e6 * (time.perf_counter() - start))
    return statistics.median(times)


def race(steps: dict[str, Callable[[], object]], seconds: float) -> list[dict[str, Any]]:
    turns: dict[str, list[float]] = {name: [] for name in steps}
    order, shuffler = list(steps), random.Random(1)
    deadline = time.monotonic() + seconds
    while len(turns[order[0]]) < 7 or time.monotonic() < deadline:
        shuffler.shuffle(order)
        for name in order:
            turns[name].append(take_turn(steps[name]))
    quartiles = {name: statistics.quantiles(times) for name, times in turns.items()}
    return [
        {"name": name, "median_us": median, "noise": (high - low) / 2 / median}
        for name, (low, median, high) in quartiles.items()
    ]
