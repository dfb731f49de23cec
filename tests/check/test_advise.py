"""`zcopy advise` names each needless copy, and has no more to say once it is gone."""

import json

import pytest

SIZE = 16 << 20
STEPS = 24


@pytest.fixture(autouse=True)
def under_slow_clock(monkeypatch, slow_clock):
    """The adviser compares times."""
    for name, value in slow_clock.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def advise(zcopy, build, tmp_path):
    def advise(*words, options=(), env=None):
        # Each of the program's calls then takes far longer than what the command tries instead.
        program = ("env", "ZCOPY_TEST_TICK=1000", build / "bin/advise_cases", *words)
        result = zcopy("advise", "--json", "report.json", *options, "--", *program, env=env)
        return result, json.loads((tmp_path / "report.json").read_text())

    return advise


def advice(report):
    """For the transfers that the steps repeat."""
    rows = [row for row in report["transfers"] if row["advice"] and row["bytes"] > SIZE]
    return sorted((row["command"], row["advice"]["kind"]) for row in rows)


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
        assert row["advice"]["change"] in result.stderr
    assert report["launches"] == STEPS + 1
    assert advice(advise("copies", "after")[1]) == []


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
def test_silent_copies(advise, mirror, driver, when, wraps):
    report = advise(
        "skewed_wrap", when, env={**mirror, "ZCOPY_TEST_DRIVER": driver, "ZCOPY_DEVICE": "0"}
    )[1]
    assert advice(report) == [("clCreateBuffer", "silent-copy")] * wraps


def test_program_cannot_tell_that_it_is_measured(advise):
    (row,) = advise("unchanged_behaviour", "after")[1]["transfers"]
    assert (row["count"], row["bytes"]) == (2, 2 * SIZE)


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
