"""Fixtures for the tests that run built programs. CTest sets ZCOPY_BUILD_DIR."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build():
    return Path(os.environ["ZCOPY_BUILD_DIR"]).resolve()


@pytest.fixture(scope="session")
def source():
    return Path(__file__).resolve().parent.parent


@pytest.fixture
def zcopy(build, tmp_path):
    """Runs the command in a scratch folder, and checks its exit status."""

    def run(*arguments, status=0, env=None, **options):
        result = subprocess.run(
            [build / "bin/zcopy", *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
            **options,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def mirror(build):
    """The environment of a driver that keeps a device copy."""
    layer = next(build.glob("lib*/libzcopy_test_layer.so"))
    return {"OPENCL_LAYERS": str(layer), "ZCOPY_TEST_DRIVER": "mirror"}


@pytest.fixture(scope="session")
def slow_clock(build):
    """The environment in which `zcopy advise` decides nothing by the real time."""
    return {"LD_PRELOAD": str(next(build.glob("lib*/libslow_clock.so")))}


@pytest.fixture(scope="session")
def recorded():
    """Checks that a file lists these lines. With ZCOPY_RECORD=1 it adds those that are missing."""

    def check(path, lines):
        added = sorted(set(lines) - set(path.read_text().splitlines()))
        if os.environ.get("ZCOPY_RECORD") == "1":
            path.write_text(path.read_text() + "".join(f"{line}\n" for line in added))
        else:
            assert added == [], f"run this test with ZCOPY_RECORD=1 to add them to {path.name}"

    return check


@pytest.fixture
def no_opencl(tmp_path):
    """An environment in which the system's loader cannot be loaded."""
    folder = tmp_path / "libraries"
    folder.mkdir()
    for name in ("libOpenCL.so", "libOpenCL.so.1"):
        (folder / name).touch()
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.fixture(scope="session")
def browser(window_size):
    """Chromium. The tests that use it define the fixture `window_size`."""
    # The Python that runs the package's tests has no Selenium.
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    # It can find no host, and tests may run as root, which has no sandbox.
    for argument in "--headless=new", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND":
        options.add_argument(argument)
    options.add_argument(f"--window-size={window_size}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service("chromedriver"), options=options) as browser:
        yield browser
