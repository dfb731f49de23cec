"""Each function of the C API is called by the model test's steps, or has a reason here."""

import re
from pathlib import Path

MODEL = Path(__file__).parent
HEADERS = MODEL.parent.parent / "include" / "zcopy"

REASONS = {
    "It gives text or a fact that no sequence of calls changes.": [
        "zcopy_buffer_placement_reason",
        "zcopy_owner_name",
        "zcopy_query_quirk",
        "zcopy_query_transfer",
        "zcopy_transfer_name",
        "zcopy_use_name",
        "zcopy_version",
        "zcopy_workspace_device",
        "zcopy_workspace_device_name",
    ],
    "It counts zcopy's own choices, which the headers leave open.": [
        "zcopy_query_pool_usage",
        "zcopy_workspace_counters",
    ],
    "It reports failures of the driver or of a callback, and the model causes none.": [
        "zcopy_fail",
        "zcopy_last_opencl_error",
    ],
    "It finds the driver or the device, once for a process.": [
        "zcopy_device_list",
        "zcopy_device_select",
        "zcopy_load_opencl",
        "zcopy_opencl_function",
        "zcopy_use_opencl_functions",
        "zcopy_use_opencl_library",
    ],
    "It is too slow for each sequence, so all share what one call makes, through the C++ API.": [
        "zcopy_host_allocate",
        "zcopy_workspace_create",
    ],
    "The blocks that the sequences share last as long as the process.": ["zcopy_host_free"],
    "It needs a dma-buf heap or Android. What it makes is an import, and those have steps.": [
        "zcopy_buffer_allocate_external",
    ],
    "It describes a DLPack tensor, or passes one's bytes to a function that has a step.": [
        "zcopy_buffer_as_tensor",
        "zcopy_buffer_dense_strides",
        "zcopy_set_input_tensor",
        "zcopy_set_output_tensor",
        "zcopy_tensor_bytes",
        "zcopy_tensor_memory",
    ],
    "It makes read-only buffers and views by calls that have steps, or describes those.": [
        "zcopy_weights_at",
        "zcopy_weights_find",
        "zcopy_weights_get_report",
        "zcopy_weights_open",
        "zcopy_weights_open_files",
        "zcopy_weights_release",
    ],
    "It only draws.": ["zcopy_progress_bar"],
    "It is a test of its own, on its own workspace, and takes seconds.": ["zcopy_selftest"],
}


def code_of(paths):
    """The files' text without comments and strings, in which a name would be no call."""
    text = "\n".join(path.read_text() for path in paths)
    return re.sub(r'/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*"', " ", text, flags=re.DOTALL)


def declared():
    code = code_of(HEADERS.glob("*.h"))
    exported_or_inline = r"(?:ZCOPY_API|ZCOPY_CHECKED_API|static inline)\b[^;(){}#]*?"
    return set(re.findall(exported_or_inline + r"\b(zcopy_\w+)\(", code))


def called():
    return declared() & set(re.findall(r"\w+", code_of(MODEL.glob("*.[ch]pp"))))


def excused():
    return {name for names in REASONS.values() for name in names}


def test_each_function_has_a_step_or_a_reason():
    assert sorted(declared() - called() - excused()) == []


def test_no_reason_is_for_a_function_that_has_a_step():
    assert sorted(excused() & called()) == []


def test_no_reason_is_for_a_function_that_has_gone():
    assert sorted(excused() - declared()) == []
