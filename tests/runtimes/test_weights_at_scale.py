"""Weights in processes of their own: the sample on a real model, kills, races, disks and memory."""

import json
import os
import re
import signal
import struct
import subprocess
import sys

import gguf
import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

PRELUDE = """
import os, re, resource, signal, sys, numpy as np, pyopencl as cl, zcopy
workspace = zcopy.Workspace()
def status(name): return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
def last_byte(buffer):
    found = np.zeros(1, np.uint8)
    cl.enqueue_copy(workspace.queue, found, buffer.mem, src_offset=buffer.nbytes - 1)
    return int(found[0])
def load(step=lambda tensor: None):
    def prepare(tensor, stored, result):
        step(tensor)
        np.add(stored, 1, out=result)
    weights = zcopy.Weights(workspace, "model", cache="cache", layout_key="k", prepare_on_host=prepare)
    print(weights.cache.outcome, [last_byte(one) for one in weights.values()], weights.cache.reason)
"""


def start(folder, program, env=None):
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE + program],
        cwd=folder,
        env=os.environ | (env or {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def run(folder, program, status=0, **options):
    process = start(folder, program, **options)
    printed, _ = process.communicate()
    assert process.returncode == status
    return printed


@pytest.fixture
def folder(tmp_path):
    save_file({name: np.full(2 << 20, ord(name), np.uint8) for name in "abc"}, tmp_path / "model")
    return tmp_path


@pytest.fixture(params=["unnamed drafts", "named drafts"])
def drafts(request, build):
    if request.param == "unnamed drafts":
        return {}
    faults = next(build.glob("lib*/libfile_faults.so"))
    return {"LD_PRELOAD": str(faults), "ZCOPY_TEST_NO_TMPFILE": "1"}


def endings(folder):
    return sorted(file.suffix for file in (folder / "cache").iterdir())


@pytest.mark.parametrize("driver", ["in place", "staged"])
def test_sample_multiplies_a_quantised_model_as_numpy_does(build, mirror, tmp_path, driver):
    kind = gguf.GGMLQuantizationType.Q4_0
    tensors = load_file(
        hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    )
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "bert", split_max_tensors=60)
    squares, matrices = 0, 0
    for name, tensor in tensors.items():
        if tensor.ndim == 2 and tensor.dtype == np.float32:
            blocks = gguf.quants.quantize(tensor, kind)
            writer.add_tensor(name, blocks, raw_dtype=kind)
            product = gguf.quants.dequantize(blocks, kind) @ (np.arange(tensor.shape[1]) % 7)
            squares, matrices = squares + product @ product, matrices + 1
        else:
            writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    command = [build / "bin/sample_quantised", tmp_path, tmp_path / "cache"]
    environment = os.environ | (mirror if driver == "staged" else {})
    for repacked, cache in ((matrices, "wrote"), (0, "read")):
        printed = subprocess.check_output(command, env=environment, text=True)
        assert f"repacked now: {repacked}\ncache: {cache} " in printed
        assert f"weights: {driver}" in printed
        assert float(printed.split()[-1]) == pytest.approx(squares, rel=1e-6)


def test_kill_leaves_no_half_entry(folder, drafts):
    kill = "load(lambda tensor: tensor.name == 'c' and os.kill(os.getpid(), 9))"
    run(folder, kill, status=-signal.SIGKILL, env=drafts)
    assert endings(folder) == ([".partial"] if drafts else [])
    for draft in (folder / "cache").iterdir():
        os.utime(draft, (0, 0))
    assert run(folder, "load()", env=drafts).startswith("written [98, 99, 100]")
    assert endings(folder) == [".checked", ".prepared"]


def test_two_processes_prepare_at_once(folder, drafts):
    wait = "load(lambda tensor: tensor.name == 'b' and (print(flush=True), input()))"
    both = [start(folder, wait, drafts) for _ in range(2)]
    for process in both:
        assert process.stdout.readline() == "\n"
    for process in both:
        print(file=process.stdin, flush=True)
    for process in both:
        assert process.communicate()[0].startswith("written [98, 99, 100]")
    assert endings(folder) == [".checked", ".prepared"]
    assert run(folder, "load()").startswith("read [98, 99, 100]")


def test_limit_on_file_sizes_only_costs_the_cache(folder, drafts):
    program = """signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
load()"""
    assert re.match(r"failed \[98, 99, 100\].*File too large", run(folder, program, env=drafts))
    assert endings(folder) == []


def test_disk_that_fills_only_costs_the_cache(folder, drafts, build):
    faults = {"LD_PRELOAD": str(next(build.glob("lib*/libfile_faults.so")))}
    printed = run(folder, "load()", env=drafts | faults | {"ZCOPY_TEST_FULL_AT": str(3 << 20)})
    assert re.match(r"failed \[98, 99, 100\].*No space left", printed)
    assert endings(folder) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_entry_of_another_user_is_not_believed(folder):
    run(folder, "load()")
    os.chown(next((folder / "cache").glob("*.prepared")), 1234, 1234)
    assert re.match(r"failed \[98, 99, 100\].*another user's", run(folder, "load()"))


def save_sparse(path, sizes, past_page=0):
    """Each tensor's last byte is 7."""
    ends = np.cumsum(sizes).tolist()
    header = {
        str(i): {"dtype": "U8", "shape": [size], "data_offsets": [end - size, end]}
        for i, (size, end) in enumerate(zip(sizes, ends, strict=True))
    }
    text = json.dumps(header).encode()
    text = text.ljust((len(text) // 4096 + 2) * 4096 - 8 + past_page)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for end in ends:
            file.seek(8 + len(text) + end - 1)
            file.write(b"\x07")


@pytest.mark.parametrize(
    "function",
    [
        "prepare_on_host=lambda _, stored, result: np.copyto(result, stored)",
        "prepare_on_device=lambda tensor, stored, result: "
        "cl.enqueue_copy(workspace.queue, result, stored, byte_count=tensor.nbytes)",
    ],
    ids=["host", "device"],
)
def test_preparing_holds_two_tensors_and_a_later_load_none(tmp_path, function):
    largest = 80 << 20
    save_sparse(tmp_path / "model", [largest // 2, largest, largest, largest - 1], 8)
    program = f"""workspace.open_file("model", 0, 4096)
before = status("VmHWM"), status("RssAnon")
weights = zcopy.Weights(workspace, "model", cache="cache", layout_key="k", {function})
assert [last_byte(one) for one in weights.values()] == [7] * 4
print(weights.cache.outcome, status("VmHWM") - before[0], status("RssAnon") - before[1])"""
    outcome, peak, _ = run(tmp_path, program).split()
    assert (outcome, int(peak) < 2 * largest + (64 << 20)) == ("written", True)
    outcome, _, private = run(tmp_path, program).split()
    assert (outcome, int(private) < 0.05 * 3.5 * largest) == ("read", True)


@pytest.mark.parametrize(
    "options", ["", "cache='cache', require_in_place=True", "kernel_alignment=1"]
)
def test_more_odd_tensors_than_a_process_has_mappings(tmp_path, options):
    save_sparse(tmp_path / "model", [3] * 70_000, 1)
    program = f"""weights = zcopy.Weights(workspace, "model", {options})
print(len(weights), {{last_byte(weights[str(i)]) for i in range(0, 70_000, 997)}})"""
    assert run(tmp_path, program) == "70000 {7}\n"


def test_load_during_one_long_write_does_not_spoil_later_loads(tmp_path):
    """The write changes the file's times as it starts, and its last byte much later."""
    save_sparse(tmp_path / "model", [400 << 20, 1])
    program = """import threading
def last():
    return last_byte(zcopy.Weights(
        workspace, "model", cache="cache", layout_key="k", prepared_bytes=lambda one: int(one.name),
        prepare_on_host=lambda _, stored, result: np.copyto(result, stored))["1"])
last()
before, new = os.stat("model"), bytes(400 << 20) + b"\\x09"
writer = threading.Thread(target=os.pwrite, args=(os.open("model", os.O_WRONLY), new, before.st_size - len(new)))
writer.start()
while os.stat("model").st_ctime_ns == before.st_ctime_ns: pass
last()
writer.join()
print(last())"""
    assert run(tmp_path, program) == "9\n"
    (tmp_path / "model").unlink()


def test_python_has_a_tensor_over_the_limit_only_in_pieces(tmp_path):
    save_sparse(tmp_path / "model", [600 << 20, 5])
    program = """weights = zcopy.Weights(workspace, "model", allow_pieces=True)
pieces = weights.pieces["0"]
print(len(pieces), sum(piece.nbytes for piece in pieces) >> 20, last_byte(pieces[-1]), weights.placement)
print("0" in weights, last_byte(weights["1"]))
try: weights["0"]
except zcopy.Error as error: print(error)"""
    printed = run(tmp_path, program, env={"POCL_MEMORY_LIMIT": "1"})
    assert re.fullmatch("3 600 7 in place\nTrue 7\n.*take them from `pieces`\n", printed)
