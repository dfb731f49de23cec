"""What `zcopy check` reports, and how it runs a program."""

import json
import os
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


def kinds(entries):
    return [entry["kind"] for entry in entries]


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        ("stale_read", "stale-read"),
        ("write_outside_map", "write-outside-map"),
        ("kernel_writes_read_map", "use-while-mapped"),
        ("write_past_wrapped_end", "out-of-bounds-write"),
    ],
)
def test_driver_with_a_copy_of_its_own_hides_nothing(expect_finding, mirror, case, kind):
    expect_finding(case, kind, env=mirror)


@pytest.mark.parametrize("options", [[], ["--traps"]])
def test_unmapped_svm_is_found_on_a_cpu(expect_finding, options):
    expect_finding("svm_read_without_map", "unmapped-access", options=options)


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        ("stale_results_saved", "stale-read"),
        ("threads", "stale-read"),
        ("early_read", "early-read"),
        ("read_after_unmap", "unmapped-access"),
    ],
)
def test_traps_find_the_same(expect_finding, case, kind):
    expect_finding(case, kind, options=["--traps"])


@pytest.mark.parametrize("case", ["reread_input", "relay_through_host"])
@pytest.mark.parametrize("driver", ["plain", "mirror", "eager"])
def test_correct_program_is_the_same_on_any_driver(check, cases, mirror, case, driver):
    env = {**mirror, "ZCOPY_TEST_DRIVER": driver, "ZCOPY_DEVICE": "0"}
    alone = subprocess.check_output([cases, case, "fixed"], env=os.environ | env, text=True)
    options = ["--accept-gap", "early-read"]
    assert check(cases, case, "fixed", options=options, env=env)[0].stdout == alone


def test_traps_let_the_host_refill_stale_memory(check, cases):
    assert check(cases, "refill_from_file", "fixed", options=["--traps"])[0].stdout == "right\n"


def test_no_trap_is_left_for_a_leak_checker(check, tmp_path):
    (tmp_path / "kept.c").write_text(KEEPS_SVM)
    build = ["cc", "-fsanitize=leak", "-DCL_TARGET_OPENCL_VERSION=300", "kept.c", "-lOpenCL"]
    subprocess.run(build, cwd=tmp_path, check=True)
    result, report = check(
        "./a.out", status=4, options=["--traps"], env={"LSAN_OPTIONS": "exitcode=0:use_tls=0"}
    )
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


def test_stale_read_points_at_its_wait_or_with_traps_at_its_line(check, cases, stale_line):
    def where(*options):
        report = check(cases, "stale_read", "faulty", status=FINDINGS, options=options)[1]
        return report["findings"][0]["where"]

    assert f"Cases::stale_read (cases.cpp:{stale_line - 3})" in where()
    assert where("--traps")[0] == f"Cases::stale_read (cases.cpp:{stale_line})"


def test_stale_read_within_a_page_is_only_a_note(check, cases):
    report = check(cases, "stale_read_within_a_page", "faulty")[1]
    assert kinds(report["notes"]) == ["never-fetched"]
    assert check(cases, "stale_read_within_a_page", "fixed")[1]["notes"] == []


def test_work_just_before_stale_pages_is_no_read_of_them(check, cases):
    assert check(cases, "prefetch_into_stale_results", "fixed")[0].stdout == "right\n"


def test_user_event_that_is_dropped_hides_nothing(expect_finding):
    expect_finding("overrun_after_dropped_event", "out-of-bounds-write")


def test_leak_of_each_kind_is_a_note(check, cases):
    notes = check(cases, "one_leak_of_each_kind", "faulty")[1]["notes"]
    assert set(kinds(notes)) == {"leaked"}
    assert sorted(note["object"]["type"] for note in notes) == [
        "SVM",
        *("buffer", "context", "event", "kernel", "program", "queue", "sampler"),
    ]
    assert check(cases, "one_leak_of_each_kind", "fixed")[1]["notes"] == []


def test_failed_call_that_is_mended_is_a_note(check, cases):
    (note,) = check(cases, "ignored_error", "fixed")[1]["notes"]
    assert note["what"] == "clSetKernelArg failed with CL_INVALID_ARG_SIZE"


def test_legal_idioms_give_only_notes_and_traffic(check, cases):
    result, report = check(cases, "idioms", "fixed")
    assert result.stdout == "right\n"
    assert set(kinds(report["notes"])) == {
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
    program = (cases, "crash", "faulty")
    report = check(*program, status=128 + signal.SIGSEGV, options=["--traps"])[1]
    assert kinds(report["findings"]) == ["stale-read"]
    assert check(*program, status=128 + signal.SIGSEGV)[1]["gaps"][0]["name"] == "unfinished"


def test_kernel_that_crashes_on_a_host_pointer_is_named(check, cases):
    program = (cases, "misaligned_for_cast", "faulty")
    assert subprocess.run(program, check=False).returncode == -signal.SIGSEGV
    report = check(*program, status=128 + signal.SIGSEGV)[1]
    assert kinds(report["findings"]) == ["misaligned-pointer"]
    assert check(cases, "misaligned_for_cast", "fixed")[0].stdout == "right\n"


def test_overrun_says_how_far_it_goes(check, cases):
    (finding,) = check(cases, "write_past_end", "faulty", status=FINDINGS)[1]["findings"]
    assert finding["what"] == "the kernel writes as far as 4 bytes past the object's end"


def test_race_names_both_commands(check, cases):
    (finding,) = check(cases, "race_of_two_queues", "faulty", status=FINDINGS)[1]["findings"]
    assert (finding["command"], finding["other"]["kernel"]) == ("clEnqueueReadBuffer", "add")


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


def test_zcopys_own_commands_are_clean(check, build):
    for arguments in (["run"], ["probe"], ["bench", "--size", "16KiB", "--seconds", "0"]):
        assert check(build / "bin/zcopy", *arguments)[1]["findings"] == []
