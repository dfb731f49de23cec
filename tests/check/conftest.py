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
