import json

import pytest


@pytest.fixture
def cases(build):
    return build / "bin/check_cases"


@pytest.fixture
def check(zcopy, tmp_path):
    def check(*program, status=0, options=(), env=None):
        result = zcopy(
            "check", "--json", "report.json", *options, "--", *program, status=status, env=env
        )
        return result, json.loads((tmp_path / "report.json").read_text())

    return check


@pytest.fixture
def under_slow_clock(monkeypatch, slow_clock):
    """The adviser compares times."""
    for name, value in slow_clock.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def advise(zcopy, build, tmp_path):
    def advise(*words, options=(), **settings):
        # Each of the program's calls then takes far longer than what the command tries instead.
        program = ("env", "ZCOPY_TEST_TICK=1000", build / "bin/advise_cases", *words)
        result = zcopy("advise", "--json", "report.json", *options, "--", *program, **settings)
        return result, json.loads((tmp_path / "report.json").read_text())

    return advise


@pytest.fixture
def imitated(mirror):
    """Gives the environment of one of the test layer's drivers."""
    return lambda driver: {**mirror, "ZCOPY_TEST_DRIVER": driver, "ZCOPY_DEVICE": "0"}


@pytest.fixture
def stale_line(source):
    lines = (source / "tests/check/cases.cpp").read_text().splitlines()
    return next(i for i, text in enumerate(lines, 1) if "// The stale read." in text)


@pytest.fixture
def expect_finding(check, cases):
    """Returns the faulty program's report."""

    def expect(case, kind, **settings):
        result, report = check(cases, case, "fixed", **settings)
        assert result.stdout == "right\n"
        assert report["checked_launches"] == report["launches"]
        result, report = check(cases, case, "faulty", status=3, **settings)
        assert [finding["kind"] for finding in report["findings"]] == [kind]
        assert result.stderr.count(f"check: {kind}:") == 1
        return report

    return expect
