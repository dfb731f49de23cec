"""`zcopy advise` names each needless copy, and has no more to say once it is gone."""

import json
import re
import subprocess

import pytest

SIZE = 16 << 20
STEPS = 24


pytestmark = pytest.mark.usefixtures("under_slow_clock")


def advice(report):
    """For the transfers that the steps repeat."""
    rows = [row for row in report["transfers"] if row["advice"] and row["bytes"] > SIZE]
    return sorted((row["command"], row["advice"]["kind"]) for row in rows)


def kinds(rows):
    return [
        one["kind"] for row in rows if row["advice"] for one in [row["advice"], *row["more_advice"]]
    ]


def lines_with(source, row):
    lines = (source / "tests/check/transfers.cpp").read_text().splitlines()
    return [i for i, text in enumerate(lines, 1) if row["command"].replace("clE", "e") in text]


def test_copies_are_listed_by_call_site(advise, source):
    result, report = advise("copies", "before")
    assert advice(report) == [
        ("clEnqueueReadBuffer", "zero-copy"),
        ("clEnqueueWriteBuffer", "zero-copy"),
    ]
    for row in report["transfers"][:2]:
        assert (row["count"], row["bytes"]) == (STEPS, STEPS * SIZE)
        assert 0 < row["advice"]["saved_seconds"] < row["seconds"]
        assert any(f"(transfers.cpp:{line})" in row["where"][0] for line in lines_with(source, row))
        assert row["advice"]["saved_bytes"] == SIZE
        assert row["advice"]["change"] in result.stderr
        assert row["advice"]["call"] in result.stderr
    calls = {row["transfer"]: row["advice"]["call"].split("(")[0] for row in report["transfers"]}
    assert calls == {"upload": "zcopy_set_input", "download": "zcopy_set_output"}
    assert report["launches"] == STEPS + 1


def test_memory_in_place_is_no_transfer(advise, tmp_path):
    report = advise("copies", "after", options=["--trace", "trace.json"])[1]
    assert (report["transfers"], report["bytes_moved"]) == ([], 0)
    assert report["bytes_in_place"] >= 2 * STEPS * SIZE
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    maps = [event for event in events if event["name"] == "clEnqueueMapBuffer"]
    assert {event["args"]["kind"] for event in maps} == {"other"}


def test_zcopys_own_measurements_are_left_out(advise):
    report = advise("on_zcopy", "after")[1]
    assert (report["transfers"], report["launches"]) == ([], STEPS + 1)
    # The case's own three objects, and the two arrays.
    assert report["objects"] == 5


def test_tuning_is_left_out(zcopy, build, tmp_path):
    # Tuning goes on until some time has passed, so it needs a clock that runs.
    program = ("env", "ZCOPY_TEST_TICK=100000", build / "bin/advise_cases")
    report = json.loads(zcopy("advise", "--json", "--", *program, "on_zcopy", "before").stderr)
    assert (report["transfers"], report["launches"]) == ([], STEPS + 1)


def test_unchanged_uploads(advise):
    assert advice(advise("same_weights", "before")[1]) == [
        ("clEnqueueWriteBuffer", "unchanged-upload")
    ]
    assert advice(advise("same_weights", "after")[1]) == []


def test_unread_downloads(advise):
    result, report = advise("unread_results", "before")
    if keeps_reference_bits():
        assert advice(report) == [("clEnqueueReadBuffer", "unread-download")]
    else:
        assert "could not tell whether downloads were read" in result.stderr
    assert advice(advise("unread_results", "after")[1]) == []


def test_needed_transfers_are_not_called_needless(advise):
    report = advise("needed_transfers", "before")[1]
    assert [kind for _, kind in advice(report)] == ["zero-copy"] * 4
    assert report["launches"] == 2 * STEPS + 1


@pytest.mark.parametrize("loop", ["round_trip", "unseen_round_trip"])
def test_round_trips(advise, loop):
    assert advice(advise(loop, "before")[1]) == [
        ("clEnqueueReadBuffer", "round-trip"),
        ("clEnqueueWriteBuffer", "round-trip"),
    ]
    assert advice(advise(loop, "after")[1]) == []


def test_round_trip_through_a_map(advise, imitated):
    before, after = (
        advise("read_through_write_map", when, env=imitated("cuda-importer"))[1]
        for when in ("before", "after")
    )
    assert advice(before) == [("clEnqueueMapBuffer", "round-trip")]
    assert "round-trip" not in kinds(after["transfers"])
    assert (before["bytes_moved"], after["bytes_moved"]) == (
        pytest.approx(2 * STEPS * SIZE, rel=0.001),
        pytest.approx(STEPS * SIZE, rel=0.001),
    )


def test_downloads_into_fresh_pages(advise):
    assert kinds(advise("fresh_pages", "before")[1]["transfers"]) == ["fresh-pages", "zero-copy"]
    assert kinds(advise("fresh_pages", "after")[1]["transfers"]) == ["zero-copy"]


def test_needless_waits(advise):
    (row,) = (row for row in advise("waits", "before")[1]["waits"] if row["advice"])
    assert (row["advice"]["kind"], row["count"]) == ("needless-wait", 10 * STEPS)
    assert kinds(advise("waits", "after")[1]["waits"]) == []


def test_needed_waits_are_not_called_needless(advise):
    waits = advise("needed_waits", "before")[1]["waits"]
    assert sum(row["count"] == STEPS for row in waits) == 5
    assert kinds(waits) == []


@pytest.mark.parametrize(
    ("driver", "when", "expected"),
    [
        ("cuda-importer", "before", 1),
        ("cuda-importer", "after", 0),
        ("amd-integrated", "before", 0),
    ],
)
def test_transfers_that_could_overlap_kernels(advise, imitated, driver, when, expected):
    found = kinds(advise("serial_steps", when, env=imitated(driver))[1]["transfers"])
    assert found.count("overlap") == expected
    assert "pinned" not in found


@pytest.mark.parametrize(
    ("driver", "kind", "call"),
    [
        ("amd-integrated", "zero-copy", "zcopy_set_input"),
        ("adreno", "zero-copy", "zcopy_buffer_allocate"),
        # These two share the host's pages, and their kernels are then slower.
        ("amd-discrete", "pinned", "zcopy_set_input"),
        ("uncached", "pinned", "zcopy_set_input"),
    ],
)
def test_advice_suits_the_device(advise, imitated, driver, kind, call):
    rows = advise("copies", "before", env=imitated(driver))[1]["transfers"]
    (first,) = (row["advice"] for row in rows if row["transfer"] == "upload")
    assert (first["kind"], first["call"].split("(")[0]) == (kind, call)
    assert (first["saved_bytes"] > 0) == (kind == "zero-copy")


def test_every_advised_call_compiles(source, tmp_path):
    texts = [path.read_text() for path in (source / "tools/advise/report").glob("*_remedies.cpp")]
    joined = re.sub(r'"\s*\n\s*"', "", "".join(texts))
    calls = re.findall(r'"((?:options\.|zcopy_\w+\()(?:[^"\\]|\\.)*\))"', joined)
    assert len(calls) > 12
    body = ""
    for call in calls:
        options = "zcopy_ring_options" if "ring" in call else "zcopy_weights_options"
        expression = call.replace('\\"', '"').replace(";", ",")
        body += f"{{ {options} options; status = ({expression}); }}\n"
    (tmp_path / "calls.c").write_text(
        """#include <zcopy/zcopy.h>
        #include <zcopy/weights.h>
        zcopy_workspace* workspace; zcopy_io* io; zcopy_buffer *buffer, *to, *from;
        zcopy_pool* pool; zcopy_stream* stream; zcopy_ring* ring; zcopy_weights* weights;
        const zcopy_tuning* tuning; zcopy_launch_callback step; zcopy_image_layout layout;
        __typeof__(((zcopy_weights_options*)0)->prepare_on_device) repack;
        __typeof__(((zcopy_weights_options*)0)->prepared_bytes) repacked_bytes;
        void *array, *pixels, *pointer, *user_data; size_t bytes; const char* path;
        zcopy_status status;
        void calls(void) {"""
        + body
        + "}"
    )
    words = ["cc", "-Werror", "-fsyntax-only", f"-I{source}/include", tmp_path / "calls.c"]
    subprocess.run(words, check=True)


@pytest.fixture
def with_own_driver(zcopy, build, tmp_path):
    """Runs a case whose driver only the program finds."""

    def run(*settings, env):
        program = ("env", *settings, build / "bin/advise_cases", "same_weights", "before")
        (tmp_path / "none").mkdir()
        env = {"OCL_ICD_VENDORS": str(tmp_path / "none"), "OCL_ICD_FILENAMES": "", **env}
        text = zcopy("advise", "--json", "report.json", "--", *program, env=env).stderr
        report = json.loads((tmp_path / "report.json").read_text())
        (found,) = (row["advice"] for row in report["transfers"] if row["advice"])
        assert (found["saved_seconds"], found["saved_bytes"]) == (None, None)
        assert report["memory"]["host"]["peak_bytes_after"] is None
        assert "no estimate" in text
        assert "can be saved" not in text
        assert "installed" not in text
        (reason,) = report["untried_devices"].values()
        assert reason in text
        return reason

    return run


def test_trial_that_finds_no_driver_gives_no_estimate(with_own_driver):
    reason = with_own_driver("-u", "OCL_ICD_VENDORS", env={})
    assert re.search(r"finds its driver, /\S+libpocl", reason)


def test_trial_whose_driver_does_not_load_says_why(with_own_driver, tmp_path):
    # The driver then gets a library that lacks its symbols, as with too old a libstdc++.
    (tmp_path / "old").mkdir()
    subprocess.run(
        ["cc", "-shared", "-xc", "/dev/null", "-o", tmp_path / "old/libhwloc.so.15"], check=True
    )
    reason = with_own_driver(
        "-u", "OCL_ICD_VENDORS", "-u", "LD_LIBRARY_PATH", env={"LD_LIBRARY_PATH": f"{tmp_path}/old"}
    )
    assert re.search("does not load outside the program .*hwloc", reason)


def keeps_reference_bits():
    try:
        with open("/proc/self/clear_refs", "w") as file:
            file.write("1")
    except OSError:
        return False
    return True


@pytest.mark.parametrize(
    ("driver", "when", "wraps"),
    [("intel-integrated", "before", 2), ("intel-integrated", "after", 0), ("plain", "before", 0)],
)
def test_silent_copies(advise, imitated, driver, when, wraps):
    report = advise("skewed_wrap", when, env=imitated(driver))[1]
    assert advice(report) == [("clCreateBuffer", "silent-copy")] * wraps


@pytest.mark.parametrize("options", [[], ["--trace", "trace.json"]])
def test_program_cannot_tell_that_it_is_measured(advise, options):
    # The adviser's wait for a command that is held back ends by the real clock.
    report = advise("unchanged_behaviour", "after", options=options, env={"LD_PRELOAD": ""})[1]
    (row,) = report["transfers"]
    assert (row["count"], row["bytes"]) == (2, 2 * SIZE)


@pytest.mark.parametrize(
    "case", ["remapped_target", "small_stack", "held_back_uploads", "cleared_environment"]
)
def test_program_is_not_harmed(advise, case):
    assert advise(case, "before", env={"LD_PRELOAD": ""}, timeout=300)[1]["objects"] > 0


@pytest.mark.parametrize("case", ["between_contexts", "read_by_child"])
def test_transfers_for_another_reader_are_needed(advise, case):
    found = set(kinds(advise(case, "before")[1]["transfers"]))
    assert "zero-copy" in found
    assert not found & {"round-trip", "unread-download"}


def test_trace_has_each_command_after_its_call(advise, tmp_path):
    advise("copies", "before", options=["--trace", "trace.json"])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    for name, count in [("clEnqueueWriteBuffer", STEPS), ("add", STEPS + 1)]:
        calls, commands = (
            sorted(
                event["ts"] for event in events if (event["name"], event.get("cat")) == (name, side)
            )
            for side in ("host", "device")
        )
        assert len(calls) == count
        assert all(call <= command for call, command in zip(calls, commands, strict=True))
