"""Compares the saving that `zcopy advise` estimates with the time that its change really saves."""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

RUNS = 5


def loop_seconds(program: list[str]) -> tuple[float, str]:
    seconds, device = subprocess.check_output(program, text=True).strip().split(" s on ")
    return float(seconds), device


def estimate(folder: Path, program: list[str]) -> float:
    with tempfile.NamedTemporaryFile() as report:
        command = [str(folder / "zcopy"), "advise", "--json", report.name, "--", *program]
        subprocess.run(command, capture_output=True, check=True)
        rows = json.load(report)["transfers"]
    return float(sum(row["advice"]["saved_seconds"] for row in rows if row["advice"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the build's bin folder")
    parser.add_argument("loops", nargs="+", help="names from tests/check/transfers.cpp")
    arguments = parser.parse_args()
    for loop in arguments.loops:
        program = [str(arguments.folder / "advise_cases"), loop]
        savings, estimates = [], []
        for _ in range(RUNS):
            before, device = loop_seconds([*program, "before"])
            savings.append(before - loop_seconds([*program, "after"])[0])
            estimates.append(estimate(arguments.folder, [*program, "before"]))
        saved, estimated = statistics.median(savings), statistics.median(estimates)
        print(
            f"{loop} on {device}: estimated {estimated * 1e3:.1f} ms, saved {saved * 1e3:.1f} ms, "
            f"ratio {estimated / saved:.2f}"
        )


if __name__ == "__main__":
    main()
