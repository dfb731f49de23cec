"""Finding OpenCL at run time."""

import re
import shutil

import pytest
from programs import call


@pytest.fixture(scope="module")
def loading(prefix, source, tmp_path_factory):
    program = tmp_path_factory.mktemp("loading") / "loading"
    library = next(prefix.rglob("libzcopy.so"))
    flags = [f"-I{prefix}/include", library, f"-Wl,-rpath,{library.parent}"]
    call("cc", source / "tests/package/loading.c", *flags, "-o", program)
    return program


@pytest.fixture(scope="module")
def real():
    return call("cc", "-print-file-name=libOpenCL.so").strip()


def test_the_systems_loader_is_found(loading):
    assert call(loading, "search") == "libOpenCL.so.1, SVM\n"


def test_without_opencl_the_error_says_what_to_install(loading, no_opencl):
    assert re.match(
        "ZCOPY_ERROR_NO_DEVICE: .*install ocl-icd", call(loading, "search", env=no_opencl)
    )


def test_a_vendors_library_is_found_by_its_name(loading, no_opencl, source, real):
    library = f"{no_opencl['LD_LIBRARY_PATH']}/libOpenCL-pixel.so"
    call("cc", "-shared", "-fPIC", source / "tests/package/vendor_library.c", "-o", library)
    environment = {**no_opencl, "REAL_OPENCL": real}
    assert call(loading, "search", env=environment) == "libOpenCL-pixel.so, SVM\n"


def test_a_library_may_be_named(loading, no_opencl, real):
    assert call(loading, "library", real, real, env=no_opencl) == f"{real}, SVM\n"
    named = {**no_opencl, "ZCOPY_OPENCL_LIBRARY": real}
    assert call(loading, "search", env=named) == f"{real}, SVM\n"


def test_a_wrong_name_is_not_passed_over(loading):
    assert "'libnone.so' cannot be loaded" in call(loading, "library", "libnone.so")
    assert "libm.so.6 has no clGetPlatformInfo" in call(loading, "library", "libm.so.6")
    named = {"ZCOPY_OPENCL_LIBRARY": "libnone.so"}
    assert "of ZCOPY_OPENCL_LIBRARY cannot be loaded" in call(loading, "search", env=named)


def test_the_functions_never_change(loading, real, tmp_path):
    other = shutil.copy(real, tmp_path / "other.so")
    assert "already uses the OpenCL of" in call(loading, "library", real, other)


def test_a_missing_function_disables_only_what_needs_it(loading):
    assert call(loading, "without", "nothing").endswith(", SVM\n")
    assert call(loading, "without", "clSVMAlloc").endswith(", no SVM\n")
    assert "has no clCreateBuffer" in call(loading, "without", "clCreateBuffer")
