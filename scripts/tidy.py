"""Runs clang-tidy on every tracked C and C++ file, in the units that a build compiles."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# For the files of other systems, which this build lacks.
WINDOWS = ["--target=x86_64-w64-mingw32", "-std=c++20", "-Iinclude", "-Isrc", "-Itools"]


def output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def windows_flags() -> list[str]:
    library = Path(output("x86_64-w64-mingw32-g++-posix", "-print-libgcc-file-name").strip()).parent
    folders = ["include/c++", "include/c++/x86_64-w64-mingw32"]
    return [*WINDOWS, *(f"-isystem{library / name}" for name in folders), "-idirafter/usr/include"]


def parts_of(unit: Path) -> set[Path]:
    """A unity build's unit is a list of #include lines."""
    if unit.parent.name != "Unity":
        return {unit}
    return {Path(name) for name in re.findall(r'#include "(.*)"', unit.read_text())}


def tidy(arguments: list[str]) -> bool:
    result = subprocess.run(["clang-tidy", "--quiet", *arguments], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def main(build: str) -> int:
    left = {Path(name).resolve() for name in output("git", "ls-files", "*.c", "*.cpp").splitlines()}
    jobs = []
    for entry in json.loads(Path(build, "compile_commands.json").read_text()):
        if parts := parts_of(Path(entry["file"])) & left:
            jobs.append(["-p", build, entry["file"]])
            left -= parts
    jobs += [[str(file), "--", *windows_flags()] for file in sorted(left)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(tidy, jobs))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
