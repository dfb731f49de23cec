"""zcopy as other projects get it: installed, static, and through FetchContent."""

import re
import shutil
import struct
import subprocess

import pytest
from programs import call, cmake, compile_with_pkg_config


def test_installed_package(prefix, source, tmp_path):
    cmake(
        source / "tests/package/consumer", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", "-DWITH_CXX=1"
    )
    assert "= 42" in call(tmp_path / "from_c")
    assert "= 42" in call(tmp_path / "from_cpp")
    assert "= 42" in call(tmp_path / "unlinked")
    assert "libOpenCL" not in call("objdump", "-p", tmp_path / "unlinked")
    assert "= 42" in call(
        compile_with_pkg_config(prefix, source / "samples/minimal.c", tmp_path / "pc")
    )
    assert "in place" in call(prefix / "bin/zcopy", "probe")
    assert "in place" in call(prefix / "bin/zcopy", "check", "--", tmp_path / "from_cpp")
    assert not list(prefix.rglob("*test_layer*"))


def test_weights_from_c(prefix, source, tmp_path):
    """The model is one block of Q4_0, whose weights are all 1."""
    header = b"GGUF" + struct.pack("<IQQQ1sIQIQ", 3, 1, 0, 1, b"w", 1, 32, 2, 0)
    (tmp_path / "m.gguf").write_bytes(header.ljust(64, b"\0") + b"\x00\x3c" + b"\x99" * 16)
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DWITH_WEIGHTS=1"]
    cmake(source / "tests/package/consumer", tmp_path / "app", *options)
    sample = source / "samples/quantised.c"
    by_pkg_config = compile_with_pkg_config(prefix, sample, tmp_path / "pc", "zcopy-weights")
    for program in (tmp_path / "app/with_weights", by_pkg_config):
        printed = call(program, tmp_path / "m.gguf", tmp_path / "cache")
        assert printed.split()[-1] == str(sum(i % 7 for i in range(32)) ** 2)


@pytest.mark.parametrize("version", [120, 300])
def test_each_c_header_stands_alone_in_c99(prefix, version):
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    for header in prefix.glob("include/zcopy/*.h"):
        call("cc", *flags, f"-DCL_TARGET_OPENCL_VERSION={version}", f"-I{prefix}/include", header)


@pytest.mark.parametrize("compiler", ["cc -xc -std=c99", "c++ -xc++ -std=c++17", "clang -xc"])
def test_ignored_status_draws_a_warning(prefix, compiler):
    def warnings(*options):
        command = [*compiler.split(), f"-I{prefix}/include", *options, "-c", "-o/dev/null", "-"]
        program = "#include <zcopy/zcopy.h>\nvoid f(zcopy_io* io) { zcopy_io_end(io); }"
        return subprocess.run(
            command, input=program, capture_output=True, text=True, check=True
        ).stderr

    assert "ignoring return value" in warnings()
    assert warnings("-DZCOPY_MUST_CHECK=") == ""


def test_fork_before_first_use(prefix, source, tmp_path):
    call(compile_with_pkg_config(prefix, source / "tests/package/fork_first.c", tmp_path / "fork"))


@pytest.mark.parametrize("ending", ["return", "exit-in-run", "static", "fence"])
def test_exit_with_live_objects(prefix, source, tmp_path, ending, mirror):
    program = compile_with_pkg_config(
        prefix, source / "tests/package/at_exit.cpp", tmp_path / "exit"
    )
    assert call(program, ending) == call(program, ending, env=mirror) == "42\n"


def test_dlclose_while_the_driver_still_has_a_callback(prefix, source, tmp_path):
    program = tmp_path / "unload"
    call("cc", source / "tests/package/unload.c", f"-I{prefix}/include", "-lOpenCL", "-o", program)
    assert call(program, next(prefix.rglob("libzcopy.so"))) == "released\n" * 3


def test_exports_are_exactly_the_declared_functions(prefix):
    library = next(prefix.rglob("libzcopy.so"))
    exported = set(re.findall(r" T (\w+)@@ZCOPY_", call("nm", "-D", "--defined-only", library)))
    others = set(call("nm", "-D", "--defined-only", "--just-symbols", library).split())
    assert [name for name in others if "ZCOPY_0." not in name] == []
    # The weights are a library of their own.
    paths = [path for path in prefix.glob("include/zcopy/*.h") if path.name != "weights.h"]
    headers = "".join(path.read_text() for path in paths)
    assert exported == set(
        re.findall(r"^ZCOPY_(?:CHECKED_)?API [^(]*?(zcopy_\w+)\(", headers, re.MULTILINE)
    )


def test_library_needs_only_the_standard_library(prefix):
    headers = call("objdump", "-p", next(prefix.rglob("libzcopy.so")))
    needed = set(re.findall(r"NEEDED\s+lib(\S+?)\.so", headers))
    assert needed - {"m", "gcc_s", "c", "dl", "pthread"} == {"stdc++"}


def library_alone(source, build, name, option):
    """Builds beside the main build, where a compiler cache knows every file."""
    cmake(source, build.parent / name, "-DZCOPY_BUILD_TOOLS=OFF", option)
    return build.parent / name


def test_static_library_from_c(source, build, tmp_path):
    static = library_alone(source, build, "static", "-DBUILD_SHARED_LIBS=OFF")
    prefix = tmp_path / "prefix"
    call("cmake", "--install", static, "--prefix", prefix)
    assert not list(prefix.rglob("*.so"))
    cmake(source / "tests/package/consumer", tmp_path / "app", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "= 42" in call(tmp_path / "app/from_c")
    assert "= 42" in call(tmp_path / "app/unlinked")
    assert "= 42" in call(
        compile_with_pkg_config(prefix, source / "samples/minimal.c", tmp_path / "pc")
    )


def test_host_may_supply_the_opencl_symbols(source, build, tmp_path):
    unlinked = library_alone(source, build, "unlinked", "-DZCOPY_LINK_OPENCL=OFF")
    library = next(unlinked.glob("lib*/libzcopy.so"))
    assert "libOpenCL" not in call("objdump", "-p", library)
    flags = [f"-I{source}/include", library, "-lOpenCL", f"-Wl,-rpath,{library.parent}"]
    call("cc", source / "samples/minimal.c", *flags, "-o", tmp_path / "app")
    assert "= 42" in call(tmp_path / "app")


def test_fetch_content_needs_none_of_the_tools_dependencies(source, tmp_path):
    remote = tmp_path / "remote"
    shutil.copytree(source, remote, ignore=shutil.ignore_patterns(".*", "build"))
    call("git", "init", "-b", "main", cwd=remote)
    call("git", "add", ".", cwd=remote)
    call(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@invalid",
        "commit",
        "-m",
        "all",
        cwd=remote,
    )
    absent = [
        f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=1" for name in ("CLI11", "nlohmann_json", "GTest")
    ]
    cmake(
        source / "tests/package/consumer",
        tmp_path / "app",
        f"-DZCOPY_URL={remote.as_uri()}",
        "-DWITH_CXX=1",
        *absent,
        # A compiler cache then knows the files, although the folder is new each time.
        env={"CCACHE_BASEDIR": str(tmp_path)},
    )
    assert "= 42" in call(tmp_path / "app/from_c")
    assert "= 42" in call(tmp_path / "app/from_cpp")
