"""Runs clang-tidy on every tracked C and C++ file, in the units that a build compiles."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tidy_cache import Passes

# For the files of other systems, which this build lacks.
WINDOWS = [
    "--target=x86_64-w64-mingw32",
    "-std=c++20",
    "-Iinclude",
    "-Isrc",
    "-Itools",
    "-Icomponents",
]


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


@dataclass
class Unit:
    file: Path
    arguments: list[str]
    # What the build says of it, if it is in the build.
    entry: dict[str, str]


def units_of(build: str, tracked: list[Path]) -> list[Unit]:
    left = {file for file in tracked if file.suffix in (".c", ".cpp")}
    units = []
    for entry in json.loads(Path(build, "compile_commands.json").read_text()):
        if parts := parts_of(Path(entry["file"])) & left:
            units.append(Unit(Path(entry["file"]), ["-p", build], entry))
            left -= parts
    return units + [Unit(file, ["--", *windows_flags()], {}) for file in sorted(left)]


def is_clean(unit: Unit, tool: str, passes: Passes) -> bool:
    # With -H the compiler lists each file that it includes, after a dot for each level.
    command = ["clang-tidy", "--quiet", "--extra-arg=-H", str(unit.file), *unit.arguments]
    settings = json.dumps([tool, command, unit.entry])
    if passes.has(settings):
        return True
    result = subprocess.run(command, capture_output=True, text=True)
    inclusion = re.compile(r"^\.+ (.*)\n", re.MULTILINE)
    if result.returncode != 0:
        print(result.stdout + inclusion.sub("", result.stderr), flush=True)
        return False
    folder = Path(unit.entry.get("directory", "."))
    included = {(folder / name).resolve() for name in set(inclusion.findall(result.stderr))}
    passes.add(settings, {unit.file, *included})
    return True


def main(build: str) -> int:
    tracked = [Path(name).resolve() for name in output("git", "ls-files").splitlines()]
    configurations = [file.read_text() for file in tracked if file.name == ".clang-tidy"]
    # The line that names this machine's processor would make each machine start anew.
    version = re.sub(r"Host CPU.*", "", output("clang-tidy", "--version"))
    tool = "".join([version, *configurations])
    passes = Passes(Path(build, "tidy-passes"), tracked)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = pool.map(lambda unit: is_clean(unit, tool, passes), units_of(build, tracked))
        return 0 if all(list(verdicts)) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
