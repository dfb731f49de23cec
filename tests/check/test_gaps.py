"""Status 0 means that everything was checked, or that the user has chosen otherwise."""

import json
import signal
import subprocess

import pytest

FINDINGS, SAW_NOTHING, GAPS = 3, 4, 5

PROGRAM = """\
import sys, numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, sys.argv[1]).build(sys.argv[2:])
y = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(4, np.int32))
for kernel in program.all_kernels():
    kernel(queue, (1,), None, y).wait()
"""


@pytest.fixture
def empty_cache(tmp_path):
    return {"XDG_CACHE_HOME": str(tmp_path / "cache")}


@pytest.fixture
def foreign_binary(cases, tmp_path, empty_cache):
    """The program's cache has a binary that the checker never saw built."""
    subprocess.run([cases, "overrun_in_cached_binary", "fixed"], cwd=tmp_path, check=True)
    return empty_cache


def test_binary_is_a_gap_until_it_is_accepted_by_name(check, cases, foreign_binary):
    program = (cases, "overrun_in_cached_binary", "fixed")
    result, report = check(*program, status=GAPS, env=foreign_binary)
    (gap,) = report["gaps"]
    assert (gap["name"], gap["launches"], report["checked_launches"]) == ("move", 1, 0)
    assert f"move (1 launch): {gap['reason']}" in result.stderr
    assert result.stdout == "right\n"
    check(*program, status=GAPS, options=["--accept-gap", "other"], env=foreign_binary)
    report = check(*program, options=["--accept-gap", "other,mo*"], env=foreign_binary)[1]
    assert (report["gaps"], report["accepted_gaps"]) == ([], [gap])


@pytest.mark.parametrize(
    ("case", "status", "kind"),
    [
        ("overrun_in_cached_binary", FINDINGS, "out-of-bounds-write"),
        ("crash_in_cached_binary", 128 + signal.SIGSEGV, "kernel-crash"),
    ],
)
def test_binary_gets_the_checks_that_remain(check, cases, foreign_binary, case, status, kind):
    report = check(cases, case, "faulty", status=status, env=foreign_binary)[1]
    assert [(found["kind"], found["kernel"]) for found in report["findings"]] == [(kind, "move")]


def test_cached_binary_runs_alone_and_damaged_entries_are_made_again(
    check, cases, tmp_path, empty_cache
):
    program = (cases, "overrun_in_cached_binary", "fixed")
    check(*program, env=empty_cache)
    assert subprocess.check_output(program, cwd=tmp_path) == b"right\n"
    (entry,) = (tmp_path / "cache/zcopy/check/kernels-1").iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert check(*program, env=empty_cache)[1]["checked_launches"] == 1


def test_no_cache_is_needed_within_a_run(check, cases, tmp_path):
    (tmp_path / "file").touch()
    env = {"XDG_CACHE_HOME": str(tmp_path / "file"), "POCL_CACHE_DIR": str(tmp_path / "pocl")}
    report = check(cases, "binary_write_past_end", "faulty", status=FINDINGS, env=env)[1]
    assert report["checked_launches"] == 1


def test_kernel_that_cannot_be_instrumented_spares_the_others(check, source, tmp_path):
    text = """kernel void good(global int* y) { y[0] = 1; }
              kernel void odd(global int* y) { __builtin_nontemporal_store(1, y); }"""
    python = source / "build/python/bin/python"
    report = check(python, "-c", PROGRAM, text, status=GAPS, options=["--sarif", "out.sarif"])[1]
    assert report["checked_launches"] == 1
    assert [(gap["name"], gap["reason"]) for gap in report["gaps"]] == [
        ("odd", "<source>:2: it gives a pointer to __builtin_nontemporal_store")
    ]
    (invocation,) = json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["invocations"]
    assert not invocation["executionSuccessful"]


def test_kernel_that_pocl_might_miscompile_runs_as_it_is(check, source):
    text = "kernel void k(global int* y) { if (y[1]) { barrier(1); if (y[2]) return; } *y = 1; }"
    report = check(source / "build/python/bin/python", "-c", PROGRAM, text, status=GAPS)[1]
    assert "a jump out of a block that has a barrier" in report["gaps"][0]["reason"]


def test_launch_that_was_never_judged_is_a_gap(check, cases):
    assert check(cases, "exit_without_destructors", "fixed")[1]["checked_launches"] == 2
    report = check(cases, "exit_without_destructors", "faulty", status=GAPS)[1]
    assert [gap["name"] for gap in report["gaps"]] == ["unfinished"]


@pytest.mark.parametrize(
    ("case", "name"),
    [
        ("callback_that_waits_for_host", "blocked-callback"),
        ("read_behind_user_event", "early-read"),
    ],
)
def test_read_that_cannot_be_waited_for_is_a_gap(check, cases, case, name):
    result, report = check(cases, case, "fixed", status=GAPS, env={"POCL_MAX_PTHREAD_COUNT": "1"})
    assert (result.stdout, [gap["name"] for gap in report["gaps"]]) == ("right\n", [name])


def test_process_that_outlives_the_program_is_a_gap(check, source, tmp_path):
    lingers = PROGRAM + "print(flush=True)\nopen('fifo').read()"
    script = 'mkfifo fifo ready; "$@" >ready 2>&- & read line <ready'
    words = (source / "build/python/bin/python", "-c", lingers, "kernel void k(global int* y) {}")
    try:
        report = check("sh", "-c", script, "sh", *words, status=GAPS)[1]
    finally:
        (tmp_path / "fifo").write_text("")
    assert [gap["name"] for gap in report["gaps"]] == ["lost-records"]


def test_options_choose_kernels_and_kinds(check, cases):
    program = ("sh", "-c", '"$0" write_past_end faulty; "$0" early_read faulty', cases)

    def kinds(*options):
        report = check(*program, status=FINDINGS, options=options)[1]
        return [found["kind"] for found in report["findings"]], report["left_out_launches"]

    assert kinds("--kernel", "add") == (["early-read"], 1)
    assert kinds("--kernel", "!(shift)") == (["early-read"], 1)
    assert kinds("--kind", "out-of-*") == (["out-of-bounds-write"], 0)
    assert kinds("--kind", "early-read") == (["early-read"], 2)
    assert kinds("--skip", "early-read") == (["out-of-bounds-write"], 0)


def test_slips_in_those_options_are_no_pass(zcopy, cases):
    program = ("--", cases, "write_past_end", "faulty")
    assert "names none" in zcopy("check", "--kernel", "shfit", *program, status=SAW_NOTHING).stderr
    assert "'races' is no kind" in zcopy("check", "--kind", "races", *program, status=1).stderr
