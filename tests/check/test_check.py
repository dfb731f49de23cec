"""`zcopy check` catches each faulty program, and passes its corrected twin."""

import json
import signal
import subprocess

import pytest

FINDINGS = 3

KEEPS_SVM = """#include <CL/cl.h>
void* kept;
int main(void) {
  cl_context context = clCreateContextFromType(0, CL_DEVICE_TYPE_CPU, 0, 0, 0);
  kept = clSVMAlloc(context, CL_MEM_READ_WRITE, 1 << 16, 0);
  return !kept;
}"""

KINDS = {
    "map_once": "use-while-mapped",
    "kernel_writes_read_map": "use-while-mapped",
    "copy_from_mapped_parent": "use-while-mapped",
    "write_outside_map": "write-outside-map",
    "write_then_map": "write-outside-map",
    "write_after_unmap": "write-outside-map",
    "write_through_read_map": "write-through-read-map",
    "stale_read": "stale-read",
    "stale_results_saved": "stale-read",
    "overrun_after_dropped_event": "out-of-bounds-write",
    "stale_image": "stale-read",
    "threads": "stale-read",
    "unmap_without_map": "unmap-without-map",
    "overlapping_write_maps": "overlapping-write-maps",
    "overlapping_buffers": "overlapping-buffers",
    "misaligned_pointer": "misaligned-pointer",
    "write_source_changed": "write-source-changed",
    "write_past_end": "out-of-bounds-write",
    "write_before_start": "out-of-bounds-write",
    "write_past_wrapped_end": "out-of-bounds-write",
    "write_past_sub_buffer": "out-of-bounds-write",
    "svm_write_past_end": "out-of-bounds-write",
    "write_to_read_only": "forbidden-access",
    "read_of_write_only": "forbidden-access",
    "sum_into_new_buffer": "uninitialized-read",
    "half_written_input": "uninitialized-read",
    "read_of_new_buffer": "uninitialized-read",
    "unwritten_image": "uninitialized-read",
    "race_of_two_queues": "race",
    "race_in_one_queue": "race",
    "race_over_halves": "race",
    "early_read": "early-read",
    "read_after_unmap": "unmapped-access",
    "svm_read_without_map": "unmapped-access",
    "free_before_write_ends": "freed-in-use",
    "free_under_kernel": "freed-in-use",
    "svm_freed_under_kernel": "freed-in-use",
    "launch_through_dlopen": "stale-read",
}


def kinds(entries):
    return [entry["kind"] for entry in entries]


@pytest.mark.parametrize(("case", "kind"), KINDS.items())
def test_fault_is_caught_and_its_twin_passes(check, cases, case, kind):
    # Without the option, a kernel that must be rebuilt is not rehearsed so early in a program.
    options = ["--thorough"]
    result, report = check(cases, case, "faulty", status=FINDINGS, options=options)
    assert kinds(report["findings"]) == [kind]
    assert result.stderr.count(f"check: {kind}:") == 1
    result, report = check(cases, case, "fixed", options=options)
    assert (result.stdout, report["findings"]) == ("right\n", [])


@pytest.mark.parametrize("case", ["map_once", "write_outside_map", "write_then_map", "stale_read"])
def test_bug_that_pocl_hides_gives_wrong_bytes(check, cases, case):
    assert subprocess.check_output([cases, case, "faulty"]) == b"right\n"
    assert check(cases, case, "faulty", status=FINDINGS)[0].stdout == "wrong\n"


@pytest.mark.parametrize("case", ["stale_read", "kernel_writes_read_map", "write_past_wrapped_end"])
def test_driver_with_a_copy_of_its_own_hides_nothing(check, cases, mirror, case):
    report = check(cases, case, "faulty", status=FINDINGS, env=mirror)[1]
    assert kinds(report["findings"]) == [KINDS[case]]


@pytest.mark.parametrize("case", ["reread_input", "relay_through_host"])
@pytest.mark.parametrize("driver", ["plain", "mirror", "eager"])
def test_correct_program_stays_right_on_any_driver(check, cases, mirror, case, driver):
    env = {**mirror, "ZCOPY_TEST_DRIVER": driver, "ZCOPY_DEVICE": "0"}
    assert check(cases, case, "fixed", env=env)[0].stdout == "right\n"


def test_traps_let_the_host_refill_stale_memory(check, cases):
    assert check(cases, "refill_from_file", "fixed")[0].stdout == "right\n"


def test_no_trap_is_left_for_a_leak_checker(check, tmp_path):
    (tmp_path / "kept.c").write_text(KEEPS_SVM)
    build = ["cc", "-fsanitize=leak", "-DCL_TARGET_OPENCL_VERSION=300", "kept.c", "-lOpenCL"]
    subprocess.run(build, cwd=tmp_path, check=True)
    result, report = check("./a.out", status=4, env={"LSAN_OPTIONS": "exitcode=0:use_tls=0"})
    assert report["objects"] == 1
    assert "fatal error" not in result.stderr


def test_finding_says_what_where_and_how_often(check, cases):
    result, report = check(cases, "map_once", "faulty", status=FINDINGS)
    (finding,) = report["findings"]
    assert (finding["count"], finding["kernel"], finding["argument"]) == (3, "add", "1 (int* out)")
    assert finding["object"]["bytes"] == 32768
    assert finding["object"]["flags"] == "CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR"
    assert any("cases.cpp:" in frame for frame in finding["where"])
    assert "(3 times)" in result.stderr
    assert finding["fix"] in result.stderr


def test_stale_read_points_at_its_line(check, cases, stale_line):
    (finding,) = check(cases, "stale_read", "faulty", status=FINDINGS)[1]["findings"]
    assert finding["where"][0] == f"Cases::stale_read (cases.cpp:{stale_line})"


@pytest.mark.parametrize(
    ("case", "options"), [("stale_read_too_small_to_trap", []), ("stale_read", ["--no-traps"])]
)
def test_untrapped_read_is_wrong_and_named(check, cases, case, options):
    result, report = check(cases, case, "faulty", options=options)
    assert result.stdout == "wrong\n"
    assert kinds(report["notes"]) == ["never-fetched"]
    assert check(cases, case, "fixed", options=options)[1]["notes"] == []


def test_legal_idioms_give_only_notes_and_traffic(check, cases):
    result, report = check(cases, "idioms", "fixed")
    assert result.stdout == "right\n"
    assert set(kinds(report["notes"])) == {
        "needless-download",
        "needless-upload",
        "still-mapped",
        "leaked",
    }
    totals = [
        sum(row[flow] for row in report["traffic"])
        for flow in ("map_down", "unmap_up", "read", "write")
    ]
    assert totals == [65536, 32768, 32768, 65536]


def test_crash_keeps_its_status_and_the_findings(check, cases):
    report = check(cases, "crash", "faulty", status=128 + signal.SIGSEGV)[1]
    assert kinds(report["findings"]) == ["stale-read"]


@pytest.mark.parametrize(
    ("case", "kind"),
    [("misaligned_for_cast", "misaligned-pointer"), ("wild_index", "kernel-crash")],
)
def test_crashing_kernel_still_crashes_and_is_named(check, cases, case, kind):
    assert subprocess.run([cases, case, "faulty"], check=False).returncode == -signal.SIGSEGV
    report = check(cases, case, "faulty", status=128 + signal.SIGSEGV)[1]
    assert kinds(report["findings"]) == [kind]
    assert check(cases, case, "fixed")[0].stdout == "right\n"


def test_first_launch_is_rehearsed_by_default(check, cases):
    (finding,) = check(cases, "write_past_end", "faulty", status=FINDINGS)[1]["findings"]
    assert finding["what"] == "the kernel writes as far as 4 bytes past the object's end"


def test_program_from_a_binary_is_rehearsed(check, cases):
    report = check(cases, "binary_write_past_end", "faulty", status=FINDINGS)[1]
    assert kinds(report["findings"]) == ["out-of-bounds-write"]
    assert check(cases, "printing_binary", "fixed")[0].stdout == "from the kernel 1\nright\n"


def test_race_names_both_commands(check, cases):
    (finding,) = check(cases, "race_of_two_queues", "faulty", status=FINDINGS)[1]["findings"]
    assert (finding["command"], finding["other"]["kernel"]) == ("clEnqueueReadBuffer", "add")


def test_rehearsed_kernel_prints_once(check, cases):
    result, report = check(cases, "printing_kernel", "fixed", options=["--thorough"])
    assert (result.stdout, report["rehearsals"]) == ("from the kernel 1\nright\n", 1)


def test_child_processes_add_up_and_the_programs_failure_wins(check, cases):
    script = '"$0" map_once faulty & "$0" map_once faulty; wait; exit 7'
    report = check("sh", "-c", script, cases, status=7)[1]
    assert (report["processes"], [finding["count"] for finding in report["findings"]]) == (2, [6])


def test_arguments_and_streams_pass_through(zcopy, cases):
    words = ["--json", "", "a b", "[1,2]", "--", "$HOME", "check"]
    script = '"$0" stale_read fixed; cat; printf "%s|" "$@"'
    result = zcopy("check", "--json", "--", "sh", "-c", script, cases, *words, input="typed\n")
    assert result.stdout == "right\ntyped\n" + "|".join(words) + "|"
    assert json.loads(result.stderr)["program"][4:] == words


def test_zcopys_own_commands_are_clean(check, build, monkeypatch):
    # The example races until some time has passed, which needs the real clock.
    monkeypatch.delenv("LD_PRELOAD")
    for arguments in (["run"], ["probe"], ["bench", "--size", "16KiB", "--seconds", "0"]):
        assert check(build / "bin/zcopy", *arguments)[1]["findings"] == []
