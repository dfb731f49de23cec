"""The .deb, installed by apt in a throwaway view of this system."""

import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from programs import call

AS_ROOT = [] if os.geteuid() == 0 else ["sudo"]
# Images for containers tell dpkg to leave out manual pages.
INSTALL = "apt-get install -y -o Dpkg::Options::='--path-include=/*' /opt/inputs/*.deb"


@pytest.fixture(scope="module")
def deb(build, version):
    (package,) = build.glob(f"zcopy_{version}-1_*.deb")
    return package


@pytest.fixture(scope="module")
def new_system(deb, project, tmp_path_factory):
    """Each system is a function that runs a line of shell in it."""
    inputs = shutil.copytree(project, tmp_path_factory.mktemp("deb") / "inputs")
    shutil.copy(deb, inputs)
    script = Path(__file__).parent / "throwaway-system"
    variables = ["PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/opt/inputs", "ZCOPY_DEVICE=pocl"]

    @contextmanager
    def start():
        command = [*AS_ROOT, script, inputs, tmp_path_factory.mktemp("layers")]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            enter = ["nsenter", "--mount", "--root", "--wd", "-t", int(holder.stdout.readline())]
            shell = [*AS_ROOT, *enter, "env", "-i", *variables, "bash", "-ec"]
            yield lambda line: call(*shell, f"cd /opt/inputs; exec 2>&1; {line}")

    return start


@pytest.fixture(scope="module")
def system(new_system, source):
    with new_system() as run:
        assert run(f"ls -A {shlex.quote(str(source))}") == ""
        run(INSTALL)
        run("cc samples/minimal.c -o from_c $(pkg-config --cflags --libs zcopy)")
        yield run


def test_lintian_has_no_complaint(deb):
    call("lintian", "--fail-on", "error,warning", "--tag-display-limit", "0", deb)


def test_relations(deb, version):
    depends = {part.split()[0] for part in call("dpkg-deb", "-f", deb, "Depends").split(",")}
    assert {"ocl-icd-libopencl1", "ocl-icd-opencl-dev", "libc6", "libstdc++6"} <= depends
    assert any(name.startswith("libdw1") for name in depends)
    assert not [name for name in depends if "clang" in name or "llvm" in name or "zcopy" in name]
    assert call("dpkg-deb", "-I", deb, "shlibs") == f"libzcopy 0 zcopy (>= {version})\n"


def test_the_only_binaries_are_the_librarys_and_the_commands(system, version):
    multiarch = system("dpkg-architecture -qDEB_HOST_MULTIARCH").strip()
    listed = system("dpkg -L zcopy | xargs file --no-pad --mime-type").splitlines()
    binaries = {line.split(":")[0] for line in listed if ": application/x-" in line}
    libraries = [f".so.{version}", "_check.so", "_instrument.so", "_preload.so"]
    libraries += ["_loader.a", "_weights.a"]
    assert binaries == {"/usr/bin/zcopy", *(f"/usr/lib/{multiarch}/libzcopy{x}" for x in libraries)}
    assert not [line for line in listed if "/tests" in line or "/samples" in line]


def test_samples_by_pkg_config(system):
    assert "y[21] = 42" in system("./from_c")
    system("c++ samples/{minimal,main}.cpp -o from_cpp $(pkg-config --cflags --libs zcopy)")
    assert "y[0] = 42, in place" in system("./from_cpp")


def test_samples_by_find_package(system):
    system("cmake -G Ninja -S tests/package/consumer -B app -DWITH_CXX=1 -DWITH_WEIGHTS=1")
    system("cmake --build app")
    assert "zcopy_DIR:PATH=/usr/lib/" in system("cat app/CMakeCache.txt")
    assert "y[21] = 42" in system("app/from_c")
    assert "y[21] = 42" in system("app/unlinked")
    assert "y[0] = 42, in place" in system("app/from_cpp")


def test_probe(system):
    assert "in place" in system("zcopy probe")


def test_check_passes_a_sample_and_finds_a_fault_in_a_kernel(system):
    assert "y[21] = 42" in system("zcopy check -- ./from_c")
    system("sed 's/2 \\* x\\[/2 * x[1 + /' samples/minimal.c >faulty.c")
    system("cc faulty.c -o faulty $(pkg-config --cflags --libs zcopy)")
    assert "out-of-bounds-read" in system("! zcopy check -- ./faulty")


def test_advise(system):
    system("zcopy advise --json report.json --html report.html -- ./from_c")
    assert '"launches": 1,' in system("cat report.json")
    assert "Chart.js" in system("cat report.html")


def test_man_finds_the_page(system):
    assert "--accept-gap" in system("man zcopy")


def test_each_shell_finds_its_completion(system):
    loaded = ". /usr/share/bash-completion/bash_completion; __load_completion zcopy"
    assert "-F _zcopy" in system(f"bash -c '{loaded}; complete -p zcopy'")
    assert system("zsh -fc 'autoload compinit; compinit -D; echo $_comps[zcopy]'") == "_zcopy\n"
    assert system("fish -c 'complete -C \"zcopy pro\"'").startswith("probe\t")


def test_removal_leaves_nothing(new_system):
    traces = "find /usr /etc /var/lib/dpkg -xdev -ipath '*zcopy*'; ldconfig -p | sed -n /zcopy/p"
    with new_system() as run:
        before = run(traces)
        run(INSTALL)
        assert "libzcopy.so.0 (" in run(traces)
        run("apt-get purge -y zcopy")
        assert run(traces) == before


def test_a_package_needs_a_maintainer(source, tmp_path):
    command = ["cmake", "--preset", "deb", "-B", tmp_path, "-DZCOPY_BUILD_TOOLS=OFF"]
    result = subprocess.run(command, cwd=source, capture_output=True, text=True)
    assert result.returncode != 0
    assert "CPACK_PACKAGE_CONTACT" in result.stderr


def test_a_parent_project_gets_no_cpack(source, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f'cmake_minimum_required(VERSION 3.21)\nproject(parent C)\nadd_subdirectory("{source}" z)'
    )
    options = ["-DZCOPY_INSTALL=ON", "-DZCOPY_DEB=ON", "-DCPACK_PACKAGE_CONTACT=A <a@test.invalid>"]
    call("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "build", *options)
    assert list(tmp_path.rglob("CPack*")) == []
