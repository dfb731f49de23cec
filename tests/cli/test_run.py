"""`zcopy run` on files that NumPy wrote."""

import os

import numpy as np
import pytest

ADD = "kernel void add(global const T* a, global T* b) { b[get_global_id(0)] = a[get_global_id(0)] + 1; }"
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture
def run(zcopy, tmp_path):
    """Runs a kernel on a.npy. A failure must leave the folder exactly as it was."""

    def run(array=X, *options, kernel=ADD, ctype="float", status=0, env=None):
        text = kernel.replace("T*", ctype + "*").encode() if isinstance(kernel, str) else kernel
        (tmp_path / "k.cl").write_bytes(text)
        if isinstance(array, bytes):
            (tmp_path / "a.npy").write_bytes(array)
        elif array is not None:
            np.save(tmp_path / "a.npy", array)
        (tmp_path / "out.npy").write_text("an earlier result")
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        arguments = ["run", "k.cl", "--input", "a.npy", "--output", "out.npy", *options]
        result = zcopy(*arguments, status=status, env=env)
        after = {path: path.read_bytes() for path in tmp_path.iterdir()}
        assert after[tmp_path / "a.npy"] == before[tmp_path / "a.npy"]
        if status != 0:
            assert after == before
            return result.stderr
        run.stdout = result.stdout
        return np.load(tmp_path / "out.npy")

    return run


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(actual, expected)


def npy(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


def test_tuning_changes_no_result_and_prints_options_that_work(run, tmp_path):
    np.save(tmp_path / "sum.npy", X)
    kernel = """kernel void k(global float* a, global float* b, global float* sum) {
                  const size_t i = get_global_id(0);
                  b[i] = ++a[i];
                  sum[i] += 10;
                }"""
    assert_same(run(X, "--inout", "sum.npy", "--tune", kernel=kernel), X + 1)
    assert_same(np.load(tmp_path / "sum.npy"), X + 10)
    assert run.stdout.count("(kept)") == 1
    assert "array 0 staged, array 1 staged, array 2 staged" in run.stdout
    options = run.stdout.partition("next time: ")[2].splitlines()[0].split()
    assert_same(run(X, "--inout", "sum.npy", *options, kernel=kernel), X + 1)


def test_every_run_of_tuning_gets_the_input_that_the_kernel_used_as_scratch(run):
    kernel = """kernel void k(global float* a, global float* b) {
                  const size_t i = get_global_id(0);
                  if (a[i] < -1000) printf("a spoilt input\\n");
                  b[i] = a[i] + 1;
                  a[i] = -2000;
                }"""
    assert_same(run(X, "--tune", kernel=kernel), X + 1)
    assert "spoilt" not in run.stdout


@pytest.mark.parametrize("options", [[], ["--tune"], ["--placements", "staged,staged"]])
def test_output_starts_as_zeros(run, options):
    kernel = """kernel void k(global const float* a, global float* b) {
                  b[get_global_id(0)] += a[get_global_id(0)];
                }"""
    assert_same(run(X, *options, kernel=kernel), X)


def test_bytes_that_the_kernel_leaves_are_zeros(run, mirror):
    expected = np.where(X < 5, X + 1, 0)
    for env in (None, mirror, {"ZCOPY_FORCE_STAGING": "1"}):
        # The C library then fills each new block, so that none holds zeros by chance.
        assert_same(run(X, "--global", 5, env={**(env or {}), "MALLOC_PERTURB_": "1"}), expected)


def test_placements_are_given_back(run):
    assert_same(run(X, "--placements", "staged,in-place"), X + 1)
    assert "input a.npy, float32 (2, 3, 4): staged" in run.stdout
    assert "one for each" in run(X, "--placements", "staged", status=1)
    assert "in-place" in run(X, "--placements", "fast,staged", status=2)


def test_files_are_used_in_place_or_as_the_driver_allows(run):
    assert_same(run(), X + 1)
    placement = os.environ["ZCOPY_TEST_PLACEMENT"]
    assert run.stdout.count(f"float32 (2, 3, 4): {placement}") == 2
    assert "bytes copied by zcopy: 0" in run.stdout


def test_mirrored_and_staged_give_the_same_result(run, mirror):
    assert_same(run(env=mirror), X + 1)
    assert ": mirrored" in run.stdout
    assert_same(run(env={"ZCOPY_FORCE_STAGING": "1"}), X + 1)
    # The input and the output's zeros go up, and the output comes down.
    assert f"bytes copied by zcopy: {3 * X.nbytes}" in run.stdout


@pytest.mark.parametrize(
    ("dtype", "ctype"),
    [
        ("i1", "char"),
        ("u1", "uchar"),
        ("i2", "short"),
        ("u2", "ushort"),
        ("i4", "int"),
        ("u4", "unsigned int"),
        ("i8", "long"),
        ("u8", "ulong"),
        ("f8", "double"),
    ],
)
def test_number_types(run, dtype, ctype):
    assert_same(run(X.astype(dtype), ctype=ctype), (X + 1).astype(dtype))


def test_half_bool_and_complex(run):
    half = """kernel void k(global const half* a, global half* b) {
        vstore_half(vload_half(get_global_id(0), a) + 1, get_global_id(0), b); }"""
    assert_same(run(X.astype("f2"), kernel=half), (X + 1).astype("f2"))
    assert_same(run(X > 5, kernel=ADD.replace("+ 1", "^ 1"), ctype="uchar"), X <= 5)
    for dtype, ctype in [("c8", "float2"), (">c16", "double2")]:
        z = (X + 2j * X).astype(dtype)
        assert_same(run(z, ctype=ctype), z + (1 + 1j))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_format_versions(run, tmp_path, version):
    with open(tmp_path / "a.npy", "wb") as file:
        np.lib.format.write_array(file, X, version)
    assert_same(run(None), X + 1)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (1000, 1001)])
def test_shapes(run, shape):
    assert_same(run(np.full(shape, 4, np.float32)), np.full(shape, 5, np.float32))


@pytest.mark.parametrize(
    "array", [np.asfortranarray(X), X.astype(">f4"), X.astype(">f4", order="F")]
)
def test_fortran_order_and_big_endian_are_converted(run, array):
    assert_same(run(array), X + 1)
    assert "first copied" in run.stdout


def test_header_from_python_2_with_unaligned_data(run):
    header = '{"shape": (2L, 3L, 4L), "fortran_order": False, "descr": "<f4"}  \n'
    assert_same(run(npy(header, X.tobytes())), X + 1)


GOOD = "{'descr': '<f4', 'fortran_order': False, 'shape': (4,), }"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"1,2,3\n", "not a NumPy"),
        (b"PK\x03\x04....", ".npz"),
        (b"\x93NUM", "cut short"),
        (npy(GOOD)[:30], "cut short"),
        (npy(GOOD, bytes(15)), "cut short"),
        (b"\x93NUMPY\x09\x00....", "version is 9"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\x7f", "limit"),
        (npy(GOOD.replace("(4,)", "(-4,)")), "damaged"),
        (npy(GOOD.replace("(4,)", f"({2**40}, {2**40})")), "too large"),
        (npy("{'descr': '<f4'}"), "damaged"),
        (np.array(["text"]), "not a plain number"),
        (np.array([None]), "not a plain number"),
        (np.zeros(2, [("a", "f4")]), "structured"),
        (np.zeros(2, np.int32), "holds int32"),
    ],
)
def test_bad_input_files(run, content, message):
    error = run(content, status=1)
    assert "a.npy" in error
    assert message in error


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (ADD.replace("+ 1", "+ missing_name"), "missing_name"),
        ("int helper(int x) { return x; }", "no kernel"),
        (ADD + ADD.replace("add", "other"), "--kernel"),
        (ADD.replace("T* b", "T* b, global T* c"), "takes 3 arrays"),
        (ADD.replace("T* b", "T* b, int n"), "--scalar"),
        (ADD.replace("T* b", "T* b, local T* c"), "local memory"),
        (ADD.replace("T* b", "int* b"), "--output-type"),
        ("typedef int word;" + ADD.replace("T*", "word*"), "does not match"),
        ("kernel void k(global T* b, global const T* a) { *b = *a; }", "--order"),
        (ADD.replace("T*", "float16*"), "do not divide"),
        (ADD.encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_kernels(run, kernel, message):
    assert message in run(kernel=kernel, status=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--output", "./a.npy"], "same file"),
        (["--output", "out.npy"], "same file"),
        (["--input", "none.npy"], "cannot be opened"),
        (["--output-shape", "2,three"], "whole numbers"),
        (["--output-type", "real"], "float32"),
        (["--local", "5"], "--local"),
        (["--order", "0,0"], "--order"),
        (["--device", "nothing"], "no OpenCL device matches"),
    ],
)
def test_bad_options(run, options, message):
    assert message in run(X, *options, status=1)


def test_unwritable_second_output_leaves_the_first(run):
    kernel = ADD.replace("T* b", "T* b, global T* c")
    assert "cannot be created" in run(X, "--output", "no/such.npy", kernel=kernel, status=1)


def test_crashing_kernel_leaves_no_output(run):
    kernel = ADD.replace("b[get_global_id(0)]", "b[(get_global_id(0) + 1) << 44]")
    assert "kernel" in run(kernel=kernel, status=1)


def test_kernel_that_writes_its_input_does_not_change_the_file(run):
    kernel = (
        "kernel void k(global T* a, global T* b) { b[get_global_id(0)] = ++a[get_global_id(0)]; }"
    )
    assert_same(run(kernel=kernel), X + 1)


def test_kernel_saved_on_windows(run):
    source = b"\xef\xbb\xbf// caf\xe9\r\n" + ADD.replace("T*", "float*").encode() + b"\r\n// end"
    assert_same(run(kernel=source), X + 1)


def test_vector_parameters_divide_the_work(run):
    assert_same(run(ctype="float4"), X + 1)


def test_every_default_can_be_changed(run, tmp_path):
    np.save(tmp_path / "bias.npy", np.array([10, 20, 30], np.uint8))
    kernel = """
        kernel void unused(global int* a) { *a = 0; }
        kernel void rows(global int* sums, float scale, constant uchar* bias, global const T* a,
                         int width) {
          const size_t row = get_global_id(1) * 3 + get_global_id(0);
          float sum = 0;
          for (int i = 0; i < width; ++i) sum += a[row * width + i];
          sums[row] = sum * scale + bias[get_global_id(0)] + EXTRA;
        }"""
    options = """--input bias.npy --kernel rows --order 2,1,0 --scalar -2.0 --scalar 4 --global 3,2
        --local 1x2 --output-type int32 --output-shape (2,3) --build-options=-DEXTRA=7"""
    expected = (X.sum(axis=2) * -2 + [10, 20, 30] + 7).astype(np.int32)
    assert_same(run(X, *options.split(), kernel=kernel), expected)


def test_saxpy_updates_its_file(zcopy, tmp_path, mirror):
    (
        tmp_path / "k.cl"
    ).write_text("""kernel void saxpy(float a, global const float* x, global float* y) {
        y[get_global_id(0)] += a * x[get_global_id(0)]; }""")
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", np.asfortranarray(X + 1))
    for env in (None, mirror):
        zcopy("run", "k.cl", "--scalar", 2, "--input", "x.npy", "--inout", "y.npy", env=env)
    assert_same(np.load(tmp_path / "y.npy"), 5 * X + 1)


def test_local_memory_vector_and_required_group(run):
    kernel = """__attribute__((reqd_work_group_size(4, 1, 1)))
        kernel void flip(global const T* a, local T* row, float3 add, global T* b) {
          row[get_local_id(0)] = a[get_global_id(0)];
          barrier(CLK_LOCAL_MEM_FENCE);
          b[get_global_id(0)] = row[3 - get_local_id(0)] + add.z; }"""
    assert_same(run(X, "--local-bytes", 16, "--scalar", "1, 2,-3", kernel=kernel), X[..., ::-1] - 3)
    assert "takes 3" in run(X, "--local-bytes", 16, "--scalar", "1,5", kernel=kernel, status=1)
    assert "at most" in run(X, "--local-bytes", 2**40, "--scalar", "1,2,3", kernel=kernel, status=1)


def test_images(run, mirror):
    kernel = """kernel void k(read_only image2d_t a, sampler_t how, write_only image2d_t b) {
        const int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(b, at, 1 - read_imagef(a, how, at + (int2)(1, 0))); }"""
    pixels = X.astype(np.uint8)
    assert_same(
        run(pixels, "--scalar", "nearest", kernel=kernel, env=mirror), 255 - pixels[:, [1, 2, 2]]
    )
    assert_same(run(X[0], "--scalar", "nearest", kernel=kernel), 1 - X[0][:, [1, 2, 3, 3]])
    assert "4 channels" in run(X[..., :3], "--scalar", "nearest", kernel=kernel, status=1)
    both = kernel + "// read_imageui"
    assert "--integer-images" in run(pixels, "--scalar", "nearest", kernel=both, status=1)


def test_vectors_of_three_take_the_room_of_four(run):
    assert_same(run(ctype="float3")[..., :3], X[..., :3] + 1)
    for ctype in ("float3", "point"):
        assert "four numbers" in run(
            X[..., :3], kernel="typedef float3 point;" + ADD, ctype=ctype, status=1
        )


@pytest.mark.parametrize(("meant", "dtype"), [("float4", "f4"), ("uchar", "u1"), ("long2", "i8")])
def test_typedef_is_what_the_compiler_sees(run, meant, dtype):
    kernel = f"#ifdef WIDE\ntypedef double real;\n#else\ntypedef\t{meant}\treal;\n#endif\n" + ADD
    assert_same(run(X.astype(dtype), kernel=kernel, ctype="real"), (X + 1).astype(dtype))
    assert "does not match" in run(X.astype("f8"), kernel=kernel, ctype="real", status=1)


def test_header_is_found_beside_the_source(zcopy, tmp_path):
    (tmp_path / "my kernels").mkdir()
    (tmp_path / "my kernels/c.h").write_text("typedef float T;")
    (tmp_path / "my kernels/k.cl").write_text('#include "c.h"\n' + ADD)
    np.save(tmp_path / "a.npy", X)
    zcopy("run", "my kernels/k.cl", "--input", "a.npy", "--output", "out.npy")
    assert_same(np.load(tmp_path / "out.npy"), X + 1)


def test_pipe_is_refused_clearly(zcopy, tmp_path):
    (tmp_path / "k.cl").write_text(ADD.replace("T*", "float*"))
    result = zcopy(
        "run", "k.cl", "--input", "/dev/stdin", "--output", "out.npy", input="", status=1
    )
    assert "not a regular file" in result.stderr
