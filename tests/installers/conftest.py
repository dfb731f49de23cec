"""Fixtures for the tests of the packages. scripts/test-packages runs them."""

import re
import shutil
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent.parent / "package"))


@pytest.fixture(scope="session")
def version(source):
    return re.search(r"^## (\d\S+)", (source / "CHANGELOG.md").read_text(), re.M)[1]


@pytest.fixture(scope="session")
def tools(source):
    """The environment that holds Conan and vcpkg."""
    return source / "build/installers"


@pytest.fixture(scope="session")
def project(source, tmp_path_factory):
    """A user's folder outside the checkout, with the samples and a CMake project for them."""
    folder = tmp_path_factory.mktemp("project")
    for name in ("samples", "tests/package/consumer"):
        shutil.copytree(source / name, folder / name)
    return folder
