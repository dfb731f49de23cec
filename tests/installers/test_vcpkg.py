"""The vcpkg port, with no downloads. vcpkg/ stands in for the port of OpenCL."""

import json
from pathlib import Path

import pytest
from programs import call, cmake

TRIPLET = "x64-linux"


@pytest.fixture(scope="module")
def root(tools):
    return tools / "share/vcpkg"


@pytest.fixture(scope="module")
def installed(tools, root, source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vcpkg")
    printed = call(
        tools / "bin/vcpkg",
        "install",
        f"zcopy:{TRIPLET}",
        f"--vcpkg-root={root}",
        f"--overlay-ports={source}/packaging/vcpkg",
        f"--overlay-ports={Path(__file__).parent}/vcpkg",
        f"--downloads-root={folder}/downloads",
        # In a fixed folder, a compiler cache knows the files.
        f"--x-buildtrees-root={source}/build/vcpkg",
        f"--x-packages-root={folder}/packages",
        f"--x-install-root={folder}/installed",
        "--binarysource=clear",
        "--no-downloads",
        "--disable-metrics",
        "--enforce-port-checks",
        env={"VCPKG_FORCE_SYSTEM_BINARIES": "1"},
        cwd=folder,
    )
    assert "zcopy::loader" in printed
    return folder / "installed"


def test_version_is_the_librarys(source, version):
    manifest = json.loads((source / "packaging/vcpkg/zcopy/vcpkg.json").read_text())
    assert manifest["version"] == version


@pytest.mark.parametrize("configuration", ["Release", "Debug"])
def test_samples_by_find_package(installed, root, project, configuration, tmp_path):
    cmake(
        project / "tests/package/consumer",
        tmp_path,
        f"--toolchain={root}/scripts/buildsystems/vcpkg.cmake",
        f"-DVCPKG_INSTALLED_DIR={installed}",
        f"-DVCPKG_TARGET_TRIPLET={TRIPLET}",
        f"-DCMAKE_BUILD_TYPE={configuration}",
        "-DWITH_CXX=1",
    )
    is_debug = "debug/lib/libzcopy.a" in (tmp_path / "build.ninja").read_text()
    assert is_debug == (configuration == "Debug")
    assert "y[21] = 42" in call(tmp_path / "from_c")
    assert "y[21] = 42" in call(tmp_path / "unlinked")
    assert "y[0] = 42, in place" in call(tmp_path / "from_cpp")


@pytest.mark.parametrize("libraries", ["lib", "debug/lib"])
def test_sample_by_pkg_config(installed, project, libraries, tmp_path):
    search = {"PKG_CONFIG_PATH": installed / TRIPLET / libraries / "pkgconfig"}
    flags = call("pkg-config", "--cflags", "--libs", "zcopy", env=search)
    call("cc", project / "samples/minimal.c", "-o", tmp_path / "app", *flags.split())
    assert "y[21] = 42" in call(tmp_path / "app")
