import json

import pytest


@pytest.fixture(autouse=True)
def under_slow_clock(monkeypatch, slow_clock):
    """The checker leaves checks out when they take too long, and the adviser compares times."""
    for name, value in slow_clock.items():
        monkeypatch.setenv(name, value)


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
