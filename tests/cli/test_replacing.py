"""What happens to a file that `zcopy align` or `zcopy run` replaces."""

import os
import resource
import signal
import stat
import struct
import subprocess

import numpy as np
import pytest

HEADER = b'{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}'
WEIGHTS = struct.pack("<Q", len(HEADER)) + HEADER + b"1"
ACL = "system.posix_acl_access"

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture(params=["align", "run"])
def update(request, tmp_path):
    """Makes the file `data`, and gives the arguments that update a file of its kind."""
    if request.param == "align":
        (tmp_path / "data").write_bytes(WEIGHTS)
        return lambda name: ["align", name, name]
    with (tmp_path / "data").open("wb") as file:
        np.save(file, np.zeros(4, np.int32))
    (tmp_path / "k.cl").write_text("kernel void k(global int* y) { y[get_global_id(0)] = 1; }")
    return lambda name: ["run", "k.cl", "--inout", name]


@pytest.fixture
def faults(build):
    """The environment for tests/support/file_faults.cpp."""
    return {
        "LD_PRELOAD": str(next(build.glob("lib*/libfile_faults.so"))),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("step", "sent", "status"),
    [
        ("RESERVE", signal.SIGINT, -signal.SIGINT),
        ("RESERVE", signal.SIGKILL, -signal.SIGKILL),
        ("SYNC", signal.SIGTERM, 128 + signal.SIGTERM),
        ("SYNC", signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_signal_leaves_nothing(zcopy, update, faults, tmp_path, step, sent, status):
    def hear_ctrl_c():  # A shell's background job ignores it.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    before = contents(tmp_path)
    environment = {**faults, f"ZCOPY_TEST_SIGNAL_AT_{step}": str(sent.value)}
    zcopy(*update("data"), env=environment, status=status, preexec_fn=hear_ctrl_c)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("step", ["RESERVE", "SYNC", "RENAME"])
@pytest.mark.parametrize("system", [{}, {"ZCOPY_TEST_NO_TMPFILE": "1"}], ids=["unnamed", "named"])
def test_signal_removes_a_temporary_name(build, update, faults, tmp_path, step, system):
    before = contents(tmp_path)
    sent = {f"ZCOPY_TEST_SIGNAL_AT_{step}": str(signal.SIGTERM.value)}
    command = [build / "bin/zcopy", *update("data")]
    environment = {**os.environ, **faults, **system, **sent}
    result = subprocess.run(command, cwd=tmp_path, env=environment, check=False)
    assert result.returncode in (-signal.SIGTERM, 128 + signal.SIGTERM)
    assert contents(tmp_path) == before


def test_file_system_without_unnamed_files(zcopy, update, faults, tmp_path):
    before = contents(tmp_path)
    zcopy(*update("data"), env={**faults, "ZCOPY_TEST_NO_TMPFILE": "1"})
    after = contents(tmp_path)
    assert after.keys() == before.keys()
    assert after["data"] != before["data"]


@pytest.mark.parametrize("system", [{}, {"ZCOPY_TEST_NO_TMPFILE": "1"}], ids=["unnamed", "named"])
def test_limit_on_file_sizes_is_named(zcopy, update, faults, tmp_path, system):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    before = contents(tmp_path)
    result = zcopy(*update("data"), env={**faults, **system}, status=1, preexec_fn=limit)
    assert "ulimit -f" in result.stderr
    assert contents(tmp_path) == before


def test_link_is_replaced_and_its_target_kept(zcopy, update, tmp_path):
    blob, link = tmp_path / "data", tmp_path / "snapshot/model"
    link.parent.mkdir()
    link.symlink_to("../data")
    before = blob.read_bytes()
    result = zcopy(*update(link))
    assert blob.read_bytes() == before
    assert "was a link" in result.stderr
    zcopy(*update(blob))
    assert link.read_bytes() == blob.read_bytes() != before


def test_link_to_an_open_stream_is_followed(zcopy, tmp_path):
    """/dev/stdout is such a link."""
    (tmp_path / "data").write_bytes(WEIGHTS)
    with (tmp_path / "redirected").open("w") as file:
        (tmp_path / "stream").symlink_to(f"/proc/self/fd/{file.fileno()}")
        zcopy("align", "data", "stream", pass_fds=[file.fileno()])
    assert (tmp_path / "stream").is_symlink()
    assert (tmp_path / "redirected").stat().st_size == 4097


@as_root
def test_owner_group_and_mode_are_kept(zcopy, update, tmp_path):
    os.chown(tmp_path / "data", 1234, 5678)
    os.chmod(tmp_path / "data", 0o2640)
    zcopy(*update("data"))
    after = (tmp_path / "data").stat()
    assert (after.st_uid, after.st_gid, stat.S_IMODE(after.st_mode)) == (1234, 5678, 0o2640)


def test_access_list_is_kept(zcopy, update, tmp_path):
    # The owner and user 1234 may read and write. The mode alone would also let the group do so.
    entries = [(1, 6, -1), (2, 6, 1234), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    rights = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(tmp_path / "data", ACL, rights)
    zcopy(*update("data"))
    assert os.getxattr(tmp_path / "data", ACL) == rights


@as_root
def test_file_whose_owner_cannot_be_kept_is_refused(build, update, tmp_path):
    os.chown(tmp_path / "data", 1234, 5678)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    command = ["setpriv", "--bounding-set=-chown", build / "bin/zcopy", *update("data")]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, "owner and group" in result.stderr) == (1, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
