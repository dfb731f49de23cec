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
