"""Each function of the C API has a form in C++ and one in Python, or a reason here."""

import functools
import re
import sys
from pathlib import Path

import zcopy

ROOT = Path(__file__).parent.parent.parent
sys.path.append(str(ROOT / "tests/model"))
from test_coverage import code_of, declared  # noqa: E402

# What a program in Python uses in place of these functions, whose names lack their "zcopy_".
PYTHON_FORMS = {
    "__version__": "version",
    "devices": "device_list",
    "empty": "host_allocate host_free",
    "opencl_source": "load_opencl",
    "selftest": "selftest",
    "set_log_callback": "set_log_callback",
    "Error": "last_error last_opencl_error status_name",
    "Workspace": "workspace_create workspace_adopt workspace_release device_select",
    "Workspace.adopt": "buffer_adopt",
    "Workspace.allocate": "buffer_allocate",
    "Workspace.allocate_dma_buf": "buffer_allocate_external",
    "Workspace.allocate_image": "buffer_allocate_image query_image_layout",
    "Workspace.context": "workspace_context",
    "Workspace.copy": "copy at_host at_buffer",
    "Workspace.counters": "workspace_counters",
    "Workspace.device": "workspace_device",
    "Workspace.device_name": "workspace_device_name",
    "Workspace.export_fence": "fence_export",
    "Workspace.import_fence": "fence_import",
    "Workspace.import_memory": "buffer_import",
    "Workspace.open_file": "buffer_open_file buffer_open_descriptor",
    "Workspace.query_placement": "query_placement query_placement_of_kind",
    "Workspace.query_transfer": "query_transfer",
    "Workspace.queue": "workspace_queue",
    "Workspace.quirks": "query_quirk",
    "Workspace.routes": "workspace_has_route route_name",
    "Workspace.wrap": "buffer_wrap",
    "Workspace.wrap_image": "buffer_wrap_image",
    "Buffer": "buffer_size",
    "Buffer.export": "buffer_export",
    "Buffer.host_address": "buffer_host_pointer",
    "Buffer.map": "buffer_map buffer_map_range buffer_unmap",
    "Buffer.mem": "buffer_mem",
    "Buffer.mem_offset": "buffer_mem_offset",
    "Buffer.move_to": "buffer_move",
    "Buffer.ownership": "query_ownership",
    "Buffer.placement": "buffer_placement buffer_placement_reason",
    "Buffer.refusal": "query_refusal",
    "Buffer.release": "buffer_release stream_free_buffer",
    "Buffer.route": "buffer_route",
    "Buffer.set_backing": "buffer_set_backing",
    "Buffer.set_kernel_arg": "buffer_set_kernel_arg io_set_kernel_arg",
    "Buffer.transfer_to": "buffer_transfer",
    "Buffer.unbind": "buffer_unbind",
    "Buffer.view": "buffer_view",
    "Buffer.view_image": "buffer_view_image",
    "Frame": "frame_create frame_format",
    "Frame.kernel_args": "frame_plane frame_plane_count",
    "Frame.map": "frame_map frame_unmap",
    "Frame.placement": "frame_placement",
    "Frame.release": "frame_release",
    "Frame.set_kernel_args": "frame_set_kernel_args",
    "Io": "io_create",
    "Io.placement": "io_placement",
    "Io.release": "io_release",
    "Io.run": "io_begin io_begin_after io_end",
    "Io.set_input": "set_input set_input_buffer set_input_frame set_input_tensor set_range set_rows "
    "host_register",
    "Io.set_inout": "set_inout set_inout_buffer set_inout_frame",
    "Io.set_output": "set_output set_output_buffer set_output_frame set_output_tensor",
    "Io.set_placements": "io_set_placement",
    "Io.tune": "io_tune",
    "Io.unbind": "io_unbind host_unregister",
    "Io.wait": "io_wait",
    "Run.__getitem__": "io_mem",
    "Run.end_async": "io_end_async",
    "Run.wait_for": "io_end_after",
    "Ring": "ring_create ring_size ring_slot",
    "Ring.collect": "ring_collect",
    "Ring.pending": "ring_pending",
    "Ring.release": "ring_release",
    "Ring.submit": "ring_submit",
    "Ring.take": "ring_take",
    "Ring.wait": "ring_wait",
    "Stream": "stream_create stream_adopt stream_release",
    "Stream.copy": "stream_copy_async copy_async",
    "Stream.join": "stream_join",
    "Stream.queue": "stream_queue",
    "Stream.take": "stream_take io_set_stream",
    "Stream.wait": "stream_wait",
    "Pool": "pool_create pool_release",
    "Pool.allocate": "pool_allocate",
    "Pool.trim": "pool_trim",
    "Pool.usage": "query_pool_usage",
    "Weights": "weights_open weights_open_files weights_get_report weights_at weights_find "
    "weights_release progress_bar",
    "Pipeline": "pipeline_create pipeline_release",
    "Pipeline.run": "pipeline_run",
}

NAMES = "access_name opencl_error_name owner_name pixel_format_name placement_name transfer_name use_name"
BY_POINTER = "pointer_allocate pointer_free pointer_lookup"
LOADING = "opencl_function use_opencl_functions use_opencl_library"
OF_DLPACK = "buffer_as_tensor buffer_dense_strides tensor_bytes tensor_memory"

NOT_IN_PYTHON = {
    "Python has words in place of constants.": NAMES,
    "A callback raises an exception instead.": "fail",
    "It is for an allocator that can pass only void*.": BY_POINTER,
    "zcopy must use PyOpenCL's loader, or the one that $ZCOPY_OPENCL_LIBRARY names.": LOADING,
    "Tensors come in through __dlpack__, and go out through zcopy.tvm.as_tensor.": OF_DLPACK,
    "An array cannot be kept from its user until an event. A map takes wait_for, and a bound buffer "
    "needs none.": "buffer_map_async buffer_unmap_async",
    "It is for code that has only a name. Python has the array or the Buffer that it bound, and "
    "run[name] for PyOpenCL's copies.": "io_buffer",
}

NOT_IN_CPP = {
    "It gives static text, so the C form serves.": "access_name owner_name pixel_format_name "
    "placement_name status_name transfer_name use_name version",
    "It owns nothing that C++ could manage.": f"{LOADING} load_opencl selftest set_log_callback",
    "C++ finds its own tensors, whose names may have any byte.": "weights_find",
    "Its point is to have no object.": BY_POINTER,
    "It takes DLPack's C structs.": f"{OF_DLPACK} set_input_tensor set_output_tensor",
    "C++ calls the more general function with the same effect.": "buffer_map io_begin "
    "stream_free_buffer",
}


def functions_in(table):
    return {f"zcopy_{name}" for names in table.values() for name in names.split()}


def in_cpp():
    headers = [*ROOT.glob("include/zcopy/cpp/*.hpp"), ROOT / "include/zcopy/weights.hpp"]
    return declared() & set(re.findall(r"\w+", code_of(headers)))


def test_each_function_has_a_form_in_cpp_or_a_reason():
    assert sorted(declared() - in_cpp()) == sorted(functions_in(NOT_IN_CPP))


def test_each_function_has_a_form_in_python_or_a_reason():
    assert sorted(declared() - functions_in(NOT_IN_PYTHON)) == sorted(functions_in(PYTHON_FORMS))
    assert functions_in(NOT_IN_PYTHON) <= declared()


def test_each_form_in_python_exists():
    for path in PYTHON_FORMS:
        assert functools.reduce(getattr, path.split("."), zcopy) is not None
