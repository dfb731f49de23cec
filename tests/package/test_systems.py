"""What CMake says on a system that zcopy does not support."""

import subprocess

import pytest


@pytest.mark.parametrize("system", ["Darwin", "FreeBSD"])
def test_other_system_gets_one_message(source, tmp_path, system):
    result = subprocess.run(
        ["cmake", "-S", source, "-B", tmp_path, f"-DCMAKE_SYSTEM_NAME={system}"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1
    assert result.stderr.count("CMake Error") == 1
    assert f"does not support {system}" in " ".join(result.stderr.split())
