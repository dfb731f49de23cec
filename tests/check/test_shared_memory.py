"""The checker, and what zcopy does under it, put no bytes of their own into a file or another process."""

import os
from pathlib import Path

import numpy as np
import pytest

OLD, RESULT = 7, 1


@pytest.fixture(params=["file", "memfd"])
def shared(request, tmp_path):
    with open(os.memfd_create("shared")) as memory:
        in_memory = Path(f"/proc/{os.getpid()}/fd/{memory.fileno()}")
        path = in_memory if request.param == "memfd" else tmp_path / "results"
        path.write_bytes(np.full(8192, OLD, np.int32).tobytes())
        yield path


@pytest.mark.parametrize("use", ["launch", "output", "rebound"])
def test_shared_mapping_holds_only_the_programs_bytes(check, build, shared, use):
    check(build / "bin/shared_file", shared, use)
    assert set(np.fromfile(shared, np.int32)) <= {OLD, RESULT}


def test_stale_read_of_a_shared_mapping_is_found(check, build, shared):
    report = check(build / "bin/shared_file", shared, "stale", status=3)[1]
    assert [finding["kind"] for finding in report["findings"]] == ["stale-read"]
