"""Suppressions and SARIF."""

import json

import pytest


@pytest.fixture
def suppress(zcopy, cases, tmp_path):
    def suppress(content, status):
        (tmp_path / "known.txt").write_bytes(content)
        program = (cases, "stale_read", "faulty")
        return zcopy("check", "--suppress", "known.txt", "--", *program, status=status).stderr

    return suppress


@pytest.mark.parametrize(
    "content",
    [
        b"stale-read Cases::stale_read",
        b"# Known.\n\n  stale-read\tcases.cpp  # Until the next release.\n",
        b"race *\nstale-* cases.cpp:*\n",
        b"* add\n",
        b"\xef\xbb\xbfstale-read\xc2\xa0cases.cpp\r\nrace *\r\n",
    ],
)
def test_suppressed_finding_passes_and_is_counted(suppress, content):
    assert "0 findings, 1 suppressed" in suppress(content, 0)


@pytest.mark.parametrize("content", [b"", b"race *", b"stale-read other.cpp", b"* cases.cpp:1"])
def test_other_kinds_and_sites_still_fail(suppress, content):
    assert "1 finding\n" in suppress(content, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"race *\nstale_read *", "known.txt:2: 'stale_read' is no kind"),
        (b"stale-read", "known.txt:1: there is no call site"),
        ("race *".encode("utf-16"), "save it as UTF-8"),
        (b"#" * (1 << 21), "over 1 MiB"),
    ],
    ids=["kind", "site", "utf-16", "size"],
)
def test_bad_suppressions_are_refused(suppress, content, message):
    assert message in suppress(content, 1)


def test_kernels_file_and_line_are_sites(zcopy, cases, tmp_path):
    for rule, status in (("* move.cl:4", 0), ("* move.cl:3", 3), ("out-of-* move.cl", 0)):
        (tmp_path / "known.txt").write_text(rule)
        program = (cases, "overrun_in_included_file", "faulty")
        zcopy("check", "--suppress", "known.txt", "--", *program, status=status)


def test_bad_paths_are_refused_before_the_program_runs(zcopy, tmp_path):
    for option in ("--suppress", "--sarif", "--json"):
        result = zcopy("check", option, "missing/file", "--", "touch", "ran", status=1)
        assert "missing/file: it cannot be" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_sarif_points_at_the_line(check, cases, stale_line, tmp_path):
    (tmp_path / "known.txt").write_text("race *")
    script = (
        '"$0" stale_read faulty; "$0" race_of_two_queues faulty; "$0" one_leak_of_each_kind faulty'
    )
    options = ["--traps", "--sarif", "report.sarif", "--suppress", "known.txt"]
    check("sh", "-c", script, cases, status=3, options=options)
    (run,) = json.loads((tmp_path / "report.sarif").read_text())["runs"]
    results = {result["ruleId"]: result for result in run["results"]}
    assert results.keys() <= {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    assert results["race"]["suppressions"] == [{"kind": "external"}]
    assert results["leaked"]["level"] == "note"
    assert results["stale-read"]["level"] == "error"
    place = results["stale-read"]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"].endswith("tests/check/cases.cpp")
    assert place["region"] == {"startLine": stale_line}


PAGES = [("check", "--html"), ("advise", "--html")]
OTHER_REPORTS = [("check", "--sarif"), ("advise", "--trace"), *PAGES]
REPORTS = [("check", "--json"), ("advise", "--json"), *OTHER_REPORTS]


@pytest.mark.parametrize(("command", "option"), REPORTS)
def test_program_that_is_taken_for_the_reports_path_is_kept(zcopy, tmp_path, command, option):
    (tmp_path / "program").write_text("#!/bin/sh\n")
    result = zcopy(command, option, "./program", "touch", "ran", status=1)
    assert (tmp_path / "program").read_text() == "#!/bin/sh\n"
    assert "would be lost" in result.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("command", "option"), REPORTS)
def test_file_that_the_program_writes_is_kept(zcopy, tmp_path, command, option):
    zcopy(command, option, "out", "--", "sh", "-c", "echo {} > out", status=1)
    assert (tmp_path / "out").read_text() == "{}\n"


@pytest.mark.parametrize(("command", "option"), REPORTS)
def test_report_replaces_an_earlier_one(zcopy, cases, tmp_path, command, option):
    zcopy(command, option, "out", "--", cases, "stale_read", "fixed")
    read = str if option == "--html" else json.loads
    earlier = read((tmp_path / "out").read_text())
    zcopy(command, option, "out", "--", "true", status=4)
    assert read((tmp_path / "out").read_text()) != earlier


@pytest.mark.parametrize(("command", "option"), OTHER_REPORTS)
def test_two_reports_cannot_share_a_file(zcopy, tmp_path, command, option):
    result = zcopy(command, "--json", "out", option, "./out", "--", "touch", "ran", status=1)
    assert "name a file for each" in result.stderr
    assert not (tmp_path / "ran").exists()


def test_report_to_an_open_stream_follows_what_is_there(zcopy, tmp_path):
    with (tmp_path / "log").open("w") as log:
        print("earlier", file=log, flush=True)
        stream = f"/dev/fd/{log.fileno()}"
        zcopy("check", "--json", stream, "--", "true", status=4, pass_fds=[log.fileno()])
    first, rest = (tmp_path / "log").read_text().split("\n", 1)
    assert (first, json.loads(rest)["program"]) == ("earlier", ["true"])
