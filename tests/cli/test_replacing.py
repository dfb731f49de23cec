"""What happens to a file that `zcopy align` or `zcopy run` replaces."""

import os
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
