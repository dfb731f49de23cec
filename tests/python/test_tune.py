"""Tuning from Python. Which mix is fastest is tested in C++, on a made-up clock."""

import json

import numpy as np
import pytest
import zcopy
from numpy.testing import assert_array_equal
from test_io import N, aligned, ramp


@pytest.fixture
def bound(workspace):
    x, y = aligned(1), aligned(500)
    io = zcopy.Io(workspace)
    io.set_input("x", x)
    io.set_inout("y", y)
    return io, y


def test_arrays_are_as_they_were_and_the_result_can_be_stored(bound, add, placement):
    io, y = bound
    tuning = io.tune(lambda run: run.wait_for(add(run["y"], run["y"], N, 1)))
    assert_array_equal(y, ramp(500))
    assert tuning.trials[0].placements == {"x": placement, "y": placement}
    assert {"x": "staged", "y": "staged"} in [trial.placements for trial in tuning.trials]
    assert all(trial.microseconds > 0 and trial.runs > 0 for trial in tuning.trials)
    assert {name: io.placement(name).kind for name in "xy"} == tuning.placements
    assert str(tuning).count("(kept)") == 1

    io.set_placements(json.loads(json.dumps({"x": "staged", "y": placement})))
    assert (io.placement("x").kind, io.placement("y").kind) == ("staged", placement)
    io.set_placements({"x": None})
    assert io.placement("x").kind == placement
    with io.run() as run:
        add(run["x"], run["y"], N, 1)
    assert_array_equal(y, ramp(2))


def test_placements_with_an_unknown_name_change_nothing(bound, placement):
    io, _ = bound
    with pytest.raises(zcopy.Error, match="'z'"):
        io.set_placements({"x": "staged", "z": "staged"})
    assert io.placement("x").kind == placement


def test_mix_under_which_the_step_raises_is_dropped(bound, add, placement):
    if placement == "staged":
        pytest.skip("there is only one mix")
    io, y = bound

    def step(run):
        add(run["x"], run["y"], N, 1)
        if io.placement("y").kind == "staged":
            raise ValueError("not staged")

    tuning = io.tune(step)
    assert tuning.placements["y"] == placement
    assert any("ValueError('not staged')" in trial.failure for trial in tuning.trials)
    assert_array_equal(y, ramp(500))


@pytest.mark.parametrize("raised", [ZeroDivisionError, KeyboardInterrupt])
def test_exception_of_the_first_mix_is_passed_on(bound, add, raised):
    io, y = bound

    def step(run):
        add(run["x"], run["y"], N, 1)
        raise raised

    with pytest.raises(raised):
        io.tune(step)
    assert_array_equal(y, ramp(500))


def test_one_interrupt_ends_the_tuning(bound, placement):
    if placement == "staged":
        pytest.skip("there is only one mix")
    io, _ = bound
    interrupts = []

    def step(run):
        assert not interrupts
        if io.placement("y").kind == "staged":
            interrupts.append(True)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        io.tune(step)
    assert io.placement("y").kind == placement


@pytest.mark.parametrize(
    "misuse",
    [
        lambda io, run: io.release(),
        lambda io, run: run.end_async(),
        lambda io, run: io.unbind("y"),
        lambda io, run: io.tune(print),
    ],
)
def test_step_cannot_take_the_io_away(bound, misuse):
    io, y = bound
    with pytest.raises(zcopy.Error) as raised:
        io.tune(lambda run: misuse(io, run))
    assert raised.value.status == "ZCOPY_ERROR_IN_RUN"
    assert io.tune(lambda run: run["x"], max_seconds=0.001).trials
    assert_array_equal(y, ramp(500))


def test_run_ends_with_its_step(bound):
    io, _ = bound
    kept = []
    io.tune(kept.append)
    with pytest.raises(zcopy.Error, match="not open"):
        kept[-1]["x"]


def test_bad_arguments_are_named(bound):
    io, _ = bound
    with pytest.raises(zcopy.Error, match="'in place'"):
        io.set_placements({"x": "staged", "y": "fast"})
    with pytest.raises(zcopy.Error, match="nothing is bound as 'z'"):
        io.set_placements({"z": "staged"})
    for seconds in (0, -1, np.nan):
        with pytest.raises(zcopy.Error, match="max_seconds"):
            io.tune(print, max_seconds=seconds)


def test_known_array_is_checked_again_when_it_comes_back(bound):
    io, y = bound
    y.flags.writeable = False
    with pytest.raises(zcopy.Error, match="read-only"):
        io.set_inout("y", y)
    with pytest.raises(zcopy.Error, match="byte order"):
        io.set_input("x", y.view(y.dtype.newbyteorder()))
    with pytest.raises(zcopy.Error, match="not dense"):
        io.set_input("x", y[::2])
