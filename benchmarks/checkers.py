"""Runs the checker's faulty programs under `zcopy check` and Oclgrind: what each finds, how fast."""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

OCLGRIND = ["oclgrind", "--check-api", "--data-races", "--uninitialized"]


def run(command: list[str]) -> tuple[str, float]:
    start = time.perf_counter()
    # Some of the programs write files.
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
        )
    return result.stderr, time.perf_counter() - start


def zcopy_finds(folder: Path, program: list[str]) -> tuple[set[str], float]:
    with tempfile.NamedTemporaryFile() as report:
        seconds = run([str(folder / "zcopy"), "check", "--json", report.name, "--", *program])[1]
        return {finding["kind"] for finding in json.load(report)["findings"]}, seconds


def oclgrind_finds(program: list[str]) -> tuple[set[str], float]:
    text, seconds = run(["env", "-u", "ZCOPY_DEVICE", *OCLGRIND, *program])
    headings = re.findall(r"^\n(\S.*?)(?: of size| at | written to|$)", text, re.M)
    return {heading for heading in headings if "errors generated" not in heading}, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the build's bin folder")
    folder = parser.parse_args().folder.resolve()
    cases = str(folder / "check_cases")
    for name in subprocess.check_output([cases], text=True).split():
        program = [cases, name, "faulty"]
        alone = run(program)[1]
        ours, our_seconds = zcopy_finds(folder, program)
        theirs, their_seconds = oclgrind_finds(program)
        also_fixed = oclgrind_finds([cases, name, "fixed"])[0]
        print(
            f"{name}: alone {alone:.2f} s; zcopy {our_seconds:.2f} s {sorted(ours)}; "
            f"Oclgrind {their_seconds:.2f} s {sorted(theirs - also_fixed)}",
            f"and in the fixed program too {sorted(also_fixed)}" if also_fixed else "",
        )


if __name__ == "__main__":
    main()
