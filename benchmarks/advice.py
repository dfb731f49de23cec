"""Measures `zcopy advise`: what it costs a program, and how close its figures come."""

import argparse
import ctypes
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

MIB = 1 << 20
Figures = dict[str, float]


def nvidia_memory() -> Callable[[], int]:
    """Gives a function that reads how much of the first GPU's memory is in use, by any process."""
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    device, memory = ctypes.c_void_p(), (ctypes.c_uint64 * 3)()
    if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device)):
        sys.exit("NVML has no device")

    def used() -> int:
        nvml.nvmlDeviceGetMemoryInfo(device, memory)
        return int(memory[2])

    return used


def measure(program: list[str], on_nvidia: bool) -> Figures:
    """Runs the program. Its loop's time is what it prints before " s", if it does."""
    used = nvidia_memory() if on_nvidia else lambda: 0
    readings, ended = [used()], threading.Event()

    def poll() -> None:
        while on_nvidia and not ended.wait(0.005):
            readings.append(used())

    poller = threading.Thread(target=poll)
    poller.start()
    start = time.perf_counter()
    with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    ended.set()
    poller.join()
    if status != 0:
        sys.exit(f"{program[0]} failed")
    loop = re.search(r"^(\S+) s\b", printed, re.M)
    return {
        "seconds": seconds,
        "loop": float(loop[1]) if loop else seconds,
        "host": usage.ru_maxrss * 1024 / MIB,
        "device": (max(readings) - readings[0]) / MIB,
    }


def advice_of(report: Any, kinds: list[str]) -> list[Any]:
    rows = [*report["transfers"], *report["allocations"], *report["waits"]]
    advice = [one for row in rows if row["advice"] for one in (row["advice"], *row["more_advice"])]
    return [one for one in advice if not kinds or one["kind"] in kinds]


def run(arguments: argparse.Namespace, command: str, options: list[str] | None = None) -> Figures:
    """With options it runs under the adviser, whose figures are added to the measured ones."""
    words = [sys.executable, __file__, *["--nvidia"] * arguments.nvidia, "measure", command]
    with tempfile.TemporaryDirectory() as folder:
        if options is not None:
            files = [word for name in options for word in (f"--{name}", f"{folder}/{name}")]
            words = [arguments.zcopy, "advise", *files, "--", *words]
        start = time.perf_counter()
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        figures: Figures = {**json.loads(done.stdout), "whole": time.perf_counter() - start}
        if options is None:
            return figures
        report = json.loads(Path(folder, "json").read_text())
    arguments.devices = ", ".join(report["devices"])
    advice = advice_of(report, arguments.kind)
    return figures | {
        "reported host": report["memory"]["host"]["peak_bytes"] / MIB,
        "reported device": report["memory"]["device"]["peak_bytes"] / MIB,
        "saved seconds": sum(one["saved_seconds"] for one in advice),
        "saved memory": sum(one["saved_bytes"] for one in advice) / MIB,
    }


def medians(runs: int, ways: list[Callable[[], Figures]]) -> list[Figures]:
    """The ways take turns, after one run that fills the caches of kernels."""
    ways[0]()
    rounds = [[way() for way in ways] for _ in range(runs)]
    return [
        {key: statistics.median(one[key] for one in results) for key in results[0]}
        for results in zip(*rounds, strict=True)
    ]


def print_cost(arguments: argparse.Namespace) -> None:
    alone, advised, traced = medians(
        arguments.runs,
        [
            lambda: run(arguments, arguments.program),
            lambda: run(arguments, arguments.program, ["json"]),
            lambda: run(arguments, arguments.program, ["json", "trace", "html"]),
        ],
    )
    print(f"on {arguments.devices}: alone {alone['seconds']:.2f} s")
    for name, one in ("advised", advised), ("traced", traced):
        print(
            f"  {name}: {one['seconds'] / alone['seconds']:.2f} times as long, "
            f"{one['host'] - alone['host']:+.0f} MiB, then {one['whole'] - one['seconds']:.1f} s more"
        )
    for side in "host", "device":
        reported = advised[f"reported {side}"]
        print(f"  {side}'s peak: reported {reported:.1f} MiB, measured {alone[side]:.1f} MiB")


def print_change(arguments: argparse.Namespace) -> None:
    before, after, advised = medians(
        arguments.runs,
        [
            lambda: run(arguments, arguments.before),
            lambda: run(arguments, arguments.after),
            lambda: run(arguments, arguments.before, ["json"]),
        ],
    )
    print(
        f"on {arguments.devices}: of {before['loop'] * 1e3:.1f} ms, "
        f"estimated {advised['saved seconds'] * 1e3:.1f}, "
        f"saved {(before['loop'] - after['loop']) * 1e3:.1f}; of {before['host']:.1f} MiB, "
        f"estimated {advised['saved memory']:.1f}, saved {before['host'] - after['host']:.1f}"
    )


def print_figures(arguments: argparse.Namespace) -> None:
    print(json.dumps(measure(shlex.split(arguments.program), arguments.nvidia)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zcopy", default="build/dev/bin/zcopy", help="the command")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--nvidia", action="store_true", help="also measure that GPU's memory")
    parser.add_argument("--kind", action="append", help="count only this kind of advice")
    commands = parser.add_subparsers(required=True)
    for name, function, operands, text in (
        ("cost", print_cost, ["program"], "time and memory with the adviser and without"),
        ("change", print_change, ["before", "after"], "the estimate beside the real saving"),
        ("measure", print_figures, ["program"], "one run's time and memory, as JSON"),
    ):
        command = commands.add_parser(name, help=text)
        command.set_defaults(function=function)
        for operand in operands:
            command.add_argument(operand, help="a command line, in quotes")
    arguments = parser.parse_args()
    arguments.function(arguments)


if __name__ == "__main__":
    main()
