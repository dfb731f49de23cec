"""`zcopy check` catches each faulty program, and passes its corrected twin."""

import json
import os
import signal
import subprocess

import pytest

FINDINGS = 3

KINDS = {
    "map_once": "use-while-mapped",
    "kernel_writes_read_map": "use-while-mapped",
    "copy_from_mapped_parent": "use-while-mapped",
    "write_outside_map": "write-outside-map",
    "write_then_map": "write-outside-map",
    "write_after_unmap": "write-outside-map",
    "write_through_read_map": "write-through-read-map",
    "stale_read": "stale-read",
    "stale_image": "stale-read",
    "threads": "stale-read",
    "unmap_without_map": "unmap-without-map",
    "overlapping_write_maps": "overlapping-write-maps",
    "overlapping_buffers": "overlapping-buffers",
    "misaligned_pointer": "misaligned-pointer",
    "write_source_changed": "write-source-changed",
}


@pytest.fixture
def cases(build):
    return build / "bin/check_cases"


@pytest.fixture
def check(zcopy, tmp_path):
    def check(*program, status=0, options=()):
        result = zcopy("check", "--json", "report.json", *options, "--", *program, status=status)
        return result, json.loads((tmp_path / "report.json").read_text())

    return check


def kinds(entries):
    return [entry["kind"] for entry in entries]


@pytest.mark.parametrize(("case", "kind"), KINDS.items())
def test_fault_is_caught_and_its_twin_passes(check, cases, case, kind):
    result, report = check(cases, case, "faulty", status=FINDINGS)
    assert kinds(report["findings"]) == [kind]
    assert result.stderr.count(kind) == 1
    result, report = check(cases, case, "fixed")
    assert (result.stdout, report["findings"]) == ("right\n", [])


@pytest.mark.parametrize("case", ["map_once", "write_outside_map", "write_then_map", "stale_read"])
def test_bug_that_pocl_hides_gives_wrong_bytes(check, cases, case):
    assert subprocess.check_output([cases, case, "faulty"]) == b"right\n"
    assert check(cases, case, "faulty", status=FINDINGS)[0].stdout == "wrong\n"


def test_finding_says_what_where_and_how_often(check, cases):
    result, report = check(cases, "map_once", "faulty", status=FINDINGS)
    (finding,) = report["findings"]
    assert (finding["count"], finding["kernel"], finding["argument"]) == (3, "add", "1 (int* out)")
    assert finding["object"]["bytes"] == 32768
    assert finding["object"]["flags"] == "CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR"
    assert any("cases.cpp:" in frame for frame in finding["where"])
    assert "(3 times)" in result.stderr
    assert finding["fix"] in result.stderr


def test_stale_read_points_at_its_line(check, cases, source):
    lines = (source / "tests/check/cases.cpp").read_text().splitlines()
    line = next(i for i, text in enumerate(lines, 1) if "// The stale read." in text)
    (finding,) = check(cases, "stale_read", "faulty", status=FINDINGS)[1]["findings"]
    assert finding["where"][0] == f"Cases::stale_read (cases.cpp:{line})"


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


def test_layer_that_did_not_load_is_an_error(zcopy):
    assert "did not load" in zcopy("check", "--", "true", status=4).stderr
    assert "cannot run" in zcopy("check", "--", "./missing", status=127).stderr
    assert "no program" in zcopy("check", status=1).stderr


def test_layer_works_by_itself(build, cases):
    layer = next(build.glob("lib*/libzcopy_check.so"))
    environment = {**os.environ, "OPENCL_LAYERS": str(layer)}
    result = subprocess.run(
        [cases, "map_once", "faulty"], env=environment, capture_output=True, text=True, check=True
    )
    assert result.stderr.count("use-while-mapped") == 1
    assert "3 times" in result.stderr


def test_zcopys_own_commands_are_clean(check, build):
    for arguments in (["run"], ["probe"], ["bench", "--size", "16KiB", "--seconds", "0"]):
        assert check(build / "bin/zcopy", *arguments)[1]["findings"] == []
