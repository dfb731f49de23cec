"""`zcopy run` refuses a kernel that leaves its arrays, and runs one that does not."""

import numpy as np
import pytest

TYPES = {"float32": "float", "int32": "int", "uint8": "uchar", "float64": "double"}
# Over the size up to which every run is checked.
LARGE = 17_000_000


@pytest.fixture(params=["in place", "mirrored", "staged"])
def placed(request, mirror):
    return {"mirrored": mirror, "staged": {"ZCOPY_FORCE_STAGING": "1"}}.get(request.param)


@pytest.fixture
def run(zcopy, tmp_path):
    """Runs a kernel's body on the inputs a and b, and the output c."""

    def run(body, a, b, *options, dtype="float32", space="global", status=0, env=None):
        for name, size in (("a.npy", a), ("b.npy", b)):
            np.save(tmp_path / name, values(size).astype(dtype))
        (tmp_path / "k.cl").write_text(f"""
            #define T {TYPES[dtype]}
            kernel void k(global const T* a, {space} const T* b, global T* c) {{
              const long i = get_global_id(0);
              {body}
            }}""")
        files = ["--input", "a.npy", "b.npy", "--output", "c.npy"]
        run.result = zcopy("run", "k.cl", *files, *options, status=status, env=env)
        if status == 0:
            return np.load(tmp_path / "c.npy")
        assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npy", "b.npy", "k.cl"]
        return run.result.stderr

    return run


def values(size):
    return np.arange(size, dtype=np.int32) % 7 + 1


@pytest.mark.parametrize("dtype", TYPES)
def test_short_input(run, placed, dtype):
    error = run("c[i] = a[i] + b[i];", 1000, 900, dtype=dtype, status=1, env=placed)
    assert "left its array: it reads outside b.npy" in error


def test_short_output(run, placed):
    options = ["--output-shape", 900, "--global", 1000]
    error = run("c[i] = a[i] + b[i];", 1000, 1000, *options, status=1, env=placed)
    assert "left its array: it writes past the end of c.npy" in error


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("c[i] = a[i + 1];", "reads outside a.npy"),
        ("c[i] = b[i - 1];", "reads outside b.npy"),
        ("c[i] = fmin(a[i], b[i + 100]);", "reads outside b.npy"),
        ("c[i] = fmax(a[i], b[i + 100]);", "reads outside b.npy"),
        ("c[i - 1] = 0;", "writes before the start of c.npy"),
        ("c[i + 1] += a[i];", "writes past the end of c.npy"),
        ("c[i + 1] = a[i + 1];", "writes past the end of c.npy"),
    ],
)
def test_arrays_of_one_size(run, body, message):
    assert message in run(body, 1000, 1000, status=1)


@pytest.mark.parametrize(("a", "b"), [(1000, 0), (LARGE, 256), (LARGE, LARGE - 1)])
def test_input_is_short_by_any_amount(run, a, b):
    assert "reads outside b.npy" in run("c[i] = a[i] + b[i];", a, b, "--global", a, status=1)


def test_constant_memory(run):
    assert "reads outside b.npy" in run("c[i] = b[i];", 1000, 900, space="constant", status=1)


def test_check_comes_before_tuning(run):
    assert "reads outside b.npy" in run("c[i] = b[i];", 1000, 900, "--tune", status=1)
    assert "tuning" not in run.result.stdout


def test_check_can_be_left_out(run):
    # The read stays in the file's last page.
    run("c[i] = b[i];", 901, 900, "--no-bounds-check")


@pytest.mark.parametrize("size", [1000, LARGE])
def test_table(run, size):
    np.testing.assert_array_equal(run("c[i] = b[(int)a[i] - 1];", size, 7), values(size))


def test_stencil(run, placed):
    a = values(1000)
    result = run("c[i] = a[i] + a[i + 2] * b[1];", 1000, 3, "--output-shape", 998, env=placed)
    np.testing.assert_array_equal(result, a[:-2] + a[2:] * 2)


def test_histogram(run, placed):
    options = ["--output-shape", 8, "--global", 1000]
    result = run("atomic_inc(c + a[i]);", 1000, 1, *options, dtype="int32", env=placed)
    np.testing.assert_array_equal(result, np.bincount(values(1000)))


def test_order_that_varies(run):
    body = "c[1 + atomic_inc(c)] = i;"
    options = ["--output-shape", 100_001, "--global", 100_000, "--local", 1]
    result = run(body, 1, 1, *options, dtype="int32")
    np.testing.assert_array_equal(np.sort(result), np.arange(100_001))


def test_unordered_sum_of_floats(run):
    body = """volatile global int* sum = (global int*)c;
        int seen;
        do seen = *sum;
        while (atomic_cmpxchg(sum, seen, as_int(as_float(seen) + a[i] / 3 * b[i])) != seen);"""
    options = ["--output-shape", 1, "--global", 10_000, "--local", 1]
    assert "reads outside b.npy" in run(body, 10_000, 9_000, *options, status=1)
    expected = (values(10_000) ** 2 / 3).sum()
    assert run(body, 10_000, 10_000, *options)[0] == pytest.approx(expected, rel=1e-2)


def test_global_variable_sees_one_launch(zcopy, tmp_path):
    (tmp_path / "k.cl").write_text("global int n; kernel void k(global int* y) { *y = ++n; }")
    np.save(tmp_path / "y.npy", np.zeros(1, np.int32))
    result = zcopy("run", "k.cl", "--inout", "y.npy", "--build-options=-cl-std=CL2.0")
    assert np.load(tmp_path / "y.npy") == [1]
    assert "not checked" in result.stderr


def test_result_that_goes_to_an_image(zcopy, tmp_path, placed):
    (tmp_path / "k.cl").write_text("""kernel void k(global const float* a, write_only image2d_t b) {
        const int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(b, at, a[at.y * 8 + at.x]); }""")
    a = values(32).astype(np.float32)
    np.save(tmp_path / "a.npy", a)
    words = ["run", "k.cl", "--input", "a.npy", "--output", "b.npy", "--output-shape"]
    assert "reads outside a.npy" in zcopy(*words, "5,8", env=placed, status=1).stderr
    zcopy(*words, "4,8", env=placed)
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), a.reshape(4, 8))


def test_kernel_prints_once(run):
    run('if (i == 0) printf("from the kernel\\n");', 1000, 900)
    assert run.result.stdout.count("from the kernel") == 1
