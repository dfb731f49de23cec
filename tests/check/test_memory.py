"""`zcopy advise` says where a program's memory goes, and holds it to limits."""

import json
import os
import subprocess

import pytest

MIB = 1 << 20
BLOCK = 4 * MIB
MODEL = 8 * BLOCK
ROUNDS = 24

pytestmark = pytest.mark.usefixtures("under_slow_clock")


@pytest.fixture
def line_of(source):
    lines = (source / "tests/check/memory_cases.cpp").read_text().splitlines()
    return lambda text: next(i for i, line in enumerate(lines, 1) if text in line)


def large_advice(rows):
    return [row["advice"] for row in rows if row["advice"] and row["bytes"] >= BLOCK]


def gain(peak):
    return peak["peak_bytes"] - peak["peak_bytes_after"]


def test_peak_names_what_made_it_up(advise, line_of):
    result, report = advise("peak", "before")
    device = report["memory"]["device"]
    assert device["peak_bytes"] == 6 * BLOCK
    assert [part["bytes"] for part in device["sites"]] == [4 * BLOCK, 2 * BLOCK]
    for part, text in zip(device["sites"], ["// Four times", "// Twice the"], strict=True):
        assert f"memory_cases.cpp:{line_of(text)})" in " ".join(part["where"])
        assert " < ".join(part["where"]) in result.stderr


@pytest.mark.parametrize("case", ["peak", "host_peak", "file_weights"])
def test_hosts_peak_is_the_systems(zcopy, build, tmp_path, case):
    program = [build / "bin/advise_cases", case, "before"]
    # The first run may build the kernels.
    for _ in range(2):
        usage = os.wait4(subprocess.Popen(program, cwd=tmp_path).pid, 0)[2]
    host = json.loads(zcopy("advise", "--json", "--", *program).stderr)["memory"]["host"]
    assert host["peak_bytes"] == pytest.approx(usage.ru_maxrss * 1024, rel=0.1)
    parts = host["object_bytes"] + host["file_bytes"] + host["other_bytes"]
    assert parts == host["peak_bytes"]


@pytest.mark.parametrize(("driver", "is_hosts"), [("amd-discrete", False), ("mali", True)])
def test_devices_memory_is_apart_unless_it_is_the_hosts(advise, imitated, driver, is_hosts):
    result, report = advise("peak", "before", env=imitated(driver))
    host, device = report["memory"]["host"], report["memory"]["device"]
    assert (device["is_hosts"], device["peak_bytes"]) == (is_hosts, 6 * BLOCK)
    assert host["object_bytes"] == (6 * BLOCK if is_hosts else 0)
    assert ("the device's memory peaked" in result.stderr) != is_hosts


def test_processes_that_run_together_add_up(zcopy, build):
    words = ("advise", "--json", "--", build / "bin/advise_cases", "two_processes", "before")
    # Each process has a slow clock of its own.
    report = json.loads(zcopy(*words, env={"LD_PRELOAD": ""}).stderr)
    assert report["memory"]["device"]["peak_bytes"] == 10 * BLOCK


def test_processes_that_run_in_turn_do_not(zcopy, build):
    script = '"$0" peak before; "$0" peak before'
    words = ("advise", "--json", "--", "sh", "-c", script, build / "bin/advise_cases")
    report = json.loads(zcopy(*words, env={"LD_PRELOAD": ""}).stderr)
    assert (report["launches"], report["memory"]["device"]["peak_bytes"]) == (2, 6 * BLOCK)


def test_leak_is_named(advise, line_of):
    before, after = (advise("leak", when)[1] for when in ("before", "after"))
    (row,) = (row for row in before["allocations"] if row["advice"] and row["count"] == ROUNDS)
    assert (row["advice"]["kind"], row["unreleased_bytes"]) == ("leak", ROUNDS * BLOCK)
    assert row["location"]["line"] == line_of("// The leak.")
    saved = before["memory"]["device"]["peak_bytes"] - after["memory"]["device"]["peak_bytes"]
    assert row["advice"]["saved_bytes"] == pytest.approx(saved, rel=0.1)
    assert "leak" not in [one["kind"] for one in large_advice(after["allocations"])]


def test_growth_that_is_needed_is_no_leak(advise):
    rows = advise("no_leak", "before")[1]["allocations"]
    assert [row["count"] for row in rows] == [2 * ROUNDS] * 2
    assert "leak" not in [row["advice"]["kind"] for row in rows if row["advice"]]


def test_objects_that_wait_in_the_queue_are_no_leak(advise, imitated):
    report = advise("released_in_queue", "before", env=imitated("amd-discrete"))[1]
    (found,) = large_advice(report["allocations"])
    assert (found["kind"], found["saved_bytes"]) == ("made-each-step", (ROUNDS - 1) * BLOCK)


def test_program_that_is_killed_keeps_its_peak(advise):
    report = advise("killed", "before", status=128 + 9)[1]
    assert report["memory"]["device"]["peak_bytes"] > 8 * BLOCK
    assert report["memory"]["host"]["peak_bytes"] > 72 * BLOCK
    assert large_advice(report["allocations"]) == []


def test_object_that_is_only_filled(advise):
    (found,) = large_advice(advise("only_filled", "before")[1]["allocations"])
    assert (found["kind"], found["saved_bytes"]) == ("never-used", 8 * BLOCK)
    assert large_advice(advise("only_filled", "after")[1]["allocations"]) == []


@pytest.mark.parametrize(
    ("case", "saved"), [("never_used", 8 * BLOCK), ("made_early", 8 * BLOCK), ("made_each_step", 0)]
)
def test_objects_that_live_too_long_or_too_briefly(advise, imitated, case, saved):
    before, after = (
        advise(case, when, env=imitated("amd-discrete"))[1] for when in ("before", "after")
    )
    (found,) = large_advice(before["allocations"])
    assert (found["kind"], found["saved_bytes"]) == (case.replace("_", "-"), saved)
    assert gain(before["memory"]["device"]) == saved
    assert large_advice(after["allocations"]) == []


def test_unused_object_takes_nothing_where_pages_come_late(advise):
    result, report = advise("never_used", "before")
    assert report["memory"]["device"]["peak_bytes"] == BLOCK
    assert large_advice(report["allocations"])[0]["saved_bytes"] == 0
    assert "no command used 32 MiB of these objects. This driver sets no memory" in result.stderr


@pytest.mark.parametrize(
    ("case", "kind", "words"),
    [
        ("file_weights", "held-twice", "in a file's pages"),
        ("array_weights", "held-twice", "in the host's arrays"),
        ("repacked_weights", "repacked-weight", "another layout"),
        ("repacked_through_one_object", "repacked-weight", "another layout"),
        ("frames_from_file", "held-twice", "in a file's pages"),
    ],
)
def test_bytes_that_are_held_twice(advise, case, kind, words):
    report = advise(case, "before")[1]
    (found,) = large_advice(report["transfers"])
    assert (found["kind"], found["saved_bytes"]) == (kind, MODEL)
    assert words in found["what"]
    assert ("prepare_on_device" in found["call"]) == (kind == "repacked-weight")
    assert gain(report["memory"]["host"]) == pytest.approx(MODEL, rel=0.2)


def test_array_that_two_sites_move_is_saved_once(advise):
    found = large_advice(advise("one_array_both_ways", "before")[1]["transfers"])
    assert sorted(one["saved_bytes"] for one in found) == [0, BLOCK]


def test_file_in_place_is_held_once(advise):
    report = advise("file_weights", "after")[1]
    assert large_advice(report["transfers"]) == []
    assert report["memory"]["host"]["twice_bytes"] == 0


def test_array_that_is_freed_is_no_longer_held(advise):
    rows = advise("array_weights", "after")[1]["transfers"]
    assert max(row["twice_bytes"] for row in rows) == BLOCK


def test_without_the_preloaded_library_nothing_is_called_held_twice(advise):
    result, report = advise("array_weights", "after", options=["--no-preload"])
    assert {row["twice_bytes"] for row in report["transfers"]} == {0}
    assert "could not tell what is held twice" in result.stderr


@pytest.mark.parametrize(
    ("option", "enough", "too_little"),
    [
        ("--max-host-memory", "4 GiB", "0.03gb"),
        ("--max-device-memory", str(6 * BLOCK), str(6 * BLOCK - 1)),
        ("--max-bytes-moved", "4", "0"),
    ],
)
def test_limits(advise, option, enough, too_little):
    assert option not in advise("peak", "before", options=[option, enough])[0].stderr
    result, report = advise("peak", "before", options=[option, too_little], status=3)
    assert f"more than {option} allows" in result.stderr
    assert [limit["is_exceeded"] for limit in report["limits"]] == [True]


def test_run_whose_end_is_missing_passes_no_limit(advise):
    advise("needed_transfers", "before")
    result = advise("needed_transfers", "before", options=["--max-host-memory=1TiB"], status=5)[0]
    assert "no pass" in result.stderr


@pytest.mark.parametrize("size", ["", "-1", "lots", "1,5GiB", "1e3", "5 parsecs", "99999999999TiB"])
def test_limit_that_is_no_size_is_refused(zcopy, tmp_path, size):
    result = zcopy("advise", "--max-host-memory", size, "--", "touch", "ran", status=2)
    assert "--max-host-memory" in result.stderr
    assert not (tmp_path / "ran").exists()
