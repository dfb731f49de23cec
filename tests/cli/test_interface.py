"""The command against interface.txt, which lists what scripts may already rely on.

A line there changes or goes only with an upgrade step in CHANGELOG.md.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

FILE = Path(__file__).parent / "interface.txt"


def keys(value, path):
    """Each key of a JSON value, with the type of what it holds."""
    if isinstance(value, list):
        for element in value:
            yield from keys(element, f"{path}[]")
    elif isinstance(value, dict):
        for key, element in value.items():
            yield from keys(element, f"{path}.{key}")
    else:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


@pytest.fixture(scope="module")
def current(build, slow_clock, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("interface")

    def run(*arguments):
        command = [build / "bin/zcopy", *arguments]
        return subprocess.run(command, env=os.environ | slow_clock, capture_output=True, text=True)

    lines = set()
    commands = re.findall(r"^  (\w+)  ", run("--help").stdout.partition("Subcommands:")[2], re.M)
    for command in [[], *([name] for name in commands)]:
        for flags in re.findall(r"^  (-[^\s{]+)", run(*command, "--help").stdout, re.M):
            lines |= {" ".join(["zcopy", *command, flag]) for flag in flags.split(",")}

    cases = build / "bin/check_cases"
    lines |= {*keys(json.loads(run("probe", "--json").stdout), "probe")}
    lines |= {*keys(json.loads(run("bench", "--json", "--size=4", "--seconds=0").stdout), "bench")}
    for case in (
        "stale_read",
        "stale_read_within_a_page",
        "write_past_end",
        "exit_without_destructors",
    ):
        report = run("check", "--json", "--", cases, case, "faulty").stderr
        lines |= {*keys(json.loads(report[report.index("{") :]), "check")}
    for case in "same_weights", "leak":
        program = build / "bin/advise_cases", case, "before"
        report = run("advise", "--json", "--max-bytes-moved=1TiB", "--", *program)
        lines |= {*keys(json.loads(report.stderr), "advise")}

    model, cache = scratch / "model", f"--folder={scratch}"
    header = b'{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'
    model.write_bytes(len(header).to_bytes(8, "little") + header + b"1")
    run("cache", "prepare", model, cache)
    lines |= {*keys(json.loads(run("cache", "list", "--json", cache).stdout), "cache")}

    endings = {
        "success": ["probe"],
        "a failure": ["probe", "--device", "no such device"],
        "a bad command line": ["no-such-command"],
        "a finding": ["check", "--", cases, "map_once", "faulty"],
        "a gap": ["check", "--", cases, "exit_without_destructors", "faulty"],
        "nothing checked": ["check", "--", "true"],
        "a program that fails with 7": ["check", "--", "sh", "-c", "exit 7"],
        "a program that is missing": ["check", "--", "/no/such/program"],
    }
    return lines | {f"exit {run(*words).returncode} for {name}" for name, words in endings.items()}


def test_nothing_released_has_gone(current):
    assert sorted(set(FILE.read_text().splitlines()) - current) == []


def test_additions_are_recorded(current, recorded):
    recorded(FILE, current)
