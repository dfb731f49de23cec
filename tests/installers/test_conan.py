"""The Conan recipe, in a private cache with no remote. conan/ stands in for ConanCenter."""

from pathlib import Path

import pytest
from programs import call, cmake


@pytest.fixture(scope="module")
def conan(tools, tmp_path_factory):
    home = tmp_path_factory.mktemp("conan")

    def run(*arguments):
        # A compiler cache then knows the files, although the folder is new each time.
        variables = {"CONAN_HOME": str(home), "CCACHE_BASEDIR": str(home)}
        return call(tools / "bin/conan", *arguments, env=variables, cwd=home)

    run("remote", "remove", "*")
    run("profile", "detect")
    with (home / "global.conf").open("a") as settings:
        settings.write("\ntools.cmake.cmaketoolchain:generator=Ninja\n")
    for name in ("opencl-headers", "opencl-icd-loader"):
        run("export", Path(__file__).parent / "conan" / name)
    return run


@pytest.fixture(scope="module", params=["shared", "static"])
def linkage(request):
    return request.param


@pytest.fixture(scope="module")
def generated(conan, linkage, source, version, tmp_path_factory):
    """The files that Conan makes for a user of the package."""
    option = f"--options=zcopy/*:shared={linkage == 'shared'}"
    folder = tmp_path_factory.mktemp(linkage)
    test_folder = f"--conf=tools.cmake.cmake_layout:test_folder={folder}/test_package"
    conan("create", source, option, test_folder, "--build=missing")
    (test_program,) = folder.glob("test_package/**/version")
    assert call(test_program, version) == f"zcopy {version}\n"
    generators = ["-g", "CMakeDeps", "-g", "CMakeToolchain", "-g", "PkgConfigDeps"]
    conan("install", f"--requires=zcopy/{version}", option, *generators, "-of", folder)
    return folder


def test_samples_by_find_package(generated, linkage, project, tmp_path):
    options = [f"--toolchain={generated}/conan_toolchain.cmake", "-DCMAKE_BUILD_TYPE=Release"]
    cmake(project / "tests/package/consumer", tmp_path, *options, "-DWITH_CXX=1")
    assert "y[21] = 42" in call(tmp_path / "from_c")
    assert "y[0] = 42, in place" in call(tmp_path / "from_cpp")
    assert "y[21] = 42" in call(tmp_path / "unlinked")
    assert "libOpenCL" not in call("objdump", "-p", tmp_path / "unlinked")
    needed = call("objdump", "-p", tmp_path / "from_c")
    assert "libOpenCL" in needed
    assert ("libzcopy.so" in needed) == (linkage == "shared")


def test_sample_by_pkg_config(generated, project, tmp_path):
    flags = call("pkg-config", "--cflags", "--libs", "zcopy", env={"PKG_CONFIG_PATH": generated})
    call("cc", project / "samples/minimal.c", "-o", tmp_path / "app", *flags.split())
    assert "y[21] = 42" in call("sh", "-c", f". {generated}/conanrun.sh && {tmp_path}/app")
